package tracking

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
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
	// It must not block.
	Observe func(Command)
	// Pruned, if set, is told when this process has removed records. It must not block.
	Pruned func()
}

// Tracker keeps the commands of one state directory, which several processes
// may share. It is safe for concurrent use.
type Tracker struct {
	opts    Options
	store   store
	pruner  pruner
	watcher watcher
	pruning sync.WaitGroup

	mu sync.Mutex
	// jobs holds the unfinished commands that this process follows, and any
	// whose end could not be written down.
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
	commands := store{filepath.Join(opts.StateDir, "commands")}
	if err := os.MkdirAll(commands.dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the directory for command records: %w", err)
	}
	return &Tracker{
		opts:    opts,
		store:   commands,
		pruner:  pruner{store: commands, limits: opts.Retention},
		jobs:    map[ID]*job{},
		servers: map[*Server]struct{}{},
	}, nil
}

// Close closes every server. Commands go on, for another process to pick up.
func (t *Tracker) Close() {
	t.mu.Lock()
	servers := t.servers
	t.servers = map[*Server]struct{}{}
	t.mu.Unlock()
	for s := range servers {
		s.Close()
	}
	t.watcher.close()
	t.pruning.Wait()
}

// Get returns a command as last recorded. If the process that drove it has
// ended, only [Server.Wait] brings it up to date.
func (t *Tracker) Get(id ID) (Command, error) {
	rec, err := t.record(id)
	return rec.Command, err
}

func (t *Tracker) record(id ID) (record, error) {
	if j := t.job(id); j != nil {
		rec, _ := j.current()
		return rec, nil
	}
	return t.store.load(id)
}

func (t *Tracker) job(id ID) *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.jobs[id]
}

// Recent returns up to limit commands that keep accepts, newest first. A limit
// of zero is none, and a nil keep accepts all.
func (t *Tracker) Recent(limit int, keep func(Command) bool) ([]Command, error) {
	var commands []Command
	for id := range t.store.newestFirst() {
		cmd, err := t.Get(id)
		if errors.Is(err, ErrUnknown) {
			continue
		} else if err != nil {
			return nil, err
		}
		if keep != nil && !keep(cmd) {
			continue
		}
		if commands = append(commands, cmd); len(commands) == limit {
			break
		}
	}
	return commands, nil
}

// finished gives the pruner its turn after a command that left bytes of output.
func (t *Tracker) finished(id ID, bytes int64) {
	const recordBlock = 4096
	if t.pruner.due(bytes + recordBlock) {
		t.pruning.Go(func() {
			if t.pruner.pass(id) && t.opts.Pruned != nil {
				t.opts.Pruned()
			}
		})
	}
}
