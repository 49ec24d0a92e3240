package core

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// Port is a TCP port that listens in a sandbox.
type Port = host.Port

// Ports returns the ports that listen in a sandbox.
func (svc Sandboxes) Ports(ctx context.Context, a Address) ([]Port, error) {
	s, err := svc.gate.open(ctx, policy.List, a)
	if err != nil {
		return nil, err
	}
	return s.host.Ports()
}
