package attach

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// maxRecordsRead bounds the records that one update reads.
const maxRecordsRead = 512

// history follows the commands of one tmux server. While no command comes, an
// update reads one record, and those of the commands that have not ended.
type history struct {
	// since is when the server started. Older commands ran in other panes with the same ids.
	since  time.Time
	newest tracking.ID
	open   []tracking.Command
	last   map[tmuxsvc.PaneID]tracking.Command
}

func (h *history) update(ctx context.Context, tmux *tmuxsvc.Server, commands Commands) (err error) {
	if h.last == nil {
		if h.since, err = tmux.Started(ctx); err != nil {
			return err
		}
		h.last = map[tmuxsvc.PaneID]tracking.Command{}
	}
	fresh, err := h.unseen(commands)
	if err != nil {
		return err
	}
	var open []tracking.Command
	for _, cmd := range slices.Concat(h.open, fresh) {
		if cmd.Submitted.Before(h.since) {
			continue
		}
		recorded := cmd
		switch cmd, err := commands.Current(ctx, cmd); {
		case errors.Is(err, tracking.ErrUnknown):
		case err != nil:
			open = append(open, recorded) // the next update asks again
		case !cmd.Status.Final():
			open = append(open, cmd)
		case !cmd.Started.IsZero() && cmd.Started.After(h.last[cmd.Pane].Started):
			h.last[cmd.Pane] = cmd
		}
	}
	// An open command that started before one that has ended is untracked, and never ends.
	h.open = slices.DeleteFunc(open, func(cmd tracking.Command) bool {
		return !cmd.Started.IsZero() && cmd.Started.Before(h.last[cmd.Pane].Started)
	})
	return nil
}

// unseen returns the commands submitted since the last call.
func (h *history) unseen(commands Commands) ([]tracking.Command, error) {
	for limit := 1; ; limit *= 8 {
		recent, err := commands.Recent(limit)
		if err != nil || len(recent) == 0 {
			return nil, err
		}
		known := slices.IndexFunc(recent, func(cmd tracking.Command) bool { return cmd.ID == h.newest })
		if known < 0 && len(recent) == limit && limit < maxRecordsRead {
			continue
		}
		h.newest = recent[0].ID
		if known >= 0 {
			recent = recent[:known]
		}
		return recent, nil
	}
}

// of returns a pane's running command and the last that ended. Either may be zero.
func (h *history) of(pane tmuxsvc.PaneID) (running, last tracking.Command) {
	for _, cmd := range h.open {
		if cmd.Pane == pane && cmd.Started.After(running.Started) {
			running = cmd
		}
	}
	return running, h.last[pane]
}

// latest returns the command that started last, or zero.
func (h *history) latest() (latest tracking.Command) {
	for _, cmd := range slices.AppendSeq(slices.Clone(h.open), maps.Values(h.last)) {
		if cmd.Started.After(latest.Started) {
			latest = cmd
		}
	}
	return latest
}
