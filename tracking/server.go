package tracking

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// ErrClosed ends a call on a [Server] that was closed under it.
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
	// Monitor, if set, is called as each command starts, and what it returns as
	// that command ends.
	Monitor func() (finish func() (limit string, notes []string))
}

// Server tracks commands on one tmux server. It is safe for concurrent use.
type Server struct {
	tracker *Tracker
	cfg     ServerConfig
	tmux    *tmuxsvc.Server
	owner   string
	// dir holds queues and locks, out of a sandbox's reach.
	dir string

	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup

	siting sync.Mutex
	site   *site

	mu    sync.Mutex
	panes map[spoolKey]*pane
	// sweepIn counts down the panes to open before the next sweep.
	sweepIn int
	// sweepDue is set while a sweep that was asked for has yet to look.
	sweepDue atomic.Bool
}

// Server returns a Server without contacting it.
func (t *Tracker) Server(cfg ServerConfig) *Server {
	owner := digest(t.opts.StateDir, cfg.Name)
	cfg.Tmux.Starter, cfg.Tmux.Owner = cfg.Starter, owner
	dir := filepath.Join(t.opts.StateDir, "servers", owner)
	if cfg.RemoteTemp == "" { // connecting over ssh is too slow to hold others up for
		cfg.Tmux.LockFile = filepath.Join(dir, "tmux.lock")
	}
	s := &Server{
		tracker: t, cfg: cfg, tmux: tmuxsvc.New(cfg.Tmux), owner: owner, dir: dir,
		panes: map[spoolKey]*pane{},
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	t.mu.Lock()
	defer t.mu.Unlock()
	t.servers[s] = struct{}{}
	return s
}

// Tmux is the connection to the server.
func (s *Server) Tmux() *tmuxsvc.Server { return s.tmux }

// Close lets go of the server. Its commands go on.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel(ErrClosed)
	s.mu.Unlock()
	s.workers.Wait()

	s.mu.Lock()
	panes := s.panes
	s.panes = map[spoolKey]*pane{}
	s.mu.Unlock()
	for _, p := range panes {
		p.close()
	}
	s.tmux.Close()
	s.siting.Lock()
	if s.site != nil {
		_ = s.site.root.Close()
	}
	s.siting.Unlock()
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	delete(s.tracker.servers, s)
}

// background runs work in a goroutine that Close waits for. It reports false,
// and does not, once the server is closed.
func (s *Server) background(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.workers.Go(work)
	return true
}

// lock takes the server's lock, which keeps processes from both opening a
// pane's pipe. Closing the file releases it.
func (s *Server) lock() (*os.File, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	return openLocked(s.dir, os.O_RDONLY)
}

func (s *Server) ringSegments() int64 { return s.tracker.opts.MaxOutputBytes/segmentBytes + 2 }

func (s *Server) cachedPane(tag string) *pane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.panes[spoolKey(tag)]
}

// pane returns the one follower of a spool.
func (s *Server) pane(ctx context.Context, key spoolKey, id tmuxsvc.PaneID) (*pane, error) {
	if p := s.cachedPane(string(key)); p != nil {
		return p, nil
	}
	st, err := s.openSite(ctx)
	if err != nil {
		return nil, err
	}
	if err := st.root.Mkdir(string(key), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	p := &pane{
		server: s, site: st, id: id, key: key, prefix: []byte(markerPrefix(key)), firstSeen: time.Now(),
		spool: &spool{root: st.root, key: key, copied: st.remote}, state: newPaneState(), grown: make(chan struct{}),
	}
	if st.remote {
		p.mirror = &mirror{pane: p}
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
	if s.sweepIn--; s.sweepIn < 0 {
		s.sweepIn = max(4, len(s.panes)/4)
		s.workers.Go(s.sweep)
	}
	return p, nil
}
