package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
)

const healthTimeout = 3 * time.Second

func (a *app) serveCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "serve --listen ADDRESS",
		Short: "Serve many clients, on a unix socket or over HTTP",
		Long: `Serve many MCP clients at once. ADDRESS is unix:///path, a socket that only this user can open, or
http://host:port for Streamable HTTP at /mcp, on loopback if the host is left out. HTTP needs a bearer
token in --token-file, and answers GET /healthz without one. On SIGTERM, calls get --drain to finish.`,
		Example: `  tmux-mcp serve --listen unix:///run/tmux-mcp/mcp.sock --sandbox-per-client
  tmux-mcp serve --listen http://:8080 --token-file /run/secrets/token
  tmux-mcp serve --listen http://:8080 --check`,
		Args:              usage(cobra.NoArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			address, err := mcpserver.ParseAddress(settings.Listen)
			if err != nil {
				return fmt.Errorf("--listen or TMUX_MCP_LISTEN: %w", err)
			}
			if check {
				ctx, cancel := context.WithTimeout(cmd.Context(), healthTimeout)
				defer cancel()
				return mcpserver.CheckHealth(ctx, address)
			}
			return a.serve(cmd.Context(), settings, address)
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "Do not serve, but exit 0 if the service at the address answers")
	return cmd
}

func (a *app) serve(ctx context.Context, settings *config.Settings, address mcpserver.Address) (err error) {
	service := mcpserver.Service{
		MaxClients:      settings.MaxClients,
		Drain:           settings.Drain,
		Origins:         settings.AllowedOrigins,
		RequireSessions: settings.SandboxPerClient,
	}
	if address.IsHTTP() {
		if settings.TokenFile == "" {
			return errors.New("HTTP needs a bearer token; set --token-file or TMUX_MCP_TOKEN_FILE to a file that holds one")
		}
		if service.Token, err = mcpserver.ReadToken(settings.TokenFile); err != nil {
			return fmt.Errorf("TMUX_MCP_TOKEN_FILE: %w", err)
		}
	}
	b, err := a.openBackend(ctx, settings)
	if err != nil {
		return err
	}
	defer b.close()
	l, err := address.Listen(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	caveat, err := checkSeparation(ctx, settings, address)
	if err != nil {
		return err
	}
	if caveat != "" {
		fmt.Fprintln(a.Stderr, "tmux-mcp: warning:", caveat)
	}
	return b.serve(ctx, settings.SandboxPerClient, func(ctx context.Context, server *mcpserver.Server) error {
		fmt.Fprintln(a.Stderr, "tmux-mcp: listening on", mcpserver.AddressOf(l))
		return server.Serve(ctx, l, service)
	})
}
