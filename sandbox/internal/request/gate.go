package request

import (
	"fmt"
	"os"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// Gate is the keeper's side of a [Store]. It is safe for concurrent use.
//
//	if !gate.Allows(subject) {
//		blocked = gate.Stop(blocked, subject)
//		// refuse, and show blocked.RequestID
//	}
type Gate struct {
	Store
	Log *state.BlockedLog
}

// NewGate returns the gate of a running sandbox. It reads nothing until it is used.
func NewGate(s spec.Spec, log *state.BlockedLog) Gate { return Gate{StoreOf(s), log} }

// Stop records a refusal that the user could lift by allowing subject, for the result of
// the command that caused it. It returns the refusal with its request's ID.
func (g Gate) Stop(b spec.Blocked, subject Subject) spec.Blocked {
	var err error
	if b.RequestID, err = g.Open(subject); err != nil {
		fmt.Fprintln(os.Stderr, err) // the keeper's log; the refusal stands without a request
	}
	g.Log.Add(b)
	return b
}
