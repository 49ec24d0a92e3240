package core

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// pipeRole is held by the pipe that a pane has now, so that any process can stop or replace it.
const pipeRole tmuxsvc.Role = "pipe"

// A pipe copies one pane's spool to a file. It leaves tmux's own pipe to tracking.
type pipe struct {
	stop context.CancelFunc
	// done closes once err is set.
	done chan struct{}
	err  error
}

// StartPipe copies all that a pane prints from now on to a file, in place of any
// earlier one, for as long as the pane and this program last.
func (c *Core) StartPipe(ctx context.Context, ref Ref, file string, truncate bool) (tmuxsvc.Pane, error) {
	defer c.warnOfRestart(ctx, ref.Server)
	if _, err := c.reachFresh(ctx, policy.BufferWrite|policy.Capture, ref.Server); err != nil {
		return tmuxsvc.Pane{}, err
	}
	return c.change(ctx, policy.BufferWrite|policy.Capture, ref, thePane, func(p place) error {
		out, err := c.files(p.server).Append(ctx, file)
		if err != nil {
			return err
		}
		_ = p.stopPipe() // its failure is logged, and is not this one's
		owner := rand.Text()
		if _, err := p.tmux.SwapOwner(ctx, p.pane.ID, pipeRole, tmuxsvc.AnyOwner, owner); err != nil {
			return errors.Join(err, out.Close())
		}
		if truncate {
			if out, err = c.reopenEmpty(ctx, p.server, file, out); err != nil {
				return err
			}
		}
		follower, err := p.track.Follow(ctx, p.pane)
		if err != nil {
			return errors.Join(err, out.Close())
		}
		life, stop := context.WithCancel(c.life)
		started := &pipe{stop: stop, done: make(chan struct{})}
		if rival, raced := p.pipes.Swap(p.pane.ID, started); raced {
			rival.(*pipe).stop()
		}
		c.workers.Go(func() {
			defer close(started.done)
			defer stop()
			defer follower.Close()
			started.err = errors.Join(p.copyOutput(life, out, follower, owner), out.Close())
			if started.err != nil {
				slog.Warn("a pane is no longer piped", "pane", p.pane.ID, "file", file, "error", started.err)
			}
		})
		return nil
	})
}

func (c *Core) reopenEmpty(ctx context.Context, s *server, file string, old io.Closer) (io.WriteCloser, error) {
	if err := errors.Join(old.Close(), c.files(s).Save(ctx, file, strings.NewReader(""))); err != nil {
		return nil, err
	}
	return c.files(s).Append(ctx, file)
}

// StopPipe ends the copying once the file has caught up. It reports a failure that ended it earlier.
func (c *Core) StopPipe(ctx context.Context, ref Ref) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.BufferWrite, ref, thePane, func(p place) error {
		owner, err := p.tmux.Owner(ctx, p.pane.ID, pipeRole)
		if owner == tmuxsvc.NoOwner {
			return errors.Join(err, p.stopPipe())
		}
		// What the screen already shows may still be on its way to the spool.
		_, _ = p.track.Expect(ctx, p.pane, tracking.Expectation{Idle: 50 * time.Millisecond, Timeout: 250 * time.Millisecond})
		failure := p.stopPipe()
		_, err = p.tmux.SwapOwner(ctx, p.pane.ID, pipeRole, tmuxsvc.AnyOwner, tmuxsvc.NoOwner)
		return errors.Join(failure, err)
	})
}

func (p place) stopPipe() error {
	entry, ok := p.pipes.LoadAndDelete(p.pane.ID)
	if !ok {
		return nil
	}
	running := entry.(*pipe)
	running.stop()
	<-running.done
	return running.err
}

func (p place) copyOutput(ctx context.Context, w io.Writer, follower *tracking.Follower, owner string) error {
	// A pane that floods always has more, so catching up has to have an end.
	const catchUp = time.Second
	var stopped time.Time
	for stopped.IsZero() || time.Since(stopped) < catchUp {
		event, err := follower.Next(ctx)
		if errors.Is(err, io.EOF) || errors.Is(err, tracking.ErrClosed) || errors.Is(err, context.Canceled) {
			return nil
		} else if err != nil {
			return err
		}
		// The question fails for a pane that has closed, whose last output is still wanted.
		now, err := p.tmux.Owner(ctx, p.pane.ID, pipeRole)
		if err == nil && now != owner {
			return nil
		}
		if _, err := w.Write(event.Data); err != nil {
			return err
		}
		if stopped.IsZero() && ctx.Err() != nil {
			stopped = time.Now()
		}
	}
	return nil
}
