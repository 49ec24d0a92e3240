package recorder

import (
	"encoding/binary"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// Writes through a descriptor or a mapping are not trapped. So a file that the sandbox opens for
// writing is watched with inotify until it is closed, and only then is its new version known.
// Each open ends in one IN_CLOSE_WRITE. One more than the broker's opens is somebody else's.

// openFile is a file that the sandbox has opened for writing.
type openFile struct {
	inode uint64
	// reader is our own descriptor, or -1. watch is inotify's, or -1.
	reader journal.File
	watch  int
	// writers counts the broker's opens that have not been closed.
	writers int
	// opened is the version just after the first open.
	opened     journal.Version
	wasWritten bool
	// isShared says that somebody else has written the file too, or may have.
	isShared bool
	// steps are those of its names.
	steps []*step
	// job is the entry that gets what is written after the command's end.
	job source
}

func (f *openFile) isOpen() bool { return f.writers > 0 }

func (f *openFile) attach(s *step) {
	if s.file != nil {
		s.file.detach(s)
	}
	s.file, f.steps = f, append(f.steps, s)
}

func (f *openFile) detach(s *step) {
	s.file, f.steps = nil, slices.DeleteFunc(f.steps, func(other *step) bool { return other == s })
}

// watcher follows the open files.
type watcher struct {
	// fd is inotify's. It is -1 where the user has no instance left, and then only leases tell of a close.
	fd      int
	buffer  []byte
	byInode map[uint64]*openFile
	byWatch map[int]*openFile
}

// opened starts to follow a file that the broker has just opened for the caller.
func (r *Recorder) opened(fd int, l location, steps ...*step) {
	const maxOpenFiles = 512
	w := &r.watcher
	if w.byInode == nil {
		r.startWatcher()
	}
	if len(w.byInode)%maxOpenFiles == maxOpenFiles-1 {
		r.settleClosed()
	}
	f := w.byInode[l.now.Inode]
	if f == nil {
		f = &openFile{inode: l.now.Inode, watch: -1, job: r.attributor.caller().group}
		var err error
		if f.reader, err = journal.Open(l.dir, l.name, l.now); err != nil {
			reader, _ := unix.Open(trap.OwnPath(fd), unix.O_RDONLY|unix.O_CLOEXEC, 0)
			f.reader = journal.File(reader)
		}
		// The other events keep two closes apart, which inotify would merge.
		const events = unix.IN_CLOSE_WRITE | unix.IN_OPEN | unix.IN_MODIFY
		if f.watch, err = unix.InotifyAddWatch(w.fd, trap.OwnPath(fd), events); err == nil {
			w.byWatch[f.watch] = f
		}
		f.opened, w.byInode[f.inode] = l.now, f
	}
	f.writers++
	for _, s := range steps {
		f.attach(s)
	}
}

func (r *Recorder) startWatcher() {
	w := &r.watcher
	w.byInode, w.byWatch, w.buffer = map[uint64]*openFile{}, map[int]*openFile{}, make([]byte, 16<<10)
	var err error
	if w.fd, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC); err != nil {
		return
	}
	go func() {
		for {
			trap.AwaitReadable(w.fd)
			time.Sleep(20 * time.Millisecond) // so that one wake-up serves many files
			r.mu.Lock()
			r.settleClosed()
			r.unlock()
		}
	}()
}

// drain counts the closes so far.
func (w *watcher) drain() {
	for w.byWatch != nil {
		n, _ := unix.Read(w.fd, w.buffer)
		if n <= 0 {
			return
		}
		// An event on a watched file has no name.
		for event := range slices.Chunk(w.buffer[:n], unix.SizeofInotifyEvent) {
			w.count(w.byWatch[int(int32(binary.NativeEndian.Uint32(event)))], binary.NativeEndian.Uint32(event[4:]))
		}
	}
}

func (w *watcher) count(f *openFile, mask uint32) {
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		for _, f := range w.byInode {
			f.isShared = true
		}
	case f == nil:
	case mask&unix.IN_MODIFY != 0:
		f.wasWritten = true
	case mask&unix.IN_CLOSE_WRITE != 0 && f.isOpen():
		f.writers--
	case mask&unix.IN_CLOSE_WRITE != 0:
		f.isShared = true
	}
}

// settleClosed records the new versions of the files that have been closed. A file too large
// to hash is watched until its entry ends, since its time may yet be set.
func (r *Recorder) settleClosed() {
	r.watcher.drain()
	var closed []*openFile
	for _, f := range r.watcher.byInode {
		isOpen := f.isOpen()
		if isOpen && f.watch < 0 {
			hasWriters, known := f.reader.HasWriters()
			isOpen = hasWriters || !known
		}
		if isOpen {
			continue
		}
		if v, _ := f.reader.Stat(); v.Size <= journal.MaxHashed || len(f.steps) == 0 {
			closed = append(closed, f)
		}
	}
	r.settle(closed, false)
}

// settle records the new versions of those files that nobody is writing, and returns the others.
func (r *Recorder) settle(files []*openFile, isFinal bool) (stillOpen []*openFile) {
	versions := map[*openFile]journal.Version{}
	for _, f := range files {
		// In this order, somebody else's write that the version includes is either going on or has its event.
		v := f.version()
		hasWriters, known := f.reader.HasWriters()
		mayBeOpen := !known && f.isOpen() && (f.watch >= 0 || !isFinal)
		if hasWriters || mayBeOpen {
			stillOpen = append(stillOpen, f)
			continue
		}
		if f.isOpen() { // its close has just come, or was merged with another
			r.watcher.drain()
			f.writers, v = 0, f.version()
		}
		versions[f] = v
	}
	if len(versions) > 0 {
		r.watcher.drain()
	}
	for f, v := range versions {
		f.wasWritten = f.wasWritten || v.ModTime != f.opened.ModTime || v.Size != f.opened.Size
		for len(f.steps) > 0 {
			r.finishWritten(f.steps[0], v)
		}
		r.watcher.forget(f)
	}
	return stillOpen
}

func (f *openFile) version() journal.Version {
	if len(f.steps) == 0 {
		return journal.Version{}
	}
	v, err := f.reader.Stat()
	if err != nil { // we have no descriptor of it
		f.isShared = true
		return f.opened
	}
	return f.reader.Hash(f.steps[len(f.steps)-1].Path, v)
}

func (w *watcher) forget(f *openFile) {
	if f.watch >= 0 {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(f.watch))
	}
	f.reader.Close()
	delete(w.byWatch, f.watch)
	delete(w.byInode, f.inode)
}

// settleFilesOf ends the steps of an entry that wait for a file to be closed.
func (r *Recorder) settleFilesOf(e *entry) {
	r.watcher.drain()
	var files []*openFile
	for _, f := range r.watcher.byInode {
		if slices.ContainsFunc(f.steps, func(s *step) bool { return s.entry == e }) {
			files = append(files, f)
		}
	}
	for _, f := range r.settle(files, true) {
		// Either somebody else has it open, or the close that we counted was theirs.
		f.isShared = f.isShared || !f.isOpen()
		for _, s := range slices.Clone(f.steps) {
			if l := r.scope.locatePath(r.scope.realPath(s.Path)); s.entry == e && f.isOpen() && l.now.Inode == f.inode {
				job := r.entryOf(f.job, nil)
				r.begin(job, l, effect{})
				r.unflushed = append(r.unflushed, job)
			} else if s.entry == e {
				r.finishWritten(s, f.version())
			}
		}
	}
}
