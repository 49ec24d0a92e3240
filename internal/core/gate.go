package core

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// place is a resolved [Ref].
type place struct {
	*server
	pane tmuxsvc.Pane
	// tmux keeps to the run of the server that the pane belongs to.
	tmux *tmuxsvc.Server
}

func (s *server) at(pane tmuxsvc.Pane) place { return place{s, pane, s.tmux.Pinned()} }

// whole is the place of an operation that has no pane.
func (s *server) whole() place { return s.at(tmuxsvc.Pane{}) }

// extent says how far an operation goes from the pane that it was given.
type extent struct {
	// names is what the target stands for. It must be within the policy's reach.
	names tmuxsvc.Level
	// alters holds the panes that must not be protected, and uses those that must
	// be within reach too. Empty is none.
	alters, uses tmuxsvc.Level
}

var (
	thePane       = extent{names: tmuxsvc.PaneLevel, alters: tmuxsvc.PaneLevel}
	paneAndOthers = extent{names: tmuxsvc.PaneLevel, alters: tmuxsvc.WindowLevel}
	theWindow     = extent{names: tmuxsvc.WindowLevel, alters: tmuxsvc.WindowLevel}
	windowOnly    = extent{names: tmuxsvc.WindowLevel}
	theSession    = extent{names: tmuxsvc.SessionLevel, alters: tmuxsvc.SessionLevel}
	sessionOnly   = extent{names: tmuxsvc.SessionLevel}
	wholeWindow   = whole(tmuxsvc.WindowLevel)
	wholeServer   = whole(tmuxsvc.ServerLevel)
)

func whole(level tmuxsvc.Level) extent { return extent{level, level, level} }

func changes(op policy.Group) bool { return op&^policy.Reading != 0 }

// authorize asks everything that needs no connection, of a resolved address.
func (c *Core) authorize(ctx context.Context, op policy.Group, a Address) error {
	if err := c.policy.Allow(ctx, op); err != nil {
		return err
	}
	if a.Kind() == SandboxServer {
		if !tenantOf(ctx).owns(a.sandbox) {
			return fmt.Errorf("sandbox names that start with %s are kept for the clients of a shared service", tenantPrefix)
		}
		return nil
	}
	if err := c.policy.CheckServer(policy.Server{Host: a.host, Socket: a.socket}); err != nil || !changes(op) {
		return err
	}
	return c.policy.CheckHostChange(a.host)
}

// reach begins an operation on a server.
func (c *Core) reach(ctx context.Context, op policy.Group, a Address) (*server, error) {
	a = c.Resolve(ctx, a)
	if err := c.authorize(ctx, op, a); err != nil {
		return nil, err
	}
	return c.server(ctx, a)
}

// locate begins an operation on a target. It may create the default session, so
// whatever can be refused without a target is screened before it.
func (c *Core) locate(ctx context.Context, op policy.Group, ref Ref, ext extent) (place, error) {
	s, err := c.reach(ctx, op, ref.Server)
	if err != nil {
		return place{}, err
	}
	return c.locateOn(ctx, s, op, ref, ext)
}

// locateFresh is locate after [Core.reachFresh].
func (c *Core) locateFresh(ctx context.Context, op policy.Group, ref Ref, ext extent) (place, error) {
	s, err := c.reachFresh(ctx, op, ref.Server)
	if err != nil {
		return place{}, err
	}
	return c.locateOn(ctx, s, op, ref, ext)
}

func (c *Core) locateOn(ctx context.Context, s *server, op policy.Group, ref Ref, ext extent) (place, error) {
	var p place
	err := c.withTarget(ctx, s, op, c.complete(ctx, s, ref.Target, ext.names), func(target tmuxsvc.Target) (err error) {
		p = s.whole()
		p.pane, err = p.tmux.Resolve(ctx, target)
		return err
	})
	if err != nil {
		return place{}, err
	}
	if err := c.guard(ctx, p, op, ext); err != nil {
		return p, err
	}
	if op == policy.Move {
		s.usual.Store(nil) // the agent may be choosing another
	} else if ref.Target == "" && c.conventions.DefaultSession != "" {
		s.usual.Store(new(p.pane.InSession()))
	}
	if changes(op) {
		s.record(ctx, p.pane)
	}
	return p, nil
}

