package recorder

import (
	"encoding/binary"
	"slices"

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
	// early is the latest attempt to hash the file while the recorder is unlocked, or nil.
	early *earlyHash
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
	go r.settleAsTheyClose()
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
			f.early.outdate()
		}
		return
	case f == nil, mask&(unix.IN_MODIFY|unix.IN_CLOSE_WRITE) == 0:
		return
	case mask&unix.IN_MODIFY != 0:
		f.wasWritten = true
	case f.isOpen():
		f.writers--
	default:
		f.isShared = true
	}
	f.early.outdate()
}

// closed returns the files that the sandbox has closed.
func (w *watcher) closed() (closed []*openFile) {
	w.drain()
	for _, f := range w.byInode {
		isOpen := f.isOpen()
		if isOpen && f.watch < 0 {
			hasWriters, known := f.reader.HasWriters()
			isOpen = hasWriters || !known
		}
		if !isOpen {
			closed = append(closed, f)
		}
	}
	return closed
}

func (w *watcher) forget(f *openFile) {
	if f.watch >= 0 {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(f.watch))
	}
	f.early.cancel()
	f.reader.Close()
	delete(w.byWatch, f.watch)
	delete(w.byInode, f.inode)
}
