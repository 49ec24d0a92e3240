package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func (a *app) lsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "ls",
		Aliases:           []string{"list"},
		Short:             "List the sandboxes",
		Args:              usage(cobra.NoArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			boxes, err := host.Sandboxes(cmd.Context(), settings)
			if asJSON {
				return errors.Join(err, printSandboxesAsJSON(a.Stdout, boxes))
			}
			return errors.Join(err, printSandboxes(a.Stdout, boxes))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print a JSON object for each sandbox")
	return cmd
}

func printSandboxes(w io.Writer, boxes []host.Info) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATE\tTIER\tMODE\tNETWORK\tSTARTED\tWORKSPACE")
	for _, box := range boxes {
		started := "-"
		if !box.Started.IsZero() {
			started = box.Started.Local().Format(time.DateTime)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", oneLine(box.Address.Sandbox()), stateOf(box), box.Tier, box.Mode,
			box.Network, started, cmp.Or(oneLine(box.Workspace), "-"))
	}
	return table.Flush()
}

func printSandboxesAsJSON(w io.Writer, boxes []host.Info) error {
	type line struct {
		Name      string       `json:"name"`
		State     string       `json:"state"`
		Tier      sandbox.Tier `json:"tier"`
		Mode      sandbox.Mode `json:"mode"`
		Network   string       `json:"network"`
		Started   time.Time    `json:"started,omitzero"`
		Workspace string       `json:"workspace,omitempty"`
		Image     string       `json:"image,omitempty"`
		Gaps      []string     `json:"gaps,omitempty"`
	}
	out := jsonLines(w)
	for _, box := range boxes {
		err := out.Encode(line{box.Address.Sandbox(), stateOf(box), box.Tier, box.Mode, box.Network.String(), box.Started, box.Workspace, box.Image, box.Gaps})
		if err != nil {
			return err
		}
	}
	return nil
}

// stateOf tells a running sandbox from one that is only kept for the work in it.
func stateOf(box host.Info) string {
	switch {
	case box.Running:
		return "running"
	case box.Mode == sandbox.Overlay:
		return "unapplied"
	}
	return "worktree"
}
