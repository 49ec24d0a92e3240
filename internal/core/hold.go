package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/person/hold"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// HeldError refuses to change a pane that a person holds.
type HeldError struct{ hold.Hold }

func (e *HeldError) Error() string {
	if e.Taken {
		return fmt.Sprintf("a person has pane %s, and has not handed it back", e.Pane)
	}
	return fmt.Sprintf("pane %s is set aside for a person, who has not come yet (%.200q)", e.Pane, e.Message)
}

// checkHolds refuses a change that would reach a pane that is a person's.
func (t resolvedTarget) checkHolds(ctx context.Context, op policy.Group, ext extent) error {
	if !changes(op) || op == policy.Handoff {
		return nil
	}
	holds, err := t.server.holds.Read()
	if len(holds) == 0 {
		return err
	}
	level := ext.changed
	switch {
	case op == policy.Move && level == "":
		level = tmuxsvc.SessionLevel // it may change the window that they are typing in
	case op&(policy.Move|policy.Split) != 0 && level == tmuxsvc.PaneLevel:
		level = tmuxsvc.WindowLevel // it may resize, hide or deselect their pane
	}
	all, err := OrNone(t.tmux.Panes(ctx))
	if err == nil {
		holds, err = t.server.holds.Prune(holds, all)
	}
	if held := holds.Among(within(all, t.pane, level)); len(held) > 0 {
		return &HeldError{held[0]}
	}
	return err
}

// anyHeld reports whether there may be a hold to respect.
func (s *server) anyHeld() bool {
	holds, err := s.holds.Read()
	return len(holds) > 0 || err != nil
}

// awaitNotHeld keeps a queued command from starting in a pane that is a person's.
func (s *server) awaitNotHeld(ctx context.Context, id tmuxsvc.PaneID) error {
	if !s.anyHeld() {
		return nil
	}
	pane, err := s.tmux.Resolve(ctx, id.Target())
	if err == nil {
		err = s.at(pane).awaitReturn(ctx)
	}
	if tmuxsvc.IsMissing(err) {
		return nil // tracking finds that out too, and knows what it means for the command
	}
	return err
}

// awaitReturn blocks until the pane is the agent's. If it closes first, the
// error is [tmuxsvc.ErrNotFound].
func (t resolvedTarget) awaitReturn(ctx context.Context) error {
	holds, err := t.server.holds.Read()
	h, held := holds.On(t.pane)
	if !held {
		return err
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		if t.awaitClose(waiting, h) {
			stop()
		}
	}()
	err = t.server.holds.Await(waiting, t.pane)
	closed := waiting.Err() != nil || t.server.hasClosed(ctx, h)
	if closed && ctx.Err() == nil {
		return fmt.Errorf("pane %s closed during the person's turn, and so is %w", t.pane.ID, tmuxsvc.ErrNotFound)
	}
	return err
}

// awaitClose reports whether the held pane closed before ctx ended.
func (t resolvedTarget) awaitClose(ctx context.Context, h hold.Hold) bool {
	// The end of its output shows that at once. The end of its sandbox is noticed only by polling.
	const pollInterval = 2 * time.Second
	follower, err := t.track.Follow(ctx, t.pane)
	if err == nil {
		defer follower.Close()
	}
	for ctx.Err() == nil {
		round, cancel := context.WithTimeout(ctx, pollInterval)
		for err == nil && round.Err() == nil {
			_, err = follower.Next(round)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = nil
		}
		gone := t.server.hasClosed(ctx, h)
		if !gone {
			<-round.Done()
		}
		cancel()
		if gone {
			return true
		}
	}
	return false
}

// hasClosed also notices a later tmux server that has reused the pane's id.
func (s *server) hasClosed(ctx context.Context, h hold.Hold) bool {
	now, err := s.tmux.Resolve(ctx, h.Pane.Target())
	if err != nil {
		return tmuxsvc.IsMissing(err)
	}
	return !h.Covers(now)
}
