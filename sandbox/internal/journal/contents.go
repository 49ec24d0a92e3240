package journal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// ErrNotKept means that a version's content was never kept, has been dropped, or was replaced outside the sandbox.
var ErrNotKept = errors.New("this version is not kept")

// Contents opens the versions of files. It reads the whole journal, once, only when a version is
// neither kept by its own step nor on disk. It is not safe for concurrent use.
type Contents struct {
	journal Journal
	// steps has each path's steps in the order of time. It is nil until it is needed.
	steps map[string][]*Step
}

// Contents returns a reader of the journal's versions.
func (j Journal) Contents() *Contents { return &Contents{journal: j} }

// Before opens the content before a change: a file's bytes, a link's target, or else nothing.
func (c *Contents) Before(change Change) (io.ReadCloser, error) { return c.before(change.Steps[0]) }

// After opens the content after a change. That of a file that is still being written is what it has now.
func (c *Contents) After(change Change) (io.ReadCloser, error) {
	s := change.last()
	if !s.Settled {
		return c.openCurrent(s.Path)
	}
	return c.find(s.Path, s.Time, s.After)
}

func (c *Contents) before(s *Step) (io.ReadCloser, error) {
	v := s.Before
	switch {
	case !v.IsRegular() || v.Size == 0:
		return io.NopCloser(strings.NewReader(v.Target)), nil
	case v.Copy.In == Moved:
		return c.find(v.Copy.Path, s.Time, v)
	case v.Copy.In == NotKept:
		return nil, notKept(s.Path)
	}
	file, err := os.Open(s.Entry.copyFile(v.Copy))
	if err != nil {
		return nil, notKept(s.Path)
	}
	offset := v.Copy.At
	if v.Copy.In == Linked {
		offset = 0
	}
	if info, err := file.Stat(); err != nil || info.Size() < offset+v.Size {
		return nil, errors.Join(notKept(s.Path), file.Close())
	}
	return section{io.NewSectionReader(file, offset, v.Size), file}, nil
}

type section struct {
	*io.SectionReader
	io.Closer
}

func notKept(path string) error { return fmt.Errorf("%q: %w", path, ErrNotKept) }

// find opens a version that was at a path at some time: on disk, or as a later step found it.
func (c *Contents) find(path string, time int64, v Version) (io.ReadCloser, error) {
	if !v.IsRegular() || v.Size == 0 {
		return io.NopCloser(strings.NewReader(v.Target)), nil
	}
	if file, err := c.openCurrent(path); err == nil {
		if now, err := Describe(path, file, v.IsHashed()); err == nil && now.SameContent(v) {
			return section{io.NewSectionReader(file, 0, now.Size), file}, nil
		}
		_ = file.Close()
	}
	for _, later := range c.stepsOf(path) {
		if later.Time > time && later.Before.SameContent(v) {
			if content, err := c.before(later); err == nil {
				return content, nil
			}
		}
	}
	return nil, notKept(path)
}

func (c *Contents) stepsOf(path string) []*Step {
	if c.steps == nil {
		c.steps = map[string][]*Step{}
		entries, _ := c.journal.Entries() // what cannot be read is not kept
		for _, e := range entries {
			r, _ := e.Read()
			for i, s := range r.Steps {
				c.steps[s.Path] = append(c.steps[s.Path], &r.Steps[i])
			}
		}
		for _, steps := range c.steps {
			slices.SortStableFunc(steps, byTime)
		}
	}
	return c.steps[path]
}

// openCurrent opens the regular file that is at a path now. It follows no link.
func (c *Contents) openCurrent(path string) (*os.File, error) {
	root, name := c.journal.Tree, path
	if filepath.IsAbs(path) {
		root, name = "/", path[1:]
	}
	dir, err := unix.Open(root, SearchFlags, 0)
	if err != nil {
		return nil, notKept(path)
	}
	defer unix.Close(dir)
	file, err := paths.OpenRegular(func(name string, flag int, _ os.FileMode) (*os.File, error) {
		fd, err := OpenBeneath(dir, name, flag)
		return os.NewFile(uintptr(fd), path), err
	}, name, os.O_RDONLY)
	if err != nil {
		return nil, notKept(path)
	}
	return file, nil
}

// OpenBeneath opens a local path, and follows no link in it. It takes paths of any length.
func OpenBeneath(root int, path string, flags int) (fd int, err error) {
	first, rest, isDeeper := strings.Cut(path, "/")
	if !isDeeper {
		return unix.Openat(root, path, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	dir, err := unix.Openat(root, first, SearchFlags|unix.O_NOFOLLOW, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	return OpenBeneath(dir, rest, flags)
}
