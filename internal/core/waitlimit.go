package core

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrTooManyWaits refuses to wait while the allowed number of calls already do.
var ErrTooManyWaits = errors.New("too many calls are waiting")

// briefWait is how long a call may wait without counting as waiting, so that
// quick commands still get their results when the limit is reached.
const briefWait = 250 * time.Millisecond

// waitLimit is a semaphore for the calls that wait.
type waitLimit chan struct{}

func (l waitLimit) acquire() (release func(), err error) {
	select {
	case l <- struct{}{}:
		return func() { <-l }, nil
	default:
		return nil, fmt.Errorf("%w: the limit is %d (TMUX_MCP_MAX_WAITS); try again when one has returned", ErrTooManyWaits, cap(l))
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
