package recorder

import (
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// Recorder wraps each change that the broker makes. The broker makes one at a time.
type Recorder struct {
	attributor attributor
	scope      scope
	keeper     keeper
	// isGuarded reports whether only the user can have written the file at a real path. It may be called only during a change.
	isGuarded func(path string) bool
	listening sync.Once

	// mu is held during a change, and guards the fields below.
	mu      sync.Mutex
	entries map[source]*entry
	// latest has the last step of each path in the open entries.
	latest   map[string]*step
	lastTime int64
	// unflushed are the entries with records to write before mu is released.
	unflushed []*entry

	watcher watcher
	links   linkIndex
}

// New returns a recorder that asks the keeper over a connection from [Server.Start].
func New(recorded journal.Scope, conn *os.File, isGuarded func(path string) bool) *Recorder {
	return &Recorder{
		scope: scope{recorded}, keeper: keeper{conn}, isGuarded: isGuarded,
		entries: map[source]*entry{}, latest: map[string]*step{},
		attributor: attributor{keeper: keeper{conn}, panes: map[int]*pane{}, callers: map[int]Caller{}},
	}
}

// step is a step of an open entry.
type step struct {
	journal.Step
	entry  *entry
	number int
	// file is set while the sandbox may be writing.
	file *openFile
	// isOnlyCopy says that the content at the path is an earlier version that was not copied, since
	// only its name or its mode changed. The next change must save it.
	isOnlyCopy bool
}

// unlogged is the number of a step that came once its entry was full.
const unlogged = -1

// now returns a time that is later than each that it has returned.
func (r *Recorder) now() int64 {
	r.lastTime = max(r.lastTime+1, time.Now().UnixNano())
	return r.lastTime
}

// effect is what a change does to the content at a path.
type effect struct {
	// unlinks says that the file loses this name, and is not written.
	unlinks bool
	// staysAt is the path at which the content will be afterwards, unchanged.
	staysAt string
}

// currentEntry returns the caller's entry.
func (r *Recorder) currentEntry() *entry {
	c := r.attributor.caller()
	return r.entryOf(c.source, c.pane)
}

// begin returns the step to which a change at a location belongs. A new step saves what is there.
func (r *Recorder) begin(e *entry, l location, f effect) *step {
	last := r.latest[l.path]
	if last != nil && last.file != nil {
		r.watcher.drain()
		if last.file.inode != l.now.Inode { // somebody has replaced it
			last.Shared = true
			r.finish(last, journal.Version{Mode: unix.S_IFREG})
		}
	}
	if last != nil && last.entry == e && !e.IsFull() && last.isUntouched(l.now) && !last.isOnlyCopy {
		if last.Settled { // in case we are killed before the outcome is written
			last.Settled = false
			e.Update(last.number, &last.Step)
		}
		return last
	}
	isBeingWritten := last != nil && last.file != nil
	s := &step{Step: journal.Step{Path: l.path, Time: r.now(), Before: l.now}, entry: e}
	if e.IsFull() {
		s.number, e.incomplete = unlogged, true
		delete(r.latest, l.path)
	} else {
		// The end of an entry, which is no change, begins steps only for files that are being written.
		isGuarded := !isBeingWritten && l.now.Exists() && !l.now.IsDir() && r.isGuarded(r.scope.realPath(l.path))
		s.Before = e.save(l, f, isGuarded)
		s.Guarded = isGuarded && s.Before.IsExact()
		s.number, e.steps, r.latest[l.path] = e.Start(&s.Step), append(e.steps, s), s
	}
	s.After, s.isOnlyCopy = s.Before, s.Before.Copy.In == journal.Moved
	s.After.Copy = journal.Copy{}
	if isBeingWritten {
		file := last.file
		r.finish(last, s.After)
		file.isShared = false // what the other writer did is in the new step's earlier version
		file.attach(s)
	}
	return s
}

// isUntouched reports whether nobody else has changed the path since the step's last change.
func (s *step) isUntouched(now journal.Version) bool {
	if s.file != nil {
		return !s.file.isShared
	}
	was := s.After
	if now.IsRegular() && (now.Size != was.Size || now.ModTime != was.ModTime || now.Inode != was.Inode) {
		return false
	}
	return !s.Shared && now.Mode == was.Mode && now.Target == was.Target
}

// maxHashed bounds the bytes that an entry reads of files that are only moved or given a mode.
const maxHashed = 64 << 20

func (e *entry) save(l location, f effect, isGuarded bool) journal.Version {
	if !l.now.IsRegular() {
		return l.now
	}
	if f.staysAt != "" {
		l.now.Copy = journal.Copy{In: journal.Moved, Path: f.staysAt}
		isOverBudget := e.hashed > maxHashed && !isGuarded
		if l.now.Size > journal.MaxHashed || isOverBudget {
			return l.now
		}
	}
	file, v, err := l.openToSave()
	if err != nil {
		return v
	}
	defer file.Close()
	if f.staysAt == "" {
		return e.Keep(l.path, file, v, f.unlinks && l.links == 1)
	}
	const perFile = 8 << 10 // opening a file costs as much as reading this
	e.hashed += v.Size + perFile
	return file.Hash(l.path, v)
}

// finish records a step's outcome so far.
func (r *Recorder) finish(s *step, after journal.Version) {
	if s.file != nil {
		s.Shared = s.Shared || s.file.isShared
		s.file.detach(s)
	}
	s.After, s.Settled = after, true
	if s.number == unlogged {
		return
	}
	s.entry.Update(s.number, &s.Step)
	if !slices.Contains(r.unflushed, s.entry) {
		r.unflushed = append(r.unflushed, s.entry)
	}
}

// abandon ends a step whose change failed.
func (r *Recorder) abandon(s *step) {
	if s.file == nil {
		r.finish(s, s.After)
	}
	// The saved version is valid only if the change happened, so the next change must save it again.
	if isUnused := s.Before.Inode == s.After.Inode && s.Before.Same(s.After); isUnused && s.Before.Copy.In > journal.Pack {
		s.entry.Discard(s.Before)
		s.isOnlyCopy = true
	}
}

func (r *Recorder) unlock() {
	for _, e := range r.unflushed {
		_ = e.Flush() // the entry is marked as incomplete at its end
	}
	r.unflushed = r.unflushed[:0]
	r.mu.Unlock()
}

// perform makes a change once its steps are on disk, and abandons them if it fails.
func (r *Recorder) perform(e *entry, change func() error, steps ...*step) error {
	_ = e.Flush() // the entry is marked as incomplete at its end
	err := change()
	if err != nil {
		for _, s := range steps {
			r.abandon(s)
		}
	}
	return err
}

// unrecorded makes a change at a location that could not be inspected.
func (r *Recorder) unrecorded(change func() error) error {
	err := change()
	if err == nil {
		r.currentEntry().incomplete = true
	}
	return err
}

// Create wraps a change that makes something without opening it, or fails if the name is taken.
func (r *Recorder) Create(at trap.Entry, create func() error) error {
	return r.create(at, create, func(s *step, l location) {
		l.refresh()
		r.finish(s, l.identified())
	})
}

func (r *Recorder) create(at trap.Entry, create func() error, created func(*step, location)) error {
	l := r.scope.locate(at)
	if l.path == "" || l.now.Exists() {
		return create()
	}
	r.mu.Lock()
	defer r.unlock()
	if l.err != nil {
		return r.unrecorded(create)
	}
	e := r.currentEntry()
	s := r.begin(e, l, effect{})
	if err := r.perform(e, create, s); err != nil {
		return err
	}
	created(s, l)
	return nil
}

// Remove wraps an unlink or a rmdir.
func (r *Recorder) Remove(at trap.Entry, isRmdir bool, remove func() error) error {
	l := r.scope.locate(at)
	willFail := l.err == nil && (!l.now.Exists() || l.now.IsDir() != isRmdir)
	if l.path == "" || willFail {
		return remove()
	}
	return r.replace(l, remove, func() journal.Version { return journal.Version{} })
}

// Replace wraps a change that leaves a whole new file or link at a real path, or nothing.
func (r *Recorder) Replace(path string, replace func() error) error {
	l := r.scope.locatePath(path)
	if l.path == "" {
		return replace()
	}
	return r.replace(l, replace, func() journal.Version {
		l.refresh()
		return l.identified()
	})
}

func (r *Recorder) replace(l location, change func() error, after func() journal.Version) error {
	r.mu.Lock()
	defer r.unlock()
	if l.err != nil {
		return r.unrecorded(change)
	}
	e := r.currentEntry()
	s := r.begin(e, l, effect{unlinks: true})
	if err := r.perform(e, change, s); err != nil {
		return err
	}
	r.finish(s, after())
	s.isOnlyCopy = false
	return nil
}
