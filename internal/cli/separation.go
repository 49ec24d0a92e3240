package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// checkSeparation finds out whether commands are kept from the service's socket
// or token, and clients from each other. It returns a caveat for the operator,
// or an error where the settings ask for what cannot be had.
func checkSeparation(ctx context.Context, settings *config.Settings, address mcpserver.Address) (caveat string, err error) {
	what, path := "socket", address.Socket()
	if address.IsHTTP() {
		what, path = "token", settings.TokenFile
	}
	box, exposed := sandbox.Info{Tier: config.Off}, false
	if settings.Sandboxed() && settings.Socket == "" && settings.SocketName == "" && settings.SSH == "" {
		if box, exposed, err = trySandbox(ctx, settings, path); err != nil {
			return "", err
		}
	}
	switch tier := box.Tier; {
	case tier != sandbox.Namespaces && settings.SandboxPerClient:
		return "", fmt.Errorf("TMUX_MCP_SANDBOX_PER_CLIENT needs the namespaces tier to keep clients apart, and the tier here is %s; "+
			"`tmux-mcp doctor` says how to get it", tier)
	case tier != sandbox.Namespaces && !box.Brokered:
		return fmt.Sprintf("the tier is %s with no broker, so commands may reach the service's %s", tier, what), nil
	case exposed:
		return "", fmt.Errorf("the sandbox could reach the service's %s, %s; keep it outside the workspace, the mounts and the system's directories", what, path)
	}
	return "", nil
}

// trySandbox starts a sandbox with the service's settings, to learn its tier
// and whether a file is within reach from inside.
func trySandbox(ctx context.Context, settings *config.Settings, path string) (_ sandbox.Info, exposed bool, err error) {
	spec := settings.SandboxSpec("trial-" + strings.ToLower(rand.Text()[:8]))
	spec.MaxSandboxes, spec.Trusted = 0, append(spec.Trusted, path)
	box, err := sandbox.Open(ctx, spec)
	if err != nil {
		return sandbox.Info{}, false, err
	}
	defer func() { err = errors.Join(err, box.Stop(context.WithoutCancel(ctx), true)) }()
	return box.Info(), path != "" && box.Shows(path), nil
}
