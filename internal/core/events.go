package core

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

const forever = 100 * 365 * 24 * time.Hour

// Watch calls changed when a command leaves the queue and when it ends, or at once if it has
// ended. It returns immediately, and stops watching when ctx is done.
func (svc Commands) Watch(ctx context.Context, id tracking.ID, changed func()) error {
	cmd, err := svc.find(ctx, policy.Results, id)
	if err != nil {
		return err
	} else if cmd.Status.Final() {
		changed()
		return nil
	}
	if !cmd.Untracked {
		go svc.watch(ctx, cmd, changed)
	}
	return nil
}

// watch retries while the server is unreachable, since a subscriber has no other way to learn
// that the command has ended.
func (svc Commands) watch(ctx context.Context, cmd Command, changed func()) {
	const retry = time.Second
	for !cmd.Status.Final() {
		now, err := svc.await(ctx, cmd, tracking.WaitOptions{Timeout: forever, UntilStart: cmd.Status == tracking.Queued})
		if errors.Is(err, tracking.ErrUnknown) {
			return
		} else if err == nil && now.Status != cmd.Status {
			cmd = now
			changed()
			continue
		}
		select {
		case <-time.After(retry):
		case <-ctx.Done():
			return
		case <-svc.life.Done():
			return
		}
	}
}

// WatchAll calls changed, which must not block, whenever a command is
// recorded or records are pruned, until ctx ends.
func (svc Commands) WatchAll(ctx context.Context, changed func()) {
	svc.listeners.all.Store(&changed, changed)
	context.AfterFunc(ctx, func() { svc.listeners.all.Delete(&changed) })
}

type listeners struct{ all sync.Map }

func (l *listeners) notify() {
	for _, listener := range l.all.Range {
		if changed, ok := listener.(func()); ok {
			changed()
		}
	}
}
