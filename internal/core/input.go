package core

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// ModeRule says what to do about a pane that is in copy-mode, or another mode.
type ModeRule int

// The ways to treat a mode.
const (
	RefuseMode ModeRule = iota // with a [*ModeError]
	LeaveMode
	IgnoreMode // keys then go to the mode
)

// ModeError refuses a pane in which a mode would take the input.
type ModeError struct {
	Pane tmuxsvc.PaneID
	Mode string
}

func (e *ModeError) Error() string { return fmt.Sprintf("pane %s is in %s", e.Pane, e.Mode) }

func (p place) leaveMode(ctx context.Context, rule ModeRule) error {
	switch {
	case !p.pane.InMode || rule == IgnoreMode:
		return nil
	case rule == LeaveMode:
		return p.tmux.ExitMode(ctx, p.pane.ID)
	}
	view, err := p.tmux.Describe(ctx, p.pane)
	if err != nil || !view.Pane.InMode {
		return err
	}
	return &ModeError{p.pane.ID, view.Pane.Mode}
}

// Input is raw input for a pane.
type Input struct {
	Strokes []tmuxsvc.Stroke
	InMode  ModeRule
	// Pause comes between one stroke and the next.
	Pause time.Duration
	// Settle waits afterwards for the screen to stop changing.
	Settle bool
	// Watched prepares for a [Core.AwaitLine] that may follow at once.
	Watched bool
}

