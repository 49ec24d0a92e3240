package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func (a *app) applyCommand() *cobra.Command {
	var choice sandbox.Choice
	cmd := &cobra.Command{
		Use:   "apply [NAME]",
		Short: "Apply an overlay workspace's changes",
		Long: `Make the changes that "tmux-mcp diff" shows in the real workspace, and list their paths.
It applies none if one of those files has also changed outside the sandbox. A file that this machine
would run by itself, such as a git hook, is held back unless --overwrite names it.
A PATH is relative to the workspace, and a directory covers what is in it.`,
		Args:              usage(cobra.MaximumNArgs(1)),
		ValidArgsFunction: a.completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			box, err := a.findSandbox(args)
			if err != nil {
				return err
			}
			defer box.Close()
			paths, held, err := box.Apply(cmd.Context(), choice)
			for _, path := range paths {
				fmt.Fprintln(a.Stdout, oneLine(path))
			}
			for _, path := range held {
				fmt.Fprintf(a.Stderr, "tmux-mcp: held back %s, since this machine would run what is in it; read it, then name it with --overwrite\n", oneLine(path))
			}
			if len(paths)+len(held) == 0 && err == nil {
				fmt.Fprintln(a.Stderr, "There are no changes to apply.")
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&choice.Skip, "skip", nil, "Leave the changes to `PATH` in the sandbox; can be repeated")
	cmd.Flags().StringArrayVar(&choice.Overwrite, "overwrite", nil, "Take the sandbox's `PATH` even if it changed outside or is guarded; can be repeated")
	return cmd
}
