package changes

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// Diff is a list of changes, from an overlay or from a journal. No file is read until it is written.
type Diff struct {
	// files is sorted with each directory before its contents. A path is
	// there more than once if somebody else changed it in between.
	files  []file
	groups []*group
	close  func()
}

// file is a change to a file, a link or a directory itself.
type file struct {
	path          string
	before, after side
}

// side is what was at a path before or after a change. It is zero for nothing.
type side struct {
	exists bool
	mode   fs.FileMode
	size   int64
	// open reads a file's bytes or a link's target.
	open func() (io.ReadCloser, error)
}

func (s side) isDir() bool  { return s.mode.IsDir() }
func (s side) isLink() bool { return s.mode&fs.ModeSymlink != 0 }

// isFile reports whether git would see a file there.
func (s side) isFile() bool { return s.exists && (s.mode.IsRegular() || s.isLink()) }

func (f file) hasPatch() bool { return f.before.isFile() || f.after.isFile() }

// letter is the status that git gives such a change.
func (f file) letter() byte {
	switch {
	case !f.before.isFile():
		return 'A'
	case !f.after.isFile():
		return 'D'
	}
	return 'M'
}

func (f file) String() string { return fmt.Sprintf("%c %s", f.letter(), quote(f.path)) }

// Close releases what the diff reads from.
func (d *Diff) Close() {
	if d.close != nil {
		d.close()
	}
}

// IsEmpty reports whether nothing has changed.
func (d *Diff) IsEmpty() bool { return len(d.files)+len(d.groups) == 0 }

// counts has the number of files for each [file.letter].
type counts map[byte]int

func (c counts) total() int { return c['A'] + c['M'] + c['D'] }

func (c counts) String() string {
	var parts []string
	for i, word := range []string{"created", "modified", "deleted"} {
		if n := c["AMD"[i]]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", word))
		}
	}
	return strings.Join(parts, ", ")
}

// maxNamed is how many files, and how many groups, one line names.
const maxNamed = 3

// Brief returns one line that names a few changes, or else counts them. It is empty if there are none.
func (d *Diff) Brief() string {
	files := d.listed()
	if len(files) > maxNamed {
		return d.headline()
	}
	var names []string
	for _, f := range files {
		names = append(names, f.String())
	}
	return d.withGroups(strings.Join(names, ", "))
}

func (d *Diff) headline() string {
	files := counts{}
	for _, f := range d.listed() {
		files[f.letter()]++
	}
	return d.withGroups(files.String())
}

// withGroups adds the directories that are not shown to a line about the files.
func (d *Diff) withGroups(files string) string {
	var parts, dirs []string
	if files != "" {
		parts = append(parts, files)
	}
	for _, g := range d.groups[:min(len(d.groups), maxNamed)] {
		dirs = append(dirs, quote(g.dir))
	}
	if more := len(d.groups) - maxNamed; more > 0 {
		dirs = append(dirs, fmt.Sprintf("and %d more", more))
	}
	if dirs != nil {
		parts = append(parts, "changes in "+strings.Join(dirs, ", "))
	}
	if parts == nil && !d.IsEmpty() {
		return "only directories changed"
	}
	return strings.Join(parts, "; ")
}

// listed returns each file's changes as one.
func (d *Diff) listed() (files []file) {
	for _, f := range d.files {
		last := len(files) - 1
		switch {
		case !f.hasPatch():
		case last >= 0 && files[last].path == f.path:
			files[last].after = f.after
		default:
			files = append(files, f)
		}
	}
	return files
}

// maxListed is how many files, and how many groups, a summary names.
const maxListed = 50

func (d *Diff) summary() []byte {
	var text bytes.Buffer
	var lines []string
	flush := func(what string) {
		if more := len(lines) - maxListed; more > 0 {
			lines = append(lines[:maxListed], fmt.Sprintf("  and %d more %s", more, what))
		}
		for _, line := range lines {
			text.WriteString("# " + line + "\n")
		}
		lines = nil
	}
	text.WriteString("# " + d.headline() + "\n")
	for _, f := range d.listed() {
		lines = append(lines, f.String())
	}
	flush("files")
	for _, g := range d.groups {
		lines = append(lines, "  "+g.String())
	}
	flush("directories")
	for _, line := range d.directoryChanges() {
		text.WriteString("# " + line + "\n")
	}
	return text.Bytes()
}

const writableByAll fs.FileMode = 0o002

