package core

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Panes types into panes, reads them and waits for their output.
type Panes struct{ *shared }

// Capture reads a pane's text as tmux holds it, in one round trip.
func (svc Panes) Capture(ctx context.Context, ref Ref, opts tmuxsvc.CaptureOptions) (tmuxsvc.Screen, error) {
	s, err := svc.gate.open(ctx, policy.Capture, ref.Server)
	if err != nil {
		return tmuxsvc.Screen{}, err
	}
	return svc.capture(ctx, s, ref.Target, opts)
}

func (svc Panes) capture(ctx context.Context, s *server, target tmuxsvc.Target, opts tmuxsvc.CaptureOptions) (screen tmuxsvc.Screen, err error) {
	err = svc.gate.withTarget(ctx, s, policy.Capture, svc.gate.expandRelative(ctx, s, target, tmuxsvc.PaneLevel), func(target tmuxsvc.Target) (err error) {
		screen, err = s.tmux.Capture(ctx, target, opts)
		return err
	})
	if err == nil {
		err = svc.gate.check(ctx, s.at(screen.Pane), policy.Capture, thePane)
	}
	if err != nil {
		return tmuxsvc.Screen{}, err
	}
	return screen, nil
}

// CaptureWithCursor is Capture, with a cursor for what the pane prints afterwards.
// A dead pane has none. The pane may come as for [tmuxsvc.CaptureOptions.Brief].
func (svc Panes) CaptureWithCursor(ctx context.Context, ref Ref, opts tmuxsvc.CaptureOptions) (tmuxsvc.Screen, Cursor, error) {
	s, err := svc.gate.open(ctx, policy.Capture, ref.Server)
	if err != nil {
		return tmuxsvc.Screen{}, Cursor{}, err
	}
	// The position must be taken first, or output could fall between the two.
	// That needs the pane, which is most likely the one that the target gave last time.
	last, _ := s.lastRead.Load(ref.Target)
	guess, _ := last.(tmuxsvc.Pane)
	position, known := s.track.Position(guess)
	opts.Brief = known
	screen, err := svc.capture(ctx, s, ref.Target, opts)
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
		return svc.CaptureWithCursor(ctx, ref, opts)
	}
	follower, err := s.track.Follow(ctx, screen.Pane)
	if err != nil {
		return screen, Cursor{}, nil //nolint:nilerr // the screen is worth having without a cursor
	}
	defer follower.Close()
	if screen, err = svc.capture(ctx, s, screen.Pane.ID.Target(), opts); err == nil {
		s.lastRead.Store(ref.Target, screen.Pane)
	}
	return screen, Cursor{kind: streamCursor, position: follower.Position()}, err
}

// Expect waits for a pattern in a pane's output, or for quiet.
func (svc Panes) Expect(ctx context.Context, ref Ref, e tracking.Expectation) (tmuxsvc.Pane, tracking.ExpectResult, error) {
	t, err := svc.gate.resolve(ctx, policy.Capture, ref, thePane)
	if err != nil {
		return tmuxsvc.Pane{}, tracking.ExpectResult{}, err
	}
	release, err := svc.waits.acquire()
	if err != nil {
		return t.pane, tracking.ExpectResult{}, err
	}
	defer release()
	result, err := t.track.Expect(ctx, t.pane, e)
	return t.pane, result, err
}

// Clear resets a pane's terminal and, if asked, drops its scrollback.
func (svc Panes) Clear(ctx context.Context, ref Ref, history bool) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Reset, ref, thePane, func(t resolvedTarget) error { return t.tmux.Clear(ctx, t.pane.ID, history) })
}

// EnterCopyMode puts a pane in copy-mode, scrolled up by some rows.
func (svc Panes) EnterCopyMode(ctx context.Context, ref Ref, scroll int) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Move, ref, thePane, func(t resolvedTarget) error { return t.tmux.EnterCopyMode(ctx, t.pane.ID, scroll) })
}

// ExitMode takes a pane out of copy-mode, or any other mode.
func (svc Panes) ExitMode(ctx context.Context, ref Ref) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Move, ref, thePane, func(t resolvedTarget) error { return t.tmux.ExitMode(ctx, t.pane.ID) })
}
