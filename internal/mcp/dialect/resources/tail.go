package resources

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// A tail is the last rows of a pane, down to the last that is not blank.
type tail struct {
	pane tmuxsvc.PaneID
	rows []string
	// first is the number of its first row, as a capture counts them.
	first int
}

func (p provider) tail(ctx context.Context, v mcpserver.Variables) (tail, error) {
	count, err := strconv.ParseUint(cmp.Or(v["lines"], "200"), 10, 31)
	if err != nil {
		return tail{}, fmt.Errorf("%w: %.40q is not a number of lines", mcpserver.ErrNoResource, v["lines"])
	}
	lines := int(count)
	screen, err := p.core.Panes.Capture(ctx, ref(v["paneId"]), tmuxsvc.CaptureOptions{Start: -lines})
	text := core.TrimCapture(screen.Text)
	if err != nil || text == "" {
		return tail{}, err
	}
	rows := strings.Split(text, "\n")
	skipped := max(len(rows)-lines, 0)
	return tail{screen.Pane.ID, rows[skipped:], skipped - min(lines, screen.HistorySize)}, nil
}

func (p provider) plainTail(ctx context.Context, v mcpserver.Variables) (string, error) {
	t, err := p.tail(ctx, v)
	return strings.Join(t.rows, "\n"), err
}

// colouredTail captures exactly the tail's rows, because a row that is cut from
// a longer capture lacks a colour that began above it.
func (p provider) colouredTail(ctx context.Context, v mcpserver.Variables) (string, error) {
	t, err := p.tail(ctx, v)
	if len(t.rows) == 0 {
		return "", err
	}
	rows := tmuxsvc.CaptureOptions{Start: t.first, End: new(t.first + len(t.rows) - 1), Escapes: true}
	screen, err := p.core.Panes.Capture(ctx, core.Ref{Target: t.pane.Target()}, rows)
	return strings.TrimSuffix(screen.Text, "\n"), err
}
