package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/native"
	"github.com/tmux-mcp/tmux-mcp/internal/person/attach"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (a *app) attachCommand() *cobra.Command {
	var readOnly bool
	cmd := &cobra.Command{
		Use:   "attach [NAME]",
		Short: "Watch the agent, and take over from it",
		Long: `Attach this terminal to a sandbox: by default the workspace's, which is started if need be. NAME may also
be unix:///path/to/socket or ssh://host.

Ctrl-] (or F12) takes the pane from the agent, and hands it back. Ctrl-b d detaches.`,
		Args:              usage(cobra.MaximumNArgs(1)),
		ValidArgsFunction: a.completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.attach(cmd.Context(), args, tmuxsvc.Attachment(readOnly))
		},
	}
	cmd.Flags().BoolVarP(&readOnly, "read-only", "r", false, "watch and scroll, but pass on no key")
	return cmd
}

// asTmux is the program under the name tmux, as in the image: the real client,
// with these arguments, inside the default sandbox.
func (a *app) asTmux(ctx context.Context) error {
	if appliance.InImage() && os.Getenv("SANDBOX_NAME") != "" && os.Getenv("TMUX") != "" {
		// We are in a pane already, where something has reset PATH.
		return syscall.Exec(appliance.TmuxPath, a.Args, a.Environ)
	}
	settings, err := a.loader.Load()
	if err != nil {
		return err
	}
	if self, _ := os.Executable(); sameFile(lookPath(appliance.RealTmux(settings.Tmux)), self) {
		return errors.New("the tmux on PATH is tmux-mcp itself; set TMUX_MCP_TMUX to the real one")
	}
	return a.attach(ctx, nil, tmuxsvc.ParseInvocation(a.Args[1:]))
}

func (a *app) attach(ctx context.Context, name []string, inv tmuxsvc.Invocation) error {
	person := attach.Person{In: a.Stdin, Out: a.Stdout, Err: a.Stderr, TrueColour: showsTrueColour(a.Environ)}
	if inv.Attach && !person.HasTerminal() {
		return attach.ErrNoTerminal
	}
	settings, err := a.settings()
	if err != nil {
		return err
	}
	var address core.Address
	if len(name) > 0 {
		if address, err = core.ParseAddress(name[0]); err != nil {
			return err
		}
	}
	c := core.New(settings, native.Definition().Conventions)
	defer c.Close()
	anything, err := policy.New(policy.Rules{}, nil) // the operator's rules are for agents
	if err == nil {
		err = c.Start(ctx, anything, a.Stderr)
	}
	if err != nil {
		return err
	}
	srv, err := c.People.Attachment(ctx, address)
	if err != nil {
		return explainNotFound(err, settings, name)
	}
	err = attach.Run(ctx, srv, person, inv)
	if exit, failed := errors.AsType[*spawn.ExitError](err); failed {
		return &exitError{code: exit.Code}
	}
	return err
}

// showsTrueColour assumes that a terminal does, unless it is known not to:
// neither docker exec nor ssh passes COLORTERM on.
func showsTrueColour(environ []string) bool {
	has := func(pairs ...string) bool {
		return slices.ContainsFunc(pairs, func(pair string) bool { return slices.Contains(environ, pair) })
	}
	return has("COLORTERM=truecolor", "COLORTERM=24bit") ||
		!has("TERM_PROGRAM=Apple_Terminal", "TERM=linux", "TERM=screen", "TERM=screen.xterm-256color")
}