// directoryChanges tells of each change to a directory that no patch implies.
func (d *Diff) directoryChanges() (lines []string) {
	for i, f := range d.files {
		isEmpty := func() bool {
			hasFile := i+1 < len(d.files) && journal.Covers(f.path, d.files[i+1].path)
			return !hasFile && !slices.ContainsFunc(d.groups, func(g *group) bool { return journal.Covers(f.path, g.dir) })
		}
		switch name := quote(f.path); {
		case f.before.isDir() && f.after.isDir():
			lines = append(lines, fmt.Sprintf("directory %s: mode %o, was %o", name, f.after.mode.Perm(), f.before.mode.Perm()))
		case f.after.isDir() && (f.after.mode&writableByAll != 0 || isEmpty()):
			lines = append(lines, fmt.Sprintf("new directory %s: mode %o", name, f.after.mode.Perm()))
		case f.before.isDir() && isEmpty():
			lines = append(lines, "deleted directory "+name)
		case f.before.mode&fs.ModeIrregular != 0 || f.after.mode&fs.ModeIrregular != 0:
			lines = append(lines, "socket or FIFO "+name)
		}
	}
	return lines
}

// Write writes a summary, as comments, and then the patches as git would, so that "git apply"
// takes the text ones. File contents are written as they are: make control characters visible
// before they reach a terminal.
//
// Unless limit is zero, it writes at most that many bytes, and reads only a bounded amount.
func (d *Diff) Write(w io.Writer, limit int) (truncated bool, err error) {
	if d.IsEmpty() {
		return false, nil
	}
	out := limitedOutput{w: w, limit: limit, room: limit, work: workPerByte * limit}
	files := slices.DeleteFunc(slices.Clone(d.files), func(f file) bool { return !f.hasPatch() })
	err = out.write(d.summary(), len(files) > 0)
	for i, f := range files {
		if err != nil {
			break
		}
		if out.isFull() {
			_, err = fmt.Fprintf(w, "# %d more files are left out\n", len(files)-i)
			return true, err
		}
		var p patch
		if p, err = f.patch(); err == nil {
			out.work -= p.work
			err = out.write(p.text, i+1 < len(files))
		}
	}
	return out.truncated, err
}

const (
	// workPerByte is how much [patch.work] is spent for each byte that may be written.
	workPerByte = 2000
	// noteBytes is kept free for the notes on what was left out.
	noteBytes = 128
)

type limitedOutput struct {
	w                 io.Writer
	limit, room, work int
	truncated         bool
}

func (o *limitedOutput) isFull() bool { return o.limit > 0 && (o.room < 2*noteBytes || o.work < 0) }

// write cuts text short if need be. It leaves half the room for what follows, so
// that one long patch, such as a lock file's, hides no other.
func (o *limitedOutput) write(text []byte, moreFollows bool) error {
	room := o.room - noteBytes
	if moreFollows && len(text) > o.limit/4 {
		room /= 2
	}
	if o.limit > 0 && len(text) > room {
		kept := termtext.Head(text, room)
		kept = kept[:bytes.LastIndexByte(kept, '\n')+1]
		text = fmt.Appendf(slices.Clip(kept), "# %d more lines are left out\n", bytes.Count(text[len(kept):], []byte{'\n'}))
		o.truncated = true
	}
	o.room -= len(text)
	_, err := o.w.Write(text)
	return err
}

// WriteStat writes a line for each change, with the number of lines added and removed, and then the totals.
func (d *Diff) WriteStat(w io.Writer) error {
	if d.IsEmpty() {
		return nil
	}
	sums, width := map[string]patch{}, 0
	var added, removed int
	for _, f := range d.files {
		p, err := f.patch()
		if err != nil {
			return err
		}
		sum := sums[f.path]
		sums[f.path] = patch{added: sum.added + p.added, removed: sum.removed + p.removed, remark: p.remark}
		added, removed = added+p.added, removed+p.removed
		if f.hasPatch() {
			width = min(max(width, len(quote(f.path))), 60)
		}
	}
	out := bufio.NewWriter(w)
	for _, f := range d.listed() {
		p := sums[f.path]
		if p.remark == "" {
			p.remark = fmt.Sprintf("+%d -%d", p.added, p.removed)
		}
		fmt.Fprintf(out, "%c %-*s  %s\n", f.letter(), width, quote(f.path), p.remark)
	}
	for _, g := range d.groups {
		fmt.Fprintln(out, " ", g)
	}
	for _, line := range d.directoryChanges() {
		fmt.Fprintln(out, " ", line)
	}
	fmt.Fprintf(out, "%s; +%d -%d\n", d.headline(), added, removed)
	return out.Flush()
}
