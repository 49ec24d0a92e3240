package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func (a *app) stopCommand() *cobra.Command {
	var all, force bool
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
			settings, err := a.settings()
			if err != nil {
				return err
			}
			if all {
				return a.stopAll(cmd.Context(), settings, force)
			}
			err = a.stop(cmd.Context(), settings, sandboxName(settings, args), force)
			return explainNotFound(err, settings, args)
		},
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "Stop every sandbox")
	cmd.Flags().BoolVarP(&force, "force", "f", false, "Drop an overlay's unapplied changes, and uncommitted work in the sandbox's own worktrees")
	return cmd
}

// stopAll goes on past a sandbox that it cannot stop.
func (a *app) stopAll(ctx context.Context, settings *config.Settings, force bool) error {
	stopped, err := sandbox.StopAll(ctx, settings.StateDir, force)
	for _, name := range stopped {
		fmt.Fprintln(a.Stdout, "stopped", name)
	}
	for _, name := range core.Unconfined(ctx, settings) {
		if failure := a.stop(ctx, settings, name, force); !errors.Is(failure, sandbox.ErrNotFound) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (a *app) stop(ctx context.Context, settings *config.Settings, name string, force bool) error {
	err := sandbox.Stop(ctx, settings.StateDir, name, force)
	if errors.Is(err, sandbox.ErrNotFound) {
		err = core.StopUnconfined(ctx, settings, name)
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(a.Stdout, "stopped", name)
	return err
}
