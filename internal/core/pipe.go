package core

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// pipeRole records which pipe owns a pane, so that any process can stop or replace it.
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
func (svc Panes) StartPipe(ctx context.Context, ref Ref, file string, truncate bool) (tmuxsvc.Pane, error) {
	if _, err := svc.gate.openForWork(ctx, policy.BufferWrite|policy.Capture, ref.Server); err != nil {
		return tmuxsvc.Pane{}, err
	}
	return svc.gate.change(ctx, policy.BufferWrite|policy.Capture, ref, thePane, func(t resolvedTarget) error {
		files := t.server.host.Files()
		out, err := files.Append(ctx, file)
		if err != nil {
			return err
		}
		_ = t.stopPipe() // its failure is logged, and is not this one's
		owner := rand.Text()
		if _, err := t.tmux.SwapOwner(ctx, t.pane.ID, pipeRole, tmuxsvc.AnyOwner, owner); err != nil {
			return errors.Join(err, out.Close())
		}
		if truncate {
			if out, err = reopenEmpty(ctx, files, file, out); err != nil {
				return err
			}
		}
		follower, err := t.track.Follow(ctx, t.pane)
		if err != nil {
			return errors.Join(err, out.Close())
		}
		life, stop := context.WithCancel(svc.life)
		started := &pipe{stop: stop, done: make(chan struct{})}
		if raced := t.swapPipe(started); raced != nil {
			raced.stop()
		}
		svc.workers.Go(func() {
			defer close(started.done)
			defer stop()
			defer follower.Close()
			started.err = errors.Join(t.copyOutput(life, out, follower, owner), out.Close())
			if started.err != nil {
				slog.Warn("a pane is no longer piped", "pane", t.pane.ID, "file", file, "error", started.err)
			}
		})
		return nil
	})
}

func reopenEmpty(ctx context.Context, files buffers.Files, file string, old io.Closer) (io.WriteCloser, error) {
	if err := errors.Join(old.Close(), files.Save(ctx, file, strings.NewReader(""))); err != nil {
		return nil, err
	}
	return files.Append(ctx, file)
}

// StopPipe ends the copying once the file has caught up. It reports a failure that ended it earlier.
func (svc Panes) StopPipe(ctx context.Context, ref Ref) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.BufferWrite, ref, thePane, func(t resolvedTarget) error {
		owner, err := t.tmux.Owner(ctx, t.pane.ID, pipeRole)
		if owner == tmuxsvc.NoOwner {
			return errors.Join(err, t.stopPipe())
		}
		// What the screen already shows may still be on its way to the spool.
		_, _ = t.track.Expect(ctx, t.pane, tracking.Expectation{Idle: 50 * time.Millisecond, Timeout: 250 * time.Millisecond})
		failure := t.stopPipe()
		_, err = t.tmux.SwapOwner(ctx, t.pane.ID, pipeRole, tmuxsvc.AnyOwner, tmuxsvc.NoOwner)
		return errors.Join(failure, err)
	})
}

func (t resolvedTarget) swapPipe(next *pipe) *pipe {
	return t.server.panes.update(t.pane, func(state *paneState) { state.pipe = next }).pipe
}

func (t resolvedTarget) stopPipe() error {
	running := t.swapPipe(nil)
	if running == nil {
		return nil
	}
	running.stop()
	<-running.done
	return running.err
}

func (t resolvedTarget) copyOutput(ctx context.Context, w io.Writer, follower *tracking.Follower, owner string) error {
	// A pane that prints continuously is never caught up with, so limit the time.
	const catchUp = time.Second
	var stopped time.Time
	for stopped.IsZero() || time.Since(stopped) < catchUp {
		event, err := follower.Next(ctx)
		if errors.Is(err, io.EOF) || errors.Is(err, tracking.ErrClosed) || errors.Is(err, context.Canceled) {
			return nil
		} else if err != nil {
			return err
		}
		// This fails for a pane that has closed, whose last output is still wanted.
		now, err := t.tmux.Owner(ctx, t.pane.ID, pipeRole)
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
