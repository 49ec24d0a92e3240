package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/review"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

type logOptions struct{ follow, asJSON, all bool }

func (a *app) logCommand() *cobra.Command {
	var opts logOptions
	cmd := &cobra.Command{
		Use:     "log [COMMAND_ID]",
		Aliases: []string{"logs"},
		Short:   "Show what happened in this workspace, or one command's output and changes",
		Long: `Show this workspace's log: commands, typed input, changes, hosts reached, refusals and your answers.
With a command's id, show that command's output and its changes.`,
		Args: usage(func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && (opts.follow || opts.asJSON) {
				return errors.New("--follow and --json are for the whole log, and not for one command")
			}
			return cobra.MaximumNArgs(1)(cmd, args)
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			history := review.Open(settings)
			defer history.Close()
			if len(args) > 0 {
				return showCommand(a, history, strings.TrimSpace(args[0]), opts.all)
			}
			return showLog(cmd.Context(), a, settings, history, opts)
		},
	}
	cmd.Flags().BoolVarP(&opts.follow, "follow", "f", false, "Go on showing new lines")
	cmd.Flags().BoolVar(&opts.asJSON, "json", false, "Print a JSON object for each line, with all of its fields")
	cmd.Flags().BoolVar(&opts.all, "all", false, "Show every workspace; with an id, the files in .git and in ignored directories too")
	return cmd
}

func showLog(ctx context.Context, a *app, settings *config.Settings, history *review.History, opts logOptions) error {
	var scope review.Scope
	if !opts.all && !settings.Scratch {
		scope.Workspace = paths.Real(settings.Workspace)
	}
	entries, others, err := history.Entries(scope)
	if err != nil {
		return err
	}
	if note := settings.LogFiles().DroppedNote(); note != "" {
		fmt.Fprintln(a.Stderr, "tmux-mcp:", note)
	}
	if len(entries) == 0 && others > 0 {
		fmt.Fprintf(a.Stderr, "tmux-mcp: nothing is logged for the workspace %s; --all shows the others\n", oneLine(scope.Workspace))
	}
	out := bufio.NewWriter(a.Stdout)
	encoder := jsonLines(out)
	show := func(e cmdlog.Entry) error { return encoder.Encode(e) }
	if !opts.asJSON {
		table := newLogTable(out, entries)
		show = func(e cmdlog.Entry) error { return table.print(logCells(e)) }
	}
	if opts.follow {
		return errors.Join(out.Flush(), settings.LogFiles().Follow(ctx, scope.Has, func(e cmdlog.Entry) error {
			return errors.Join(show(e), out.Flush())
		}))
	}
	for _, e := range entries {
		if err := cmp.Or(ctx.Err(), show(e)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// logTable has columns that only grow, since a log that is followed has no last line to measure up to.
type logTable struct {
	w      io.Writer
	widths [8]int
}

type logRow [9]string

// newLogTable writes the heading, wide enough for the entries so far.
func newLogTable(w io.Writer, entries []cmdlog.Entry) *logTable {
	t := &logTable{w, [8]int{19, 6, 16, 0, 0, 0, 0, 6}}
	for _, e := range entries {
		t.measure(logCells(e))
	}
	_ = t.print(logRow{"TIME", "EVENT", "ID", "SANDBOX", "CLIENT", "PANE", "EXIT", "TOOK", "WHAT"}) // the writer keeps its error
	return t
}

func (t *logTable) measure(row logRow) {
	for i := range t.widths {
		t.widths[i] = max(t.widths[i], len(row[i]))
	}
}

func (t *logTable) print(row logRow) error {
	const firstNumber = 6
	t.measure(row)
	for i, width := range t.widths {
		if i < firstNumber {
			width = -width
		}
		fmt.Fprintf(t.w, "%*s  ", width, cmp.Or(row[i], "-"))
	}
	_, err := fmt.Fprintln(t.w, row[len(t.widths)])
	return err
}

func logCells(e cmdlog.Entry) logRow {
	var exit, took string
	if e.ExitCode != nil {
		exit = strconv.Itoa(*e.ExitCode)
	}
	if e.Event.EndsCommand() {
		took = fmt.Sprintf("%.2fs", e.Elapsed.Seconds())
	}
	what := cmp.Or(e.Command, e.Text)
	if e.Kind != "" {
		what = e.Kind + " " + what
	}
	row := logRow{e.Time.Local().Format(time.DateTime), string(e.Event), cmp.Or(e.CommandID, e.RequestID), e.Sandbox, e.Client, e.Pane, exit, took, what}
	for i := range row {
		row[i] = oneLine(row[i])
	}
	return row
}

// showCommand prints the lines of one command, or of another change, and then its output and its diff.
func showCommand(a *app, history *review.History, id string, all bool) error {
	entries, _, err := history.Entries(review.Scope{})
	if err != nil && !errors.Is(err, review.ErrLogOff) {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e cmdlog.Entry) bool { return e.CommandID != id || id == "" })
	cmd, err := history.Command(tracking.ID(id))
	hasRecord := err == nil
	switch {
	case errors.Is(err, tracking.ErrUnknown) && len(entries) == 0:
		return fmt.Errorf("no command has the id %.60q; `tmux-mcp log` lists them", id)
	case !hasRecord && !errors.Is(err, tracking.ErrUnknown):
		return err
	}
	where := cmdlog.Entry{Sandbox: cmd.Server}
	table := newLogTable(a.Stdout, entries)
	for _, e := range entries {
		where.Workspace, where.Sandbox = cmp.Or(e.Workspace, where.Workspace), cmp.Or(e.Sandbox, where.Sandbox)
		if err := table.print(logCells(e)); err != nil {
			return err
		}
	}
	if hasRecord {
		fmt.Fprintf(a.Stdout, "\n%s$ %s\n", oneLine(cmd.StartCwd), visible(cmd.Text))
		if err := history.WriteOutput(a.Stdout, cmd); err != nil {
			return err
		}
		for _, note := range review.Remarks(cmd) {
			fmt.Fprintln(a.Stderr, "tmux-mcp:", oneLine(note))
		}
	} else if entries[0].Event.OfCommand() {
		fmt.Fprintln(a.Stderr, "tmux-mcp: its output is no longer kept")
	}
	changes := history.Changes(where)
	if changes == nil {
		return nil
	}
	fmt.Fprintln(a.Stdout)
	if _, err := writeDiff(a, changes, sandbox.DiffOptions{CommandID: id, All: all}); err != nil && !errors.Is(err, sandbox.ErrNoChanges) {
		fmt.Fprintln(a.Stderr, "tmux-mcp:", err)
	}
	return nil
}
