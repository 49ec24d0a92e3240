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

func (t resolvedTarget) leaveMode(ctx context.Context, rule ModeRule) error {
	switch {
	case !t.pane.InMode || rule == IgnoreMode:
		return nil
	case rule == LeaveMode:
		return t.tmux.ExitMode(ctx, t.pane.ID)
	}
	view, err := t.tmux.Describe(ctx, t.pane)
	if err != nil || !view.Pane.InMode {
		return err
	}
	return &ModeError{t.pane.ID, view.Pane.Mode}
}

// Input is raw input for a pane.
type Input struct {
	Strokes []tmuxsvc.Stroke
	InMode  ModeRule
	// Pause comes between one stroke and the next.
	Pause time.Duration
	// Settle waits afterwards for the screen to stop changing.
	Settle bool
	// Watched prepares for a [Panes.AwaitLine] that may follow at once.
	Watched bool
	// Before, if set, is called just before the input is typed.
	Before func(tmuxsvc.Pane)
}

// Send types into a pane, and into those synchronized with it. All of the input
// is checked before any is sent.
func (svc Panes) Send(ctx context.Context, ref Ref, in Input) (tmuxsvc.Pane, error) {
	op := policy.InputGroup(policyStrokes(in.Strokes)...)
	if op == 0 {
		op = policy.Interactive
	}
	s, err := svc.gate.openForWork(ctx, op, ref.Server)
	if err == nil && s.panes.linesAreEmpty() && !slices.ContainsFunc(in.Strokes, isBuffer) {
		_, err = svc.policy.Type(policy.Line{}, policyStrokes(in.Strokes)...) // so it is the same for any pane
		if err != nil {
			svc.gate.logRefusedInput(ctx, ref.Server, in)
		}
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	t, err := svc.gate.resolveOn(ctx, s, op, ref.Target, thePane)
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return t.pane, svc.send(ctx, t, op, in)
}

func isBuffer(stroke tmuxsvc.Stroke) bool { return stroke.Kind == tmuxsvc.PastedBuffer }

func (svc Panes) send(ctx context.Context, t resolvedTarget, op policy.Group, in Input) error {
	for _, stroke := range in.Strokes {
		if err := stroke.Check(); err != nil {
			return fmt.Errorf("%.40q is %w", stroke.Text, err)
		}
	}
	if err := t.checkTakesInput(in); err != nil {
		return err
	}
	receivers, err := svc.receivers(ctx, t, op)
	if err != nil {
		return err
	}
	deliver := func() error { return t.deliver(ctx, in) }
	if svc.policy.FiltersCommands() {
		// Check first: refused input must not exit copy-mode, or be recorded as the pane's last input.
		in.Strokes, err = svc.inlineBuffers(ctx, t.server, in.Strokes)
		if err != nil {
			return err
		}
		lock, err := t.lockLines(ctx, receivers)
		if err != nil {
			return err
		}
		defer lock.unlock(ctx)
		next, err := lock.check(svc.policy, policyStrokes(in.Strokes))
		if err != nil {
			svc.gate.logRefusedInput(ctx, t.server.config.Address, in)
			return err
		}
		unchecked := deliver
		deliver = func() error { return lock.typeAndUnlock(ctx, next, unchecked) }
	}
	if err := t.leaveMode(ctx, in.InMode); err != nil {
		return err
	}
	if in.Watched {
		if err := t.watchInput(ctx); err != nil {
			return err
		}
	}
	if t.pane.InMode && in.InMode == IgnoreMode {
		if err := t.tmux.DeclinePrompts(ctx); err != nil {
			return err
		}
	}
	logSend := func() {}
	defer func() { logSend() }()
	return t.track.Input(ctx, t.pane, typing(in), func() error {
		// Only now has a new shell set its terminal up.
		if err := t.checkLineLength(ctx, in.Strokes); err != nil {
			return err
		}
		if in.Before != nil {
			in.Before(t.pane)
		}
		t.server.view.NoteInput(t.pane.ID)
		t.rememberInput(in)
		logSend = svc.watchSend(ctx, t, in)
		return deliver()
	})
}

// checkTakesInput refuses a pane for which tmux would drop the input without an error.
func (t resolvedTarget) checkTakesInput(in Input) error {
	goesToMode := t.pane.InMode && in.InMode == IgnoreMode
	switch {
	case len(in.Strokes) == 0 || goesToMode:
	case t.pane.Dead:
		return fmt.Errorf("pane %s takes no input: %w", t.pane.ID, tmuxsvc.ErrPaneDead)
	case t.pane.InputOff:
		return fmt.Errorf("pane %s takes no input: it was turned off in tmux, and `select-pane -e` turns it on", t.pane.ID)
	}
	return nil
}

// receivers returns the panes that input for t would reach, once the policy allows them.
func (svc Panes) receivers(ctx context.Context, t resolvedTarget, op policy.Group) ([]tmuxsvc.Pane, error) {
	if !svc.policy.ChecksTargets() && !svc.policy.FiltersCommands() && !t.server.anyHeld() {
		return []tmuxsvc.Pane{t.pane}, nil
	}
	view, err := t.tmux.Describe(ctx, t.pane)
	if err != nil || !view.Pane.Synchronized {
		return []tmuxsvc.Pane{t.pane}, err
	}
	all, err := t.tmux.Panes(ctx)
	if err != nil {
		return nil, err
	}
	return within(all, t.pane, tmuxsvc.WindowLevel), svc.gate.check(ctx, t, op, wholeWindow)
}

func (t resolvedTarget) deliver(ctx context.Context, in Input) error {
	if in.Pause <= 0 {
		return t.tmux.Send(ctx, t.pane.ID, in.Strokes...)
	}
	for i, stroke := range in.Strokes {
		if i > 0 {
			if err := sleep(ctx, in.Pause); err != nil {
				return err
			}
		}
		if err := t.tmux.Send(ctx, t.pane.ID, stroke); err != nil {
			return err
		}
	}
	return nil
}

// inlineBuffers replaces each pasted buffer by its text, so that what is checked is what is sent.
func (svc Panes) inlineBuffers(ctx context.Context, s *server, strokes []tmuxsvc.Stroke) ([]tmuxsvc.Stroke, error) {
	strokes = slices.Clone(strokes)
	for i, stroke := range strokes {
		if !isBuffer(stroke) {
			continue
		}
		var text strings.Builder
		if err := s.tmux.ReadBuffer(ctx, stroke.Text, &boundedWriter{&text, svc.settings.MaxCommand, "a paste that the command filter checks"}); err != nil {
			return nil, err
		}
		strokes[i].Kind, strokes[i].Text = tmuxsvc.Pasted, text.String()
	}
	return strokes, nil
}

func policyStrokes(strokes []tmuxsvc.Stroke) []policy.Stroke {
	converted := make([]policy.Stroke, len(strokes))
	for i, stroke := range strokes {
		switch {
		case stroke.Kind == tmuxsvc.Pressed:
			converted[i] = policy.Key(stroke.Text)
		case stroke.Kind != tmuxsvc.Typed && stroke.Bracket:
			converted[i] = policy.Paste(stroke.Text)
		default:
			converted[i] = policy.Text(stroke.Text)
		}
	}
	return converted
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
