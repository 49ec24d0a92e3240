package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/review"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

func (a *app) diffCommand() *cobra.Command {
	var opts sandbox.DiffOptions
	cmd := &cobra.Command{
		Use:   "diff [NAME] [-- PATH...]",
		Short: "Show what a sandbox changed in the workspace",
		Long: `Show what a sandbox changed in the workspace: a summary, and then a unified diff.
For an overlay that is all that has not been applied. Otherwise it is all since the sandbox was last stopped.
A PATH is relative to the workspace, and a directory covers what is in it.
On a terminal, control characters are spelt out, so that no change can hide behind them.`,
		Args: usage(func(cmd *cobra.Command, args []string) error {
			if names, _ := splitAtDash(cmd, args); len(names) > 1 {
				return errors.New("give at most one sandbox's name, and any paths after --")
			}
			return nil
		}),
		ValidArgsFunction: a.completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			args, opts.Paths = splitAtDash(cmd, args)
			return showDiff(a, settings, args, opts)
		},
	}
	cmd.Flags().BoolVar(&opts.Stat, "stat", false, "Count each file's lines instead of showing them")
	cmd.Flags().StringVar(&opts.CommandID, "command", "", "Show only the changes of the command with this `ID`")
	cmd.Flags().BoolVar(&opts.All, "all", false, "Show the files in .git and in ignored directories too")
	return cmd
}

func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

func showDiff(a *app, settings *config.Settings, args []string, opts sandbox.DiffOptions) error {
	name := sandboxName(settings, args)
	changes, err := sandbox.OpenReview(settings.StateDir, name, settings.Workspace)
	if err != nil {
		return err
	}
	result, err := writeDiff(a, changes, opts)
	if errors.Is(err, sandbox.ErrNoChanges) {
		history := review.Open(settings)
		defer history.Close()
		if cmd, unknown := history.Command(tracking.ID(opts.CommandID)); unknown == nil && cmd.Server == name {
			err = nil
		}
	}
	if err != nil || result.Headline != "" {
		return err
	}
	if !changes.Exists() {
		return explainNotFound(sandbox.ErrNotFound, settings, args)
	}
	fmt.Fprintln(a.Stderr, "There are no changes.")
	return nil
}

// writeDiff writes a diff to stdout, and its notes to stderr.
func writeDiff(a *app, changes *sandbox.Review, opts sandbox.DiffOptions) (sandbox.DiffResult, error) {
	out := bufio.NewWriter(a.Stdout)
	var w io.Writer = out
	if isTerminal(a.Stdout) {
		w = &terminalDiff{out: out, color: !opts.Stat && os.Getenv("NO_COLOR") == ""}
	}
	result, err := changes.Diff(w, opts)
	err = errors.Join(err, out.Flush())
	for _, note := range result.Notes {
		fmt.Fprintln(a.Stderr, "tmux-mcp:", note)
	}
	return result, err
}

// terminalDiff makes a diff safe for a terminal, and colours it.
type terminalDiff struct {
	out     io.Writer
	color   bool
	lines   review.DiffLines
	partial []byte
}

var diffColors = map[review.LineKind]string{review.Added: "32", review.Removed: "31", review.Hunk: "36", review.FileStart: "1", review.Header: "2", review.Comment: "33"}

func (t *terminalDiff) Write(p []byte) (int, error) {
	t.partial = append(t.partial, p...)
	end := bytes.LastIndexByte(t.partial, '\n') + 1
	for line := range strings.Lines(string(t.partial[:end])) {
		code := diffColors[t.lines.Kind(line)]
		if line = visible(line); t.color && code != "" {
			line = "\x1b[" + code + "m" + strings.TrimSuffix(line, "\n") + "\x1b[m\n"
		}
		if _, err := io.WriteString(t.out, line); err != nil {
			return 0, err
		}
	}
	t.partial = t.partial[end:]
	return len(p), nil
}
