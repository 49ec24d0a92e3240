package core

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"regexp/syntax"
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
	// Stale is what the screen showed that came too early to count.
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
func (c *Core) AwaitLine(ctx context.Context, ref Ref, l LineWait) (LineWaitResult, error) {
	deadline := time.Now().Add(l.Timeout)
	either, err := withinLine(l.Patterns)
	if err != nil {
		return LineWaitResult{}, err
	}
	p, err := c.locate(ctx, policy.Capture, ref, thePane)
	if err != nil {
		return LineWaitResult{}, err
	}
	release, err := c.holdWait()
	if err != nil {
		return LineWaitResult{}, err
	}
	defer release()
	out := LineWaitResult{Pattern: -1, Stale: p.screenText(ctx), AlternateScreen: p.pane.AlternateScreen}
	entry, err := p.grid(ctx, tmuxsvc.CaptureOptions{})
	if err != nil {
		return out, err
	}
	out.FromCaret = strings.Join(entry.from(entry.HistorySize+entry.CaretY), "\n")
	watched, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func(p place) { stop(p.awaitClearedHistory(watched, entry.Screen, l.CheckEvery)) }(p)

	for fromNow := !p.echoPending(ctx); ; fromNow = true {
		seen, err := p.track.Expect(watched, p.pane, tracking.Expectation{Pattern: either, FromNow: fromNow, Timeout: time.Until(deadline)})
		if !seen.Matched {
			now, gone := p.tmux.Resolve(ctx, p.pane.ID.Target())
			if gone == nil {
				err = cmp.Or(checkSameProgram(now, entry.Pane.PID), context.Cause(watched), err)
			}
		}
		if err != nil {
			return out, err
		}
		out.Latest = seen.Text
		// A pane that has ended may have printed the line first.
		if p.pane, err = p.tmux.Resolve(ctx, p.pane.ID.Target()); err != nil && !seen.Matched {
			return out, err
		}
		out.AlternateScreen = out.AlternateScreen || p.pane.AlternateScreen
		if seen.Matched && !p.pane.AlternateScreen {
			out.Pattern, out.Lines = l.findMatch(seen)
			return out, nil
		} else if time.Now().After(deadline) {
			break
		}
	}
	if !out.AlternateScreen {
		// A line can come between the first look and the start of the wait. If one
		// that matches is there now, that is when it came.
		out.Stale += p.screenText(ctx)
	}
	return out, nil
}

// awaitClearedHistory fails once the pane's history is shorter than at the start,
// unless a resize or tmux's own limit explains that.
func (p place) awaitClearedHistory(ctx context.Context, entry tmuxsvc.Screen, every time.Duration) error {
	for {
		select {
		case <-time.After(every):
		case <-ctx.Done():
			return nil
		}
		now, err := p.tmux.Capture(ctx, p.pane.ID.Target(), tmuxsvc.CaptureOptions{End: new(0)})
		sameSize := now.Pane.Width == entry.Pane.Width && now.Pane.Height == entry.Pane.Height
		switch {
		case err != nil: // the wait itself reports a pane that has gone
		case sameSize && now.HistorySize < entry.HistorySize && !now.MayHaveDropped():
			return fmt.Errorf("pane %s history shrank below entry baseline (history_size %d -> %d); wait again",
				p.pane.ID, entry.HistorySize, now.HistorySize)
		case !sameSize:
			entry = now
		}
	}
}

// screenText is empty if the pane has ended, which the wait itself reports.
func (p place) screenText(ctx context.Context) string {
	screen, _ := p.tmux.Capture(ctx, p.pane.ID.Target(), tmuxsvc.CaptureOptions{Join: true})
	return screen.Text
}

// findMatch finds which pattern matched, and where.
func (l LineWait) findMatch(seen tracking.Sighting) (pattern int, lines []string) {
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

// withinLine returns a pattern for a whole text that matches where one of these would match one of its lines.
func withinLine(patterns []*regexp.Regexp) (*regexp.Regexp, error) {
	either := &syntax.Regexp{Op: syntax.OpAlternate}
	for _, pattern := range patterns {
		tree, err := syntax.Parse(pattern.String(), syntax.Perl)
		if err != nil {
			return nil, err
		}
		keepToLine(tree)
		either.Sub = append(either.Sub, tree)
	}
	return regexp.Compile(either.String())
}

func keepToLine(node *syntax.Regexp) {
	switch node.Op {
	case syntax.OpBeginText:
		node.Op = syntax.OpBeginLine
	case syntax.OpEndText:
		node.Op = syntax.OpEndLine
	case syntax.OpAnyChar:
		node.Op = syntax.OpAnyCharNotNL
	case syntax.OpLiteral:
		if slices.Contains(node.Rune, '\n') {
			node.Op = syntax.OpNoMatch
		}
	case syntax.OpCharClass:
		var ranges []rune
		for pair := range slices.Chunk(node.Rune, 2) {
			if pair[0] < '\n' {
				ranges = append(ranges, pair[0], min(pair[1], '\n'-1))
			}
			if pair[1] > '\n' {
				ranges = append(ranges, max(pair[0], '\n'+1), pair[1])
			}
		}
		node.Rune = ranges
	default:
		for _, sub := range node.Sub {
			keepToLine(sub)
		}
	}
}

// typedText is watched input, and where in the pane's output its echo will follow.
type typedText struct {
	text string
	at   tracking.Position
}

// watchInput has the pane's output followed from before the input on, for a later [Core.AwaitLine].
func (p *place) watchInput(ctx context.Context) (err error) {
	if p.pane.Tag != "" || p.pane.Dead {
		return nil
	}
	follower, err := p.track.Follow(ctx, p.pane)
	if err != nil {
		return nil //nolint:nilerr // the input matters more than a wait that may never come
	}
	follower.Close()
	p.pane, err = p.tmux.Resolve(ctx, p.pane.ID.Target())
	return err
}

func (p place) noteInput(in Input) {
	if at, known := p.track.Position(p.pane); known && in.Watched {
		first, _, _ := strings.Cut(strings.ReplaceAll(typing(in).Text, "\r", "\n"), "\n")
		p.typed.Store(p.pane.ID, typedText{strings.TrimSpace(first), at})
	}
}

// echoPending reports whether the last input has yet to show. A call can follow
// another faster than a terminal echoes, and must not take the echo for output.
func (p place) echoPending(ctx context.Context) bool {
	entry, ok := p.typed.LoadAndDelete(p.pane.ID)
	if !ok {
		return false
	}
	const room = 16 << 10 // for the prompt, and a line editor's redrawing
	typed := entry.(typedText)
	since, err := p.track.ReadFrom(ctx, p.pane, typed.at, len(typed.text)+room)
	return err == nil && !since.More && !strings.Contains(since.Text, typed.text)
}
