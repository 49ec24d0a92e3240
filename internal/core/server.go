package core

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/person/cast"
	"github.com/tmux-mcp/tmux-mcp/internal/person/hold"
	"github.com/tmux-mcp/tmux-mcp/internal/person/view"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// server is an open tmux server, and what this process knows of it.
type server struct {
	host   host.Host
	config host.Config
	track  *tracking.Server
	tmux   *tmuxsvc.Server
	holds  *hold.Store
	view   view.Store
	// recorder is nil unless panes are recorded.
	recorder *cast.Recorder

	panes paneTable
	// lastRead maps each target that was read to the pane that it last resolved to.
	lastRead sync.Map
	session  defaultSession
	clients  clientSessions
	copies   bufferCopies
	waiters  abandonedWaiters
	// restartNote says that this server replaces one that has ended, until a result has said so.
	restartNote atomic.Pointer[string]
}

func connect(ctx context.Context, env *shared, h host.Host, restartNote string) *server {
	s := &server{host: h, config: h.Config(), panes: paneTable{states: map[paneKey]paneState{}}}
	cfg := s.config.ServerConfig
	cfg.Name, cfg.Turn = s.config.Address.String(), s.awaitNotHeld
	s.holds = hold.Open(env.settings.StateDir, cfg.Name, s.config.Started)
	s.view = view.Open(env.settings.StateDir, cfg.Name)
	s.track = env.tracker.Server(cfg)
	s.tmux = s.track.Tmux()
	if restartNote != "" {
		s.restartNote.Store(&restartNote)
	}
	h.Connected(ctx, s.tmux)
	if env.settings.Record != "" {
		s.recorder = cast.New(recordingOptions(env), cfg.Name, s.track)
		s.recordAll() // this resumes the recordings of an earlier process
	}
	return s
}

// Close first records all output so far, also of panes that people and programs made.
func (s *server) Close() {
	s.clients.close() // first, since another call may be opening this server's replacement
	if s.recorder != nil {
		s.recordAll()
		s.recorder.Close()
	}
	s.track.Close()
}

func (s *server) takeRestartNote() []string {
	if note := s.restartNote.Swap(nil); note != nil {
		return []string{*note}
	}
	return nil
}

// resolvedTarget is a [Ref] that has passed the gate.
type resolvedTarget struct {
	server *server
	// pane is zero for an operation on the whole server.
	pane tmuxsvc.Pane
	// tmux is pinned to one run of the server: after a restart, the pane's id could name another pane.
	tmux  *tmuxsvc.Server
	track *tracking.Server
}

func (s *server) at(pane tmuxsvc.Pane) resolvedTarget {
	return resolvedTarget{s, pane, s.tmux.Pinned(), s.track}
}

func (s *server) whole() resolvedTarget { return s.at(tmuxsvc.Pane{}) }
