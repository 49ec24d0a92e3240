package core

import (
	"context"
	"log/slog"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/person/cast"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

func recordingOptions(env *shared) cast.Options {
	s := env.settings
	return cast.Options{Dir: s.Record, StateDir: s.StateDir, Limit: s.MaxRecordings, Label: func(id tracking.ID) string {
		if cmd, err := env.tracker.Get(id); err == nil {
			return cmd.Text
		}
		return string(id)
	}}
}

// finishRecordings completes the recordings of killed panes, so that the caller can
// read them at once.
func (s *server) finishRecordings(ctx context.Context) {
	if s.recorder == nil {
		return
	}
	alive, err := s.tmux.Panes(ctx)
	if err == nil || tmuxsvc.IsMissing(err) {
		s.recorder.Finish(ctx, alive)
	}
}

// recordAll records every pane of a sandbox. In a user's own tmux it records only
// the panes that we have used.
func (s *server) recordAll() {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	panes, _ := s.tmux.Panes(ctx) // a server that is not running has none
	for _, pane := range panes {
		if pane.Tag != "" || s.config.Dedicated {
			s.record(ctx, pane)
		}
	}
}

// record never fails a call: the command matters more than its recording.
func (s *server) record(ctx context.Context, pane tmuxsvc.Pane) {
	if s.recorder == nil {
		return
	}
	err := s.recorder.Record(ctx, pane)
	if err != nil && !tmuxsvc.IsMissing(err) {
		slog.Warn("cannot record a pane", "server", s.config.Address, "pane", pane.ID, "error", err)
	}
}
