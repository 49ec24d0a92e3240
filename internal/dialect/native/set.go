package native

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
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
		Hints:       mcpserver.Idempotent,
		Handler: mcpserver.Typed(func(ctx context.Context, in setIn) (done, error) {
			if in.Kind == "environment" {
				return done{true}, n.core.SetEnvironment(ctx, in.ref(), in.Global, in.Name, in.Value)
			}
			return done{true}, n.core.SetOption(ctx, in.ref(), in.scope(), in.Name, in.Value)
		}),
	}
}
