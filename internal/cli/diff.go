package cli

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff [NAME]",
		Short: "Show an overlay workspace's changes",
		Long: `Show what has changed in a sandbox with TMUX_MCP_WORKSPACE_MODE=overlay, as a unified diff.
On a terminal, control characters are spelt out, so that no change can hide behind them.`,
		Args:              usage(cobra.MaximumNArgs(1)),
		ValidArgsFunction: a.completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			box, err := a.findSandbox(args)
			if err != nil {
				return err
			}
			defer box.Close()
			if !isTerminal(a.Stdout) {
				return box.Changes(cmd.Context(), a.Stdout)
			}
			var diff strings.Builder
			err = box.Changes(cmd.Context(), &diff)
			_, errWrite := io.WriteString(a.Stdout, visible(diff.String()))
			return errors.Join(err, errWrite)
		},
	}
}
