// Package changes shows what a sandbox changed as a diff, from an overlay workspace or from
// the journal, and applies an overlay's changes. It finds those by reading the upper
// directory of an overlayfs mounted with userxattr.
//
// The upper directory is untrusted, and may change while it is read. Every path
// goes through [os.Root], no symbolic link is followed, and only regular files,
// directories, links and the nine permission bits ever reach the workspace.
//
// Nothing here writes to the upper directory, which overlayfs forbids while it
// is mounted. The baseline remembers what has been applied instead.
package changes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Overlay names the parts of one overlay workspace.
type Overlay struct {
	Workspace string // the lower directory: the person's own files
	Upper     string
	Baseline  string // a file, out of the sandbox's reach, that [Overlay.Begin] makes
}

// Change is one path that differs between the sandbox and the workspace.
type Change struct {
	// Path is relative to the workspace. The sandbox chose it, so quote it for display.
	Path string
	// Conflict is set if the path has also changed outside the sandbox.
	Conflict bool

	before, after fs.FileInfo // nil where there is nothing
}

// IsDir reports whether the change is to a directory itself. Its contents have
// changes of their own.
func (c Change) IsDir() bool {
	return (c.before == nil || c.before.IsDir()) && (c.after == nil || c.after.IsDir())
}

// List returns the unapplied changes, each directory before its contents.
func (o Overlay) List() ([]Change, error) {
	if err := o.Recover(); err != nil {
		return nil, err
	}
	c, err := o.compare()
	if err != nil {
		return nil, err
	}
	defer c.close()
	return c.changes, nil
}

type comparison struct {
	workspace, upper *os.Root
	baseline         *baseline
	changes          []Change
	// needs chooses the paths that the walk looks at and descends into, and found is told of each change.
	needs func(path string) bool
	found func(Change)
}

// compare finds all changes.
func (o Overlay) compare() (*comparison, error) {
	c, err := o.open()
	if err != nil {
		return nil, err
	}
	c.needs = func(string) bool { return true }
	c.found = func(change Change) { c.changes = append(c.changes, change) }
	return c, c.walk()
}

func (o Overlay) open() (_ *comparison, err error) {
	c := &comparison{}
	if c.baseline, err = loadBaseline(o.Baseline); err != nil {
		return nil, err
	}
	if c.workspace, err = os.OpenRoot(o.Workspace); err != nil {
		return nil, err
	}
	if c.upper, err = os.OpenRoot(o.Upper); err != nil {
		_ = c.workspace.Close()
		return nil, err
	}
	return c, nil
}

// walk closes the comparison if it fails.
func (c *comparison) walk() error {
	before, errBefore := c.workspace.Lstat(".")
	after, errAfter := c.upper.Lstat(".")
	err := errors.Join(errBefore, errAfter)
	if err == nil {
		err = c.descend(".", before, after, false)
	}
	if err != nil {
		c.close()
		return fmt.Errorf("compare the sandbox's files with the workspace: %w", err)
	}
	return nil
}

func (c *comparison) close() { _, _ = c.workspace.Close(), c.upper.Close() }

