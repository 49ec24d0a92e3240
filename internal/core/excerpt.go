package core

import (
	"io"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/term/highlight"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// maxHighlighted is how much of what an excerpt leaves out is searched for errors.
const maxHighlighted = 16 << 20

// Excerpt is the part of a command's output that a reply holds.
type Excerpt struct {
	Text string
	// Omitted is what was left out, and Highlights the lines of it that look like errors.
	Omitted    Span
	Highlights []highlight.Line
	// Next is where reading goes on.
	Next int64
	// Size is that of the whole output, and Dropped how much of its middle was never kept.
	Size, Dropped int64
}

// Span is a range of bytes.
type Span struct{ Start, End int64 }

// Len is the number of bytes.
func (s Span) Len() int64 { return s.End - s.Start }

// ExcerptLimit bounds an [Excerpt], in bytes.
type ExcerptLimit struct {
	// Whole is the most text that is given uncut, and Cut how much is given of a longer one.
	Whole, Cut int
	Highlights int
}

// SeenOutput is how far a reader has got in a running command's output.
type SeenOutput struct {
	End int64
	// Last is the text just before End, which the command may yet redraw, as a progress bar does.
	Last string
}

// maxRedrawn is how far back a redrawn line is noticed.
const maxRedrawn = 2 << 10

// SeenUpTo is for a reader who has all the output before a cursor.
func SeenUpTo(c Cursor) (SeenOutput, error) {
	offset, err := c.offsetIn(c.offset) // a running command's output can shrink, so none is past the end
	return SeenOutput{End: offset}, err
}

// resume returns where the output stops being what was seen.
func (seen SeenOutput) resume(out *tracking.Output) (int64, error) {
	offset := seen.End - int64(len(seen.Last))
	now, _, err := out.Page(offset, len(seen.Last))
	for line := range strings.Lines(seen.Last) {
		var same bool
		if now, same = strings.CutPrefix(now, line); !same {
			break
		}
		offset += int64(len(line))
	}
	return min(offset, out.Size()), err
}

// HeadAndTail returns a command's output from a cursor, without its middle if that does not fit.
func (svc Commands) HeadAndTail(cmd Command, from Cursor, limit ExcerptLimit) (Excerpt, error) {
	out, err := svc.Output(cmd)
	if err != nil {
		return Excerpt{}, err
	}
	defer out.Close()
	seen, err := SeenUpTo(from)
	if err != nil {
		return Excerpt{}, err
	}
	ends, err := out.ExcerptFrom(min(seen.End, out.Size()), limit.Whole)
	if err != nil {
		return Excerpt{}, err
	}
	e := Excerpt{Text: ends.Text, Omitted: Span{ends.Next, ends.Next + ends.Omitted}, Next: ends.Next}
	return e.complete(cmd, out, limit)
}

// Latest returns the end of what a command has printed beyond what was seen, and what is seen then.
func (svc Commands) Latest(cmd Command, seen SeenOutput, limit ExcerptLimit) (Excerpt, SeenOutput, error) {
	out, err := svc.Output(cmd)
	if err != nil {
		return Excerpt{}, seen, err
	}
	defer out.Close()
	from, err := seen.resume(out)
	if err != nil {
		return Excerpt{}, seen, err
	}
	maxBytes := limit.Whole
	if out.Size()-from > int64(maxBytes) {
		maxBytes = limit.Cut
	}
	text, start, err := outputEnd(out, from, Slice{MaxBytes: maxBytes})
	if err != nil {
		return Excerpt{}, seen, err
	}
	// Start at a line, if that loses less than half.
	if i := strings.IndexByte(text, '\n'); start > from && i >= 0 && i < len(text)/2 {
		text, start = text[i+1:], start+int64(i+1)
	}
	now := SeenOutput{start + int64(len(text)), text}
	if unchanged := len(seen.Last) - int(seen.End-from); start == from && unchanged > 0 {
		now.Last = seen.Last[:unchanged] + text
	}
	now.Last = strings.Clone(termtext.Tail(now.Last, maxRedrawn))
	e, err := Excerpt{Text: text, Omitted: Span{from, start}, Next: now.End}.complete(cmd, out, limit)
	return e, now, err
}

// outputEnd is [Slice.end] of a command's output. It does not reach back over a dropped middle.
func outputEnd(out *tracking.Output, from int64, slice Slice) (text string, start int64, err error) {
	sections := out.Sections()
	if len(sections) == 0 {
		return "", 0, nil
	}
	last := sections[len(sections)-1]
	text, start, err = slice.end(last.SectionReader, max(from-last.Offset, 0))
	return text, last.Offset + start, err
}

// complete adds the sizes and the highlights.
func (e Excerpt) complete(cmd Command, out *tracking.Output, limit ExcerptLimit) (Excerpt, error) {
	e.Size, e.Dropped = out.Size(), out.Dropped()
	if e.Omitted.Len() == 0 {
		return e, nil
	}
	var finder highlight.Finder
	for _, section := range out.Sections() {
		start, end := max(e.Omitted.Start, section.Offset), min(e.Omitted.End, section.Offset+section.Size())
		part := io.NewSectionReader(section, start-section.Offset, min(max(end-start, 0), maxHighlighted))
		if err := finder.Scan(part, start); err != nil {
			return e, err
		}
	}
	failed := cmd.Status == tracking.Completed && cmd.ExitCode != nil && *cmd.ExitCode != 0
	e.Highlights = finder.Best(limit.Highlights, failed)
	return e, nil
}
