package core

import (
	"cmp"
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// checkCommand asks the policy whether shell text may run on a server, and logs a refusal.
func (g gate) checkCommand(ctx context.Context, a Address, text string) error {
	err := cmp.Or(g.policy.Allow(ctx, policy.Execute), g.policy.CheckCommand(text))
	if err != nil {
		g.logRefused(ctx, a, text)
	}
	return err
}

// logRefusedInput logs input that the command filter refused, without its text: the pane
// never showed that, so nothing tells it from a password.
func (g gate) logRefusedInput(ctx context.Context, a Address, in Input) {
	typed := describeInput(in.Strokes)
	g.logRefused(ctx, a, typed.format(make([]bool, len(typed.texts()))))
}

func (g gate) logRefused(ctx context.Context, a Address, text string) {
	g.logCall(ctx, g.hosts.Resolve(ctx, a), cmdlog.Entry{Event: cmdlog.Block, Kind: "command", Text: text})
}
