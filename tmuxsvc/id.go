package tmuxsvc

import (
	"fmt"
	"strconv"
)

// PaneID names a pane, as in "%3". The zero value names nothing.
type PaneID = ID[paneKind]

// WindowID names a window, as in "@2". The zero value names nothing.
type WindowID = ID[windowKind]

// SessionID names a session, as in "$1". The zero value names nothing.
type SessionID = ID[sessionKind]

// ParsePaneID accepts only the form "%3".
func ParsePaneID(s string) (PaneID, error) { return parseID[paneKind](s) }

// ParseWindowID accepts only the form "@2".
func ParseWindowID(s string) (WindowID, error) { return parseID[windowKind](s) }

// ParseSessionID accepts only the form "$1".
func ParseSessionID(s string) (SessionID, error) { return parseID[sessionKind](s) }

// ID is tmux's name for an object, unique for the life of one server.
type ID[K kind] struct{ text string }

type kind interface {
	describe() (sigil byte, noun string)
}

type (
	paneKind    struct{}
	windowKind  struct{}
	sessionKind struct{}
)

func (paneKind) describe() (byte, string)    { return '%', "pane" }
func (windowKind) describe() (byte, string)  { return '@', "window" }
func (sessionKind) describe() (byte, string) { return '$', "session" }

func parseID[K kind](s string) (ID[K], error) {
	var k K
	sigil, noun := k.describe()
	if s != "" && s[0] == sigil {
		if n, err := strconv.ParseUint(s[1:], 10, 32); err == nil {
			return ID[K]{string(sigil) + strconv.FormatUint(n, 10)}, nil
		}
	}
	return ID[K]{}, fmt.Errorf("%q is not a %s id such as %c1", s, noun, sigil)
}

func (id ID[K]) String() string { return id.text }

// IsZero reports whether id is the zero value.
func (id ID[K]) IsZero() bool { return id.text == "" }

// Number is the id without its sigil; later objects have higher numbers.
func (id ID[K]) Number() int {
	if id.IsZero() {
		return -1
	}
	n, _ := strconv.Atoi(id.text[1:])
	return n
}

// Target is the target that names exactly this object.
func (id ID[K]) Target() Target { return Target(id.text) }

// arg is the id as an argument of -t or -s. To tmux an empty target means "the
// current one", so the zero value becomes an id that nothing has.
func (id ID[K]) arg() string {
	if id.IsZero() {
		return "%none"
	}
	return id.text
}

// MarshalText implements [encoding.TextMarshaler].
func (id ID[K]) MarshalText() ([]byte, error) { return []byte(id.text), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. Empty text is the zero value.
func (id *ID[K]) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*id = ID[K]{}
		return nil
	}
	*id, err = parseID[K](string(text))
	return err
}
