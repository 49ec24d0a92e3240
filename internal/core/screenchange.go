package core

import (
	"context"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// ScreenSum identifies a pane, and the text on its screen at one moment.
type ScreenSum struct {
	Pane tmuxsvc.PaneID
	PID  int
	Sum  uint32
}

// ScreenSum reads a pane's screen, and returns its checksum.
func (svc Panes) ScreenSum(ctx context.Context, ref Ref) (ScreenSum, error) {
	screen, err := svc.Capture(ctx, ref, tmuxsvc.CaptureOptions{Join: true, Brief: true})
	return ScreenSum{screen.Pane.ID, screen.Pane.PID, checksum(screen.Text)}, err
}

// ChangeWait is a wait for a pane's screen to differ from Since, and then to stay as it is for Stable.
type ChangeWait struct {
	Since                     ScreenSum
	Stable, Interval, Timeout time.Duration
}

// ChangeWaitResult is how a [ChangeWait] ended.
type ChangeWaitResult struct {
	Changed bool
	Screen  ScreenSum
	// Quiet is how long the screen had been as it is.
	Quiet time.Duration
}

// AwaitChange waits for a screen to change. It polls, since a resize or a reset
// changes the screen with no output.
func (svc Panes) AwaitChange(ctx context.Context, server Address, wait ChangeWait) (ChangeWaitResult, error) {
	release, err := svc.waits.acquire()
	if err != nil {
		return ChangeWaitResult{}, err
	}
	defer release()
	start := time.Now()
	last, changedAt, differs := wait.Since, start, false
	for {
		now, err := svc.ScreenSum(ctx, Ref{server, last.Pane.Target()})
		if err != nil {
			return ChangeWaitResult{}, err
		}
		if now != last {
			last, changedAt, differs = now, time.Now(), true
		}
		quiet, left := time.Since(changedAt), wait.Timeout-time.Since(start)
		settled := differs && quiet >= wait.Stable
		if settled || left <= 0 {
			return ChangeWaitResult{settled, last, quiet}, nil
		}
		if err := sleep(ctx, min(max(wait.Interval, time.Millisecond), left)); err != nil {
			return ChangeWaitResult{}, err
		}
	}
}
