package core

import (
	"context"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Slice says which part of a text to read. It holds at least one character if any is left.
type Slice struct {
	From     Cursor
	MaxBytes int
	// MaxLines of zero is no limit.
	MaxLines int
	// Tail takes the end of a command's output or a buffer, not the start.
	Tail bool
}

// Page is a part of a text.
type Page struct {
	Text string
	Next Cursor
	// More says that the text goes on, and Missed that some of what was asked for is no longer kept.
	More, Missed bool
	// Skipped is what a [Slice.Tail] passed over.
	Skipped Span
	// Size is that of the whole command output or buffer.
	Size int64
}

// cut returns as much of the start of text as the slice allows.
func (s Slice) cut(text string) string {
	_, first := utf8.DecodeRuneInString(text)
	text = termtext.Head(text, max(s.MaxBytes, first))
	end, lines := 0, 0
	for line := range strings.Lines(text) {
		end += len(line)
		lines++
		if lines == s.MaxLines {
			break
		}
	}
	return text[:end]
}

// end returns as much of the end of a text, after from, as the slice allows, and where that starts.
func (s Slice) end(whole *io.SectionReader, from int64) (text string, start int64, err error) {
	size := whole.Size()
	start = min(max(size-int64(s.MaxBytes+utf8.UTFMax), from), size)
	part := make([]byte, size-start)
	n, err := whole.ReadAt(part, start)
	if err != nil && !errors.Is(err, io.EOF) { // a running command can erase its last lines
		return "", 0, err
	}
	_, last := utf8.DecodeLastRune(part[:n])
	text = termtext.Tail(string(part[:n]), max(s.MaxBytes, last))
	if s.MaxLines > 0 {
		text = text[TailLimit{Lines: s.MaxLines, Bytes: len(text)}.Keep(text).DroppedBytes:]
	}
	return text, start + int64(n-len(text)), nil
}

func tailPage(text string, from, start, size int64) Page {
	return Page{Text: text, Next: OffsetCursor(start + int64(len(text))), Skipped: Span{from, start}, Size: size}
}

// ReadOutput reads a part of a command's output.
func (svc Commands) ReadOutput(ctx context.Context, id tracking.ID, slice Slice) (Command, Page, error) {
	cmd, out, err := svc.openOutput(ctx, id)
	if err != nil {
		return cmd, Page{}, err
	}
	defer out.Close()
	offset, err := slice.From.offsetIn(out.Size())
	if err != nil {
		return cmd, Page{}, err
	}
	if slice.Tail {
		text, start, err := outputEnd(out, offset, slice)
		return cmd, tailPage(text, offset, start, out.Size()), err
	}
	text, next, err := out.Page(offset, slice.MaxBytes)
	// A page that begins with the note on a dropped middle is not the bytes at its offset.
	missed := int64(len(text)) != next-offset
	if !missed {
		text = slice.cut(text)
		next = offset + int64(len(text))
	}
	return cmd, Page{Text: text, Next: OffsetCursor(next), More: next < out.Size(), Missed: missed, Size: out.Size()}, err
}

func (svc Commands) openOutput(ctx context.Context, id tracking.ID) (Command, *tracking.Output, error) {
	cmd, err := svc.Wait(ctx, id, tracking.WaitOptions{})
	if err != nil {
		return cmd, nil, err
	}
	out, err := svc.Output(cmd)
	return cmd, out, err
}

// Read reads on from a cursor: what the pane has printed since a capture, or
// its scrollback from a match.
func (svc Panes) Read(ctx context.Context, ref Ref, slice Slice) (tmuxsvc.Screen, Page, error) {
	if slice.From.kind != streamCursor {
		screen, back, err := svc.scrollback(ctx, ref)
		if err != nil {
			return screen, Page{}, err
		}
		offset, err := back.offsetOf(slice.From)
		part := slice.cut(back.text[offset:])
		next := offset + int64(len(part))
		return screen, Page{Text: part, Next: back.cursorAt(next), More: next < back.size()}, err
	}
	s, err := svc.gate.open(ctx, policy.Capture, ref.Server)
	if err != nil {
		return tmuxsvc.Screen{}, Page{}, err
	}
	screen, err := svc.capture(ctx, s, ref.Target, tmuxsvc.CaptureOptions{End: new(0)})
	if err != nil {
		return screen, Page{}, err
	}
	chunk, err := s.at(screen.Pane).readStream(ctx, slice)
	next := Cursor{kind: streamCursor, position: chunk.Next}
	return screen, Page{Text: chunk.Text, Next: next, More: chunk.More, Missed: chunk.Missed}, err
}

// readStream reads what a pane has printed since the slice's cursor.
func (t resolvedTarget) readStream(ctx context.Context, slice Slice) (tracking.Chunk, error) {
	fits := func(chunk tracking.Chunk) bool {
		return slice.MaxLines == 0 || strings.Count(strings.TrimSuffix(chunk.Text, "\n"), "\n") < slice.MaxLines
	}
	chunk, err := t.track.ReadFrom(ctx, t.pane, slice.From.position, slice.MaxBytes)
	if err != nil || fits(chunk) {
		return chunk, err
	}
	// A cursor counts raw bytes, so the only way to a number of lines is to read fewer of those.
	for low, high := 1, slice.MaxBytes; low < high; {
		size := (low + high) / 2
		shorter, err := t.track.ReadFrom(ctx, t.pane, slice.From.position, size)
		switch {
		case err != nil:
			return shorter, err
		case fits(shorter):
			chunk, low = shorter, size+1
		default:
			high = size
		}
	}
	return chunk, nil
}

// TrimCapture drops the spaces after each line of a capture, and the blank rows below the last.
func TrimCapture(captured string) string {
	var b strings.Builder
	captured = strings.TrimRight(captured, " \n")
	b.Grow(len(captured))
	for line := range strings.Lines(captured) {
		b.WriteString(strings.TrimRight(line, " \n"))
		if strings.HasSuffix(line, "\n") {
			b.WriteByte('\n')
		}
	}
	return b.String()
}
