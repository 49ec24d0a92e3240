package tracking

import (
	"context"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

// An untracked command is only a record of what the caller typed. It has no driver,
// and stays running unless it is cancelled.

func (s *Server) recordUntracked(rec store.Record, info tmuxsvc.Pane) (Command, error) {
	t := s.tracker
	rec.Untracked, rec.Process = true, store.PaneProcess{PID: info.PID, Tag: info.Tag}
	rec.Status, rec.Started = Running, rec.Submitted
	file, err := t.store.Create(rec)
	if err == nil {
		file.Close()
		err = t.store.Publish(rec.ID)
	}
	if err != nil {
		return Command{}, fmt.Errorf("record the command: %w", err)
	}
	t.opts.Observe(rec.Command)
	t.pruneIfDue(rec.ID, 0)
	return rec.Command, nil
}

func (s *Server) cancelUntracked(ctx context.Context, rec store.Record) (Command, error) {
	tmux, end := s.tmux.Pinned(), Command{Status: Lost, Reason: errPaneClosed.Error()}
	info, err := tmux.Resolve(ctx, rec.Pane.Target())
	sameTag := rec.Process.Tag == "" || rec.Process.Tag == info.Tag
	if err == nil && rec.Process.PID == info.PID && sameTag {
		end, err = Command{Status: Cancelled}, tmux.Deliver(ctx, rec.Pane, shell.Interrupt)
	}
	if err != nil && !isGone(err) {
		return rec.Command, err
	}
	file, err := s.tracker.store.OpenFile(rec.ID)
	if err != nil {
		return rec.Command, err
	}
	defer file.Close()
	end.Ended = time.Now()
	rec, err = file.Append(store.Record{Command: end})
	if rec.Ended.Equal(end.Ended) { // or another process was quicker
		s.tracker.opts.Observe(rec.Command)
	}
	return rec.Command, err
}
