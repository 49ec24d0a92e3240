package cmdlog

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

const (
	timeLayout = "2006-01-02T15:04:05-0700"
	absent     = "-"
	// maxField bounds a field before it is made printable. A longer one loses
	// its middle.
	maxField = 8 << 10
)

// plainLine returns the entry's line in the command log, without the newline.
//
// It has eight fields, separated by tabs: the local time with its offset; the event; the
// command's id; the pane's id; the exit code; the time taken, as in 0.23s; the directory;
// and the command. A field that is not known is "-". There is no header. Instead a line
// that starts with the time is version 1, and a later format must start each line with
// the field "v2", "v3" and so on.
func (e Entry) plainLine() string {
	code, elapsed := absent, absent
	if e.ExitCode != nil {
		code = strconv.Itoa(*e.ExitCode)
	}
	if e.Event != Run {
		elapsed = strconv.FormatFloat(e.Elapsed.Seconds(), 'f', 2, 64) + "s"
	}
	return strings.Join([]string{
		e.Time.Format(timeLayout), string(e.Event), field(e.CommandID), field(e.Pane),
		code, elapsed, field(e.Dir), oneLine(e.Command),
	}, "\t")
}

func field(text string) string { return cmp.Or(oneLine(text), absent) }

var spaces = strings.NewReplacer("\t", " ", "\n", " ")

// oneLine keeps text from forging a field or a line.
func oneLine(text string) string { return spaces.Replace(printable(text)) }

// printable bounds text, and keeps it from controlling the terminal of the person who reads the log.
func printable(text string) string {
	if len(text) > maxField {
		// The note fits within the limit, so that cutting twice changes nothing.
		head, tail := termtext.Head(text, maxField/2), termtext.Tail(text, maxField/4)
		text = fmt.Sprintf("%s [%d bytes left out] %s", head, len(text)-len(head)-len(tail), tail)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r >= ' ' && r <= '~', r == '\t', r == '\n':
			return r
		case r == '\r' || r == '\u2028' || r == '\u2029':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == unicode.ReplacementChar:
			return '?'
		}
		return r
	}, text)
}

// parsePlain reads one line of the command log.
func parsePlain(line []byte) (Entry, error) {
	f := strings.SplitN(strings.TrimRight(string(line), "\r\n"), "\t", 8)
	if version, ok := strings.CutPrefix(f[0], "v"); ok {
		n, err := strconv.Atoi(version)
		if err == nil && n > 1 {
			return Entry{}, ErrNewerFormat
		}
	}
	if len(f) < 8 {
		return Entry{}, fmt.Errorf("the line has %d fields, not 8", len(f))
	}
	for i := range f[:7] {
		if f[i] == absent {
			f[i] = ""
		}
	}
	e := Entry{Event: Event(f[1]), CommandID: f[2], Pane: f[3], Dir: f[6], Command: f[7]}
	var timeErr, eventErr, codeErr, elapsedErr error
	e.Time, timeErr = time.Parse(timeLayout, f[0])
	if !e.Event.OfCommand() {
		eventErr = fmt.Errorf("there is no event %q", f[1])
	}
	if f[4] != "" {
		e.ExitCode = new(int)
		*e.ExitCode, codeErr = strconv.Atoi(f[4])
	}
	if f[5] != "" {
		e.Elapsed, elapsedErr = time.ParseDuration(f[5])
	}
	return e, errors.Join(timeErr, eventErr, codeErr, elapsedErr)
}
