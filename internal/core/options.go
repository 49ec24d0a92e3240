package core

import (
	"cmp"
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Options reads and sets tmux's options, hooks and environment, and expands its formats.
type Options struct{ *shared }

// resolveScope begins an operation on the options of a scope, which reach every pane in it.
func (svc Options) resolveScope(ctx context.Context, op policy.Group, ref Ref, scope tmuxsvc.Scope) (resolvedTarget, error) {
	if scope.Global || scope.Level == tmuxsvc.ServerLevel {
		s, err := svc.gate.openRunning(ctx, op, ref.Server)
		if err != nil {
			return resolvedTarget{}, err
		}
		t := s.whole()
		if !changes(op) {
			return t, nil
		}
		return t, svc.gate.check(ctx, t, op, wholeServer)
	}
	level := cmp.Or(scope.Level, tmuxsvc.SessionLevel)
	if !changes(op) {
		return svc.gate.resolve(ctx, op, ref, extent{named: level})
	}
	return svc.gate.resolve(ctx, op, ref, whole(level))
}

// List lists the options set in a scope, or only the one that is named. With
// inherited, it includes those in force there but set further out.
func (svc Options) List(ctx context.Context, ref Ref, scope tmuxsvc.Scope, name string, inherited bool) ([]tmuxsvc.Option, error) {
	t, err := svc.resolveScope(ctx, policy.Inspect, ref, scope)
	if err != nil {
		return nil, err
	}
	return t.tmux.Options(ctx, t.pane, scope, name, inherited)
}

// Hooks lists the hooks set in a scope, or only the one that is named.
func (svc Options) Hooks(ctx context.Context, ref Ref, scope tmuxsvc.Scope, name string) ([]tmuxsvc.Option, error) {
	t, err := svc.resolveScope(ctx, policy.Inspect, ref, scope)
	if err != nil {
		return nil, err
	}
	return t.tmux.Hooks(ctx, t.pane, scope, name)
}

// Set sets an option or, given no value, unsets it.
func (svc Options) Set(ctx context.Context, ref Ref, scope tmuxsvc.Scope, name string, value *string) error {
	if err := svc.policy.CheckOption(name, *cmp.Or(value, new(string))); err != nil {
		return err
	}
	t, err := svc.resolveScope(ctx, policy.Options, ref, scope)
	if err == nil && !t.pane.ID.IsZero() {
		err = svc.checkOwner(ctx, t, name)
	}
	if err != nil {
		return err
	}
	return t.tmux.SetOption(ctx, t.pane, scope, name, value)
}

// checkOwner checks the policy and holds for the option's whole scope, which may be wider than
// the target: a session option affects every pane of the session.
func (svc Options) checkOwner(ctx context.Context, t resolvedTarget, name string) error {
	if !svc.policy.ChecksTargets() && !t.server.anyHeld() {
		return nil
	}
	level, err := t.tmux.OptionLevel(ctx, name)
	if err != nil || level == "" {
		return err
	}
	return svc.gate.check(ctx, t, policy.Options, whole(level))
}

// Environment lists the variables that new panes get: those of the target's session, or the global ones.
func (svc Options) Environment(ctx context.Context, ref Ref, global bool) ([]tmuxsvc.Variable, error) {
	t, err := svc.resolveScope(ctx, policy.Inspect, ref, tmuxsvc.Scope{Global: global})
	if err != nil {
		return nil, err
	}
	return t.tmux.Environment(ctx, t.pane.Session)
}

// SetEnvironment sets such a variable or, given no value, unsets it.
func (svc Options) SetEnvironment(ctx context.Context, ref Ref, global bool, name string, value *string) error {
	if err := svc.policy.CheckEnv(name); err != nil {
		return err
	}
	t, err := svc.resolveScope(ctx, policy.Options, ref, tmuxsvc.Scope{Global: global})
	if err != nil {
		return err
	}
	return t.tmux.SetEnvironment(ctx, t.pane.Session, name, value)
}

// Expand expands a tmux format for a pane, unless it could run a command.
func (svc Options) Expand(ctx context.Context, ref Ref, format string) (string, error) {
	if err := svc.policy.CheckFormat(format); err != nil {
		return "", err
	}
	t, err := svc.gate.resolve(ctx, policy.Inspect, ref, thePane)
	if err != nil {
		return "", err
	}
	return t.tmux.Expand(ctx, t.pane.ID, format)
}
