package core

import (
	"context"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// observe hears of each change of a command's status that this process makes.
func (c *Core) observe(cmd tracking.Command) {
	entry := cmdlog.Entry{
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
	c.log.Record(entry)
}

const forever = 100 * 365 * 24 * time.Hour

// WatchCommand calls changed when a command leaves the queue and when it ends, or
// at once if it has ended, until ctx does. It returns without waiting.
func (c *Core) WatchCommand(ctx context.Context, id tracking.ID, changed func()) error {
	cmd, err := c.command(ctx, policy.Results, id)
	if err != nil {
		return err
	} else if cmd.Status.Final() {
		changed()
		return nil
	}
	go func() {
		for !cmd.Status.Final() {
			if cmd, err = c.await(ctx, cmd, tracking.WaitOptions{Timeout: forever, UntilStart: cmd.Status == tracking.Queued}); err != nil {
				return
			}
			changed()
		}
	}()
	return nil
}

// WatchCommands calls changed, which must not block, for each new command until ctx ends.
func (c *Core) WatchCommands(ctx context.Context, changed func()) {
	c.listeners.all.Store(&changed, changed)
	context.AfterFunc(ctx, func() { c.listeners.all.Delete(&changed) })
}

type listeners struct{ all sync.Map }

func (l *listeners) notify() {
	for _, listener := range l.all.Range {
		if changed, ok := listener.(func()); ok {
			changed()
		}
	}
}
