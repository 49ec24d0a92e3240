package core

import (
	"cmp"
	"context"
	"errors"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// gate is where every operation begins. It asks the policy, opens the server,
// resolves the target, and refuses to change what a person holds.
type gate struct{ *shared }

func changes(op policy.Group) bool { return op&^policy.Reading != 0 }

// authorize makes every check that needs no connection, on a resolved address.
func (g gate) authorize(ctx context.Context, op policy.Group, a Address) error {
	return cmp.Or(g.policy.Allow(ctx, op), g.hosts.Allow(ctx, a, changes(op)))
}

// open begins an operation on a server.
func (g gate) open(ctx context.Context, op policy.Group, a Address) (*server, error) {
	a = g.hosts.Resolve(ctx, a)
	if err := g.authorize(ctx, op, a); err != nil {
		return nil, err
	}
	s, err := g.hosts.Open(ctx, a)
	if err != nil || !host.Outdated(s.host) {
		return s, err
	}
	// A busy one can still be read and interrupted. [gate.openForWork] refuses new work, and an option could start some.
	err = s.host.Admit(ctx, host.Work{Optional: op&policy.Options == 0, Busy: func() bool { return g.isBusy(ctx, s) }})
	if errors.Is(err, host.ErrEnded) {
		if s, err = g.hosts.Open(ctx, a); err == nil && host.Outdated(s.host) {
			err = host.ErrEnded // another process has started it with its own settings
		}
	}
	return s, err
}

// openForWork is open for an operation that starts something or touches files,
// for which the host may have to be restarted.
func (g gate) openForWork(ctx context.Context, op policy.Group, a Address) (s *server, err error) {
	const attempts = 3
	for range attempts {
		if s, err = g.open(ctx, op, a); err != nil {
			return nil, err
		}
		err = s.host.Admit(ctx, host.Work{
			InputOnly: op&^policy.RawInput == 0, Busy: func() bool { return g.isBusy(ctx, s) },
			Progress: func(message string) { g.progress(ctx, message) },
		})
		if !errors.Is(err, host.ErrEnded) {
			break
		}
	}
	if err == nil && op&policy.Execute == 0 { // a command has notes of its own
		g.warnAll(ctx, s.takeRestartNote())
	}
	return s, err
}

// isBusy reports whether a command is unfinished or a person holds a pane.
func (g gate) isBusy(ctx context.Context, s *server) bool {
	name := s.config.Address.String()
	unfinished, err := g.tracker.Recent(0, func(cmd tracking.Command) bool {
		return cmd.Server == name && !cmd.Status.Final() && !commandOf(cmd).Untracked
	})
	for _, cmd := range unfinished {
		// It may have ended while no process followed it.
		now, err := s.track.Wait(ctx, cmd.ID, tracking.WaitOptions{Timeout: briefWait})
		if err != nil || !now.Status.Final() {
			return true
		}
	}
	return err != nil || s.whole().checkHolds(ctx, policy.Kill, wholeServer) != nil
}

func (g gate) warnAll(ctx context.Context, lines []string) {
	for _, line := range lines {
		g.warn(ctx, line)
	}
}

// resolve begins an operation on a target. It may create the default session, so
// whatever can be refused without a target is checked before it.
func (g gate) resolve(ctx context.Context, op policy.Group, ref Ref, ext extent) (resolvedTarget, error) {
	s, err := g.open(ctx, op, ref.Server)
	if err != nil {
		return resolvedTarget{}, err
	}
	return g.resolveOn(ctx, s, op, ref.Target, ext)
}

// resolveForWork is resolve after [gate.openForWork].
func (g gate) resolveForWork(ctx context.Context, op policy.Group, ref Ref, ext extent) (resolvedTarget, error) {
	s, err := g.openForWork(ctx, op, ref.Server)
	if err != nil {
		return resolvedTarget{}, err
	}
	return g.resolveOn(ctx, s, op, ref.Target, ext)
}

func (g gate) resolveOn(ctx context.Context, s *server, op policy.Group, target tmuxsvc.Target, ext extent) (t resolvedTarget, _ error) {
	err := g.withTarget(ctx, s, op, g.expandRelative(ctx, s, target, ext.named), func(target tmuxsvc.Target) (err error) {
		t = s.whole()
		t.pane, err = t.tmux.Resolve(ctx, target)
		return err
	})
	if err != nil {
		g.warnAll(ctx, s.takeRestartNote()) // it may be why the target is gone
		return resolvedTarget{}, err
	}
	if err := g.check(ctx, t, op, ext); err != nil {
		return t, err
	}
	if op == policy.Move {
		own, _ := g.peekSession(ctx, s)
		own.pane.Store(nil) // the agent may be choosing another
	} else if target == "" {
		g.clientSession(ctx, s).pane.Store(new(t.pane.InSession()))
	}
	if changes(op) {
		s.record(ctx, t.pane)
	}
	return t, nil
}

// change resolves a target and does something to it. It returns the pane as it was before.
func (g gate) change(ctx context.Context, op policy.Group, ref Ref, ext extent, do func(resolvedTarget) error) (tmuxsvc.Pane, error) {
	t, err := g.resolve(ctx, op, ref, ext)
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return t.pane, do(t)
}

// check asks, of every pane that an operation would touch, whether a person
// holds it and whether the policy allows it.
func (g gate) check(ctx context.Context, t resolvedTarget, op policy.Group, ext extent) error {
	err := t.checkHolds(ctx, op, ext)
	if err != nil || !g.policy.ChecksTargets() {
		return err
	}
	checkNamed := g.policy.CheckChange
	if !changes(op) {
		checkNamed, ext.changed = g.policy.CheckReach, ""
	}
	if ext.named != tmuxsvc.ServerLevel {
		if err := checkNamed(identity(t.pane, ext.named)); err != nil {
			return err
		}
	}
	if ext.changed == "" && ext.used == "" {
		return nil
	}
	all, err := OrNone(t.tmux.Panes(ctx))
	if err != nil {
		return err
	}
	return cmp.Or(
		g.policy.CheckReach(identities(within(all, t.pane, ext.used))...),
		g.policy.CheckUnprotected(identities(withLinked(all, within(all, t.pane, ext.changed)))...),
	)
}
