package core

import (
	"context"
	"errors"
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

var errNoSignal = errors.New("no signal came")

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
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errNoSignal)
	defer cancel()
	if err = s.tmux.AwaitSignal(ctx, channel); err != nil && errors.Is(context.Cause(ctx), errNoSignal) {
		return false, nil
	}
	return err == nil, err
}
