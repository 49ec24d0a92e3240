// Package hold records which panes are reserved for a person. The agent may not
// change a pane that has a [Hold].
//
// Holds are files in the state directory, so every process sees the same ones
// and no sandbox can write them. A server with none has no file, which makes the
// check before each call a single failed open.
package hold

import (
	"errors"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// ErrTaken refuses to withdraw a request that a person has answered.
var ErrTaken = errors.New("a person has taken the pane, and only they can hand it back")

// Hold reserves one pane for a person.
type Hold struct {
	Pane tmuxsvc.PaneID `json:"pane"`
	// PID is the pane's first process. A new tmux server gives out the same pane
	// ids again, and this tells its panes from the old one's.
	PID int `json:"pid"`
	// Message is what the agent asked for. It is empty if the person took the pane without a request.
	Message string `json:"message,omitempty"`
	// Taken is false until a person answers the agent's request.
	Taken bool      `json:"taken,omitempty"`
	Since time.Time `json:"since"`
}

// Covers reports whether the hold is on this pane.
func (h Hold) Covers(pane tmuxsvc.Pane) bool { return h.Pane == pane.ID && h.PID == pane.PID }

// Holds are those of one server, oldest first. Some may be of panes that are gone.
type Holds []Hold

// On returns the hold on a pane.
func (hs Holds) On(pane tmuxsvc.Pane) (Hold, bool) {
	if i := hs.index(pane); i >= 0 {
		return hs[i], true
	}
	return Hold{}, false
}

// Among returns the holds that are on any of the panes.
func (hs Holds) Among(panes []tmuxsvc.Pane) Holds {
	return slices.DeleteFunc(slices.Clone(hs), func(h Hold) bool { return !slices.ContainsFunc(panes, h.Covers) })
}

func (hs Holds) index(pane tmuxsvc.Pane) int {
	return slices.IndexFunc(hs, func(h Hold) bool { return h.Covers(pane) })
}

// with changes the hold on a pane, making one if there is none.
func (hs Holds) with(pane tmuxsvc.Pane, change func(*Hold)) Holds {
	if hs.index(pane) < 0 {
		hs = append(hs.without(pane), Hold{Pane: pane.ID, PID: pane.PID, Since: time.Now()})
	}
	change(&hs[hs.index(pane)])
	return hs
}

// without removes the hold on a pane, and any on an earlier pane with its id.
func (hs Holds) without(pane tmuxsvc.Pane) Holds {
	return slices.DeleteFunc(hs, func(h Hold) bool { return h.Pane == pane.ID })
}

// Ask reserves a pane for a person, with a message for them. Asking again
// replaces the message.
func (s *Store) Ask(pane tmuxsvc.Pane, message string) error {
	return s.update(func(hs Holds) (Holds, error) {
		return hs.with(pane, func(h *Hold) { h.Message = message }), nil
	})
}

// Withdraw undoes [Store.Ask], or fails with [ErrTaken].
func (s *Store) Withdraw(pane tmuxsvc.Pane) error {
	return s.update(func(hs Holds) (Holds, error) {
		if h, _ := hs.On(pane); h.Taken {
			return nil, ErrTaken
		}
		return hs.without(pane), nil
	})
}

// Take gives a pane to the person. Only the relay calls it.
func (s *Store) Take(pane tmuxsvc.Pane) error {
	return s.update(func(hs Holds) (Holds, error) {
		return hs.with(pane, func(h *Hold) { h.Taken = true }), nil
	})
}

// Return gives a pane back to the agent. Only the relay calls it.
func (s *Store) Return(pane tmuxsvc.Pane) error {
	return s.update(func(hs Holds) (Holds, error) { return hs.without(pane), nil })
}

// Prune deletes the holds whose panes are gone, and returns the rest.
// The panes must have been listed after the holds were read.
func (s *Store) Prune(holds Holds, panes []tmuxsvc.Pane) (Holds, error) {
	live := holds.Among(panes)
	if len(live) == len(holds) {
		return live, nil
	}
	has := func(hs Holds, h Hold) bool { return hs.index(tmuxsvc.Pane{ID: h.Pane, PID: h.PID}) >= 0 }
	return live, s.update(func(now Holds) (Holds, error) {
		return slices.DeleteFunc(now, func(h Hold) bool { return has(holds, h) && !has(live, h) }), nil
	})
}
