package core

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Capture reads a pane's text as tmux holds it, in one round trip.
func (c *Core) Capture(ctx context.Context, ref Ref, opts tmuxsvc.CaptureOptions) (tmuxsvc.Screen, error) {
	s, err := c.reach(ctx, policy.Capture, ref.Server)
	if err != nil {
		return tmuxsvc.Screen{}, err
	}
	return c.capture(ctx, s, ref.Target, opts)
}

func (c *Core) capture(ctx context.Context, s *server, target tmuxsvc.Target, opts tmuxsvc.CaptureOptions) (screen tmuxsvc.Screen, err error) {
	err = c.withTarget(ctx, s, policy.Capture, c.complete(ctx, s, target, tmuxsvc.PaneLevel), func(target tmuxsvc.Target) (err error) {
		screen, err = s.tmux.Capture(ctx, target, opts)
		return err
	})
	if err == nil {
		err = c.guard(ctx, s.at(screen.Pane), policy.Capture, thePane)
	}
	if err != nil {
		return tmuxsvc.Screen{}, err
	}
	return screen, nil
}

// CaptureWithCursor is Capture, with a cursor for what the pane prints afterwards.
// A dead pane has none. The pane may come as for [tmuxsvc.CaptureOptions.Brief].
func (c *Core) CaptureWithCursor(ctx context.Context, ref Ref, opts tmuxsvc.CaptureOptions) (tmuxsvc.Screen, Cursor, error) {
	s, err := c.reach(ctx, policy.Capture, ref.Server)
	if err != nil {
		return tmuxsvc.Screen{}, Cursor{}, err
	}
	// The position must be taken first, or output could fall between the two.
	// That needs the pane, which is most likely the one that the target gave last time.
	last, _ := s.lastRead.Load(ref.Target)
	guess, _ := last.(tmuxsvc.Pane)
	position, known := s.track.Position(guess)
	opts.Brief = known
	screen, err := c.capture(ctx, s, ref.Target, opts)
	switch {
	case err != nil:
		s.lastRead.Delete(ref.Target)
		return screen, Cursor{}, err
	case screen.Pane.Dead:
		return screen, Cursor{}, nil
	case known && screen.Pane.ID == guess.ID && screen.Pane.Tag == guess.Tag:
		return screen, Cursor{kind: streamCursor, position: position}, nil
	case known:
		s.lastRead.Delete(ref.Target) // tracking needs the pane in full
		opts.Brief = false
		return c.CaptureWithCursor(ctx, ref, opts)
	}
	follower, err := s.track.Follow(ctx, screen.Pane)
	if err != nil {
		return screen, Cursor{}, nil //nolint:nilerr // the screen is worth having without a cursor
	}
	defer follower.Close()
	if screen, err = c.capture(ctx, s, screen.Pane.ID.Target(), opts); err == nil {
		s.lastRead.Store(ref.Target, screen.Pane)
	}
	return screen, Cursor{kind: streamCursor, position: follower.Position()}, err
}

// Expect waits for a pattern in a pane's output, or for quiet.
func (c *Core) Expect(ctx context.Context, ref Ref, e tracking.Expectation) (tmuxsvc.Pane, tracking.Sighting, error) {
	p, err := c.locate(ctx, policy.Capture, ref, thePane)
	if err != nil {
		return tmuxsvc.Pane{}, tracking.Sighting{}, err
	}
	release, err := c.holdWait()
	if err != nil {
		return p.pane, tracking.Sighting{}, err
	}
	defer release()
	sighting, err := p.track.Expect(ctx, p.pane, e)
	return p.pane, sighting, err
}
