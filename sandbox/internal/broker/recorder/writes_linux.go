package recorder

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// Opener opens a file, and returns the broker's descriptor of it.
type Opener func() (fd int, err error)

func (o Opener) into(fd *int) func() error {
	return func() (err error) {
		*fd, err = o()
		return err
	}
}

func writes(flags int) bool {
	return flags&unix.O_ACCMODE == unix.O_WRONLY || flags&unix.O_ACCMODE == unix.O_RDWR
}

// CreateFile wraps an open that makes a file, or fails if the name is taken.
func (r *Recorder) CreateFile(at trap.Entry, flags int, open Opener) (fd int, err error) {
	err = r.create(at, open.into(&fd), func(s *step, l location) {
		if l.now, l.err = journal.File(fd).Stat(); writes(flags) {
			r.opened(fd, l, s)
		} else {
			r.finish(s, l.identified())
		}
	})
	return fd, err
}

// OpenUnnamed wraps an open with O_TMPFILE. The file may get a name while it is being written.
func (r *Recorder) OpenUnnamed(dir trap.File, open Opener) (fd int, err error) {
	if fd, err = open(); err != nil || r.scope.journalPath(dir.Path) == "" {
		return fd, err
	}
	r.mu.Lock()
	defer r.unlock()
	l := location{dir: -1}
	l.now, l.err = journal.File(fd).Stat()
	r.opened(fd, l)
	return fd, nil
}

// Open wraps an open of something that exists.
func (r *Recorder) Open(f trap.File, flags int, open Opener) (fd int, err error) {
	onlyReads := !writes(flags) && flags&unix.O_TRUNC == 0
	if onlyReads || !f.Is(unix.S_IFREG) {
		return open()
	}
	if !writes(flags) {
		err = r.Write(f, open.into(&fd))
		return fd, err
	}
	err = r.changeFile(f, false, open.into(&fd), func(steps []*step, at []location) { r.opened(fd, at[0], steps...) })
	return fd, err
}

// Write wraps a change to a file's content that is complete when it returns.
func (r *Recorder) Write(f trap.File, write func() error) error {
	return r.changeFile(f, false, write, func(steps []*step, at []location) {
		for i, s := range steps {
			if s.file == nil {
				at[i].refresh()
				r.finishWritten(s, at[i].identified())
			}
		}
	})
}

// SetMode wraps a change that may give a file another mode.
func (r *Recorder) SetMode(f trap.File, set func() error) error {
	return r.changeFile(f, true, set, func(steps []*step, at []location) {
		for i, s := range steps {
			if s.file == nil {
				at[i].refresh()
				after := s.After
				after.Mode = at[i].now.Mode
				r.finish(s, after)
			}
		}
	})
}

// finishWritten is for a file that may have been written.
func (r *Recorder) finishWritten(s *step, after journal.Version) {
	s.Rewritten = s.Rewritten || s.file == nil || s.file.wasWritten
	r.finish(s, after)
}

// changeFile records a change to a file itself, under each of its names.
func (r *Recorder) changeFile(f trap.File, keepsContent bool, change func() error, changed func([]*step, []location)) error {
	isElsewhere := f.Path != "" && r.scope.journalPath(f.Path) == ""
	if f.Stat.Nlink == 0 || isElsewhere {
		return change()
	}
	r.mu.Lock()
	defer r.unlock()
	at, err := r.locationsOf(f)
	switch {
	case errors.Is(err, errSavedVersion):
		return unix.EACCES
	case err != nil:
		return r.unrecorded(change)
	case len(at) == 0:
		return change()
	}
	e := r.currentEntry()
	steps := make([]*step, len(at))
	for i, l := range at {
		var f effect
		if keepsContent {
			f.staysAt = l.path
		}
		steps[i] = r.begin(e, l, f)
	}
	if err := r.perform(e, change, steps...); err != nil {
		return err
	}
	changed(steps, at)
	return nil
}

// Link wraps a change that gives a file another name.
func (r *Recorder) Link(source trap.File, at trap.Entry, link func() error) error {
	isRecorded := r.scope.journalPath(source.Path) != ""
	if isRecorded && r.scope.journalPath(at.Path) == "" {
		return refuseLink(at) // a write through the new name would go unseen
	}
	mayBeSaved := isRecorded && strings.HasSuffix(source.Path, " (deleted)") && source.Stat.Nlink > 0
	if mayBeSaved {
		r.mu.Lock()
		_, err := r.locationsOf(source)
		if r.unlock(); errors.Is(err, errSavedVersion) {
			return unix.ENOENT
		}
	}
	return r.create(at, link, func(s *step, l location) {
		l.refresh()
		r.links.add(l.now.Inode, at.Path)
		r.links.add(l.now.Inode, source.Path)
		if file := r.watcher.byInode[l.now.Inode]; file != nil {
			file.attach(s)
		} else {
			r.finish(s, l.identified())
		}
	})
}

// refuseLink gives the error that a link to another file system would.
func refuseLink(at trap.Entry) error {
	name := strings.TrimRight(at.Name, "/")
	switch v, _, err := journal.Lstat(at.Dir, name); {
	case err != nil:
		return err
	case v.Exists():
		return unix.EEXIST
	case name != at.Name:
		return unix.ENOENT
	}
	return unix.EXDEV
}
