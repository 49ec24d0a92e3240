package core

import (
	"context"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// Signal wakes those who wait on a channel or, if none does, the next who will.
func (c *Core) Signal(ctx context.Context, a Address, channel string) error {
	s, err := c.reach(ctx, policy.Signal, a)
	if err != nil {
		return err
	}
	return s.tmux.Signal(ctx, channel)
}

// AwaitSignal reports whether a channel was signalled within the timeout.
func (c *Core) AwaitSignal(ctx context.Context, a Address, channel string, timeout time.Duration) (bool, error) {
	s, err := c.reach(ctx, policy.Signal, a)
	if err != nil {
		return false, err
	}
	release, err := c.holdWait()
	if err != nil {
		return false, err
	}
	defer release()
	life, stop := context.WithCancel(c.life)
	woken := make(chan error, 1)
	c.workers.Go(func() {
		defer stop()
		woken <- s.tmux.AwaitSignal(life, channel)
	})
	select {
	case err := <-woken:
		if err == nil {
			err = s.tmux.ClearSignal(ctx, channel)
		}
		return err == nil, err
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	s.waiters.keep(stop)
	return false, context.Cause(ctx)
}

// idleWaiters stops, oldest first, the tmux clients of waits that gave up. tmux
// spends a signal on a waiter even if it has ended, so the latest few stay to record it.
type idleWaiters struct {
	mu    sync.Mutex
	stops []context.CancelFunc
}

func (i *idleWaiters) keep(stop context.CancelFunc) {
	const most = 16
	i.mu.Lock()
	defer i.mu.Unlock()
	i.stops = append(i.stops, stop)
	if len(i.stops) > most {
		i.stops[0]()
		i.stops = i.stops[1:]
	}
}
