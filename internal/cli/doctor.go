package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/cli/doctor"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
)

func (a *app) doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to fix what it lacks",
		Long: `Check the settings, tmux, the workspace, each tier, the shell, the locale and cgroups by trying them
in sandboxes of its own. List each program on PATH that is missing or differs inside, and each setting that
is left out. It exits with 1 if tmux-mcp cannot work with these settings.`,
		Args:              usage(cobra.NoArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := func(f doctor.Finding) { printFinding(a.Stdout, f) }
			if asJSON {
				report = func(f doctor.Finding) { _ = jsonLines(a.Stdout).Encode(f) }
			}
			if !doctor.Examine(cmd.Context(), a.loadWithPolicy, report) {
				return &exitError{code: 1}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print a JSON object for each check")
	return cmd
}

// loadWithPolicy also checks the names in the tool filter, which only a dialect knows.
func (a *app) loadWithPolicy() (*config.Settings, error) {
	settings, err := a.loader.Load()
	if err != nil {
		return nil, err
	}
	b, err := newBackend(settings)
	if err != nil {
		return nil, err
	}
	b.close()
	return settings, nil
}

func printFinding(w io.Writer, f doctor.Finding) {
	const columns = "%-4s  %-10s  %s\n"
	fmt.Fprintf(w, columns, f.Verdict, f.Check, oneLine(f.Detail))
	if f.Fix != "" {
		fmt.Fprintf(w, columns, "", "", "fix: "+oneLine(f.Fix))
	}
	for _, gap := range f.Gaps {
		fmt.Fprintf(w, columns, "", "", "gap: "+gap)
	}
}
