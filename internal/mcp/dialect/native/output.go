package native

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
)

// maxOutput is how much output a result holds unless more is asked for.
const maxOutput = 16 << 10

var (
	finishedLimit = core.ExcerptLimit{Whole: maxOutput, Highlights: 1000}
	// With the status line and the notes, a reply about a running command stays under 2 KB.
	runningLimit = core.ExcerptLimit{Whole: 1700, Cut: 1100, Highlights: 400}
)

// outputIn says which part of a command's output a result holds.
type outputIn struct {
	MaxBytes int `json:"max_bytes" min:"0"`
	from     core.Cursor
}

type highlightOut struct {
	Text   string      `json:"text"`
	Cursor core.Cursor `json:"cursor"`
}

// excerpt returns the head and tail of a finished command's output, and the end of what is new of another's.
func (n native) excerpt(ctx context.Context, cmd core.Command, in outputIn) (_ core.Excerpt, err error) {
	limit := runningLimit
	if cmd.Status.Final() {
		limit = finishedLimit
	}
	if in.MaxBytes > 0 {
		limit.Whole, limit.Cut = min(in.MaxBytes, maxRead), min(in.MaxBytes, maxRead)
	}
	if limit.Whole > maxOutput {
		if err := mcpserver.ReserveResult(ctx, int64(limit.Whole)); err != nil {
			return core.Excerpt{}, err
		}
	}
	seen, _ := n.reported.outputs.take(ctx, cmd.ID)
	if cmd.Status.Final() {
		return n.core.Commands.HeadAndTail(cmd, in.from, limit)
	}
	if !in.from.IsZero() {
		if seen, err = core.SeenUpTo(in.from); err != nil {
			return core.Excerpt{}, err
		}
	}
	excerpt, seen, err := n.core.Commands.Latest(cmd, seen, limit)
	n.reported.outputs.put(ctx, cmd.ID, seen)
	return excerpt, err
}

// addOutput fills in all that a result says of the output.
func (n native) addOutput(ctx context.Context, r *CommandResult, cmd core.Command, in outputIn) error {
	e, err := n.excerpt(ctx, cmd, in)
	if err != nil {
		return err
	}
	r.Output, r.Truncated, r.OutputBytes, r.Cursor = e.Text, e.Omitted.Len() > 0, e.Size, core.OffsetCursor(e.Next)
	for _, line := range e.Highlights {
		r.Highlights = append(r.Highlights, highlightOut{line.Text, core.OffsetCursor(line.Offset)})
	}
	if r.Truncated && !cmd.Status.Final() {
		r.Notes = append(r.Notes, leftOut(e.Omitted))
	}
	if e.Dropped > 0 {
		r.note("%d bytes in the middle of the output were dropped (TMUX_MCP_MAX_OUTPUT).", e.Dropped)
	}
	n.forgetScreen(ctx, cmd.Server, cmd.Pane)
	return nil
}

func leftOut(before core.Span) string {
	return fmt.Sprintf("%d bytes before this are left out; read has them at cursor %d.", before.Len(), before.Start)
}

// knowsCwd reports whether a command's directory is that of the client's last result or, before any, the workspace.
func (n native) knowsCwd(ctx context.Context, cmd core.Command) bool {
	last, found := n.reported.cwds.take(ctx, struct{}{})
	if !found {
		last = n.core.Settings().Workspace
	}
	n.reported.cwds.put(ctx, struct{}{}, cmp.Or(cmd.Cwd, last))
	changed := cmd.StartCwd != "" && cmd.Cwd != cmd.StartCwd
	return cmp.Or(cmd.Cwd, last) == last && !changed
}
