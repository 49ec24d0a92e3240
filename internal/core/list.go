package core

import (
	"context"
	"errors"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// list fetches records and keeps those that the policy shows. A server with no
// session gives [tmuxsvc.ErrNoServer]; see [OrNone].
func list[T any](ctx context.Context, c *Core, a Address, identify func(T) policy.Target, fetch func(*server) ([]T, error)) ([]T, error) {
	s, err := c.reach(ctx, policy.List, a)
	if err != nil {
		return nil, err
	}
	records, err := fetch(s)
	if errors.Is(err, tmuxsvc.ErrNoServer) && c.awaitsFirstUse(s) && c.ensureDefaultSession(ctx, s, policy.List) == nil {
		records, err = fetch(s)
	}
	if err != nil || !c.policy.ChecksTargets() {
		return records, err
	}
	return slices.DeleteFunc(records, func(record T) bool { return !c.policy.Visible(identify(record)) }), nil
}

func (c *Core) awaitsFirstUse(s *server) bool {
	return c.conventions.DefaultSession != "" && s.address.Kind() == SandboxServer && !s.used.Load()
}

// OrNone turns the list of a server that is not running into an empty one.
func OrNone[T any](records []T, err error) ([]T, error) {
	if errors.Is(err, tmuxsvc.ErrNoServer) {
		return nil, nil
	}
	return records, err
}

// Sessions lists the sessions, each with the named format variables.
func (c *Core) Sessions(ctx context.Context, a Address, variables ...string) ([]tmuxsvc.Session, error) {
	return list(ctx, c, a, func(s tmuxsvc.Session) policy.Target {
		return policy.Target{SessionID: s.ID.String(), SessionName: s.Name}
	}, func(s *server) ([]tmuxsvc.Session, error) { return s.tmux.Sessions(ctx, variables...) })
}

// Windows lists every window, once for each session that it is in.
func (c *Core) Windows(ctx context.Context, a Address, variables ...string) ([]tmuxsvc.Window, error) {
	return list(ctx, c, a, func(w tmuxsvc.Window) policy.Target {
		return policy.Target{SessionID: w.Session.String(), SessionName: w.SessionName, WindowID: w.ID.String()}
	}, func(s *server) ([]tmuxsvc.Window, error) { return s.tmux.Windows(ctx, variables...) })
}

// Panes lists every pane, once for each session that its window is in.
func (c *Core) Panes(ctx context.Context, a Address) ([]tmuxsvc.Pane, error) {
	return list(ctx, c, a, func(p tmuxsvc.Pane) policy.Target { return identity(p, tmuxsvc.PaneLevel) },
		func(s *server) ([]tmuxsvc.Pane, error) { return s.tmux.Panes(ctx) })
}

// Turns has the turn of each of a server's listed panes that is a person's.
func (c *Core) Turns(ctx context.Context, a Address, panes []tmuxsvc.Pane) (map[tmuxsvc.PaneID]Turn, error) {
	s, err := c.reach(ctx, policy.List, a)
	if err != nil {
		return nil, err
	}
	holds, err := s.holds.Read()
	turns := map[tmuxsvc.PaneID]Turn{}
	for _, h := range holds.Among(panes) {
		turns[h.Pane] = Turn{Pane: h.Pane, Held: true, Taken: h.Taken}
	}
	return turns, err
}

// PanesIn lists the panes of the target's pane, window or session.
func (c *Core) PanesIn(ctx context.Context, ref Ref, level tmuxsvc.Level) ([]tmuxsvc.Pane, error) {
	pane, err := c.Find(ctx, ref, level)
	if err != nil {
		return nil, err
	}
	all, err := c.Panes(ctx, ref.Server)
	return within(all, pane, level), err
}

// PaneDetails is [Core.Panes] in full.
func (c *Core) PaneDetails(ctx context.Context, a Address, variables ...string) ([]tmuxsvc.PaneDetail, error) {
	return list(ctx, c, a, func(p tmuxsvc.PaneDetail) policy.Target { return identity(p.Pane, tmuxsvc.PaneLevel) },
		func(s *server) ([]tmuxsvc.PaneDetail, error) { return s.tmux.PaneDetails(ctx, variables...) })
}

// Find resolves a target that stands for a pane, a window or a session.
func (c *Core) Find(ctx context.Context, ref Ref, level tmuxsvc.Level) (tmuxsvc.Pane, error) {
	p, err := c.locate(ctx, policy.List, ref, extent{names: level})
	return p.pane, err
}

// Describe reads all about a target's pane, window and session. The caller may
// show those from level outwards: the policy is not asked about the rest.
func (c *Core) Describe(ctx context.Context, ref Ref, level tmuxsvc.Level) (tmuxsvc.View, error) {
	ext := extent{names: level}
	if level == tmuxsvc.WindowLevel {
		ext = wholeWindow // its layout tells of every pane
	}
	p, err := c.locate(ctx, policy.List, ref, ext)
	if err != nil {
		return tmuxsvc.View{}, err
	}
	return p.tmux.Describe(ctx, p.pane)
}
