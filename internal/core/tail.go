package core

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

// TailLimit says how much of the end of a text to keep. Negative Lines is no limit on them.
type TailLimit struct{ Lines, Bytes int }

// Tail is the end of a text, without the newline that ends its last line.
type Tail struct {
	Text string
	// Lines counts the lines of Text, which tells an empty line from none.
	Lines int
	// DroppedLines and DroppedBytes came before it.
	DroppedLines int
	DroppedBytes int64
}

// Truncated reports whether any of the text was dropped.
func (t Tail) Truncated() bool { return t.DroppedBytes > 0 }

// Split returns the lines.
func (t Tail) Split() []string { return strings.SplitN(t.Text, "\n", t.Lines) }

// Keep returns the last whole lines that fit or, if none does, the end of the last.
func (l TailLimit) Keep(text string) Tail {
	if text == "" {
		return Tail{}
	}
	body := strings.TrimSuffix(text, "\n")
	start, lines := len(text), 0
	for end := len(body); end >= 0 && lines != l.Lines; end = start - 1 {
		from := strings.LastIndexByte(body[:end], '\n') + 1
		if len(body)-from > l.Bytes {
			if lines == 0 {
				start, lines = len(body)-len(termtext.Tail(body, l.Bytes)), 1
			}
			break
		}
		start, lines = from, lines+1
	}
	return Tail{
		Text: body[min(start, len(body)):], Lines: lines,
		DroppedLines: strings.Count(body, "\n") + 1 - lines, DroppedBytes: int64(start),
	}
}

// read is Keep for a text that may be far larger than the limit.
func (l TailLimit) read(text *io.SectionReader) (Tail, error) {
	// Read two extra bytes: the final newline, and the one that shows whether the first line is whole.
	skip := max(text.Size()-int64(l.Bytes+len("\n\n")), 0)
	var skipped lineCounter
	if _, err := io.CopyN(&skipped, text, skip); err != nil {
		return Tail{}, err
	}
	var end strings.Builder
	if _, err := io.Copy(&end, text); err != nil {
		return Tail{}, err
	}
	tail := l.Keep(end.String())
	tail.DroppedLines += int(skipped)
	tail.DroppedBytes += skip
	return tail, nil
}

type lineCounter int

func (n *lineCounter) Write(p []byte) (int, error) {
	*n += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

// OutputTail returns the end of what a command has printed so far. The lines of
// a middle that was never kept are not counted.
func (svc Commands) OutputTail(cmd Command, limit TailLimit) (Tail, error) {
	out, err := svc.Output(cmd)
	if err != nil {
		return Tail{}, err
	}
	defer out.Close()
	var tail Tail
	for _, section := range out.Sections() {
		before := tail.DroppedLines + tail.Lines
		if tail, err = limit.read(section.SectionReader); err != nil {
			return Tail{}, err
		}
		tail.DroppedLines += before
		tail.DroppedBytes += section.Offset
	}
	return tail, nil
}

// Tail returns the end of a buffer.
func (svc Buffers) Tail(ctx context.Context, a Address, name string, limit TailLimit) (Tail, error) {
	text, err := svc.Open(ctx, a, name)
	if err != nil {
		return Tail{}, err
	}
	defer text.Close()
	return limit.read(text.SectionReader)
}
