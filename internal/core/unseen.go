package core

import (
	"context"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// maxUnseenRows is how far into the scrollback [Panes.Unseen] reads.
const maxUnseenRows = 1000

// SeenScreen is what a pane showed at one moment. The zero value is nothing.
type SeenScreen struct {
	pane          paneKey
	width, height int
	// top is the number of rows that were above the screen.
	top   int
	lines []string
}

// Unseen is what a pane shows that a [SeenScreen] does not.
type Unseen struct {
	Text string
	// Missed says that there was more before Text.
	Missed          bool
	AlternateScreen bool
	// Seen is the screen now.
	Seen SeenScreen
}

// Unseen returns a pane's lines from the first that has changed, also if it has scrolled off.
// It returns the whole screen of a full-screen program, and of a pane that has been
// cleared, resized or respawned. Comparing screens suits a line editor, which redraws.
func (svc Panes) Unseen(ctx context.Context, ref Ref, seen SeenScreen) (Unseen, error) {
	screen, err := svc.Capture(ctx, ref, tmuxsvc.CaptureOptions{Join: true})
	if err != nil {
		return Unseen{}, err
	}
	now := seenOn(screen)
	unseen := Unseen{Text: TrimCapture(screen.Text), AlternateScreen: screen.Pane.AlternateScreen, Seen: now}
	sameGrid := now.lines != nil && now.pane == seen.pane && now.width == seen.width && now.height == seen.height
	scrolled := now.top - seen.top
	if !sameGrid || scrolled < 0 {
		unseen.Missed = sameGrid && screen.MayHaveDropped()
		return unseen, nil
	}
	lines := now.lines
	if scrolled > 0 {
		screen, err = svc.Capture(ctx, ref, tmuxsvc.CaptureOptions{Join: true, Start: -min(scrolled, maxUnseenRows)})
		if err != nil {
			return Unseen{}, err
		}
		lines = linesOf(screen)
		// A pane that still scrolls has moved up since the first capture.
		unseen.Missed = scrolled > maxUnseenRows || screen.HistorySize-now.top >= len(seen.lines)
	}
	unseen.Text = strings.Join(changedLines(seen.lines, lines), "\n")
	return unseen, nil
}

func seenOn(screen tmuxsvc.Screen) SeenScreen {
	if screen.Pane.AlternateScreen {
		return SeenScreen{}
	}
	return SeenScreen{keyOf(screen.Pane), screen.Pane.Width, screen.Pane.Height, screen.HistorySize, linesOf(screen)}
}

func linesOf(screen tmuxsvc.Screen) []string { return strings.Split(TrimCapture(screen.Text), "\n") }

// changedLines returns the lines from the first that differs or, if some were only erased, the last.
func changedLines(before, after []string) []string {
	if slices.Equal(before, after) {
		return nil
	}
	same := 0
	for same < min(len(before), len(after)-1) && before[same] == after[same] {
		same++
	}
	return after[same:]
}
