package core

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// NameClients sets the function that names the client of ctx's call, for the log. Call it before
// [Core.Start].
func (c *Core) NameClients(name func(ctx context.Context) string) { c.clientName = name }

// logCall logs what the client of ctx's call did on the server at a resolved address.
func (s *shared) logCall(ctx context.Context, a Address, entry cmdlog.Entry) {
	entry.Sandbox, entry.Client = a.String(), s.clientName(ctx)
	s.log.Record(entry)
}

// logStatus is called for each change of a command's status that this process makes.
func (s *shared) logStatus(tracked tracking.Command) {
	cmd := commandOf(tracked)
	entry := cmdlog.Entry{
		Workspace: cmd.origin.WorkspacePath, Sandbox: tracked.Server, Client: cmd.origin.Client,
		CommandID: string(cmd.ID), Pane: cmd.Pane.String(), ExitCode: cmd.ExitCode,
		Elapsed: cmd.Duration(), Dir: cmd.StartCwd, Command: cmd.Text,
	}
	switch {
	case cmd.Status == tracking.Queued:
		return
	case !cmd.Status.Final():
		entry.Event = cmdlog.Run
	case cmd.Status == tracking.Cancelled:
		entry.Event = cmdlog.Cancel
	case cmd.ExitCode != nil && *cmd.ExitCode == 0:
		entry.Event = cmdlog.OK
	default:
		entry.Event = cmdlog.Fail
	}
	s.log.Record(entry)
}
