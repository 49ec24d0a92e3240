package changes

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// maxText is the size past which a file is reported like a binary one.
const maxText = 8 << 20

const writableByAll fs.FileMode = 0o002

// Diff writes the unapplied changes as git would, so that "git apply" takes the
// text ones. What git cannot say of directories comes first, as comments. File
// contents are written as they are: make control characters visible before they
// reach a terminal.
func (o Overlay) Diff(w io.Writer) error {
	if err := o.Recover(); err != nil {
		return err
	}
	c, err := o.compare()
	if err != nil {
		return err
	}
	defer c.close()
	out := bufio.NewWriter(w)
	writeDirectories(out, c.changes)
	for _, change := range c.changes {
		before, errBefore := readVersion(c.workspace, change.Path, change.before)
		after, errAfter := readVersion(c.upper, change.Path, change.after)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return err
		}
		// A file that became a link, or the reverse, is a deletion and an addition.
		if before.exists() && after.exists() && isLink(change.before) != isLink(change.after) {
			writePatch(out, change.Path, before, version{})
			before = version{}
		}
		writePatch(out, change.Path, before, after)
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// writeDirectories tells of each change to a directory that no patch implies.
func writeDirectories(w io.Writer, changes []Change) {
	for i, c := range changes {
		empty := i+1 == len(changes) || !covers(c.Path, changes[i+1].Path)
		switch name := quote(c.Path); {
		case isDir(c.before) && isDir(c.after):
			fmt.Fprintf(w, "# directory %s: mode %o, was %o\n", name, c.after.Mode().Perm(), c.before.Mode().Perm())
		case isDir(c.after) && (empty || c.after.Mode()&writableByAll != 0):
			fmt.Fprintf(w, "# new directory %s: mode %o\n", name, c.after.Mode().Perm())
		case isDir(c.before) && empty:
			fmt.Fprintf(w, "# deleted directory %s\n", name)
		}
	}
}

// version is one side of a patch. It is zero where git would see no file.
type version struct {
	mode     uint32
	content  []byte
	tooLarge bool
}

func (v version) exists() bool { return v.mode != 0 }
func (v version) binary() bool { return v.tooLarge || bytes.IndexByte(v.content, 0) >= 0 }

func readVersion(root *os.Root, name string, info fs.FileInfo) (version, error) {
	var v version
	switch {
	case isLink(info):
		v.mode = 0o120000
	case info != nil && info.Mode().IsRegular():
		// All nine bits, where git has two modes: Apply copies them all.
		v.mode = 0o100000 | uint32(info.Mode().Perm())
	default:
		return v, nil
	}
	if v.tooLarge = info.Size() > maxText; v.tooLarge {
		return v, nil
	}
	content, err := openContent(root, name, info)
	if err != nil {
		return v, err
	}
	defer content.Close()
	v.content, err = io.ReadAll(io.LimitReader(content, maxText))
	return v, err
}

func writePatch(w io.Writer, name string, before, after version) {
	if !before.exists() && !after.exists() {
		return
	}
	from, to := quote("a/"+name), quote("b/"+name)
	fmt.Fprintf(w, "diff --git %s %s\n", from, to)
	switch {
	case !before.exists():
		from = os.DevNull
		fmt.Fprintf(w, "new file mode %o\n", after.mode)
	case !after.exists():
		to = os.DevNull
		fmt.Fprintf(w, "deleted file mode %o\n", before.mode)
	case before.mode != after.mode:
		fmt.Fprintf(w, "old mode %o\nnew mode %o\n", before.mode, after.mode)
	}
	switch {
	case !before.tooLarge && !after.tooLarge && bytes.Equal(before.content, after.content):
	case before.binary() || after.binary():
		fmt.Fprintf(w, "Binary files %s and %s differ\n", from, to)
	default:
		// The library opens with a "diff" line of its own.
		_, patch, _ := bytes.Cut(diff.Diff(delimit(from), before.content, delimit(to), after.content), []byte("\n"))
		_, _ = w.Write(patch)
	}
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
