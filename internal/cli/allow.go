package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/person/ask"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

const whatHelp = `WHAT is a request's id, a network entry as in TMUX_MCP_NETWORK, or an absolute path: one guarded file,
or PATH[:ro] as in TMUX_MCP_MOUNTS. NAME is the sandbox, by default the workspace's; an id needs none.`

func (a *app) allowCommand() *cobra.Command {
	return answerCommand(a, ask.Allow, ask.AllowAlways, &cobra.Command{
		Use:   "allow WHAT [NAME]",
		Short: "Allow something that the sandbox stops",
		Long:  "Allow something that the sandbox stops, from now until it stops.\n\n" + whatHelp,
		Example: `  tmux-mcp allow req-k3f7a2mq
  tmux-mcp allow --always localhost:5432
  tmux-mcp allow ~/src/library:ro`,
	})
}

func (a *app) denyCommand() *cobra.Command {
	return answerCommand(a, ask.Deny, ask.DenyAlways, &cobra.Command{
		Use:   "deny WHAT [NAME]",
		Short: "Deny a request, or take an allow back",
		Long:  "Deny a request, or take an allow back, also one for always. The agent cannot ask for it again until the sandbox stops.\n\n" + whatHelp,
	})
}

func answerCommand(a *app, untilStop, forAlways ask.Choice, cmd *cobra.Command) *cobra.Command {
	always := cmd.Flags().Bool("always", false, "Keep the answer for this workspace")
	cmd.Args = usage(cobra.RangeArgs(1, 2))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := personsSettings(a)
		if err != nil {
			return err
		}
		inbox, requests, err := findRequests(settings, strings.TrimSpace(args[0]), args[1:], untilStop == ask.Deny)
		if err != nil {
			return err
		}
		choice := untilStop
		if *always {
			choice = forAlways
		}
		for _, r := range requests {
			if err := answer(cmd.Context(), a.Stdout, settings, inbox, r, choice); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

// findRequests returns what a person's WHAT stands for. To take a path back is to take back both of its modes.
func findRequests(settings *config.Settings, what string, name []string, takesBack bool) (ask.Inbox, []sandbox.Request, error) {
	if id := strings.ToLower(what); sandbox.IsRequestID(id) {
		for _, inbox := range runningInboxes(settings) {
			if r, err := inbox.Get(sandbox.RequestID(id)); err == nil {
				return inbox, []sandbox.Request{r}, nil
			}
		}
		return ask.Inbox{}, nil, fmt.Errorf("no running sandbox has the request %q; `tmux-mcp requests` lists the open ones", what)
	}
	inbox, err := inboxOf(settings, name)
	if err != nil {
		return inbox, nil, err
	}
	subjects := inbox.Answered(what)
	if !takesBack {
		subjects = slices.DeleteFunc(subjects, func(s sandbox.Subject) bool { return s.Kind != sandbox.PushRequest })
	}
	if len(subjects) == 0 {
		subject, err := subjectOf(inbox, what)
		if err != nil {
			return inbox, nil, err
		}
		subjects = append(subjects, subject)
	}
	requests := make([]sandbox.Request, len(subjects))
	for i, subject := range subjects {
		requests[i].Subject = subject
	}
	return inbox, requests, nil
}

func subjectOf(inbox ask.Inbox, what string) (sandbox.Subject, error) {
	if strings.HasPrefix(what, "/") {
		return inbox.PathSubject(what)
	}
	subject, err := inbox.NetworkSubject(what)
	if err != nil {
		err = fmt.Errorf("%.200q is not a request's id, an absolute path or a network entry (%w)", what, err)
	}
	return subject, err
}

func answer(ctx context.Context, w io.Writer, settings *config.Settings, inbox ask.Inbox, r sandbox.Request, choice ask.Choice) error {
	what, allows := termtext.Printable(r.What), choice.Status() == sandbox.Allowed
	if choice == ask.Allow && inbox.Has(r.Subject) {
		_, err := fmt.Fprintf(w, "the sandbox's settings allow %s already\n", what)
		return err
	}
	needsRestart, err := inbox.Decide(ctx, r, choice)
	if err != nil {
		return err
	}
	verb, span := "denied", "until sandbox "+inbox.Spec.Name+" stops"
	if allows {
		verb = "allowed"
	}
	switch {
	case r.Once:
		span = "once"
	case choice.IsForAlways() || !inbox.Running():
		span = "in " + oneLine(inbox.Spec.Workspace)
	}
	lines := []string{fmt.Sprintf("%s %s %s %s", verb, r.Kind, what, span)}
	if needsRestart {
		lines = append(lines, "This holds after a restart, which ends the sandbox's processes: "+host.PersonCommand(settings, "restart", inbox.Spec.Name))
	}
	if !allows && !r.Once && (inbox.Has(r.Subject) || inbox.Allows(r.Subject)) {
		lines = append(lines, "The sandbox still has it, by its settings or by a wider allow; `tmux-mcp requests` lists those.")
	}
	_, err = fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}