// withTarget calls try with the target or, given none, with the default session,
// which it creates if try does not find it.
func (c *Core) withTarget(ctx context.Context, s *server, op policy.Group, target tmuxsvc.Target, try func(tmuxsvc.Target) error) error {
	session := tmuxsvc.Target(c.conventions.DefaultSession)
	if target == "" && session == "" {
		current, err := s.tmux.Current(ctx)
		if err != nil {
			return err
		}
		target = current.ID.Target()
	}
	if target != "" && (target != session || s.used.Load()) {
		return try(target)
	}
	// A person who selects another pane must not take the agent's commands with them.
	if usual := s.usual.Load(); target == "" && usual != nil {
		if err := try(*usual); !isMissing(err) {
			return err
		}
	}
	err := try(session)
	if isMissing(err) && s.startsSessionFor(op) {
		if err = c.ensureDefaultSession(ctx, s, op); err == nil {
			err = try(session)
		}
	}
	if err == nil {
		s.used.Store(true)
	}
	return err
}

// startsSessionFor reports whether op is reason enough to create the default session.
func (s *server) startsSessionFor(op policy.Group) bool {
	return s.address.Kind() == SandboxServer || changes(op) && op != policy.Kill
}

func isMissing(err error) bool {
	return errors.Is(err, tmuxsvc.ErrNotFound) || errors.Is(err, tmuxsvc.ErrNoServer)
}

// guard asks, of every pane that an operation would touch, whether a person
// holds it and whether the policy allows it.
func (c *Core) guard(ctx context.Context, p place, op policy.Group, ext extent) error {
	if err := p.respectHolds(ctx, op, ext); err != nil || !c.policy.ChecksTargets() {
		return err
	}
	check := c.policy.CheckChange
	if !changes(op) {
		check, ext.alters = c.policy.CheckReach, ""
	}
	if ext.names != tmuxsvc.ServerLevel {
		if err := check(identity(p.pane, ext.names)); err != nil {
			return err
		}
	}
	if ext.alters == "" && ext.uses == "" {
		return nil
	}
	all, err := p.tmux.Panes(ctx)
	if err != nil && !errors.Is(err, tmuxsvc.ErrNoServer) {
		return err
	}
	return firstError(
		c.policy.CheckReach(identities(within(all, p.pane, ext.uses))...),
		c.policy.CheckUnprotected(identities(underEveryName(all, within(all, p.pane, ext.alters)))...),
	)
}

// within returns the panes that share a level with pane, as seen from its session.
func within(all []tmuxsvc.Pane, pane tmuxsvc.Pane, level tmuxsvc.Level) []tmuxsvc.Pane {
	return slices.DeleteFunc(slices.Clone(all), func(other tmuxsvc.Pane) bool {
		switch level {
		case tmuxsvc.ServerLevel:
			return false
		case tmuxsvc.SessionLevel:
			return other.Session != pane.Session
		case tmuxsvc.WindowLevel:
			return other.Session != pane.Session || other.Window != pane.Window
		case tmuxsvc.PaneLevel:
			return other.Session != pane.Session || other.ID != pane.ID
		}
		return true
	})
}

// underEveryName adds the same panes as seen from the other sessions that link their windows.
func underEveryName(all, some []tmuxsvc.Pane) []tmuxsvc.Pane {
	wanted := make(map[tmuxsvc.PaneID]bool, len(some))
	for _, pane := range some {
		wanted[pane.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(pane tmuxsvc.Pane) bool { return !wanted[pane.ID] })
}

func identity(pane tmuxsvc.Pane, level tmuxsvc.Level) policy.Target {
	t := policy.Target{SessionID: pane.Session.String(), SessionName: pane.SessionName}
	if level != tmuxsvc.SessionLevel {
		t.WindowID, t.WindowName, t.WindowIndex = pane.Window.String(), pane.WindowName, pane.WindowIndex
	}
	if level == tmuxsvc.PaneLevel {
		t.PaneID, t.PaneIndex = pane.ID.String(), pane.Index
	}
	return t
}

func identities(panes []tmuxsvc.Pane) []policy.Target {
	targets := make([]policy.Target, len(panes))
	for i, pane := range panes {
		targets[i] = identity(pane, tmuxsvc.PaneLevel)
	}
	return targets
}

func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
