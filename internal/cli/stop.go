package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func (a *app) stopCommand() *cobra.Command {
	var all, force, packages bool
	cmd := &cobra.Command{
		Use:               "stop [NAME]",
		Short:             "Stop a sandbox and everything in it",
		Long:              "Stop a sandbox and everything in it: the one named, or else that of the workspace.",
		Args:              usage(cobra.MaximumNArgs(1)),
		ValidArgsFunction: a.completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			if all && len(args) > 0 {
				return usageError(cmd, errors.New("give a name or --all, not both"))
			}
			if all && packages {
				return usageError(cmd, errors.New("--packages is for one sandbox, not for --all"))
			}
			settings, err := a.settings()
			if err != nil {
				return err
			}
			if all {
				stopped, err := host.StopAll(cmd.Context(), settings, force)
				for _, name := range stopped {
					fmt.Fprintln(a.Stdout, "stopped", name)
				}
				return err
			}
			name := sandboxName(settings, args)
			err = host.Stop(cmd.Context(), settings, name, force)
			// A sandbox whose root is broken cannot start, and so is not found.
			hasStopped := err == nil || errors.Is(err, sandbox.ErrNotFound)
			if packages && hasStopped {
				err = sandbox.RemovePackages(cmd.Context(), settings.StateDir, name)
			}
			if err != nil {
				return explainNotFound(err, settings, args)
			}
			_, err = fmt.Fprintln(a.Stdout, "stopped", name)
			return err
		},
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "Stop every sandbox")
	cmd.Flags().BoolVarP(&force, "force", "f", false, "Drop an overlay's unapplied changes, and uncommitted work in the sandbox's own worktrees")
	cmd.Flags().BoolVar(&packages, "packages", false, "Also drop its layer over the image, and the list of packages that the agent installed")
	return cmd
}
