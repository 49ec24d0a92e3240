package tmuxsvc

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// StrokeKind says how a [Stroke] reaches a pane.
type StrokeKind int

// The kinds of stroke.
const (
	// Typed bytes, whatever they are, arrive as if from a keyboard.
	Typed StrokeKind = iota
	// Pressed is a key by its name; see [IsKey].
	Pressed
	// Pasted text arrives as from a terminal's paste, with CR for LF.
	Pasted
	// PastedBuffer is Pasted with the content of the named buffer.
	PastedBuffer
)

// Stroke is one piece of input.
type Stroke struct {
	Kind StrokeKind
	Text string
	// Bracket marks a paste as one, to a program that has asked for that.
	Bracket bool
}

// KeyOrText reads text as tmux's send-keys would: as a key if it names one.
func KeyOrText(text string) Stroke {
	if IsKey(text) {
		return Stroke{Kind: Pressed, Text: text}
	}
	return Stroke{Text: text}
}

// The named keys. A terminal sends those of the first list with any modifier.
const (
	functionKeys = " f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12 ic insert dc delete home end npage pagedown pgdn ppage pageup pgup up down left right "
	otherKeys    = " tab btab space bspace enter escape kp/ kp* kp- kp+ kp. kp0 kp1 kp2 kp3 kp4 kp5 kp6 kp7 kp8 kp9 kpenter "
)

func isAmong(key, list string) bool {
	return !strings.Contains(key, " ") && strings.Contains(list, " "+strings.ToLower(key)+" ")
}

// cutModifiers splits "C-M-x" into "CM" and "x".
func cutModifiers(name string) (modifiers, key string) {
	if len(name) > 1 && name[0] == '^' {
		modifiers, name = "C", name[1:]
	}
	for len(name) > 2 && name[1] == '-' && strings.ContainsRune("CcMmSs", rune(name[0])) {
		modifiers, name = modifiers+strings.ToUpper(name[:1]), name[2:]
	}
	return modifiers, name
}

// IsKey reports whether name is a character or a key such as Enter, Up or F5,
// after any of the modifiers C-, M- and S-. Letter case counts only in a character.
func IsKey(name string) bool {
	_, key := cutModifiers(name)
	if r, size := utf8.DecodeRuneInString(key); size == len(key) {
		return r != utf8.RuneError && !unicode.IsControl(r)
	}
	return isAmong(key, functionKeys) || isAmong(key, otherKeys)
}

// sendable returns the name under which tmux can send a key. For a combination that a terminal
// has no bytes for, such as C-Enter, tmux would send nothing or type its name.
func sendable(name string) (tmuxName string, ok bool) {
	modifiers, key := cutModifiers(name)
	control, shift := strings.Contains(modifiers, "C"), strings.Contains(modifiers, "S")
	lower := strings.ToLower(key)
	isLetter := len(key) == 1 && 'a' <= lower[0] && lower[0] <= 'z'
	hasControlCode := isLetter || isAmong(key, ` space @ [ \ ] ^ _ ? / - 2 6 `)
	alt := strings.Repeat("M-", min(strings.Count(modifiers, "M"), 1))
	switch {
	case isAmong(key, functionKeys):
		return name, true
	case control:
		return name, hasControlCode && !shift
	case shift && isLetter:
		return alt + strings.ToUpper(key), true
	case shift:
		return alt + "BTab", lower == "tab"
	}
	return name, true
}

// Check refuses a key that would not arrive as that key.
func (k Stroke) Check() error {
	if k.Kind != Pressed {
		return nil
	}
	if !IsKey(k.Text) {
		return errors.New("not a key: use one character or a name such as Enter, Escape, Tab, BSpace, Up, PageDown " +
			"or F5, after C-, M- or S- for Ctrl, Alt or Shift")
	}
	if _, ok := sendable(k.Text); !ok {
		return errors.New("not a key that a plain terminal can send: leave out C- or S-, or send the bytes that the program expects")
	}
	return nil
}

