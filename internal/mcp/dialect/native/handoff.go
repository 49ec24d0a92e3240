package native

import (
	"context"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// handoffWait is how long handoff waits for someone who is attached, unless told.
const handoffWait = 30 * time.Second

type handoffIn struct {
	Message  string   `json:"message" required:"true"`
	Timeout  *float64 `json:"timeout" min:"0" desc:"Seconds"`
	Withdraw bool     `json:"withdraw"`
	targetIn
}

type turnOut struct {
	Status string         `json:"status" enum:"waiting,returned"`
	Pane   tmuxsvc.PaneID `json:"pane"`
	Attach string         `json:"attach,omitempty"`
	Notes  []string       `json:"notes,omitempty"`
}

func (n native) handoffTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "handoff",
		Description: "Ask a person to take a pane, as for a login, even during a command.",
		Policy:      policy.Tool{Groups: policy.Handoff, Profile: policy.ProfileStandard},
		Handler:     mcpserver.Typed(n.handoff),
	}
}

func (n native) handoff(ctx context.Context, in handoffIn) (turnOut, error) {
	if in.Withdraw {
		turn, err := n.core.People.WithdrawHandoff(ctx, in.ref())
		return turnResult(turn), err
	}
	turn, err := n.core.People.Handoff(ctx, in.ref(), in.Message)
	timeout := handoffWait
	if in.Timeout != nil {
		timeout = dialect.Seconds(*in.Timeout)
	} else if turn.Attached == 0 {
		timeout = 0 // nobody will come until the agent has told them how
	}
	if err != nil || timeout == 0 {
		return turnResult(turn), err
	}
	return n.awaitReturn(ctx, in.ref().To(turn.Pane.Target()), timeout)
}

func (n native) awaitReturn(ctx context.Context, ref core.Ref, timeout time.Duration) (turnOut, error) {
	defer dialect.Heartbeat(ctx, timeout, "waiting for the person")()
	turn, err := n.core.People.AwaitReturn(ctx, ref, timeout)
	return turnResult(turn), err
}

func turnResult(turn core.HoldState) turnOut {
	if !turn.Held {
		return turnOut{Status: "returned", Pane: turn.Pane}
	}
	note := "The person has the pane. Call wait with handoff true."
	if turn.Attached == 0 {
		note = "Nobody is attached. Ask the user to run the attach command in a terminal, and to press Ctrl-] when done; then call wait with handoff true."
	} else if !turn.Taken {
		note = "Someone is attached, and is shown the message. Call wait with handoff true."
	}
	return turnOut{Status: "waiting", Pane: turn.Pane, Attach: turn.Attach, Notes: []string{note}}
}
