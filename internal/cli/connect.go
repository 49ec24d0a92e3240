package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
)

func (a *app) connectCommand() *cobra.Command {
	var patience time.Duration
	cmd := &cobra.Command{
		Use:   "connect PATH",
		Short: "Bridge stdio to the socket of `tmux-mcp serve`",
		Long: `Bridge stdio to the socket of "tmux-mcp serve", so that an MCP client which only starts programs
can use a shared service. It needs no tmux and reads no settings: the service's own apply.`,
		Args: usage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			address, err := mcpserver.ParseAddress(args[0])
			if err != nil {
				return usageError(cmd, err)
			}
			return mcpserver.Connect(cmd.Context(), address, patience, a.Stdin, a.Stdout)
		},
	}
	cmd.Flags().DurationVar(&patience, "wait", 5*time.Second, "How long to wait for a service that is still starting")
	return cmd
}
