package core

import (
	"context"
	"slices"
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
	w := s.waiters.take(channel)
	if w == nil {
		life, stop := context.WithCancel(c.life)
		w = &waiter{channel: channel, stop: stop, done: make(chan struct{})}
		c.workers.Go(func() {
			defer close(w.done)
			defer stop()
			w.err = s.tmux.AwaitSignal(life, channel)
		})
	}
	select {
	case <-w.done:
		return w.err == nil, w.err
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	s.waiters.keep(w)
	return false, context.Cause(ctx)
}

// A waiter is a tmux client that waits on a channel.
type waiter struct {
	channel string
	stop    context.CancelFunc
	// done closes once err is set.
	done chan struct{}
	err  error
}

func (w *waiter) failed() bool {
	select {
	case <-w.done:
		return w.err != nil
	default:
		return false
	}
}

// idleWaiters are those whose calls gave up, oldest first. tmux spends a signal on
// a waiter even if that has ended, so one that came between two calls would be lost.
type idleWaiters struct {
	mu   sync.Mutex
	list []*waiter
}

func (i *idleWaiters) keep(w *waiter) {
	const most = 16
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.list = append(i.list, w); len(i.list) > most {
		i.list[0].stop()
		i.list = i.list[1:]
	}
}

func (i *idleWaiters) take(channel string) *waiter {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.list = slices.DeleteFunc(i.list, (*waiter).failed)
	at := slices.IndexFunc(i.list, func(w *waiter) bool { return w.channel == channel })
	if at < 0 {
		return nil
	}
	w := i.list[at]
	i.list = slices.Delete(i.list, at, at+1)
	return w
}
