package tracking

import (
	"cmp"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/tmux-mcp/tmux-mcp/tracking/internal/notify"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

// Options configures a [Tracker]. Only StateDir is required.
type Options struct {
	// StateDir holds records and outputs. No sandbox may reach it.
	StateDir string
	// MaxCommandBytes limits a command's text; the default is 1 MB.
	MaxCommandBytes int64
	// MaxOutputBytes is how much of one command's output is kept, half from
	// each end; the default is 256 MB.
	MaxOutputBytes int64
	Retention      Retention
	// Observe is told of each change of status, in the one process that made it.
	// It must neither block nor call the Tracker.
	Observe func(Command)
	// Pruned, if set, is told when this process has removed records. It must not block.
	Pruned func()
}

// Tracker keeps the commands of one state directory, which several processes
// may share. It is safe for concurrent use.
type Tracker struct {
	opts    Options
	store   *store.Store
	watcher notify.Watcher

	// One pruning runs at a time, and at most one more waits.
	pruners     sync.WaitGroup
	pruning     sync.Mutex
	pruneQueued atomic.Bool

	mu sync.Mutex
	// jobs holds the unfinished commands that this process follows, and any
	// whose end could not be written to the disk.
	jobs    map[ID]*job
	servers map[*Server]struct{}
}

// New opens the records in a state directory, creating it if need be.
func New(opts Options) (*Tracker, error) {
	opts.MaxCommandBytes = cmp.Or(opts.MaxCommandBytes, 1<<20)
	opts.MaxOutputBytes = cmp.Or(opts.MaxOutputBytes, 256<<20)
	if opts.Observe == nil {
		opts.Observe = func(Command) {}
	}
	commands, err := store.Open(filepath.Join(opts.StateDir, "commands"), opts.Retention)
	if err != nil {
		return nil, err
	}
	return &Tracker{opts: opts, store: commands, jobs: map[ID]*job{}, servers: map[*Server]struct{}{}}, nil
}

// Close closes every server. Commands go on, for another process to take over.
func (t *Tracker) Close() {
	t.mu.Lock()
	servers := t.servers
	t.servers = map[*Server]struct{}{}
	t.mu.Unlock()
	for s := range servers {
		s.Close()
	}
	t.watcher.Close()
	t.pruners.Wait()
}

// Get returns a command as last recorded. If its driver's process has ended, only
// [Server.Wait] brings it up to date.
func (t *Tracker) Get(id ID) (Command, error) {
	rec, err := t.record(id)
	return t.store.NoteDeletedOutput(rec), err
}

// Output opens a command's output. The caller closes it.
func (t *Tracker) Output(id ID) (*Output, error) { return t.store.Output(id) }

func (t *Tracker) record(id ID) (store.Record, error) {
	if j := t.job(id); j != nil {
		return j.record(), nil
	}
	return t.store.Load(id)
}

func (t *Tracker) job(id ID) *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.jobs[id]
}

// Recent returns up to limit commands for which keep is true, newest first. Zero means no
// limit, and a nil keep accepts all.
func (t *Tracker) Recent(limit int, keep func(Command) bool) ([]Command, error) {
	var commands []Command
	for id := range t.store.NewestFirst() {
		rec, err := t.record(id)
		if errors.Is(err, ErrUnknown) {
			continue
		} else if err != nil {
			return nil, err
		}
		if keep != nil && !keep(rec.Command) {
			continue
		}
		commands = append(commands, rec.Command)
		if len(commands) == limit {
			break
		}
	}
	return commands, nil
}

// pruneIfDue counts a finished command against the limits.
func (t *Tracker) pruneIfDue(finished ID, outputBytes int64) {
	if !t.store.PruneDue(outputBytes) || t.pruneQueued.Swap(true) {
		return
	}
	t.pruners.Go(func() {
		t.pruning.Lock()
		defer t.pruning.Unlock()
		t.pruneQueued.Store(false)
		if t.store.Prune(finished) && t.opts.Pruned != nil {
			t.opts.Pruned()
		}
		if age := t.opts.Retention.Age; age > 0 {
			spool.RemoveClosed(filepath.Join(t.opts.StateDir, serversDir, "*", spoolsDir, "1*"), age)
		}
	})
}
