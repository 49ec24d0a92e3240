package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// checkSeparation finds out whether commands are kept from the service's socket
// or token, and clients from each other. It returns a caveat for the operator,
// or an error where the settings ask for what cannot be had.
func checkSeparation(ctx context.Context, settings *config.Settings, address mcpserver.Address) (caveat string, err error) {
	what, path := "socket", address.Socket()
	if address.IsHTTP() {
		what, path = "token", settings.TokenFile
	}
	tier, exposed := config.Off, false
	if settings.Sandboxed() && settings.Socket == "" && settings.SocketName == "" && settings.SSH == "" {
		if tier, exposed, err = trySandbox(ctx, settings, path); err != nil {
			return "", err
		}
	}
	switch {
	case tier != sandbox.Namespaces && settings.SandboxPerClient:
		return "", fmt.Errorf("TMUX_MCP_SANDBOX_PER_CLIENT needs the namespaces tier to keep clients apart, and the tier here is %s; "+
			"`tmux-mcp doctor` says how to get it", tier)
	case tier != sandbox.Namespaces:
		return fmt.Sprintf("the tier is %s, and only namespaces is sure to keep commands from the service's %s", tier, what), nil
	case exposed:
		return "", fmt.Errorf("the sandbox could reach the service's %s, %s; keep it outside the workspace, the mounts and the system's directories", what, path)
	}
	return "", nil
}

// trySandbox starts a sandbox with the service's settings, to learn its tier
// and whether a file is within reach from inside.
func trySandbox(ctx context.Context, settings *config.Settings, path string) (tier sandbox.Tier, exposed bool, err error) {
	spec := settings.SandboxSpec("trial-" + strings.ToLower(rand.Text()[:8]))
	spec.MaxSandboxes, spec.Trusted = 0, append(spec.Trusted, path)
	box, err := sandbox.Open(ctx, spec)
	if err != nil {
		return "", false, err
	}
	defer func() { err = errors.Join(err, box.Stop(context.WithoutCancel(ctx), true)) }()
	if tier = box.Info().Tier; tier != sandbox.Namespaces {
		return tier, false, nil
	}
	const look = `if [ -S "$1" ] || { [ -s "$1" ] && [ -r "$1" ]; }; then echo exposed; fi`
	var found strings.Builder
	err = spawn.Run(ctx, box, []string{"/bin/sh", "-c", look, "sh", path}, nil, &found)
	return tier, found.Len() > 0, err
}
