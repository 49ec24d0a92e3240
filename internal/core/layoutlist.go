package core

import (
	"context"
	"errors"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Layout lists, creates, arranges and kills sessions, windows and panes.
type Layout struct{ *shared }

// list fetches records and keeps those that the policy shows. A server with no
// session gives [tmuxsvc.ErrNoServer]; see [OrNone].
func list[T any](ctx context.Context, g gate, a Address, identify func(T) policy.Target, fetch func(*server) ([]T, error)) ([]T, error) {
	s, err := g.open(ctx, policy.List, a)
	if err != nil {
		return nil, err
	}
	records, err := query(ctx, g, s, func() ([]T, error) { return fetch(s) })
	if err != nil || !g.policy.ChecksTargets() {
		return records, err
	}
	return slices.DeleteFunc(records, func(record T) bool { return !g.policy.Visible(identify(record)) }), nil
}

// OrNone turns the list of a server that is not running into an empty one.
func OrNone[T any](records []T, err error) ([]T, error) {
	if errors.Is(err, tmuxsvc.ErrNoServer) {
		return nil, nil
	}
	return records, err
}

// Sessions lists the sessions, each with the named format variables.
func (svc Layout) Sessions(ctx context.Context, a Address, variables ...string) ([]tmuxsvc.Session, error) {
	return list(ctx, svc.gate, a, func(s tmuxsvc.Session) policy.Target {
		return policy.Target{SessionID: s.ID.String(), SessionName: s.Name}
	}, func(s *server) ([]tmuxsvc.Session, error) { return s.tmux.Sessions(ctx, variables...) })
}

// Windows lists every window, once for each session that it is in.
func (svc Layout) Windows(ctx context.Context, a Address, variables ...string) ([]tmuxsvc.Window, error) {
	return list(ctx, svc.gate, a, func(w tmuxsvc.Window) policy.Target {
		return policy.Target{SessionID: w.Session.String(), SessionName: w.SessionName, WindowID: w.ID.String()}
	}, func(s *server) ([]tmuxsvc.Window, error) { return s.tmux.Windows(ctx, variables...) })
}

// Panes lists every pane, once for each session that its window is in.
func (svc Layout) Panes(ctx context.Context, a Address) ([]tmuxsvc.Pane, error) {
	return list(ctx, svc.gate, a, func(p tmuxsvc.Pane) policy.Target { return identity(p, tmuxsvc.PaneLevel) },
		func(s *server) ([]tmuxsvc.Pane, error) { return s.tmux.Panes(ctx) })
}

// PanesIn lists the panes of the target's pane, window or session.
func (svc Layout) PanesIn(ctx context.Context, ref Ref, level tmuxsvc.Level) ([]tmuxsvc.Pane, error) {
	pane, err := svc.Find(ctx, ref, level)
	if err != nil {
		return nil, err
	}
	all, err := svc.Panes(ctx, ref.Server)
	return within(all, pane, level), err
}

// PaneDetails is [Layout.Panes] in full.
func (svc Layout) PaneDetails(ctx context.Context, a Address, variables ...string) ([]tmuxsvc.PaneDetail, error) {
	return list(ctx, svc.gate, a, func(p tmuxsvc.PaneDetail) policy.Target { return identity(p.Pane, tmuxsvc.PaneLevel) },
		func(s *server) ([]tmuxsvc.PaneDetail, error) { return s.tmux.PaneDetails(ctx, variables...) })
}

// Find resolves a target that stands for a pane, a window or a session.
func (svc Layout) Find(ctx context.Context, ref Ref, level tmuxsvc.Level) (tmuxsvc.Pane, error) {
	t, err := svc.gate.resolve(ctx, policy.List, ref, extent{named: level})
	return t.pane, err
}

// Describe returns the details of a target's pane, window and session. The policy is checked
// only for level and the levels that contain it, so the caller must not show the others.
func (svc Layout) Describe(ctx context.Context, ref Ref, level tmuxsvc.Level) (tmuxsvc.View, error) {
	ext := extent{named: level}
	if level == tmuxsvc.WindowLevel {
		ext = wholeWindow // its layout tells of every pane
	}
	t, err := svc.gate.resolve(ctx, policy.List, ref, ext)
	if err != nil {
		return tmuxsvc.View{}, err
	}
	return t.tmux.Describe(ctx, t.pane)
}
