package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

// Output is the text that a command had printed when it was opened. Offsets
// count from the first byte, also where the middle has been dropped.
type Output struct {
	file *os.File
	size int64
	gap  gap
}

// gap is the part of an output that was dropped: what is over the cap, from
// the middle.
type gap struct{ start, end int64 }

func gapIn(size, limit int64) gap {
	if limit == 0 || size <= limit {
		return gap{size, size}
	}
	return gap{limit / 2, size - limit/2}
}

// Output opens a command's output. The caller closes it.
func (s *Store) Output(id ID) (*Output, error) {
	if !id.Valid() {
		return nil, unknown(id)
	}
	file, err := openFile(s.outputPath(id), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(s.recordPath(id)); err != nil {
			return nil, unknown(id)
		}
		return &Output{}, nil
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	var rec Record
	if err == nil && info.Size() > MinOutputCap {
		rec, err = s.Load(id)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	o := &Output{file: file, size: info.Size(), gap: gapIn(info.Size(), rec.OutputCap)}
	if o.Dropped() > 0 {
		o.gap = gap{o.boundary(o.gap.start, -1), o.boundary(o.gap.end, 1)}
	}
	return o, nil
}

// NoteDeletedOutput returns the command, with a note if its output's file has been
// deleted or cut short since it ended.
func (s *Store) NoteDeletedOutput(rec Record) Command {
	if rec.OutputBytes == 0 {
		return rec.Command
	}
	if info, err := os.Stat(s.outputPath(rec.ID)); err != nil || info.Size() < rec.OutputBytes {
		rec.Incomplete = true
		rec.Notes = append(slices.Clip(rec.Notes),
			fmt.Sprintf("The command printed %d bytes, but the file that held them has been deleted or cut short.", rec.OutputBytes))
	}
	return rec.Command
}

// boundary moves offset in the direction of step until it is between characters.
func (o *Output) boundary(offset, step int64) int64 {
	var b [1]byte
	for range utf8.UTFMax - 1 {
		if _, err := o.file.ReadAt(b[:], offset); err != nil || utf8.RuneStart(b[0]) {
			break
		}
		offset += step
	}
	return offset
}

// Close releases the output.
func (o *Output) Close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Close()
}

// Size is the length of all that was printed, dropped bytes included.
func (o *Output) Size() int64 { return o.size }

// Dropped is how much of the middle was not kept.
func (o *Output) Dropped() int64 { return o.gap.end - o.gap.start }

// NotSearched returns notes on whatever a search of [Output.Sections] cannot see of a command's output.
func (o *Output) NotSearched(cmd Command) (notes []string) {
	if o.Dropped() > 0 {
		notes = append(notes, fmt.Sprintf("Bytes %d to %d of the output were dropped (TMUX_MCP_MAX_OUTPUT), so they were not searched.", o.gap.start, o.gap.end))
	}
	if cmd.Incomplete {
		notes = append(notes, cmd.Notes...)
	}
	return notes
}

// Page returns up to maxBytes from offset, cut between characters, and the
// offset of what follows. It holds at least one character if any is left. A page
// stops at the dropped middle, and the next one starts by saying so.
func (o *Output) Page(offset int64, maxBytes int) (text string, next int64, err error) {
	offset = min(max(offset, 0), o.size)
	limit := o.size
	if offset < o.gap.start {
		limit = o.gap.start
	} else if offset < o.gap.end {
		text, offset = Omission(o.gap.end-offset, "dropped"), o.gap.end
	}
	if offset == limit {
		return text, offset, nil
	}
	end := offset + min(limit-offset, int64(max(maxBytes-len(text), 1)))
	if end < limit {
		end = o.boundary(end, -1)
		if end <= offset {
			end = o.boundary(offset+1, 1)
		}
	}
	page := make([]byte, end-offset)
	n, err := o.file.ReadAt(page, offset)
	if errors.Is(err, io.EOF) {
		err = nil // a running command has erased its last lines
	}
	return text + termtext.Valid(page[:n]), offset + int64(n), err
}

// Omission is the line that stands for a part of an output.
func Omission(bytes int64, how string) string {
	return fmt.Sprintf("\n[... %d bytes %s ...]\n", bytes, how)
}

// Excerpt is an output cut down to fit a result.
type Excerpt struct {
	Text      string
	Truncated bool
	// Next is where reading goes on: the end of the head, or of the whole text.
	Next int64
	// Omitted is how many bytes lie between the head and the tail.
	Omitted int64
}

// Excerpt returns the whole output if it fits in maxBytes, and otherwise its
// head and its tail around a line that says how much is left out.
func (o *Output) Excerpt(maxBytes int) (Excerpt, error) { return o.ExcerptFrom(0, maxBytes) }

// ExcerptFrom is [Output.Excerpt] of what follows an offset.
func (o *Output) ExcerptFrom(offset int64, maxBytes int) (Excerpt, error) {
	unbroken := o.Dropped() == 0 || offset >= o.gap.start
	if o.size-offset <= int64(maxBytes) && unbroken {
		text, next, err := o.Page(offset, maxBytes)
		return Excerpt{Text: text, Next: next}, err
	}
	half := max(maxBytes-len(Omission(o.size, "omitted")), 2) / 2
	head, next, err := o.Page(offset, half)
	if err != nil {
		return Excerpt{}, err
	}
	tailStart := max(o.size-int64(half), next)
	if o.Dropped() > 0 {
		tailStart = max(tailStart, o.gap.end)
	}
	tail, _, err := o.Page(o.boundary(tailStart, 1), half)
	// Cut at a line's end, if that loses less than half.
	if i := strings.LastIndexByte(head, '\n'); i > half/2 {
		next -= int64(len(head) - i - 1)
		head = head[:i]
	}
	if i := strings.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	omitted := o.size - next - int64(len(tail))
	return Excerpt{Text: head + Omission(omitted, "omitted") + tail, Truncated: true, Next: next, Omitted: omitted}, err
}

// Section is an unbroken part of an output, which starts at Offset.
type Section struct {
	Offset int64
	*io.SectionReader
}

// Sections returns the parts that were kept, in order.
func (o *Output) Sections() []Section {
	var sections []Section
	for _, part := range [][2]int64{{0, o.gap.start}, {o.gap.end, o.size}} {
		if part[1] > part[0] {
			sections = append(sections, Section{part[0], io.NewSectionReader(o.file, part[0], part[1]-part[0])})
		}
	}
	return sections
}
