package changes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// maxText is the size past which a file is reported like a binary one.
const maxText = 8 << 20

// patch is one file's part of a diff.
type patch struct {
	text           []byte
	added, removed int
	// remark says why there are no lines to count.
	remark string
	// work is what it cost to make, in bytes read. Comparing lines costs [compareCost] times as much.
	work int
}

const compareCost = 32

func (f file) patch() (p patch, err error) {
	before, errBefore := f.before.read()
	after, errAfter := f.after.read()
	p.work = len(before.content) + len(after.content)
	switch err := errors.Join(errBefore, errAfter); {
	case errors.Is(err, journal.ErrNotKept):
		p.remark = "the content is not kept"
		p.text = fmt.Appendf(nil, "# %s: %s\n", quote(f.path), p.remark)
		return p, nil
	case err != nil:
		return p, err
	}
	// A file that became a link, or the reverse, is a deletion and an addition.
	if before.exists() && after.exists() && f.before.isLink() != f.after.isLink() {
		p.add(f.path, before, version{})
		before = version{}
	}
	p.add(f.path, before, after)
	return p, nil
}

// version is the content of a [side]. It is zero where git would see no file.
type version struct {
	mode     uint32
	content  []byte
	tooLarge bool
}

func (v version) exists() bool { return v.mode != 0 }
func (v version) binary() bool { return v.tooLarge || bytes.IndexByte(v.content, 0) >= 0 }

func (s side) read() (v version, err error) {
	switch {
	case !s.isFile():
		return v, nil
	case s.isLink():
		v.mode = 0o120000
	default:
		// All nine bits, where git has two modes: Apply copies them all.
		v.mode = 0o100000 | uint32(s.mode.Perm())
	}
	if v.tooLarge = s.size > maxText; v.tooLarge {
		return v, nil
	}
	content, err := s.open()
	if err != nil {
		return v, err
	}
	defer content.Close()
	buffer := bytes.NewBuffer(make([]byte, 0, s.size+bytes.MinRead))
	_, err = buffer.ReadFrom(io.LimitReader(content, maxText+1))
	v.content, v.tooLarge = buffer.Bytes(), buffer.Len() > maxText // it may be growing
	return v, err
}

func (p *patch) printf(format string, args ...any) { p.text = fmt.Appendf(p.text, format, args...) }

func (p *patch) add(name string, before, after version) {
	same := !before.tooLarge && !after.tooLarge && bytes.Equal(before.content, after.content)
	if same && before.mode == after.mode {
		return
	}
	from, to := quote("a/"+name), quote("b/"+name)
	p.printf("diff --git %s %s\n", from, to)
	switch {
	case !before.exists():
		from = os.DevNull
		p.printf("new file mode %o\n", after.mode)
	case !after.exists():
		to = os.DevNull
		p.printf("deleted file mode %o\n", before.mode)
	case before.mode != after.mode:
		p.printf("old mode %o\nnew mode %o\n", before.mode, after.mode)
	}
	switch {
	case same:
	case before.binary() || after.binary():
		p.remark = "binary, or over 8 MB"
		p.printf("Binary files %s and %s differ\n", from, to)
	default:
		p.printf("--- %s\n+++ %s\n", delimit(from), delimit(to))
		p.addHunks(before.content, after.content)
	}
}

func (p *patch) addHunks(before, after []byte) {
	before, after, skipped := trimCommon(before, after)
	p.work += compareCost * (len(before) + len(after))
	const headerLines = 3 // the library's own
	hunks := bytes.SplitAfterN(diff.Diff("a", before, "b", after), []byte{'\n'}, headerLines+1)[headerLines]
	for line := range bytes.Lines(hunks) {
		switch line[0] {
		case '+':
			p.added++
		case '-':
			p.removed++
		case '@':
			var oldStart, oldLines, newStart, newLines int
			const header = "@@ -%d,%d +%d,%d @@\n"
			if _, err := fmt.Sscanf(string(line), header, &oldStart, &oldLines, &newStart, &newLines); err == nil {
				line = fmt.Appendf(nil, header, oldStart+skipped, oldLines, newStart+skipped, newLines)
			}
		}
		p.text = append(p.text, line...)
	}
}

// trimCommon drops the lines with which both texts start and end, but for a hunk's context, so
// that a small change in a large file is quick to find. It returns how many went from the start.
func trimCommon(a, b []byte) (_, _ []byte, skipped int) {
	const context, block = 3, 256
	shorter := min(len(a), len(b))
	start := 0
	for start+block <= shorter && bytes.Equal(a[start:start+block], b[start:start+block]) {
		start += block
	}
	end := 0
	for end+block <= shorter-start && bytes.Equal(a[len(a)-end-block:len(a)-end], b[len(b)-end-block:len(b)-end]) {
		end += block
	}
	// One more line on each side, since a block ends in the middle of one.
	for range context + 1 {
		start = max(bytes.LastIndexByte(a[:start], '\n'), 0)
		_, rest, _ := bytes.Cut(a[len(a)-end:], []byte{'\n'})
		end = len(rest)
	}
	if start > 0 {
		start++
	}
	return a[start : len(a)-end], b[start : len(b)-end], bytes.Count(a[:start], []byte{'\n'})
}

// delimit marks the end of a name with spaces in it, as patch needs.
func delimit(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// quote writes a name as git does, so that none can forge a line of the diff.
func quote(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		switch {
		case b == '"' || b == '\\':
			quoted.Write([]byte{'\\', b})
		case b < ' ' || b > '~':
			fmt.Fprintf(&quoted, `\%03o`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) {
		return name
	}
	return `"` + quoted.String() + `"`
}
