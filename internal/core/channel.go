package core

import (
	"context"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// Signal wakes a channel's waiters. If there are none, the next wait returns at once.
func (svc Servers) Signal(ctx context.Context, a Address, channel string) error {
	s, err := svc.gate.open(ctx, policy.Signal, a)
	if err != nil {
		return err
	}
	return s.tmux.Signal(ctx, channel)
}

// AwaitSignal reports whether a channel was signalled within the timeout.
func (svc Servers) AwaitSignal(ctx context.Context, a Address, channel string, timeout time.Duration) (bool, error) {
	s, err := svc.gate.open(ctx, policy.Signal, a)
	if err != nil {
		return false, err
	}
	release, err := svc.waits.acquire()
	if err != nil {
		return false, err
	}
	defer release()
	life, stop := context.WithCancel(svc.life)
	woken := make(chan error, 1)
	svc.workers.Go(func() {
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

// abandonedWaiters stops, oldest first, the tmux clients of waits that timed out. tmux
// delivers a signal to a waiter even if it has exited, so the latest few are kept running to
// record it.
type abandonedWaiters struct {
	mu    sync.Mutex
	stops []context.CancelFunc
}

func (i *abandonedWaiters) keep(stop context.CancelFunc) {
	const kept = 16
	i.mu.Lock()
	defer i.mu.Unlock()
	i.stops = append(i.stops, stop)
	if len(i.stops) > kept {
		i.stops[0]()
		i.stops = i.stops[1:]
	}
}
