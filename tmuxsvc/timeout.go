package tmuxsvc

import (
	"context"
	"errors"
	"time"
)

// ErrTimeout means that tmux did not answer in the time that [WithReplyTimeout]
// gave it. The command may still run.
var ErrTimeout = errors.New("tmux did not answer")

// minDialTimeout allows for starting a client, perhaps over ssh.
const minDialTimeout = 5 * time.Second

type replyTimeoutKey struct{}

// WithReplyTimeout shortens the time that calls made with ctx wait for each of
// tmux's answers. Unlike a deadline, it does not count the time between them.
func WithReplyTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, replyTimeoutKey{}, min(timeout, replyLimit))
}

func replyTimeout(ctx context.Context) time.Duration {
	if timeout, ok := ctx.Value(replyTimeoutKey{}).(time.Duration); ok {
		return timeout
	}
	return replyLimit
}
