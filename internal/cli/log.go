package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
)

func (a *app) logCommand() *cobra.Command {
	var follow, asJSON bool
	cmd := &cobra.Command{
		Use:               "log",
		Aliases:           []string{"logs"},
		Short:             "Show the command log",
		Long:              "Show the command log: a line when a command is sent to its pane, and one when it ends.",
		Args:              usage(cobra.NoArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			if settings.CommandLog == "" {
				return errors.New("the command log is off; unset TMUX_MCP_COMMAND_LOG, or set it to a path")
			}
			if note := settings.LogFiles().DroppedNote(); note != "" {
				fmt.Fprintln(a.Stderr, "tmux-mcp:", note)
			}
			out := jsonLines(a.Stdout)
			show := func(e cmdlog.Entry) error { return out.Encode(e) }
			if !asJSON {
				fmt.Fprintf(a.Stdout, logColumns+"%s\n", "TIME", "EVENT", "ID", "PANE", "EXIT", "TOOK", "COMMAND")
				show = func(e cmdlog.Entry) error { return printLogEntry(a.Stdout, e) }
			}
			all := func(cmdlog.Entry) bool { return true }
			if follow {
				return settings.LogFiles().Follow(cmd.Context(), all, show)
			}
			entries, err := settings.LogFiles().Read(all)
			for _, e := range entries {
				if err := cmp.Or(cmd.Context().Err(), show(e)); err != nil {
					return err
				}
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "Go on showing new lines")
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print a JSON object for each line, with the directory too")
	return cmd
}

// logColumns have fixed widths, since a log that is followed has no last line
// to measure up to.
const logColumns = "%-19s  %-6s  %-16s  %-5s  %4s  %9s  "

func printLogEntry(w io.Writer, e cmdlog.Entry) error {
	exit, took := "-", "-"
	if e.ExitCode != nil {
		exit = strconv.Itoa(*e.ExitCode)
	}
	if e.Event.EndsCommand() {
		took = fmt.Sprintf("%.2fs", e.Elapsed.Seconds())
	}
	_, err := fmt.Fprintf(w, logColumns+"%s\n", e.Time.Local().Format(time.DateTime), e.Event,
		oneLine(e.CommandID), oneLine(cmp.Or(e.Pane, "-")), exit, took, oneLine(cmp.Or(e.Command, e.Text)))
	return err
}
