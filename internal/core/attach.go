package core

import (
	"context"
	"errors"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/person/attach"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Attachment opens a server for a person, and gives it the default session if it
// has none. The policy is for agents, and is not asked.
func (svc People) Attachment(ctx context.Context, a Address) (attach.Server, error) {
	s, err := svc.hosts.OpenAsRecorded(ctx, svc.hosts.Resolve(ctx, a))
	if err != nil {
		return attach.Server{}, err
	}
	session, err := svc.sessionToShow(ctx, s)
	srv := attach.Server{Tmux: s.tmux, Starter: s.config.Starter, Holds: s.holds, Session: session}
	if inbox, err := svc.inbox(s, cmdlog.Person); err == nil {
		srv.Inbox = &inbox
	}
	if s.config.Dedicated {
		tier := s.host.Info().Tier
		if tier == config.Off {
			tier = "not sandboxed"
		}
		srv.Sandbox = &attach.Sandbox{Name: s.config.Address.String(), Tier: string(tier), Commands: serverCommands{svc.tracker, s}, View: s.view}
	}
	return srv, err
}

func (svc People) sessionToShow(ctx context.Context, s *server) (tmuxsvc.SessionID, error) {
	name := svc.conventions.DefaultSession
	if pane, err := s.tmux.Resolve(ctx, tmuxsvc.Target(name)); err == nil {
		return pane.Session, nil
	}
	current, err := s.tmux.Current(ctx)
	if !errors.Is(err, tmuxsvc.ErrNoServer) {
		return current.ID, err
	}
	pane, err := s.newSession(ctx, svc.conventions, tmuxsvc.SessionSpec{Name: name}, Start{})
	if errors.Is(err, tmuxsvc.ErrExists) {
		pane, err = s.tmux.Resolve(ctx, tmuxsvc.Target(name))
	}
	return pane.Session, err
}

// serverCommands implements [attach.Commands].
type serverCommands struct {
	tracker *tracking.Tracker
	server  *server
}

func (c serverCommands) Recent(limit int) ([]tracking.Command, error) {
	return c.tracker.Recent(limit, nil)
}

func (c serverCommands) Current(ctx context.Context, cmd tracking.Command) (tracking.Command, error) {
	if cmd.Server != c.server.config.Address.String() {
		return tracking.Command{}, tracking.ErrUnknown
	} else if cmd.Status.Final() {
		return cmd, nil
	}
	return c.server.track.Wait(ctx, cmd.ID, tracking.WaitOptions{})
}
