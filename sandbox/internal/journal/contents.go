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

// Contents opens the versions of files. It reads the whole journal, once, only when a version has no
// hash, or is neither kept by its own entry nor on disk. It is not safe for concurrent use.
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
	return c.find(s, s.Path, s.After)
}

func (c *Contents) before(s *Step) (io.ReadCloser, error) {
	v := s.Before
	switch {
	case !v.IsRegular() || v.Size == 0:
		return io.NopCloser(strings.NewReader(v.Target)), nil
	case v.Copy.In == Moved:
		return c.find(s, v.Copy.Path, v)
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

// find opens a version that a step left at a path: on disk, as a later step found it, or as its entry kept it.
func (c *Contents) find(s *Step, path string, v Version) (io.ReadCloser, error) {
	if !v.IsRegular() || v.Size == 0 {
		return io.NopCloser(strings.NewReader(v.Target)), nil
	}
	if v.IsHashed() {
		if content, err := c.openIfSame(path, v); err == nil {
			return content, nil
		}
		if content, err := s.Entry.openWritten(v); err == nil {
			return content, nil
		}
	}
	// Without a hash these come first, since a later write may have left the size and the time as they were.
	for _, later := range c.stepsOf(path) {
		if later.Time > s.Time && later.Before.SameContent(v) {
			content, err := c.before(later)
			if overwrittenSince := later.Rewritten && !v.IsHashed(); err == nil || overwrittenSince {
				return content, err
			}
		}
	}
	if v.IsHashed() {
		return nil, notKept(path)
	}
	return c.openIfSame(path, v)
}

// openIfSame opens the file at a path if it has a version's content.
func (c *Contents) openIfSame(path string, v Version) (io.ReadCloser, error) {
	file, err := c.openCurrent(path)
	if err != nil {
		return nil, err
	}
	now, err := Describe(path, file, v.IsHashed())
	if err != nil || !now.SameContent(v) {
		return nil, errors.Join(notKept(path), file.Close())
	}
	return section{io.NewSectionReader(file, 0, now.Size), file}, nil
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