// descend visits what is below a path. Where the workspace's entries are
// hidden, each one that the upper directory lacks has been deleted.
func (c *comparison) descend(dir string, before, after fs.FileInfo, hidden bool) error {
	names := map[string]bool{}
	if isDir(after) {
		entries, opaque, err := readDir(c.upper, dir, after)
		if err != nil {
			return err
		}
		hidden = hidden || opaque
		for _, name := range entries {
			names[name] = true
		}
	}
	if isDir(before) && (hidden || !isDir(after)) {
		entries, _, err := readDir(c.workspace, dir, before)
		if err != nil {
			return err
		}
		for _, name := range entries {
			names[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if err := c.visit(path.Join(dir, name), before, after, hidden); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) visit(name string, parentBefore, parentAfter fs.FileInfo, hidden bool) error {
	if !c.needs(name) {
		return nil
	}
	before, errBefore := lookup(c.workspace, name, parentBefore)
	after, errAfter := lookup(c.upper, name, parentAfter)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	// A whiteout is a device. A socket or a FIFO hides the old file just as well.
	if after != nil && !after.IsDir() && !after.Mode().IsRegular() && !isLink(after) {
		after = nil
	}
	differs, err := c.differs(name, before, after)
	if err != nil {
		return err
	}
	conflict := c.baseline.Workspace[name] != stampOf(before)
	if differs {
		sameInside, sameOutside := c.compareIndex(name, before, after)
		differs, conflict = !sameInside, conflict && !sameOutside
	}
	if differs {
		c.found(Change{Path: name, Conflict: conflict, before: before, after: after})
	}
	return c.descend(name, before, after, hidden)
}

func (c *comparison) differs(name string, before, after fs.FileInfo) (bool, error) {
	// An applied file stays in the upper directory: skip it, or it would revert the user's later
	// edits. The exception is a directory that the user has since removed, which new files in it
	// need.
	if applied, ok := c.baseline.Applied[name]; ok && applied == stampOf(after) && (!isDir(after) || isDir(before)) {
		return false, nil
	}
	switch {
	case before == nil || after == nil:
		return before != after, nil
	case modeOf(before) != modeOf(after):
		return true, nil
	case after.IsDir():
		return false, nil
	case before.Size() != after.Size():
		return true, nil
	}
	return c.contentDiffers(name, before, after)
}

// contentDiffers compares two files, or two links, of one size.
func (c *comparison) contentDiffers(name string, before, after fs.FileInfo) (bool, error) {
	left, err := openContent(c.workspace, name, before)
	if err != nil {
		return false, err
	}
	defer left.Close()
	right, err := openContent(c.upper, name, after)
	if err != nil {
		return false, err
	}
	defer right.Close()
	chunk := min(after.Size(), 1<<16)
	a, b := make([]byte, chunk), make([]byte, chunk)
	for remaining := after.Size(); remaining > 0; remaining -= chunk {
		n := min(remaining, chunk)
		_, errLeft := io.ReadFull(left, a[:n])
		_, errRight := io.ReadFull(right, b[:n])
		if err := errors.Join(errLeft, errRight); err != nil {
			return false, fmt.Errorf("read %q: %w", name, err)
		}
		if !bytes.Equal(a[:n], b[:n]) {
			return true, nil
		}
	}
	return false, nil
}

// lookup returns nil for a path that does not exist, or only through a link.
func lookup(root *os.Root, name string, parent fs.FileInfo) (fs.FileInfo, error) {
	if !isDir(parent) {
		return nil, nil
	}
	info, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, err
}

// open opens the very file that info describes, never a link or a FIFO that has
// taken its place.
func open(root *os.Root, name string, info fs.FileInfo) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if now, err := file.Stat(); err != nil || !os.SameFile(info, now) || now.Mode().Type() != info.Mode().Type() {
		_ = file.Close()
		return nil, errStillWriting(name)
	}
	return file, nil
}

func errStillWriting(name string) error {
	return fmt.Errorf("%q changed while it was being read: let the running commands finish, and try again", name)
}

// openContent reads a file's bytes or a link's target.
func openContent(root *os.Root, name string, info fs.FileInfo) (io.ReadCloser, error) {
	if isLink(info) {
		target, err := root.Readlink(name)
		return io.NopCloser(bytes.NewBufferString(target)), err
	}
	return open(root, name, info)
}

func readDir(root *os.Root, name string, info fs.FileInfo) (names []string, opaque bool, err error) {
	dir, err := open(root, name, info)
	if err != nil {
		return nil, false, err
	}
	defer dir.Close()
	var value [1]byte
	n, err := unix.Fgetxattr(int(dir.Fd()), "user.overlay.opaque", value[:])
	opaque = err == nil && n == 1 && value[0] == 'y'
	names, err = dir.Readdirnames(0)
	return names, opaque, err
}

func isDir(info fs.FileInfo) bool  { return info != nil && info.IsDir() }
func isLink(info fs.FileInfo) bool { return info != nil && info.Mode()&fs.ModeSymlink != 0 }

// modeOf leaves out the setuid, setgid and sticky bits.
func modeOf(info fs.FileInfo) fs.FileMode { return info.Mode() & (fs.ModeType | fs.ModePerm) }
