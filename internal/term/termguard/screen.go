package termguard

import (
	"bytes"
	"io"
)

const (
	enterAltScreen = "\x1b[?1049h"
	leaveAltScreen = "\x1b[?1049l"
	// resetModes undoes what a killed program leaves on: colours, the keypad, a
	// hidden caret, and reports of the mouse, focus, pastes and keys.
	resetModes = "\x1b[m\x1b(B\x0f\x1b[?1l\x1b>\x1b[?7;25h\x1b[?1000;1002;1003;1004;1006;2004;2031l\x1b[>4m"
	// resetMargins also moves the caret, which leaving the alternate screen puts back.
	resetMargins = "\x1b[?69l\x1b[r"
)

// modeSetters start the sequences whose effect resetModes undoes.
var modeSetters = []string{"\x1b[?", "\x1b[>", "\x1b="}

// A Screen filters what is written to a person's terminal, and remembers what
// that leaves switched on.
type Screen struct {
	Terminal io.Writer
	Filter   Filter

	safe                []byte
	altScreen, modesSet bool
}

func (s *Screen) Write(data []byte) (int, error) {
	s.safe = s.Filter.Append(s.safe[:0], data)
	enter, leave := bytes.LastIndex(s.safe, []byte(enterAltScreen)), bytes.LastIndex(s.safe, []byte(leaveAltScreen))
	if enter != leave {
		s.altScreen = enter > leave
	}
	for _, setter := range modeSetters {
		s.modesSet = s.modesSet || bytes.Contains(s.safe, []byte(setter))
	}
	if _, err := s.Terminal.Write(s.safe); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Restore puts the terminal's modes back. After plain or coloured text it writes nothing.
func (s *Screen) Restore() (err error) {
	switch {
	case s.altScreen:
		_, err = io.WriteString(s.Terminal, resetMargins+leaveAltScreen+resetModes)
	case s.modesSet:
		_, err = io.WriteString(s.Terminal, resetModes)
	}
	return err
}