// Send types into a pane, and into those synchronized with it. All of the input
// is screened before any is sent.
func (c *Core) Send(ctx context.Context, ref Ref, in Input) (tmuxsvc.Pane, error) {
	op := policy.InputGroup(screenable(in.Strokes)...)
	if op == 0 {
		op = policy.Interactive
	}
	s, err := c.reach(ctx, op, ref.Server)
	if err == nil && s.lines.allEmpty() && !slices.ContainsFunc(in.Strokes, isBuffer) {
		_, err = c.policy.Type(policy.Line{}, screenable(in.Strokes)...) // so it is the same for any pane
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	defer c.warnOfRestart(ctx, ref.Server)
	p, err := c.locateFresh(ctx, op, ref, thePane)
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return p.pane, c.send(ctx, p, op, in)
}

func isBuffer(stroke tmuxsvc.Stroke) bool { return stroke.Kind == tmuxsvc.PastedBuffer }

func (c *Core) send(ctx context.Context, p place, op policy.Group, in Input) error {
	for _, stroke := range in.Strokes {
		if err := stroke.Check(); err != nil {
			return fmt.Errorf("%.40q is %w", stroke.Text, err)
		}
	}
	if err := p.checkTakesInput(in); err != nil {
		return err
	}
	receivers, err := c.receivers(ctx, p, op)
	if err != nil {
		return err
	}
	deliver := func() error { return p.deliver(ctx, in) }
	if c.policy.FiltersCommands() {
		// Refused input must not end a mode, or pass for the pane's last input.
		if in.Strokes, err = c.inlineBuffers(ctx, p.server, in.Strokes); err != nil {
			return err
		}
		lock, err := p.lockLines(ctx, receivers)
		if err != nil {
			return err
		}
		defer lock.unlock(ctx)
		next, err := lock.screen(c.policy, screenable(in.Strokes))
		if err != nil {
			return err
		}
		unscreened := deliver
		deliver = func() error { return lock.typeAndUnlock(ctx, next, unscreened) }
	}
	if err := p.leaveMode(ctx, in.InMode); err != nil {
		return err
	}
	if in.Watched {
		if err := p.watchInput(ctx); err != nil {
			return err
		}
	}
	if p.pane.InMode && in.InMode == IgnoreMode {
		if err := p.tmux.DeclinePrompts(ctx); err != nil {
			return err
		}
	}
	return p.track.Input(ctx, p.pane, typing(in), func() error {
		// Only now has a new shell set its terminal up.
		if err := p.checkLineLength(ctx, in.Strokes); err != nil {
			return err
		}
		p.noteInput(in)
		return deliver()
	})
}

// checkTakesInput refuses a pane for which tmux would drop the input without an error.
func (p place) checkTakesInput(in Input) error {
	goesToMode := p.pane.InMode && in.InMode == IgnoreMode
	switch {
	case len(in.Strokes) == 0 || goesToMode:
	case p.pane.Dead:
		return fmt.Errorf("pane %s takes no input: %w", p.pane.ID, tmuxsvc.ErrPaneDead)
	case p.pane.InputOff:
		return fmt.Errorf("pane %s takes no input: it was turned off in tmux, and `select-pane -e` turns it on", p.pane.ID)
	}
	return nil
}

// receivers returns the panes that input for p would reach, once the policy allows them.
func (c *Core) receivers(ctx context.Context, p place, op policy.Group) ([]tmuxsvc.Pane, error) {
	if !c.policy.ChecksTargets() && !c.policy.FiltersCommands() && !p.anyHeld() {
		return []tmuxsvc.Pane{p.pane}, nil
	}
	view, err := p.tmux.Describe(ctx, p.pane)
	if err != nil || !view.Pane.Synchronized {
		return []tmuxsvc.Pane{p.pane}, err
	}
	all, err := p.tmux.Panes(ctx)
	if err != nil {
		return nil, err
	}
	return within(all, p.pane, tmuxsvc.WindowLevel), c.guard(ctx, p, op, wholeWindow)
}

func (p place) deliver(ctx context.Context, in Input) error {
	if in.Pause <= 0 {
		return p.tmux.Send(ctx, p.pane.ID, in.Strokes...)
	}
	for i, stroke := range in.Strokes {
		if i > 0 {
			select {
			case <-time.After(in.Pause):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if err := p.tmux.Send(ctx, p.pane.ID, stroke); err != nil {
			return err
		}
	}
	return nil
}

// inlineBuffers replaces each pasted buffer by its text, so that what is screened is what is sent.
func (c *Core) inlineBuffers(ctx context.Context, s *server, strokes []tmuxsvc.Stroke) ([]tmuxsvc.Stroke, error) {
	strokes = slices.Clone(strokes)
	for i, stroke := range strokes {
		if !isBuffer(stroke) {
			continue
		}
		var text strings.Builder
		if err := s.tmux.ReadBuffer(ctx, stroke.Text, &boundedWriter{&text, c.settings.MaxCommand, "a screened paste"}); err != nil {
			return nil, err
		}
		strokes[i].Kind, strokes[i].Text = tmuxsvc.Pasted, text.String()
	}
	return strokes, nil
}

func screenable(strokes []tmuxsvc.Stroke) []policy.Stroke {
	screened := make([]policy.Stroke, len(strokes))
	for i, stroke := range strokes {
		switch {
		case stroke.Kind == tmuxsvc.Pressed:
			screened[i] = policy.Key(stroke.Text)
		case stroke.Kind != tmuxsvc.Typed && stroke.Bracket:
			screened[i] = policy.Paste(stroke.Text)
		default:
			screened[i] = policy.Text(stroke.Text)
		}
	}
	return screened
}

// typing tells tracking what the terminal will echo.
func typing(in Input) tracking.Typing {
	var echo strings.Builder
	interrupt := false
	for _, stroke := range in.Strokes {
		switch key := strings.ToLower(stroke.Text); {
		case stroke.Kind == tmuxsvc.PastedBuffer:
		case stroke.Kind != tmuxsvc.Pressed || len(key) == 1:
			echo.WriteString(stroke.Text)
		case key == "enter":
			echo.WriteByte('\n')
		case key == "space":
			echo.WriteByte(' ')
		case key == "c-c" || key == "^c":
			interrupt = true
		}
	}
	return tracking.Typing{Text: echo.String(), Interrupt: interrupt || strings.Contains(echo.String(), "\x03"), Settle: in.Settle}
}
