package keeper

import (
	"context"
	"path/filepath"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
)

// startServices serves the stubs' calls until [keeper.end]. It must run before the sandbox
// does, which can write the socket's directory.
func (k *keeper) startServices(ctx context.Context, handlers map[string]service.Handler) error {
	listener, err := spawner.Listen(filepath.Join(k.plan.Dirs.Sockets, plan.ServiceSocket))
	if err != nil {
		return err
	}
	ctx, k.stopServices = context.WithCancel(ctx)
	go service.Server{Key: k.plan.Services.Key, Handlers: handlers}.Serve(ctx, listener)
	return nil
}
