package keeper

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// startNetwork starts the policy for a spec, whose servers run until [keeper.end].
func (k *keeper) startNetwork(ctx context.Context, s spec.Spec, can plan.Abilities) error {
	ctx, k.stopNetwork = context.WithCancel(ctx)
	requests := k.requests
	policy, err := network.Start(ctx, network.Options{
		Network: s.Network, User: s.UserEnv(), InImage: s.InImage, Secrets: s.Secrets, MayDivert: can.Divert,
		Report:     func(b spec.Blocked) { reportConnection(requests, s.Network, b) },
		Granted:    func() []string { return requests.Granted(request.Network) },
		Reached:    cmdlog.NewThrottle(s.Log()),
		Registries: func() []string { return home.ReadResult(k.dir.SettingsFile()).Registries },
	})
	k.policy, k.secrets = policy, secrets{lifetime: ctx, policy: policy}
	return err
}
