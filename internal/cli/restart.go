package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) restartCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "restart [NAME]",
		Short: "End a sandbox's processes and start it anew",
		Long: `End a sandbox's processes and start it anew: the one named, or else that of the workspace.
It keeps its settings, its home and its unapplied changes, and gets the tools that are on your PATH now.`,
		Args:              usage(cobra.MaximumNArgs(1)),
		ValidArgsFunction: a.completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			old, err := a.findSandbox(args)
			if err != nil {
				return err
			}
			defer old.Close()
			// An MCP client may have given it variables that this shell does not have.
			spec := old.Spec()
			spec.Environ = slices.Concat(a.Environ, old.PassedVariables(cmd.Context()))
			box, err := old.Restart(cmd.Context(), spec, force)
			if err != nil {
				return err
			}
			defer box.Close()
			env := spec.UserEnv()
			if unset := slices.DeleteFunc(spec.PassEnv, func(name string) bool { return env[name] != "" }); len(unset) > 0 {
				fmt.Fprintf(a.Stderr, "tmux-mcp: warning: these variables of TMUX_MCP_PASS_ENV have no value in it: %s\n", strings.Join(unset, ", "))
			}
			_, err = fmt.Fprintln(a.Stdout, "restarted", box.Name())
			return err
		},
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "Drop uncommitted work in worktrees in the sandbox's /tmp")
	return cmd
}
