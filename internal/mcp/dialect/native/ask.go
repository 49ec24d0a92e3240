package native

import (
	"context"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/person/ask"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// askWait is how long ask waits for a person who is there, unless told. Many clients give up on a call after 60 s.
const askWait = 50 * time.Second

type askIn struct {
	Reason    string            `json:"reason" required:"true"`
	RequestID sandbox.RequestID `json:"request_id" desc:"From blocked"`
	Network   string            `json:"network" desc:"HOST[:PORT]"`
	Path      string            `json:"path" desc:"/PATH[:ro]"`
	Timeout   *float64          `json:"timeout" min:"0" desc:"Seconds"`
	serverIn
}

type askOut struct {
	RequestID sandbox.RequestID     `json:"request_id"`
	Status    sandbox.RequestStatus `json:"status" enum:"allowed,denied,waiting"`
	Notes     []string              `json:"notes,omitempty"`
}

func (n native) askTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "ask",
		Description: "Ask the user to allow one thing that the sandbox blocks. If allowed, run the command again.",
		Policy:      policy.Tool{Groups: policy.Ask, Profile: policy.ProfileStandard},
		Handler:     mcpserver.Typed(n.ask),
	}
}

func (n native) ask(ctx context.Context, in askIn) (askOut, error) {
	request := core.AskRequest{Server: in.Server, ID: in.RequestID, Network: in.Network, Path: in.Path, Reason: in.Reason, Timeout: askWait}
	if in.Timeout != nil {
		request.Timeout, request.WaitsForCommand = dialect.Seconds(*in.Timeout), true
	}
	if mcpserver.CanElicit(ctx) {
		request.Dialog = elicit
	}
	defer dialect.Heartbeat(ctx, request.Timeout, "waiting for the user's answer")()
	asked, err := n.core.People.Ask(ctx, request)
	out := askOut{RequestID: asked.ID, Status: asked.Status}
	if note := askNote(asked); note != "" {
		out.Notes = []string{note}
	}
	return out, err
}

func askNote(asked core.AskResult) string {
	switch {
	case asked.Unneeded && asked.Kind == sandbox.NetworkRequest:
		return "The settings allow it already. A name that leads to a private address is blocked by that address: ask for its request_id."
	case asked.Unneeded:
		return "The sandbox has it already."
	case asked.Used:
		return "It was allowed once, and that has been used. Run the command again for a new request."
	case asked.Restart != "":
		return "The sandbox gets it only by a restart, which ends its processes. Ask the user to run: " + asked.Restart
	case asked.Status == sandbox.Allowed:
		return ""
	case asked.Status == sandbox.Denied:
		return "Do not try another way to it. If the user was shown no question or changes their mind, they can run: " + asked.Allow
	case asked.Shown:
		return "The user is shown the question: ask again to go on waiting. They can also run: " + asked.Allow
	}
	return "There is nobody to ask here. Go on without it, or tell the user to run the following outside the sandbox, and ask again with a timeout: " + asked.Allow
}

// elicit implements [core.Dialog].
func elicit(ctx context.Context, q ask.Question) (func(context.Context) ask.Choice, error) {
	question := mcpserver.Question{Key: string(q.ID), Message: q.Text()}
	for _, option := range q.Options {
		question.Choices = append(question.Choices, mcpserver.Choice{Value: string(option.Choice), Label: option.Label})
	}
	wait, err := mcpserver.Elicit(ctx, question)
	return func(ctx context.Context) ask.Choice {
		reply := wait(ctx)
		if reply.Declined {
			return ask.Deny
		}
		return ask.Choice(reply.Value)
	}, err
}

type requestEntry struct {
	RequestID sandbox.RequestID     `json:"request_id,omitempty"`
	Kind      sandbox.RequestKind   `json:"kind"`
	What      string                `json:"what"`
	Status    sandbox.RequestStatus `json:"status"`
}

func (n native) listRequests(ctx context.Context, server core.Address) (listOut, error) {
	requests, err := n.core.People.Requests(ctx, server)
	return listOut{Requests: entries(requests, func(r sandbox.Request) requestEntry { return requestEntry{r.ID, r.Kind, r.What, r.Status} })}, err
}
