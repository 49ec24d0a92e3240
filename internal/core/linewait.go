package core

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// LineWait is a wait for a new line of a pane's output. What a full-screen program
// draws is not output, and nor is the echo of [Input.Watched].
type LineWait struct {
	// Patterns are each tried on single lines. The first that matches wins.
	Patterns []*regexp.Regexp
	Timeout  time.Duration
	// CheckEvery is how often tmux is asked whether the pane's history was cleared.
	CheckEvery time.Duration
}

// LineWaitResult is how a [LineWait] ended.
type LineWaitResult struct {
	// Stale is screen text from before the wait began, which does not count as a match.
	Stale string
	// FromCaret is the screen at the start, from the caret's row down.
	FromCaret string
	// Pattern is the index of the one that matched Lines, or -1.
	Pattern int
	Lines   []string
	// Latest is the last of what was printed meanwhile.
	Latest string
	// AlternateScreen says that a full-screen program was seen.
	AlternateScreen bool
}

// AwaitLine waits until a pane prints a line that matches.
func (svc Panes) AwaitLine(ctx context.Context, ref Ref, l LineWait) (LineWaitResult, error) {
	deadline := time.Now().Add(l.Timeout)
	either, err := withinLine(l.Patterns)
	if err != nil {
		return LineWaitResult{}, err
	}
	t, err := svc.gate.resolve(ctx, policy.Capture, ref, thePane)
	if err != nil {
		return LineWaitResult{}, err
	}
	release, err := svc.waits.acquire()
	if err != nil {
		return LineWaitResult{}, err
	}
	defer release()
	out := LineWaitResult{Pattern: -1, Stale: t.screenText(ctx), AlternateScreen: t.pane.AlternateScreen}
	start, err := t.grid(ctx, tmuxsvc.CaptureOptions{})
	if err != nil {
		return out, err
	}
	out.FromCaret = strings.Join(start.from(start.HistorySize+start.CaretY), "\n")
	watched, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func(t resolvedTarget) { stop(t.awaitClearedHistory(watched, start.Screen, l.CheckEvery)) }(t)

	for fromNow := !t.echoPending(ctx); ; fromNow = true {
		seen, err := t.track.Expect(watched, t.pane, tracking.Expectation{Pattern: either, FromNow: fromNow, Timeout: time.Until(deadline)})
		if !seen.Matched {
			now, gone := t.tmux.Resolve(ctx, t.pane.ID.Target())
			if gone == nil {
				err = cmp.Or(checkSameProgram(now, start.Pane.PID), context.Cause(watched), err)
			}
		}
		if err != nil {
			return out, err
		}
		out.Latest = seen.Text
		// A pane that has ended may have printed the line first.
		t.pane, err = t.tmux.Resolve(ctx, t.pane.ID.Target())
		if err != nil && !seen.Matched {
			return out, err
		}
		out.AlternateScreen = out.AlternateScreen || t.pane.AlternateScreen
		if seen.Matched && !t.pane.AlternateScreen {
			out.Pattern, out.Lines = l.findMatch(seen)
			return out, nil
		} else if time.Now().After(deadline) {
			break
		}
	}
	if !out.AlternateScreen {
		// A line can be printed between the first capture and the start of the wait. The wait did not
		// see it, so report it as stale.
		out.Stale += t.screenText(ctx)
	}
	return out, nil
}

// awaitClearedHistory fails once the pane's history is shorter than at the start,
// unless a resize or tmux's own limit explains that.
func (t resolvedTarget) awaitClearedHistory(ctx context.Context, start tmuxsvc.Screen, every time.Duration) error {
	for {
		if sleep(ctx, every) != nil {
			return nil
		}
		now, err := t.tmux.Capture(ctx, t.pane.ID.Target(), tmuxsvc.CaptureOptions{End: new(0)})
		sameSize := now.Pane.Width == start.Pane.Width && now.Pane.Height == start.Pane.Height
		switch {
		case err != nil: // the wait itself reports a pane that has gone
		case sameSize && now.HistorySize < start.HistorySize && !now.MayHaveDropped():
			return fmt.Errorf("pane %s history shrank below entry baseline (history_size %d -> %d); wait again",
				t.pane.ID, start.HistorySize, now.HistorySize)
		case !sameSize:
			start = now
		}
	}
}

// screenText is empty if the pane has ended, which the wait itself reports.
func (t resolvedTarget) screenText(ctx context.Context) string {
	screen, _ := t.tmux.Capture(ctx, t.pane.ID.Target(), tmuxsvc.CaptureOptions{Join: true})
	return screen.Text
}

// findMatch finds which pattern matched, and where.
func (l LineWait) findMatch(seen tracking.ExpectResult) (pattern int, lines []string) {
	// The text may cut a very long line short, and then only the match itself is certain.
	for _, text := range []string{seen.Text, seen.Match} {
		all := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		for i, pattern := range l.Patterns {
			lines = slices.DeleteFunc(slices.Clone(all), func(line string) bool { return !pattern.MatchString(line) })
			if len(lines) > 0 {
				return i, lines
			}
		}
	}
	return -1, nil
}

// watchedInput is watched input, and where in the pane's output its echo will follow.
type watchedInput struct {
	text string
	at   tracking.Position
}

// watchInput has the pane's output followed from before the input on, for a later [Panes.AwaitLine].
func (t *resolvedTarget) watchInput(ctx context.Context) (err error) {
	if t.pane.Tag != "" || t.pane.Dead {
		return nil
	}
	follower, err := t.track.Follow(ctx, t.pane)
	if err != nil {
		return nil //nolint:nilerr // the input matters more than a wait that may never come
	}
	follower.Close()
	t.pane, err = t.tmux.Resolve(ctx, t.pane.ID.Target())
	return err
}

func (t resolvedTarget) rememberInput(in Input) {
	at, known := t.track.Position(t.pane)
	if known && in.Watched {
		first, _, _ := strings.Cut(strings.ReplaceAll(typing(in).Text, "\r", "\n"), "\n")
		t.server.panes.update(t.pane, func(state *paneState) { state.watched = &watchedInput{strings.TrimSpace(first), at} })
	}
}

// echoPending reports whether the last input has yet to show. A call can follow
// another faster than a terminal echoes, and must not take the echo for output.
func (t resolvedTarget) echoPending(ctx context.Context) bool {
	typed := t.server.panes.update(t.pane, func(state *paneState) { state.watched = nil }).watched
	if typed == nil {
		return false
	}
	const room = 16 << 10 // for the prompt, and a line editor's redrawing
	since, err := t.track.ReadFrom(ctx, t.pane, typed.at, len(typed.text)+room)
	return err == nil && !since.More && !strings.Contains(since.Text, typed.text)
}
