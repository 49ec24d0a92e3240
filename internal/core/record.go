package core

import (
	"context"
	"log/slog"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cast"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

func (c *Core) recording() cast.Options {
	return cast.Options{Dir: c.settings.Record, StateDir: c.settings.StateDir, Label: func(id tracking.ID) string {
		if cmd, err := c.tracker.Get(id); err == nil {
			return cmd.Text
		}
		return string(id)
	}}
}

// prepareRecording fails at the start, so that no job runs unrecorded by mistake.
func (c *Core) prepareRecording() error {
	if c.settings.Record == "" {
		return nil
	}
	return cast.Prepare(c.recording())
}

// startRecording takes up the recordings that an earlier process left.
func (c *Core) startRecording(s *server) {
	if c.settings.Record != "" {
		s.recorder = cast.New(c.recording(), s.address.String(), s.track)
		s.recordAll()
	}
}

// stopRecording catches up with every pane, also those that people and programs made.
func (s *server) stopRecording() {
	if s.recorder != nil {
		s.recordAll()
		s.recorder.Close()
	}
}

// finishRecordings lets whoever has killed panes take their recordings at once.
func (s *server) finishRecordings(ctx context.Context) {
	if s.recorder == nil {
		return
	}
	if living, err := s.tmux.Panes(ctx); err == nil || isMissing(err) {
		s.recorder.Finish(ctx, living)
	}
}

// recordAll records a sandbox's every pane. In someone's own tmux it leaves
// alone those that we have never used.
func (s *server) recordAll() {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	panes, _ := s.tmux.Panes(ctx) // a server that is not running has none
	for _, pane := range panes {
		if pane.Tag != "" || s.address.Kind() == SandboxServer {
			s.record(ctx, pane)
		}
	}
}

// record never fails a call: the command matters more than its recording.
func (s *server) record(ctx context.Context, pane tmuxsvc.Pane) {
	if s.recorder == nil {
		return
	}
	if err := s.recorder.Record(ctx, pane); err != nil && !isMissing(err) {
		slog.Warn("cannot record a pane", "server", s.address, "pane", pane.ID, "error", err)
	}
}
