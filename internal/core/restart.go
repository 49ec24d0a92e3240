package core

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// reachFresh is reach for an operation that starts new work, which a stale sandbox does not take.
// The caller defers [Core.warnOfRestart].
func (c *Core) reachFresh(ctx context.Context, op policy.Group, a Address) (*server, error) {
	s, err := c.reach(ctx, op, a)
	if err != nil || s.box == nil {
		return s, err
	}
	err = s.box.Stale()
	stale, ok := errors.AsType[*sandbox.StaleError](err)
	if !ok {
		return s, err
	}
	// Input may be what a running command needs in order to end.
	mayGoOn := stale.EarlierRelease && op&^policy.RawInput == 0
	err = c.restartIfIdle(ctx, s, stale, !mayGoOn)
	switch {
	case mayGoOn && errors.Is(err, stale):
		return s, nil
	case err != nil:
		return nil, err
	}
	return c.server(ctx, s.address)
}

// restartIfIdle returns stale if something runs in the sandbox.
func (c *Core) restartIfIdle(ctx context.Context, s *server, stale *sandbox.StaleError, retry bool) error {
	s.restarting.Lock()
	defer s.restarting.Unlock()
	idle := !c.hasUnfinished(ctx, s) && s.whole().respectHolds(ctx, policy.Kill, wholeServer) == nil && awaitIdle(s.box, retry)
	if !idle && s.box.Running() {
		return stale
	}
	// Once begun it must finish, or a named sandbox would be gone. It also waits for another process's restart.
	box, err := s.box.Restart(context.WithoutCancel(ctx), s.spec, false)
	if err != nil {
		return err
	}
	s.restartCause.Store(&stale.Why)
	return box.Close()
}

// awaitIdle allows for a shell that is still drawing its prompt.
func awaitIdle(box *sandbox.Sandbox, retry bool) bool {
	deadline := time.Now().Add(time.Second)
	for !box.Idle() {
		if !retry || !box.Running() || time.Now().After(deadline) {
			return false
		}
		time.Sleep(20 * time.Millisecond)
	}
	return true
}

// hasUnfinished also waits for the commands that ended while no process followed them to be recorded.
func (c *Core) hasUnfinished(ctx context.Context, s *server) bool {
	name := s.address.String()
	open, err := c.tracker.Recent(0, func(cmd tracking.Command) bool {
		return cmd.Server == name && !cmd.Status.Final() && !unwrap(cmd).Untracked
	})
	for _, cmd := range open {
		now, err := s.track.Wait(ctx, cmd.ID, tracking.WaitOptions{Timeout: briefWait})
		if err != nil || !now.Status.Final() {
			return true
		}
	}
	return err != nil
}

// restartNotes holds, by address, the note on a restart that no result has carried yet.
type restartNotes struct{ byAddress sync.Map }

// add is called with a server whose sandbox has ended under it.
func (r *restartNotes) add(ended *server) {
	note := "The sandbox was stopped or restarted since the last call."
	if cause := ended.restartCause.Load(); cause != nil {
		note = "The sandbox and its shell were restarted, because " + *cause + "."
	}
	r.byAddress.Store(ended.address, note+" Its panes, shell variables, buffers and /tmp are gone.")
}

func (r *restartNotes) take(a Address) []string {
	note, ok := r.byAddress.LoadAndDelete(a)
	if !ok {
		return nil
	}
	return []string{note.(string)}
}

// warnOfRestart reports a restart that no command's notes have.
func (c *Core) warnOfRestart(ctx context.Context, a Address) {
	for _, note := range c.restarts.take(c.Resolve(ctx, a)) {
		c.Warn(ctx, note)
	}
}
