package core

import (
	"context"
	"errors"
	"hash/crc32"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// anchorBytes is how much text a [Cursor]'s checksums cover.
const anchorBytes = 256

var errScrolledAway = errors.New("the pane's scrollback no longer holds the text at the cursor; search again without it")

// scrollback is all of a pane's text, as tmux holds it now.
type scrollback struct {
	text           string
	mayHaveDropped bool
}

func (svc Panes) scrollback(ctx context.Context, ref Ref) (tmuxsvc.Screen, scrollback, error) {
	screen, err := svc.Capture(ctx, ref, tmuxsvc.CaptureOptions{AllHistory: true, Join: true})
	return screen, scrollback{TrimCapture(screen.Text), screen.MayHaveDropped()}, err
}

func (s scrollback) size() int64 { return int64(len(s.text)) }

func (s scrollback) anchorAt(offset int64) uint32 {
	return crc32.ChecksumIEEE([]byte(s.text[max(offset-anchorBytes, 0):offset]))
}

func (s scrollback) top() uint32 { return s.anchorAt(min(anchorBytes, s.size())) }

func (s scrollback) lineStart(offset int64) int64 {
	return int64(strings.LastIndexByte(s.text[:offset], '\n') + 1)
}

func (s scrollback) cursorAt(offset int64) Cursor {
	c := Cursor{kind: scrollbackCursor, offset: offset, column: offset - s.lineStart(offset), anchor: s.anchorAt(offset)}
	if offset < anchorBytes {
		c.top = s.top()
	}
	return c
}

// offsetOf finds a cursor's position, which is further up once old lines have been dropped.
func (s scrollback) offsetOf(c Cursor) (int64, error) {
	switch c.kind {
	case noCursor:
		return 0, nil
	case streamCursor:
		return 0, errors.New("the cursor is from reading a pane, which a search cannot resume from; leave it out")
	case offsetCursor:
		return 0, errors.New("the cursor is not from a pane; give it with the command or the buffer that it came from, or leave it out")
	case scrollbackCursor:
	}
	if c.offset < anchorBytes && s.mayHaveDropped && c.top != s.top() {
		return 0, errScrolledAway
	}
	for line := s.lineStart(min(c.offset-c.column, s.size())); ; line = s.lineStart(line - 1) {
		offset := line + c.column
		if offset <= s.size() && s.anchorAt(offset) == c.anchor {
			return offset, nil
		}
		if line == 0 {
			return 0, errScrolledAway
		}
	}
}
