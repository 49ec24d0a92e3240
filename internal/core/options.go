package core

import (
	"cmp"
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// locateScope begins an operation on the options of a scope, which reach every pane in it.
func (c *Core) locateScope(ctx context.Context, op policy.Group, ref Ref, scope tmuxsvc.Scope) (place, error) {
	if scope.Global || scope.Level == tmuxsvc.ServerLevel {
		s, err := c.reachRunning(ctx, op, ref.Server)
		p := s.whole()
		if err != nil || !changes(op) {
			return p, err
		}
		return p, c.guard(ctx, p, op, wholeServer)
	}
	level := cmp.Or(scope.Level, tmuxsvc.SessionLevel)
	if !changes(op) {
		return c.locate(ctx, op, ref, extent{names: level})
	}
	return c.locate(ctx, op, ref, whole(level))
}

// reachRunning is reach for an operation that has no target but needs tmux to run,
// which it does only while it has a session.
func (c *Core) reachRunning(ctx context.Context, op policy.Group, a Address) (*server, error) {
	s, err := c.reach(ctx, op, a)
	if err != nil || c.conventions.DefaultSession == "" {
		return s, err
	}
	if _, err = s.tmux.Version(ctx); isMissing(err) && s.startsSessionFor(op) {
		err = c.ensureDefaultSession(ctx, s, op)
	}
	return s, err
}

// Options lists the options set in a scope, or only the one that is named. With
// inherited, it includes those in force there but set further out.
func (c *Core) Options(ctx context.Context, ref Ref, scope tmuxsvc.Scope, name string, inherited bool) ([]tmuxsvc.Option, error) {
	p, err := c.locateScope(ctx, policy.Inspect, ref, scope)
	if err != nil {
		return nil, err
	}
	return p.tmux.Options(ctx, p.pane, scope, name, inherited)
}

// Hooks lists the hooks set in a scope, or only the one that is named.
func (c *Core) Hooks(ctx context.Context, ref Ref, scope tmuxsvc.Scope, name string) ([]tmuxsvc.Option, error) {
	p, err := c.locateScope(ctx, policy.Inspect, ref, scope)
	if err != nil {
		return nil, err
	}
	return p.tmux.Hooks(ctx, p.pane, scope, name)
}

// SetOption sets an option or, given no value, unsets it.
func (c *Core) SetOption(ctx context.Context, ref Ref, scope tmuxsvc.Scope, name string, value *string) error {
	if err := c.policy.CheckOption(name, *cmp.Or(value, new(string))); err != nil {
		return err
	}
	p, err := c.locateScope(ctx, policy.Options, ref, scope)
	if err == nil && !p.pane.ID.IsZero() {
		err = c.guardOption(ctx, p, name)
	}
	if err != nil {
		return err
	}
	return p.tmux.SetOption(ctx, p.pane, scope, name, value)
}

// guardOption covers an option that belongs to more than the target, as a session's does when given a pane.
func (c *Core) guardOption(ctx context.Context, p place, name string) error {
	if !c.policy.ChecksTargets() && !p.anyHeld() {
		return nil
	}
	level, err := p.tmux.OptionLevel(ctx, name)
	if err != nil || level == "" {
		return err
	}
	return c.guard(ctx, p, policy.Options, whole(level))
}

// Environment lists the variables that new panes get: those of the target's session, or the global ones.
func (c *Core) Environment(ctx context.Context, ref Ref, global bool) ([]tmuxsvc.Variable, error) {
	p, err := c.locateScope(ctx, policy.Inspect, ref, tmuxsvc.Scope{Global: global})
	if err != nil {
		return nil, err
	}
	return p.tmux.Environment(ctx, p.pane.Session)
}

// SetEnvironment sets such a variable or, given no value, unsets it.
func (c *Core) SetEnvironment(ctx context.Context, ref Ref, global bool, name string, value *string) error {
	if err := c.policy.CheckEnv(name); err != nil {
		return err
	}
	p, err := c.locateScope(ctx, policy.Options, ref, tmuxsvc.Scope{Global: global})
	if err != nil {
		return err
	}
	return p.tmux.SetEnvironment(ctx, p.pane.Session, name, value)
}

// Expand expands a tmux format for a pane, unless it could run a command.
func (c *Core) Expand(ctx context.Context, ref Ref, format string) (string, error) {
	if err := c.policy.CheckFormat(format); err != nil {
		return "", err
	}
	p, err := c.locate(ctx, policy.Inspect, ref, thePane)
	if err != nil {
		return "", err
	}
	return p.tmux.Expand(ctx, p.pane.ID, format)
}
