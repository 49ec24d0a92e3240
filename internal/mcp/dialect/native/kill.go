package native

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

type killIn struct {
	Kind tmuxsvc.Level `json:"kind" required:"true" enum:"pane,window,session,sandbox"`
	// Name is as create takes it. Ignoring it would end the default in place of the one meant.
	Name string `json:"name" alias:"session"`
	targetIn
}

func (n native) killTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "kill",
		Description: "End the target's pane, window or session, or the sandbox named by server.",
		Policy:      policy.Tool{Groups: policy.Kill},
		Hints:       mcpserver.Destructive,
		Handler:     mcpserver.Typed(n.kill),
	}
}

func (n native) kill(ctx context.Context, in killIn) (done, error) {
	if in.Kind == "sandbox" {
		address, err := in.sandbox()
		if err == nil {
			err = n.core.Sandboxes.Stop(ctx, address)
		}
		return done{true}, err
	}
	switch isBare := !strings.Contains(in.Name, ":") && strings.IndexAny(in.Name, "%@$") != 0; {
	case in.Name == "":
	case in.Kind == tmuxsvc.WindowLevel && isBare && in.Target.Level() == tmuxsvc.SessionLevel:
		pane, err := n.core.Layout.Find(ctx, in.ref(), tmuxsvc.SessionLevel)
		if err != nil {
			return done{}, err
		}
		in.Target = tmuxsvc.Target(pane.SessionName + ":" + in.Name)
	case in.Target != "" && string(in.Target) != in.Name:
		return done{}, errors.New("give target or name, but not both")
	default:
		in.Target = tmuxsvc.Target(in.Name)
	}
	_, err := n.core.Layout.Kill(ctx, in.ref(), in.Kind)
	return done{true}, err
}

// sandbox returns the one that is meant, however it was named.
func (in killIn) sandbox() (core.Address, error) {
	name := in.Server.String()
	for _, other := range []string{in.Name, string(in.Target)} {
		name = cmp.Or(name, other)
		if other != "" && other != name {
			return core.Address{}, errors.New("name a sandbox once, with server")
		}
	}
	return core.ParseAddress(name)
}

type resetIn struct {
	Action string `json:"action" required:"true" enum:"clear,respawn"`
	targetIn
}

func (n native) resetTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "reset",
		Description: "Clear a pane's screen and scrollback, or respawn it with a fresh shell.",
		Policy:      policy.Tool{Groups: policy.Reset},
		Hints:       mcpserver.Destructive,
		Handler: mcpserver.Typed(func(ctx context.Context, in resetIn) (ids, error) {
			if in.Action == "clear" {
				return located(n.core.Panes.Clear(ctx, in.ref(), true))
			}
			return located(n.core.Layout.Respawn(ctx, in.ref(), true, core.Start{}))
		}),
	}
}
