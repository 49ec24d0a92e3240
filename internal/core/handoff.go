package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/hold"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// maxHandoffMessage is in bytes.
const maxHandoffMessage = 2000

// HeldError refuses to change a pane during a person's turn in it.
type HeldError struct{ hold.Hold }

func (e *HeldError) Error() string {
	if e.Taken {
		return fmt.Sprintf("a person has pane %s, and has not handed it back", e.Pane)
	}
	return fmt.Sprintf("pane %s is set aside for a person, who has not come yet (%.200q)", e.Pane, e.Message)
}

// respectHolds refuses a change that would reach a pane that is a person's.
func (p place) respectHolds(ctx context.Context, op policy.Group, ext extent) error {
	if !changes(op) || op == policy.Handoff {
		return nil
	}
	holds, err := p.holds.Read()
	if len(holds) == 0 {
		return err
	}
	level := ext.alters
	switch {
	case op == policy.Move && level == "":
		level = tmuxsvc.SessionLevel // it may take their window from under their keys
	case op&(policy.Move|policy.Split) != 0 && level == tmuxsvc.PaneLevel:
		level = tmuxsvc.WindowLevel // it may resize, hide or deselect their pane
	}
	all, err := OrNone(p.tmux.Panes(ctx))
	if err == nil {
		holds, err = p.holds.Prune(holds, all)
	}
	if held := holds.Among(within(all, p.pane, level)); len(held) > 0 {
		return &HeldError{held[0]}
	}
	return err
}

// anyHeld reports whether there may be a hold to respect.
func (s *server) anyHeld() bool {
	holds, err := s.holds.Read()
	return len(holds) > 0 || err != nil
}

// awaitTurn keeps a queued command from starting in a pane that is a person's.
func (s *server) awaitTurn(ctx context.Context, id tmuxsvc.PaneID) error {
	if !s.anyHeld() {
		return nil
	}
	pane, err := s.tmux.Resolve(ctx, id.Target())
	if err == nil {
		err = s.at(pane).awaitReturn(ctx)
	}
	if isMissing(err) {
		return nil // tracking finds that out too, and knows what it means for the command
	}
	return err
}

// awaitReturn blocks until the pane is the agent's. If it closes first, the
// error is [tmuxsvc.ErrNotFound].
func (p place) awaitReturn(ctx context.Context) error {
	holds, err := p.holds.Read()
	h, held := holds.On(p.pane)
	if !held {
		return err
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		if p.awaitClose(waiting, h) {
			stop()
		}
	}()
	err = p.holds.Await(waiting, p.pane)
	if seen := waiting.Err() != nil; ctx.Err() == nil && (seen || p.closed(ctx, h)) {
		return fmt.Errorf("pane %s closed during the person's turn, and so is %w", p.pane.ID, tmuxsvc.ErrNotFound)
	}
	return err
}

// awaitClose reports whether the held pane closed before ctx ended.
func (p place) awaitClose(ctx context.Context, h hold.Hold) bool {
	// The end of its output says so at once. That of a sandbox, which takes the
	// output with it, is noticed by asking.
	const askEvery = 2 * time.Second
	follower, err := p.track.Follow(ctx, p.pane)
	if err == nil {
		defer follower.Close()
	}
	for ctx.Err() == nil {
		round, cancel := context.WithTimeout(ctx, askEvery)
		for err == nil && round.Err() == nil {
			_, err = follower.Next(round)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = nil
		}
		gone := p.closed(ctx, h)
		if !gone {
			<-round.Done()
		}
		if cancel(); gone {
			return true
		}
	}
	return false
}

// closed asks whichever run of tmux there is now: the hold knows its own pane.
func (s *server) closed(ctx context.Context, h hold.Hold) bool {
	now, err := s.tmux.Resolve(ctx, h.Pane.Target())
	return isMissing(err) || err == nil && !h.Covers(now)
}

// Turn says whose a pane is.
type Turn struct {
	Pane tmuxsvc.PaneID
	// Held says that it is the person's, and Taken that they have come.
	Held, Taken bool
	// Attached counts the people who could answer, and Attach is the command that
	// makes one. Both are set only while the pane is held.
	Attached int
	Attach   string
}

// Handoff sets a pane aside for a person, and has the message shown to whoever
// is attached or attaches later.
func (c *Core) Handoff(ctx context.Context, ref Ref, message string) (Turn, error) {
	switch message = strings.TrimSpace(message); {
	case message == "":
		return Turn{}, errors.New("the message is empty: tell the person what to do")
	case len(message) > maxHandoffMessage:
		return Turn{}, fmt.Errorf("the message is %d bytes, and the limit is %d: print the details in the pane", len(message), maxHandoffMessage)
	}
	p, err := c.locate(ctx, policy.Handoff, ref, thePane)
	if err == nil {
		err = p.holds.Ask(p.pane, message)
	}
	if err != nil {
		return Turn{}, err
	}
	return c.turn(ctx, p)
}

// WithdrawHandoff takes back a request that no person has answered.
func (c *Core) WithdrawHandoff(ctx context.Context, ref Ref) (Turn, error) {
	p, err := c.locate(ctx, policy.Handoff, ref, thePane)
	if err != nil {
		return Turn{}, err
	}
	return Turn{Pane: p.pane.ID}, p.holds.Withdraw(p.pane)
}

// AwaitReturn waits until a pane is the agent's, or the time is up.
func (c *Core) AwaitReturn(ctx context.Context, ref Ref, timeout time.Duration) (Turn, error) {
	p, err := c.locate(ctx, policy.Capture, ref, thePane)
	if err != nil {
		return Turn{}, err
	}
	release, err := c.holdWait()
	if err != nil {
		return Turn{}, err
	}
	defer release()
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch err := p.awaitReturn(waiting); {
	case err == nil:
		return Turn{Pane: p.pane.ID}, nil
	case waiting.Err() == nil || ctx.Err() != nil:
		return Turn{}, err
	}
	return c.turn(ctx, p)
}

func (c *Core) turn(ctx context.Context, p place) (Turn, error) {
	holds, err := p.holds.Read()
	h, held := holds.On(p.pane)
	if !held {
		return Turn{Pane: p.pane.ID}, err
	}
	clients, err := p.tmux.Clients(ctx)
	clients = slices.DeleteFunc(clients, func(client tmuxsvc.Client) bool { return client.ReadOnly })
	return Turn{Pane: p.pane.ID, Held: true, Taken: h.Taken, Attached: len(clients), Attach: c.relayCommand(p.server)}, err
}
