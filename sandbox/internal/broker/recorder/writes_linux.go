package recorder

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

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
		if l.look(); writes(flags) {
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
				at[i].look()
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
				at[i].look()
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
	at, err := r.namesOf(f)
	switch {
	case errors.Is(err, errKept):
		return unix.EACCES
	case err != nil:
		return r.unrecorded(change)
	case len(at) == 0:
		return change()
	}
	e := r.currentEntry()
	steps := make([]*step, len(at))
	for i, l := range at {
		var f fate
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

// errKept is for a removed file that the sandbox still has a descriptor of, and that the journal may have linked.
var errKept = errors.New("the file is an earlier version")

// namesOf returns the recorded locations of a file.
func (r *Recorder) namesOf(f trap.File) (at []location, err error) {
	if f.Path == "" {
		return nil, unix.ENAMETOOLONG
	}
	isNew := func(l location) bool {
		isListed := slices.ContainsFunc(at, func(other location) bool { return other.path == l.path })
		return l.now.Exists() && l.now.Inode == f.Stat.Ino && !isListed
	}
	add := func(paths ...string) {
		for _, path := range paths {
			if l := r.scope.locatePath(path); isNew(l) {
				at = append(at, l)
			} else if l.err != nil {
				err = l.err
			}
		}
	}
	if add(f.Path); f.Is(unix.S_IFDIR) {
		return at, err
	}
	isComplete := func() bool { return uint64(len(at)) >= uint64(f.Stat.Nlink) } //nolint:unconvert // its size depends on the system
	if !isComplete() {
		add(r.names.paths[f.Stat.Ino]...)
	}
	if !isComplete() && !r.names.searched {
		r.names.search(r.scope.Roots())
		add(r.names.paths[f.Stat.Ino]...)
	}
	if len(at) == 0 && strings.HasSuffix(f.Path, " (deleted)") && f.Stat.Size >= journal.MinLinked {
		return nil, errKept
	}
	return at, err
}

// names has the real paths of files that have several, by inode. Some may be out of date.
type names struct {
	paths    map[uint64][]string
	searched bool
}

func (n *names) add(inode uint64, path string) {
	if n.paths == nil {
		n.paths = map[uint64][]string{}
	}
	n.paths[inode] = append(n.paths[inode], path)
}

// search walks the workspace, since nothing else says where a file's other names are.
// It happens only when a file with several names is changed in place, and once for a command.
func (n *names) search(roots []string) {
	*n = names{searched: true}
	for _, root := range roots {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil //nolint:nilerr // the sandbox cannot reach those names either
			}
			if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Nlink > 1 {
				n.add(info.Sys().(*syscall.Stat_t).Ino, path)
			}
			return nil
		})
	}
}

// Link wraps a change that gives a file another name.
func (r *Recorder) Link(source trap.File, at trap.Entry, link func() error) error {
	mayBeKept := strings.HasSuffix(source.Path, " (deleted)") && source.Stat.Nlink > 0 && r.scope.journalPath(source.Path) != ""
	if mayBeKept {
		r.mu.Lock()
		_, err := r.namesOf(source)
		if r.unlock(); errors.Is(err, errKept) {
			return unix.ENOENT
		}
	}
	return r.create(at, link, func(s *step, l location) {
		l.look()
		r.names.add(l.now.Inode, at.Path)
		r.names.add(l.now.Inode, source.Path)
		if file := r.watcher.byInode[l.now.Inode]; file != nil {
			file.attach(s)
		} else {
			r.finish(s, l.identified())
		}
	})
}
