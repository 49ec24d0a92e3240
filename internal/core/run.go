package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Request is a command to run. The label of its tracking request is the
// dialect's own, and comes back as [Command.Label].
type Request struct {
	tracking.Request
	InMode ModeRule
}

// Submit hands a command to a pane's shell, or queues it behind those already there.
func (c *Core) Submit(ctx context.Context, ref Ref, req Request) (Command, error) {
	if err := firstError(c.policy.Allow(ctx, policy.Execute), c.policy.CheckCommand(req.Text)); err != nil {
		return Command{}, err
	}
	defer c.warnOfRestart(ctx, ref.Server)
	p, err := c.locateFresh(ctx, policy.Execute, ref, thePane)
	if err != nil {
		return Command{}, err
	}
	if err := p.checkRun(ctx, c.policy); err != nil {
		return Command{}, err
	}
	if err := p.leaveMode(ctx, req.InMode); err != nil {
		return Command{}, err
	}
	return c.submit(ctx, p, req.Request)
}

func (c *Core) submit(ctx context.Context, p place, req tracking.Request) (Command, error) {
	origin := c.originOf(p, req)
	origin.Advice = append(c.restarts.take(p.address), p.variables.takeNotes(ctx, p.tmux, p.pane)...)
	req.Label = origin.encode()
	cmd, err := p.track.Submit(ctx, p.pane, req)
	if err != nil {
		for _, note := range origin.Advice {
			c.Warn(ctx, note)
		}
		return Command{}, err
	}
	c.listeners.notify()
	return unwrap(cmd), nil
}

// ErrTooManyWaits refuses to wait while the allowed number of calls already do.
var ErrTooManyWaits = errors.New("too many calls are waiting")

// briefWait is how long a call may wait without counting as waiting, so that
// quick commands still get their results when the limit is reached.
const briefWait = 250 * time.Millisecond

// holdWait takes one of the places for waiting calls.
func (c *Core) holdWait() (release func(), err error) {
	select {
	case c.waits <- struct{}{}:
		return func() { <-c.waits }, nil
	default:
		return nil, fmt.Errorf("%w: the limit is %d (TMUX_MCP_MAX_WAITS); try again when one has returned", ErrTooManyWaits, cap(c.waits))
	}
}

// Wait waits for a command. With [ErrTooManyWaits] it returns the command's present state too.
func (c *Core) Wait(ctx context.Context, id tracking.ID, opts tracking.WaitOptions) (Command, error) {
	cmd, err := c.wait(ctx, id, opts)
	return c.explain(cmd), err
}

func (c *Core) wait(ctx context.Context, id tracking.ID, opts tracking.WaitOptions) (Command, error) {
	cmd, err := c.command(ctx, policy.Results, id)
	if err != nil || cmd.Status.Final() {
		return cmd, err
	}
	var refused error
	if opts.Timeout > briefWait {
		var release func()
		if release, refused = c.holdWait(); refused == nil {
			defer release()
		} else {
			opts.Timeout = briefWait
		}
	}
	cmd, err = c.await(ctx, cmd, opts)
	if err == nil && (cmd.Status == tracking.Queued || cmd.Status == tracking.Running) {
		err = refused
	}
	return cmd, err
}

func (c *Core) await(ctx context.Context, cmd Command, opts tracking.WaitOptions) (Command, error) {
	deadline := time.Now().Add(opts.Timeout)
	return c.withTracking(ctx, cmd, func(track *tracking.Server) (tracking.Command, error) {
		opts.Timeout = max(time.Until(deadline), 0)
		return track.Wait(ctx, cmd.ID, opts)
	})
}

// Cancel removes a queued command or interrupts a running one. With force it goes on to kill it.
func (c *Core) Cancel(ctx context.Context, id tracking.ID, force bool) (Command, error) {
	cmd, err := c.command(ctx, policy.Execute, id)
	if err != nil || cmd.Status.Final() {
		return cmd, err
	}
	if _, err := c.locate(ctx, policy.Execute, Ref{cmd.Server, cmd.Pane.Target()}, thePane); err != nil && !isGone(err) {
		return Command{}, err
	}
	return c.withTracking(ctx, cmd, func(track *tracking.Server) (tracking.Command, error) {
		return track.Cancel(ctx, id, force)
	})
}