// Send gives a pane input of any size. Typed and pressed strokes go to copy-mode
// while the pane is in it, and to the panes that are synchronized with it.
func (s *Server) Send(ctx context.Context, pane PaneID, strokes ...Stroke) error {
	var cmds []command
	flush := func() (err error) {
		if len(cmds) > 0 {
			err, cmds = s.run(ctx, cmds...), nil
		}
		return err
	}
	for _, stroke := range strokes {
		if err := stroke.Check(); err != nil {
			return err
		}
	}
	for _, stroke := range strokes {
		var err error
		switch stroke.Kind {
		case Typed:
			for piece := range slices.Chunk([]byte(stroke.Text), typedPiece) {
				cmds = append(cmds, typeCommand(pane, piece))
				if len(cmds) >= typedPieces {
					if err := flush(); err != nil {
						return err
					}
				}
			}
		case Pressed:
			key, _ := sendable(stroke.Text)
			cmds = append(cmds, command{"send-keys", "-t", pane.arg(), "--", key})
		case Pasted, PastedBuffer:
			isEmpty := stroke.Kind == Pasted && stroke.Text == ""
			err = flush()
			if err == nil && !isEmpty {
				err = s.paste(ctx, pane, stroke)
			}
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

const (
	// typedPiece bytes make one command: tmux's parser allows only so many arguments.
	typedPiece = 512
	// typedPieces commands make one batch, so that other calls are not blocked for long.
	typedPieces = 64
)

// typeCommand hex-encodes whatever is not plain ASCII, which tmux would drop or rewrite.
func typeCommand(pane PaneID, piece []byte) command {
	if !slices.ContainsFunc(piece, func(c byte) bool { return c < ' ' || c > '~' }) {
		return command{"send-keys", "-l", "-t", pane.arg(), "--", string(piece)}
	}
	cmd := append(make(command, 0, len(piece)+4), "send-keys", "-H", "-t", pane.arg())
	digits := hex.EncodeToString(piece)
	for i := range piece {
		cmd = append(cmd, digits[2*i:2*i+2])
	}
	return cmd
}

func (s *Server) paste(ctx context.Context, pane PaneID, stroke Stroke) error {
	version, err := s.Version(ctx)
	if err != nil {
		return err
	}
	var flags []string
	if stroke.Bracket {
		flags = append(flags, "-p")
	}
	if stroke.Kind == PastedBuffer {
		return explainPaste(pane, s.run(ctx, pasteCommands(version, isDead, pane, stroke.Text, flags...)...))
	}
	scratch := newScratch()
	return explainPaste(pane, s.fill(ctx, scratch, strings.NewReader(stroke.Text), pasteCommands(version, isDead, pane, scratch, append(flags, "-d")...)...))
}

// DeclinePrompts must come before keys for a pane that is in a mode. Such a key
// may open a prompt, as for a search, and since 3.3 tmux then stalls the
// connection until someone answers. This opens one first, since a client can have only one.
func (s *Server) DeclinePrompts(ctx context.Context) error {
	version, err := s.Version(ctx)
	if err != nil || !version.atLeast(3, 3) {
		return err
	}
	return s.run(ctx, command{"command-prompt", "-b", "-p", "unanswered", "display-message"})
}

// EnterCopyMode puts a pane in copy-mode, scrolled up by some rows.
func (s *Server) EnterCopyMode(ctx context.Context, pane PaneID, scroll int) error {
	cmds := []command{{"copy-mode", "-t", pane.arg()}}
	if scroll > 0 {
		cmds = append(cmds, command{"send-keys", "-X", "-N", strconv.Itoa(scroll), "-t", pane.arg(), "scroll-up"})
	}
	return s.run(ctx, cmds...)
}

// ExitMode leaves copy-mode, or any other mode. A pane in none is left alone.
func (s *Server) ExitMode(ctx context.Context, pane PaneID) error {
	version, err := s.Version(ctx)
	if err != nil {
		return err
	} else if version.atLeast(3, 2) {
		return s.run(ctx, command{"copy-mode", "-q", "-t", pane.arg()})
	}
	switch mode, err := s.Expand(ctx, pane, "#{pane_mode}"); mode {
	case "":
		return err
	case "copy-mode", "view-mode":
		return s.run(ctx, command{"send-keys", "-X", "-t", pane.arg(), "cancel"})
	default:
		return s.run(ctx, command{"send-keys", "-t", pane.arg(), "q"})
	}
}
