package native

import (
	"context"
	"errors"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

type setIn struct {
	Kind  string  `json:"kind" required:"true" enum:"option,environment"`
	Name  string  `json:"name" required:"true"`
	Value *string `json:"value" desc:"Leave out to unset"`
	scopeIn
}

func (n native) setTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "set",
		Description: "Set a tmux option, or a variable for a session's new panes.",
		Policy:      policy.Tool{Groups: policy.Options},
		Hints:       mcpserver.Destructive | mcpserver.Idempotent | mcpserver.OpenWorld, // an option or a variable can run a command
		Handler: mcpserver.Typed(func(ctx context.Context, in setIn) (done, error) {
			if in.Kind == "environment" {
				return done{true}, n.core.Options.SetEnvironment(ctx, in.ref(), in.Global, in.Name, in.Value)
			}
			return done{true}, n.setOption(ctx, in)
		}),
	}
}

var flagValues = map[string]string{"true": "on", "false": "off"}

// setOption retries "true" and "false" as "on" and "off". Only tmux's refusal shows that an option is a flag.
func (n native) setOption(ctx context.Context, in setIn) error {
	err := n.core.Options.Set(ctx, in.ref(), in.scope(), in.Name, in.Value)
	_, refused := errors.AsType[*tmuxsvc.Error](err)
	if refused && in.Value != nil && flagValues[*in.Value] != "" {
		return n.core.Options.Set(ctx, in.ref(), in.scope(), in.Name, new(flagValues[*in.Value]))
	}
	return err
}
