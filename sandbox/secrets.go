package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

type (
	// Secret names a variable for which the sandbox has a stand-in, and a server that is sent its value.
	Secret = spec.Secret
	// Secrets is a list of secrets.
	Secrets = spec.Secrets
)

// ContainerSecrets is the directory in the image where a secret may have a file of its name.
const ContainerSecrets = home.ContainerSecrets

// ParseSecret reads NAME@HOST[:PORT].
func ParseSecret(text string) (Secret, error) {
	name, host, ok := strings.Cut(text, "@")
	if !ok {
		return Secret{}, errors.New("it names no host")
	}
	server, err := network.ParseServer(host)
	return Secret{Name: strings.TrimSpace(name), Server: server}, err
}

// handOver returns [home.Input.HandOver] for a running sandbox.
func handOver(ctx context.Context, dir state.Dir, r state.Record) func(home.Handover) (home.Receipt, error) {
	if !r.Diverts {
		return nil
	}
	return func(h home.Handover) (home.Receipt, error) {
		reply, err := keeper.Ask(ctx, dir, r, keeper.Request{Kind: keeper.SetCredentials, Handover: h})
		return reply.Receipt, err
	}
}

func warnOfMissingSecrets(omissions []Omission) {
	for _, o := range omissions {
		if strings.HasPrefix(o.Why, home.WhyNoSecret) {
			slog.Warn("the sandbox does not have "+o.What, "why", o.Why, "fix", o.Fix)
		}
	}
}
