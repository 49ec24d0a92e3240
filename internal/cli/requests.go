package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/person/ask"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func (a *app) requestsCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "requests [NAME]",
		Short: "List what the sandbox stopped, and what you have allowed",
		Long: `List the open requests of a sandbox, or of all those of the workspace, and the answers in force.
Answer one with allow or deny.`,
		Args:              usage(cobra.MaximumNArgs(1)),
		ValidArgsFunction: a.completeSandbox,
		RunE: func(_ *cobra.Command, args []string) error {
			settings, err := personsSettings(a)
			if err != nil {
				return err
			}
			inbox, err := inboxOf(settings, args)
			if err != nil {
				return err
			}
			inboxes := []ask.Inbox{inbox}
			if len(args) == 0 {
				inboxes = append(inboxes, slices.DeleteFunc(runningInboxes(settings), func(other ask.Inbox) bool {
					elsewhere := other.Spec.Workspace != inbox.Spec.Workspace
					return other.Spec.Name == inbox.Spec.Name || elsewhere && !all
				})...)
			}
			return printRequests(a.Stdout, inboxes)
		},
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "List those of every workspace")
	return cmd
}

// personsSettings refuses in a sandbox, where a command would see a state directory of the sandbox's own.
func personsSettings(a *app) (*config.Settings, error) {
	has := func(name string) bool {
		return slices.ContainsFunc(a.Environ, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	}
	if has("SANDBOX_NAME") && has("TMUX") {
		return nil, errors.New("only the user sees and answers requests, and only outside the sandbox; an agent calls the ask tool")
	}
	return a.settings()
}

// inboxOf returns the inbox of the sandbox that the arguments name. The workspace's default one need not run.
func inboxOf(settings *config.Settings, args []string) (ask.Inbox, error) {
	inbox, name := ask.Inbox{Log: settings.Log(), Via: cmdlog.Person}, sandboxName(settings, args)
	box, err := sandbox.Find(settings.StateDir, name)
	switch {
	case errors.Is(err, sandbox.ErrNotFound) && len(args) == 0:
		inbox.Requests, err = sandbox.FutureRequests(settings.SandboxSpec(name))
		return inbox, err
	case err != nil:
		return inbox, explainNotFound(err, settings, args)
	}
	inbox.Requests = box.Requests()
	return inbox, box.Close()
}

func runningInboxes(settings *config.Settings) (inboxes []ask.Inbox) {
	boxes, _ := sandbox.List(settings.StateDir) // those that could be read will do
	for _, box := range boxes {
		if inbox, err := inboxOf(settings, []string{box.Name}); err == nil && box.Running {
			inboxes = append(inboxes, inbox)
		}
	}
	return inboxes
}

func printRequests(w io.Writer, inboxes []ask.Inbox) error {
	var sections []string
	for _, inbox := range inboxes {
		text, err := describeInbox(inbox)
		if err != nil {
			return err
		}
		if text != "" {
			sections = append(sections, fmt.Sprintf("Sandbox %s, in %s\n%s", inbox.Spec.Name, oneLine(inbox.Spec.Workspace), text))
		}
	}
	if len(sections) == 0 {
		sections = []string{"There are no open requests, and nothing has been allowed.\n"}
	}
	_, err := io.WriteString(w, strings.Join(sections, "\n"))
	return err
}

func describeInbox(inbox ask.Inbox) (string, error) {
	requests, err := inbox.All()
	answers, answersErr := inbox.Answers()
	var text strings.Builder
	line := func(status sandbox.RequestStatus, id sandbox.RequestID, kind sandbox.RequestKind, what string) {
		fmt.Fprintf(&text, "%-7s  %-12s  %-7s  %s\n", status, id, kind, termtext.Printable(what))
	}
	for _, r := range requests {
		switch q := ask.QuestionOf(r); {
		case r.Status == sandbox.Waiting:
			line(r.Status, r.ID, r.Kind, r.What)
			for _, detail := range q.Detail {
				fmt.Fprintln(&text, ask.DetailPrefix+detail)
			}
			if q.Reason != "" {
				fmt.Fprintln(&text, "  "+q.ReasonLine())
			}
		case r.Once && !r.Used:
			line(r.Status, r.ID, r.Kind, r.What+" (once)")
		}
	}
	for _, answer := range answers {
		var id sandbox.RequestID
		if i := slices.IndexFunc(requests, answer.IsFor); i >= 0 {
			id = requests[i].ID
		}
		if answer.Always {
			answer.What += " (always)"
		}
		line(answer.Status, id, answer.Kind, answer.What)
	}
	return text.String(), errors.Join(err, answersErr)
}
