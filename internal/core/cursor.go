package core

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Cursor is a position in a text. In a command's output or a buffer it is a plain
// byte offset. The zero value is no position.
type Cursor struct {
	kind   cursorKind
	offset int64
	// position is in the stream of all that a pane prints.
	position tracking.Position
	// Scrollback offsets shift as old lines are dropped, so these relocate the cursor. column is
	// its position in its line, and anchor a checksum of the text before it. Near the top there is
	// too little such text, so top is a checksum of the scrollback's start.
	column      int64
	anchor, top uint32
}

type cursorKind int

const (
	noCursor cursorKind = iota
	offsetCursor
	streamCursor
	scrollbackCursor
)

const (
	streamPrefix     = "p"
	scrollbackPrefix = "s"
)

// ErrPastEnd refuses a cursor that lies beyond its text.
var ErrPastEnd = errors.New("the cursor is past the end")

// OffsetCursor is the cursor for a byte of a command's output or of a buffer.
func OffsetCursor(offset int64) Cursor { return Cursor{kind: offsetCursor, offset: offset} }

// IsZero reports whether c is no position.
func (c Cursor) IsZero() bool { return c.kind == noCursor }

// MarshalText implements [encoding.TextMarshaler].
func (c Cursor) MarshalText() ([]byte, error) {
	switch c.kind {
	case offsetCursor:
		return strconv.AppendInt(nil, c.offset, 10), nil
	case streamCursor:
		text, err := c.position.MarshalText()
		return append([]byte(streamPrefix), text...), err
	case scrollbackCursor:
		return fmt.Appendf(nil, "%s%d.%d.%x.%x", scrollbackPrefix, c.offset, c.column, c.anchor, c.top), nil
	default:
		return nil, nil
	}
}

var errBadCursor = errors.New("is not a cursor; pass one just as an earlier result gave it, or leave it out")

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Cursor) UnmarshalText(data []byte) error {
	text := strings.TrimSpace(string(data))
	var parsed Cursor
	var err error
	switch {
	case text == "":
	case strings.HasPrefix(text, streamPrefix):
		parsed.kind, err = streamCursor, parsed.position.UnmarshalText([]byte(text[len(streamPrefix):]))
	case strings.HasPrefix(text, scrollbackPrefix):
		parsed.kind = scrollbackCursor
		_, err = fmt.Sscanf(text+"\n", scrollbackPrefix+"%d.%d.%x.%x\n", &parsed.offset, &parsed.column, &parsed.anchor, &parsed.top)
	default:
		parsed.kind = offsetCursor
		parsed.offset, err = strconv.ParseInt(text, 10, 64)
	}
	if err != nil || parsed.offset < 0 || parsed.column < 0 || parsed.column > parsed.offset {
		return errBadCursor
	}
	*c = parsed
	return nil
}

// offsetIn returns the offset in a command's output or a buffer of that size.
func (c Cursor) offsetIn(size int64) (int64, error) {
	switch {
	case c.kind > offsetCursor:
		return 0, errors.New("the cursor is from a pane; give it with that pane as the target")
	case c.offset > size:
		return 0, fmt.Errorf("%w, which is at %d", ErrPastEnd, size)
	}
	return c.offset, nil
}
