package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// SubmitUntracked gives a pane input at once, past its queue and whatever it is
// running, and records req for it. The record stays running and has no output.
//
// Plain text only waits on the line. Anything that could enter it is raw mode.
func (c *Core) SubmitUntracked(ctx context.Context, ref Ref, req tracking.Request, in Input) (Command, error) {
	op := policy.Execute
	if slices.ContainsFunc(in.Strokes, isControl) {
		op |= policy.RawMode
	}
	defer c.warnOfRestart(ctx, ref.Server)
	p, err := c.locateFresh(ctx, op, ref, thePane)
	if err != nil {
		return Command{}, err
	}
	// What could not be recorded must not be typed first.
	if limit := c.settings.MaxCommand; int64(len(req.Text)) > limit {
		return Command{}, fmt.Errorf("the command is %d bytes, and the limit is %d (TMUX_MCP_MAX_COMMAND)", len(req.Text), limit)
	} else if strings.ContainsRune(req.Text, 0) {
		return Command{}, errors.New("a command cannot hold a NUL character")
	}
	if err := c.send(ctx, p, op, in); err != nil {
		return Command{}, err
	}
	req.Untracked = true
	return c.submit(ctx, p, req)
}

func isControl(stroke tmuxsvc.Stroke) bool {
	isNamedKey := stroke.Kind == tmuxsvc.Pressed && len([]rune(stroke.Text)) > 1
	return isNamedKey || strings.ContainsFunc(stroke.Text, unicode.IsControl)
}
