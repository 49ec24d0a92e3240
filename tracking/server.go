package tracking

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

// Each server has a directory in serversDir. Unless it is a sandbox's, its spools are in spoolsDir there.
const serversDir, spoolsDir = "servers", "spools"

// ErrClosed ends a call on a [Server] that is closed meanwhile.
var ErrClosed = errors.New("the connection to the server was closed")

// ServerConfig describes a tmux server whose commands are to be tracked.
type ServerConfig struct {
	// Name identifies the server in records, across processes.
	Name string
	// Starter runs processes where the server runs.
	Starter spawn.Starter
	// Tmux reaches the server. Its Starter, Owner and LockFile are filled in.
	Tmux tmuxsvc.Config
	// SharedDir is a directory that a sandboxed server can write, at the same
	// path as we see it. Other servers leave it empty.
	SharedDir string
	// RemoteTemp, when set, says that the server is on another machine, and
	// where we may keep files there.
	RemoteTemp string
	// ProcDir is a procfs that shows the server's processes by the ids that it
	// knows. Without one, waiting for input is only ever guessed.
	ProcDir string
	// Turn, if set, blocks for as long as a queued command must not start.
	Turn func(context.Context, tmuxsvc.PaneID) error
	// Monitor, if set, is called with a pane's first process as each command starts
	// there, and what it returns as that command ends.
	Monitor func(id ID, panePID int) (finish func(Status) Observed)
	// Journal, if set, gives each command its [Command.Changes].
	Journal Journal
	// Explain, if set, returns the [Command.Explanation] of a command that has just exited.
	Explain func(Command, *Output) []string
}

// Observed is what a sandbox saw of a command. Each field goes to the same one of [Command].
type Observed struct {
	Limit       string
	Blocked     []Blocked
	Explanation []string
}

// Server tracks commands on one tmux server. It is safe for concurrent use.
type Server struct {
	tracker *Tracker
	cfg     ServerConfig
	tmux    *tmuxsvc.Server
	// privateDir holds the queues, out of a sandbox's reach.
	privateDir string

	// ctx ends with Close, which then waits for the workers.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup

	opening sync.Mutex
	spools  *spool.Dir

	mu    sync.Mutex
	panes map[spool.Key]*pane
	// sweepIn counts down the panes to open before the next sweep.
	sweepIn     int
	sweepQueued atomic.Bool
}

// Server returns a Server without contacting it.
func (t *Tracker) Server(cfg ServerConfig) *Server {
	digest := sha256.Sum256([]byte(t.opts.StateDir + "\x00" + cfg.Name))
	cfg.Tmux.Starter, cfg.Tmux.Owner = cfg.Starter, hex.EncodeToString(digest[:5])
	dir := filepath.Join(t.opts.StateDir, serversDir, cfg.Tmux.Owner)
	if cfg.RemoteTemp == "" { // connecting over ssh would hold the lock for too long
		cfg.Tmux.LockFile = filepath.Join(dir, "tmux.lock")
	}
	s := &Server{tracker: t, cfg: cfg, tmux: tmuxsvc.New(cfg.Tmux), privateDir: dir, panes: map[spool.Key]*pane{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	t.mu.Lock()
	defer t.mu.Unlock()
	t.servers[s] = struct{}{}
	return s
}

// Tmux is the connection to the server.
func (s *Server) Tmux() *tmuxsvc.Server { return s.tmux }

// Close disconnects from the server. Its commands go on.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel(ErrClosed)
	panes := s.panes
	s.panes = map[spool.Key]*pane{}
	s.mu.Unlock()
	s.workers.Wait()
	for _, p := range panes {
		p.spool.Close()
	}
	s.tmux.Close()
	s.opening.Lock()
	if s.spools != nil {
		s.spools.Close()
	}
	s.opening.Unlock()
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	delete(s.tracker.servers, s)
}

// background runs work in a goroutine that Close waits for. Once the server is
// closed it does nothing, and returns false.
func (s *Server) background(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.workers.Go(work)
	return true
}

// spoolDir returns the directory of the server's spools, which it prepares on first use.
func (s *Server) spoolDir(ctx context.Context) (_ *spool.Dir, err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.ctx.Err() != nil {
		return nil, ErrClosed
	} else if s.spools != nil {
		return s.spools, nil
	}
	cfg := spool.Config{
		Tmux: s.tmux, Starter: s.cfg.Starter, Local: s.cfg.SharedDir, Shared: s.cfg.SharedDir != "",
		Private: s.privateDir, RingBytes: s.tracker.opts.MaxOutputBytes, Watcher: &s.tracker.watcher,
	}
	ours := s.privateDir
	if !cfg.Shared {
		ours = filepath.Join(ours, spoolsDir)
		cfg.Local = ours
	}
	if s.cfg.RemoteTemp != "" {
		cfg.Remote = path.Join(s.cfg.RemoteTemp, "tmux-mcp-"+s.cfg.Tmux.Owner)
	}
	if err := os.MkdirAll(ours, 0o700); err != nil {
		return nil, err
	}
	s.spools, err = spool.Open(ctx, cfg)
	return s.spools, err
}

// queue lists the commands of the pane with a key, in the order in which they run.
func (s *Server) queue(key spool.Key) store.Log {
	return store.Log(filepath.Join(s.privateDir, string(key)+".queue"))
}

// previous returns the command before rec in its queue.
func (s *Server) previous(rec store.Record) ID {
	if rec.After != "" {
		return rec.After
	}
	return s.queue(spool.Key(rec.Key)).Before(rec.ID)
}

func (s *Server) cachedPane(tag string) *pane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.panes[spool.Key(tag)]
}

// pane returns this process's one reader of a spool.
func (s *Server) pane(ctx context.Context, key spool.Key, id tmuxsvc.PaneID) (*pane, error) {
	if p := s.cachedPane(string(key)); p != nil {
		return p, nil
	}
	dir, err := s.spoolDir(ctx)
	if err != nil {
		return nil, err
	}
	p, err := newPane(s, dir, key, id)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if first := s.panes[key]; first != nil {
		return first, nil
	}
	s.panes[key] = p
	s.sweepIn--
	if s.sweepIn < 0 {
		s.sweepIn = max(4, len(s.panes)/4)
		s.workers.Go(s.sweep)
	}
	return p, nil
}
