package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/review"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termguard"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

// Exit codes of exec that are not the command's, as docker and shells have them.
const (
	execFailed      = 125
	execInterrupted = 130
)

func (a *app) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec [flags] -- CMD [ARG...]",
		Short: "Run one command in the sandbox",
		Long: `Run one command in the sandbox, in a pane of its own and with no timeout. Its output is streamed and
its exit code is ours; 125 means that it could not be run. The words are passed as they are, so pipes
and variables need a shell. It writes to a terminal, so its two streams arrive as one, and a pipe or a
file gets them as text: have the command itself write binary output to a file.`,
		Example: `  tmux-mcp exec -- go test ./...
  tmux-mcp exec --network none -- sh -c 'make && make test'`,
		Args: usage(func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("exec needs a command, as in `tmux-mcp exec -- ls -l`")
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			code, err := a.exec(cmd.Context(), args)
			switch {
			case err != nil && cmd.Context().Err() != nil:
				return &exitError{code: execInterrupted}
			case err != nil:
				return &exitError{execFailed, err}
			case code != 0:
				return &exitError{code: code}
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false) // flags after CMD are its own
	return cmd
}

func (a *app) exec(ctx context.Context, argv []string) (code int, err error) {
	settings, err := a.settings()
	if err != nil {
		return 0, err
	}
	b, err := a.openBackend(ctx, settings)
	if err != nil {
		return 0, err
	}
	defer b.close()
	run := a.execPiped
	if isTerminal(a.Stdin) && isTerminal(a.Stdout) {
		run = a.execOnTerminal
	}
	cmd, err := run(ctx, b.core, core.Execution{Argv: argv, Input: a.Stdin})
	remarks := review.Remarks(cmd.Command)
	advice := slices.DeleteFunc(cmd.Advice, func(note string) bool { return slices.Contains(remarks, note) })
	for _, note := range slices.Concat(advice, remarks) {
		fmt.Fprintln(a.Stderr, "tmux-mcp:", visible(note))
	}
	switch {
	case err != nil:
		return 0, err
	case cmd.ExitCode != nil:
		return *cmd.ExitCode, nil
	case cmd.Reason != "": // the remarks have it
		return execFailed, nil
	}
	return 0, fmt.Errorf("the command was %s", cmd.Status)
}

// execPiped writes plain text, a line at a time.
func (a *app) execPiped(ctx context.Context, c *core.Core, e core.Execution) (core.Command, error) {
	const width = 200
	text := termtext.NewCleaner(a.Stdout, width, 1)
	e.Output, e.Width = text, width
	cmd, err := c.Commands.Exec(ctx, e)
	return cmd, errors.Join(err, text.Flush())
}

// execOnTerminal lets the person type at the command, and shows its colours.
func (a *app) execOnTerminal(ctx context.Context, c *core.Core, e core.Execution) (core.Command, error) {
	in, _ := a.Stdin.(*os.File)
	fd := int(in.Fd())
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	e.Resized = watchSize(ctx, fd)          // first, so that no change is missed
	e.Width, e.Height, _ = term.GetSize(fd) // without one, the default will do
	before, err := term.MakeRaw(fd)
	if err != nil {
		return core.Command{}, err
	}
	screen := &termguard.Screen{Terminal: a.Stdout, Filter: termguard.Filter{Answered: true}}
	e.Output, e.Keyboard = screen, true
	cmd, err := c.Commands.Exec(ctx, e)
	return cmd, errors.Join(err, screen.Restore(), term.Restore(fd, before))
}
