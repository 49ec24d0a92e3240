package host

import (
	"errors"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Types of package sandbox that the core uses.
type (
	// Request is something that a person may allow.
	Request = sandbox.Request
	// RequestID names a [Request].
	RequestID = sandbox.RequestID
	// Subject is what a request is for.
	Subject = sandbox.Subject
)

// The statuses of a request.
const (
	Waiting = sandbox.Waiting
	Allowed = sandbox.Allowed
)

// ErrNoRequests means that a host is no sandbox.
var ErrNoRequests = errors.New("this server is not sandboxed, so it stops nothing that could be allowed")

// RequestsOf returns a host's requests.
func RequestsOf(h Host) (sandbox.Requests, error) {
	if h, ok := h.(*Sandboxed); ok {
		return h.box.Requests(), nil
	}
	return sandbox.Requests{}, ErrNoRequests
}

// requestNote tells the agent what to do about the first of some refusals that a person could allow.
func requestNote(blocked []sandbox.Blocked) []string {
	for _, b := range blocked {
		if b.RequestID != "" {
			return []string{fmt.Sprintf("If it is needed, ask the user to allow request %s: with the ask tool, or else by `tmux-mcp allow %[1]s` outside the sandbox.", b.RequestID)}
		}
	}
	return nil
}
