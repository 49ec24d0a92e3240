package core

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// A Mark is the caret's row in a pane at one moment, with what is needed to find it again and
// to tell what has changed since. Clients store it, so its JSON keys must not change.
type Mark struct {
	Pane tmuxsvc.PaneID `json:"pane"`
	PID  int            `json:"pid"`
	// Row counts from the oldest row of history.
	Row int `json:"row"`
	// Above is a checksum of the rows just above it, and Rest holds one for each
	// row from it down to the last that is not blank.
	Above uint32   `json:"above"`
	Rest  []uint32 `json:"rest"`
}

// markContext is how many rows [Mark.Above] covers.
const markContext = 8

// Update is what a pane shows that it did not at a [Mark].
type Update struct {
	Rows []string
	// Missed says that the mark's row is gone, so Rows are the whole screen.
	Missed bool
	Mark   Mark
}

// Since returns a pane's rows from a mark down, less those at the start that have
// not changed. Given no mark, it returns the screen. It reads only tmux's own
// grid, so it suits a pane that is redrawn, and needs no spool.
func (svc Panes) Since(ctx context.Context, ref Ref, mark *Mark) (Update, error) {
	t, err := svc.gate.resolve(ctx, policy.Capture, ref, thePane)
	if err != nil {
		return Update{}, err
	}
	if mark == nil {
		g, err := t.grid(ctx, tmuxsvc.CaptureOptions{Start: -markContext})
		return Update{Rows: g.from(g.HistorySize), Mark: g.mark()}, cmp.Or(checkSameProgram(t.pane, t.pane.PID), err)
	}
	if mark.Pane != t.pane.ID {
		return Update{}, fmt.Errorf("cursor pane %s does not match requested pane %s", mark.Pane, t.pane.ID)
	}
	if err := checkSameProgram(t.pane, mark.PID); err != nil {
		return Update{}, err
	}
	g, row, err := t.findMark(ctx, *mark)
	if err != nil || row < 0 {
		return Update{Rows: g.from(g.HistorySize), Missed: true, Mark: g.mark()}, err
	}
	rows := g.from(row)
	for _, sum := range mark.Rest {
		if len(rows) == 0 || checksum(rows[0]) != sum {
			break
		}
		rows = rows[1:]
	}
	return Update{Rows: rows, Mark: g.mark()}, nil
}

// checkSameProgram fails unless the pane still runs the process that it did.
func checkSameProgram(pane tmuxsvc.Pane, pid int) error {
	switch {
	case pane.Dead:
		return fmt.Errorf("pane %s died: its program has exited", pane.ID)
	case pane.PID != pid:
		return fmt.Errorf("pane %s was respawned (pid %d -> %d); start again, without any cursor", pane.ID, pid, pane.PID)
	}
	return nil
}

// findMark reads no more history than it has to. The row is negative if it is gone.
func (t resolvedTarget) findMark(ctx context.Context, mark Mark) (g grid, row int, err error) {
	if g, err = t.grid(ctx, tmuxsvc.CaptureOptions{End: new(0)}); err != nil {
		return g, -1, err
	}
	if history := g.HistorySize; !g.MayHaveDropped() {
		if g, err = t.grid(ctx, tmuxsvc.CaptureOptions{Start: min(mark.Row-history, 0) - markContext}); err != nil {
			return g, -1, err
		} else if g.HistorySize == history {
			return g, g.find(mark, mark.Row), nil
		}
	}
	if g, err = t.grid(ctx, tmuxsvc.CaptureOptions{AllHistory: true}); err != nil {
		return g, -1, err
	} else if g.MayHaveDropped() {
		return g, g.find(mark, 1), nil
	}
	return g, g.find(mark, mark.Row), nil
}

// grid is a capture as rows, which are numbered from the oldest of history.
type grid struct {
	tmuxsvc.Screen
	rows  []string
	first int
}

func (t resolvedTarget) grid(ctx context.Context, opts tmuxsvc.CaptureOptions) (grid, error) {
	screen, err := t.tmux.Capture(ctx, t.pane.ID.Target(), opts)
	g := grid{Screen: screen, rows: strings.Split(strings.TrimSuffix(screen.Text, "\n"), "\n")}
	if !opts.AllHistory {
		g.first = max(screen.HistorySize+opts.Start, 0)
	}
	return g, err
}

func (g grid) index(row int) int { return min(max(row-g.first, 0), len(g.rows)) }

// from returns the rows from one down to the last that is not blank.
func (g grid) from(row int) []string {
	rows := g.rows[g.index(row):]
	for len(rows) > 0 && rows[len(rows)-1] == "" {
		rows = rows[:len(rows)-1]
	}
	return rows
}

func (g grid) above(row int) uint32 {
	return checksum(g.rows[g.index(row-markContext):g.index(row)]...)
}

func (g grid) mark() Mark {
	row := g.HistorySize + g.CaretY
	m := Mark{Pane: g.Pane.ID, PID: g.Pane.PID, Row: row, Above: g.above(row)}
	for _, text := range g.from(row) {
		m.Rest = append(m.Rest, checksum(text))
	}
	return m
}

// find returns the only row, from highest down to the mark's own, that fits the mark, or -1.
func (g grid) find(mark Mark, highest int) int {
	found := -1
	for row := highest; row <= mark.Row && row < g.first+len(g.rows); row++ {
		if g.above(row) != mark.Above {
			continue
		} else if found >= 0 {
			return -1
		}
		found = row
	}
	return found
}

func checksum(rows ...string) uint32 {
	sum := fnv.New32a()
	for _, row := range rows {
		fmt.Fprintln(sum, row)
	}
	return sum.Sum32()
}
