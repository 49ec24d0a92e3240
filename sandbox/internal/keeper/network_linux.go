package keeper

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// startNetwork starts the policy for a spec, whose servers run until [keeper.end].
func (k *keeper) startNetwork(ctx context.Context, s spec.Spec, blocked *state.BlockedLog) (*network.Policy, error) {
	ctx, k.stopNetwork = context.WithCancel(ctx)
	return network.Start(ctx, network.Options{
		Network: s.Network, User: s.UserEnv(), InImage: s.InImage, Report: blocked.Add,
		Registries: func() []string { return home.ReadResult(k.dir.SettingsFile()).Registries },
	})
}
