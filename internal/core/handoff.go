package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// maxHandoffMessage is in bytes.
const maxHandoffMessage = 2000

// HoldState says whether a person holds a pane.
type HoldState struct {
	Pane tmuxsvc.PaneID
	// Held says that the pane is reserved for a person, and Taken that a person has taken it.
	Held, Taken bool
	// Attached counts the attached people, and Attach is the shell command that attaches. Both are
	// set only while the pane is held.
	Attached int
	Attach   string
}

// Handoff sets a pane aside for a person, and has the message shown to whoever
// is attached or attaches later.
func (svc People) Handoff(ctx context.Context, ref Ref, message string) (HoldState, error) {
	message = strings.TrimSpace(message)
	switch {
	case message == "":
		return HoldState{}, errors.New("the message is empty: tell the person what to do")
	case len(message) > maxHandoffMessage:
		return HoldState{}, fmt.Errorf("the message is %d bytes, and the limit is %d: print the details in the pane", len(message), maxHandoffMessage)
	}
	t, err := svc.gate.resolve(ctx, policy.Handoff, ref, thePane)
	if err == nil {
		err = t.server.holds.Ask(t.pane, message)
	}
	if err != nil {
		return HoldState{}, err
	}
	return t.holdState(ctx)
}

// WithdrawHandoff takes back a request that no person has answered.
func (svc People) WithdrawHandoff(ctx context.Context, ref Ref) (HoldState, error) {
	t, err := svc.gate.resolve(ctx, policy.Handoff, ref, thePane)
	if err != nil {
		return HoldState{}, err
	}
	return HoldState{Pane: t.pane.ID}, t.server.holds.Withdraw(t.pane)
}

// AwaitReturn waits until a pane is the agent's, or the time is up.
func (svc People) AwaitReturn(ctx context.Context, ref Ref, timeout time.Duration) (HoldState, error) {
	t, err := svc.gate.resolve(ctx, policy.Capture, ref, thePane)
	if err != nil {
		return HoldState{}, err
	}
	release, err := svc.waits.acquire()
	if err != nil {
		return HoldState{}, err
	}
	defer release()
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch err := t.awaitReturn(waiting); {
	case err == nil:
		return HoldState{Pane: t.pane.ID}, nil
	case waiting.Err() == nil || ctx.Err() != nil:
		return HoldState{}, err
	}
	return t.holdState(ctx)
}

func (t resolvedTarget) holdState(ctx context.Context) (HoldState, error) {
	holds, err := t.server.holds.Read()
	h, held := holds.On(t.pane)
	if !held {
		return HoldState{Pane: t.pane.ID}, err
	}
	clients, err := t.tmux.Clients(ctx)
	clients = slices.DeleteFunc(clients, func(client tmuxsvc.Client) bool { return client.ReadOnly })
	return HoldState{Pane: t.pane.ID, Held: true, Taken: h.Taken, Attached: len(clients), Attach: t.server.host.Info().Relay}, err
}

// Holds returns the state of each of the panes that a person holds.
func (svc People) Holds(ctx context.Context, a Address, panes []tmuxsvc.Pane) (map[tmuxsvc.PaneID]HoldState, error) {
	s, err := svc.gate.open(ctx, policy.List, a)
	if err != nil {
		return nil, err
	}
	holds, err := s.holds.Read()
	states := map[tmuxsvc.PaneID]HoldState{}
	for _, h := range holds.Among(panes) {
		states[h.Pane] = HoldState{Pane: h.Pane, Held: true, Taken: h.Taken}
	}
	return states, err
}
