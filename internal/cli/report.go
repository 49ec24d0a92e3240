package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/review"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

func (a *app) reportCommand() *cobra.Command {
	var output string
	var since time.Duration
	cmd := &cobra.Command{
		Use:   "report [NAME] --output FILE",
		Short: "Write an HTML page of what happened",
		Long: `Write one HTML page of what happened in this workspace, or in the sandbox with that name:
the commands with their output and diffs, what was typed, and the hosts reached and refused.
It needs no other file and no network.`,
		Args: usage(func(cmd *cobra.Command, args []string) error {
			if output == "" {
				return errors.New("give the page's file with --output, or - for stdout")
			}
			return cobra.MaximumNArgs(1)(cmd, args)
		}),
		ValidArgsFunction: a.completeSandbox,
		RunE: func(_ *cobra.Command, args []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			scope := review.Scope{Workspace: paths.Real(settings.Workspace)}
			if len(args) > 0 {
				scope = review.Scope{Sandbox: args[0]}
			}
			if since > 0 {
				scope.Since = time.Now().Add(-since)
			}
			history := review.Open(settings)
			defer history.Close()
			if output == "-" {
				return history.WriteReport(a.Stdout, scope)
			}
			var page bytes.Buffer
			if err := history.WriteReport(&page, scope); err != nil {
				return err
			}
			return writeReport(output, page.Bytes())
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "Write the page to `FILE`, or with - to stdout")
	cmd.Flags().DurationVar(&since, "since", 0, "Cover only the last `DURATION`, such as 2h")
	return cmd
}

// writeReport replaces whatever has the name. The file is often in the workspace, where
// the sandbox could have put a link to one of the user's own, or a FIFO.
func writeReport(path string, page []byte) error {
	if path == os.DevNull || path == "/dev/stdout" {
		return os.WriteFile(path, page, 0o644)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644), renameio.WithTempDir(filepath.Dir(path)))
	if err == nil {
		defer file.Cleanup() //nolint:errcheck // it only removes a file that was not finished
		_, err = file.Write(page)
	}
	if err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if err != nil {
		return fmt.Errorf("write the report to %s: %w", path, err)
	}
	return nil
}
