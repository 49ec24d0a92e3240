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
	s := c.settings
	return cast.Options{Dir: s.Record, StateDir: s.StateDir, Limit: s.MaxRecordings, Label: func(id tracking.ID) string {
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

// startRecording also resumes the recordings of an earlier process.
func (c *Core) startRecording(s *server) {
	if c.settings.Record != "" {
		s.recorder = cast.New(c.recording(), s.address.String(), s.track)
		s.recordAll()
	}
}

// stopRecording records all output so far, also of panes that people and programs made.
func (s *server) stopRecording() {
	if s.recorder != nil {
		s.recordAll()
		s.recorder.Close()
	}
}

// finishRecordings completes the recordings of killed panes, so that the caller can
// read them at once.
func (s *server) finishRecordings(ctx context.Context) {
	if s.recorder == nil {
		return
	}
	alive, err := s.tmux.Panes(ctx)
	if err == nil || isMissing(err) {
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
	err := s.recorder.Record(ctx, pane)
	if err != nil && !isMissing(err) {
		slog.Warn("cannot record a pane", "server", s.address, "pane", pane.ID, "error", err)
	}
}
