package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/internal/attach"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Attachment opens a server for a person, and gives it the default session if it
// has none. The policy is for agents, and is not asked.
func (c *Core) Attachment(ctx context.Context, a Address) (attach.Server, error) {
	s, err := c.serverFrom(ctx, c.Resolve(ctx, a), c.openAsRecorded)
	if err != nil {
		return attach.Server{}, err
	}
	session, err := c.sessionToShow(ctx, s)
	srv := attach.Server{Tmux: s.tmux, Starter: s.starter, Holds: s.holds, Session: session}
	if s.address.Kind() == SandboxServer {
		srv.Sandbox = &attach.Sandbox{Name: s.address.sandbox, Tier: "not sandboxed", Commands: commandsOf{c.tracker, s}}
	}
	if s.box != nil {
		srv.Sandbox.Tier = string(s.box.Info().Tier)
	}
	return srv, err
}

// openAsRecorded takes a running sandbox as it is: a person's shell has none of
// the settings that the agent's client started it with.
func (c *Core) openAsRecorded(ctx context.Context, a Address) (*server, error) {
	if a.Kind() != SandboxServer {
		return c.open(ctx, a)
	}
	box, err := sandbox.Find(c.settings.StateDir, a.sandbox)
	switch {
	case err == nil && box.Running():
		s, err := c.sandboxServer(a, box)
		if programs := box.Spec().Programs; err == nil && len(programs) > 1 {
			s.shell = box.Program(programs[1])
		}
		return s, err
	case err == nil:
		return nil, errors.Join(fmt.Errorf("sandbox %s has stopped; `tmux-mcp diff %[1]s` shows the changes that it left", a), box.Close())
	case !errors.Is(err, sandbox.ErrNotFound):
		return nil, err
	case answers(ctx, unconfinedSocket(c.settings, a.sandbox)):
		return c.openUnconfined(ctx, a, false)
	case a.sandbox != c.home:
		return nil, err
	}
	return c.open(ctx, a)
}

func (c *Core) sessionToShow(ctx context.Context, s *server) (tmuxsvc.SessionID, error) {
	name := c.conventions.DefaultSession
	if pane, err := s.tmux.Resolve(ctx, tmuxsvc.Target(name)); err == nil {
		return pane.Session, nil
	}
	current, err := s.tmux.Current(ctx)
	if !errors.Is(err, tmuxsvc.ErrNoServer) {
		return current.ID, err
	}
	pane, err := c.newSession(ctx, s, tmuxsvc.SessionSpec{Name: name}, Start{})
	if errors.Is(err, tmuxsvc.ErrExists) {
		pane, err = s.tmux.Resolve(ctx, tmuxsvc.Target(name))
	}
	return pane.Session, err
}

// commandsOf implements [attach.Commands].
type commandsOf struct {
	tracker *tracking.Tracker
	server  *server
}

func (c commandsOf) Recent(limit int) ([]tracking.Command, error) {
	return c.tracker.Recent(limit, nil)
}

func (c commandsOf) Current(ctx context.Context, cmd tracking.Command) (tracking.Command, error) {
	if cmd.Server != c.server.address.String() {
		return tracking.Command{}, tracking.ErrUnknown
	} else if cmd.Status.Final() {
		return cmd, nil
	}
	return c.server.track.Wait(ctx, cmd.ID, tracking.WaitOptions{})
}
