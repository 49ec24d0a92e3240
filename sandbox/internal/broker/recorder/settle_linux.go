package recorder

import (
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

func (r *Recorder) settleAsTheyClose() {
	for {
		trap.AwaitReadable(r.watcher.fd)
		for again := true; again; again = r.hashAndSettle() {
			time.Sleep(20 * time.Millisecond) // so that one wake-up serves many files
		}
	}
}

// hashAndSettle settles the closed files, and hashes them with mu released, so that no change waits for that.
// It reports whether it has left some that were closed or written meanwhile, whose events it has read.
func (r *Recorder) hashAndSettle() (isMore bool) {
	r.mu.Lock()
	hashes := r.watcher.earlyHashes()
	r.mu.Unlock()
	for _, h := range hashes {
		h.version()
	}
	r.mu.Lock()
	defer r.unlock()
	r.settleSmall(slices.DeleteFunc(r.watcher.closed(), (*openFile).lacksEarlyHash))
	return slices.ContainsFunc(r.watcher.closed(), (*openFile).lacksEarlyHash)
}

// settleClosed records the new versions of the files that have been closed.
func (r *Recorder) settleClosed() { r.settleSmall(r.watcher.closed()) }

// settleSmall leaves a file that is too large to hash until its entry ends, since its time may yet be set.
func (r *Recorder) settleSmall(closed []*openFile) {
	isLarge := func(f *openFile) bool {
		v, _ := f.reader.Stat()
		return v.Size > journal.MaxHashed && len(f.steps) > 0
	}
	r.settle(slices.DeleteFunc(closed, isLarge), false)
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
