package core

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// defaultSession is one server's state of [Conventions.DefaultSession].
type defaultSession struct {
	// seen says that the session has existed, so that a call that names it does not bring it back.
	seen     atomic.Bool
	creating sync.Mutex
}

// withTarget calls try with the target or, given none, with the client's default session,
// which it creates if try does not find it.
func (g gate) withTarget(ctx context.Context, s *server, op policy.Group, target tmuxsvc.Target, try func(tmuxsvc.Target) error) error {
	usual := tmuxsvc.Target(g.conventions.DefaultSession)
	mayBeNew := target == usual && !s.session.seen.Load()
	session := usual
	switch {
	case target == "" && usual == "":
		current, err := s.tmux.Current(ctx)
		if err != nil {
			return err
		}
		return try(s.asSelected(ctx, current.ID.Target()))
	case target != "" && !mayBeNew:
		return try(s.asSelected(ctx, target))
	case target == "":
		own := g.clientSession(ctx, s)
		// Prefer the last pane used, so that a person who selects another does not redirect the agent.
		if last := own.pane.Load(); last != nil {
			if err := try(*last); !tmuxsvc.IsMissing(err) {
				return err
			}
		}
		session = cmp.Or(tmuxsvc.Target(own.name), usual)
	}
	err := try(s.asSelected(ctx, session))
	if tmuxsvc.IsMissing(err) && g.createsSession(s, op) {
		if err = g.createSession(ctx, s, op, string(session)); err == nil {
			err = try(session)
		}
	}
	if err == nil && session == usual {
		s.session.seen.Store(true)
	}
	return err
}

// createsSession reports whether op is reason enough to create the default session.
func (g gate) createsSession(s *server, op policy.Group) bool {
	if g.conventions.DefaultSession == "" {
		return false
	}
	needsPane := changes(op) && op != policy.Kill
	return s.config.Dedicated || needsPane
}

// openRunning is open for an operation that has no target but needs tmux to run,
// which it does only while it has a session.
func (g gate) openRunning(ctx context.Context, op policy.Group, a Address) (*server, error) {
	s, err := g.open(ctx, op, a)
	if err != nil || !g.createsSession(s, op) {
		return s, err
	}
	if _, err = s.tmux.Version(ctx); tmuxsvc.IsMissing(err) {
		err = g.createDefaultSession(ctx, s, op)
	}
	return s, err
}

// query runs a listing, and starts a server of ours that has not been used yet if that finds none.
func query[T any](ctx context.Context, g gate, s *server, fetch func() (T, error)) (T, error) {
	result, err := fetch()
	unused := errors.Is(err, tmuxsvc.ErrNoServer) && !s.session.seen.Load()
	if unused && g.createsSession(s, policy.List) && g.createDefaultSession(ctx, s, policy.List) == nil {
		return fetch()
	}
	return result, err
}

func (g gate) createDefaultSession(ctx context.Context, s *server, op policy.Group) error {
	return g.createSession(ctx, s, op, g.conventions.DefaultSession)
}

// createSession also succeeds if another call or process has just created it.
func (g gate) createSession(ctx context.Context, s *server, op policy.Group, name string) error {
	err := g.policy.CheckReach(policy.Target{SessionName: name})
	if err == nil && changes(op) {
		err = g.policy.CheckSessionName(name)
	}
	if err == nil && !s.config.Dedicated {
		err = g.policy.CheckNewPane() // only in a server of ours can the operator foresee its id
	}
	if err != nil {
		return err
	}
	s.session.creating.Lock()
	defer s.session.creating.Unlock()
	_, err = s.newSession(ctx, g.conventions, tmuxsvc.SessionSpec{Name: name}, Start{})
	if errors.Is(err, tmuxsvc.ErrExists) {
		return nil
	}
	return err
}
