package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/review"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

func (a *app) undoCommand() *cobra.Command {
	opts := sandbox.UndoOptions{Client: cmdlog.Person}
	cmd := &cobra.Command{
		Use:   "undo [COMMAND_ID] [-- PATH...]",
		Short: "Take back what a command changed in the workspace",
		Long: `Take back what a command changed in the workspace, by default the latest that changed anything.
Repeat it to go further back. "tmux-mcp log" has the ids, and an undo's own id undoes the undo.
If a file has changed since, it changes nothing and names the file.
A PATH is relative to the workspace, and a directory covers what is in it.`,
		Args: usage(func(cmd *cobra.Command, args []string) error {
			if ids, _ := splitAtDash(cmd, args); len(ids) > 1 {
				return errors.New("give at most one command's id, and any paths after --")
			}
			return nil
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			if args, opts.Paths = splitAtDash(cmd, args); len(args) > 0 {
				opts.ID = strings.TrimSpace(args[0])
			}
			history := review.Open(settings)
			defer history.Close()
			if named, err := history.Command(tracking.ID(opts.ID)); err == nil {
				opts.Started = named.Started
			}
			spec := settings.SandboxSpec(sandboxName(settings, nil))
			spec.Environ = a.Environ
			result, err := sandbox.Undo(cmd.Context(), spec, opts)
			if err != nil {
				return explainUndo(err)
			}
			printUndo(a.Process, result, opts.DryRun, func(id string) string {
				undone, _ := history.Command(tracking.ID(id)) // not every entry is a command's
				return undone.Text
			})
			return nil
		},
	}
	cmd.Flags().BoolVar(&opts.Since, "since", false, "Take back all later changes too")
	cmd.Flags().BoolVarP(&opts.DryRun, "dry-run", "n", false, "Say what would change, and change nothing")
	cmd.Flags().BoolVarP(&opts.Force, "force", "f", false, "Overwrite what has changed since, restore guarded files, and skip what is not kept")
	return cmd
}

func explainUndo(err error) error {
	_, isConflict := errors.AsType[*sandbox.UndoConflictError](err)
	_, isNotKept := errors.AsType[*sandbox.UndoNotKeptError](err)
	switch {
	case isConflict:
		return fmt.Errorf("%w. --since also takes back later commands, paths after -- limit the undo, and --force overwrites", err)
	case isNotKept:
		return fmt.Errorf("%w. --force restores the rest", err)
	case errors.Is(err, sandbox.ErrGuardedUndo):
		return fmt.Errorf("%w. Read them with `tmux-mcp diff --all --command ID`; --force restores them", err)
	}
	return err
}

func printUndo(p Process, result sandbox.UndoResult, dryRun bool, textOf func(id string) string) {
	for _, note := range result.Notes {
		fmt.Fprintln(p.Stderr, "tmux-mcp:", note)
	}
	changes := result.Changes
	if len(changes.Lines) == 0 {
		fmt.Fprintln(p.Stderr, "No file had to change.")
		return
	}
	verb := "undid"
	if dryRun {
		verb = "would undo"
	}
	for _, id := range result.Undone {
		fmt.Fprintln(p.Stdout, strings.TrimSpace(fmt.Sprintf("%s %s  %.200s", verb, id, oneLine(textOf(id)))))
	}
	for _, line := range changes.Lines {
		fmt.Fprintln(p.Stdout, " ", line)
	}
	fmt.Fprintf(p.Stdout, "%d created, %d modified, %d deleted.", changes.Created, changes.Modified, changes.Deleted)
	switch {
	case changes.Partial:
		fmt.Fprint(p.Stdout, " There was no room to keep all that this replaced.")
	case result.ID != "":
		fmt.Fprintf(p.Stdout, " To take this back: tmux-mcp undo %s", result.ID)
	}
	fmt.Fprintln(p.Stdout)
}
