package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// sandboxName returns the NAME argument, or the workspace's default sandbox.
func sandboxName(settings *config.Settings, args []string) string {
	if len(args) > 0 {
		return args[0]
	}
	return sandbox.DefaultName(settings.Workspace)
}

// findSandbox opens the sandbox that the arguments name, as it was recorded.
func (a *app) findSandbox(args []string) (*sandbox.Sandbox, error) {
	settings, err := a.settings()
	if err != nil {
		return nil, err
	}
	box, err := sandbox.Find(settings.StateDir, sandboxName(settings, args))
	return box, explainNotFound(err, settings, args)
}

func explainNotFound(err error, settings *config.Settings, args []string) error {
	switch {
	case !errors.Is(err, sandbox.ErrNotFound):
		return err
	case len(args) == 0:
		return fmt.Errorf("the workspace %s has no sandbox; `tmux-mcp ls` lists the others", settings.Workspace)
	}
	return fmt.Errorf("no sandbox is named %q; `tmux-mcp ls` lists them", args[0])
}

// completeSandbox completes the NAME argument.
func (a *app) completeSandbox(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	if settings, err := a.loader.Load(); err == nil && len(args) == 0 {
		boxes, _ := host.Sandboxes(cmd.Context(), settings) // those that could be read will do
		for _, box := range boxes {
			names = append(names, cobra.CompletionWithDesc(box.Address.Sandbox(), oneLine(box.Workspace)))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
