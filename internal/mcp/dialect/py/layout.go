package py

import (
	"context"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d py) layoutTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		standard.tool("split_pane", policy.Split, handle(d, d.splitPane), "Split a pane. The new one becomes active, and is returned."),
		standard.tool("select_pane", policy.Move, handle(d, d.selectPane), "Make a pane active, or with direction its neighbour."),
		standard.tool("resize_pane", policy.Move, handle(d, d.resizePane), "Give a pane a width or a height, or else move its border."),
		standard.tool("zoom_pane", policy.Move, handle(d, d.zoomPane), "Have a pane fill its window, or undo that."),
		full.tool("swap_panes", policy.Move, handle(d, d.swapPanes), "Exchange the places of two panes."),
		full.tool("move_pane", policy.Move, handle(d, d.movePane), "Move a pane to beside another, in any window."),
		full.tool("break_pane", policy.Move, handle(d, d.breakPane), "Move a pane to a new window of its own."),
		full.tool("set_layout", policy.Move, handle(d, d.setLayout), "Lay out the panes of the target's window."),
		d.killTool("kill_pane", tmuxsvc.PaneLevel, "target pane ID required", "End a pane, and its programs. target is required."),
	}
}

type axisIn struct {
	Direction string `json:"direction" enum:"horizontal,vertical" default:"vertical" desc:"horizontal is side by side"`
}

func (in axisIn) spec() tmuxsvc.SplitSpec {
	if in.Direction == "horizontal" {
		return tmuxsvc.SplitSpec{Side: tmuxsvc.Right, Select: true}
	}
	return tmuxsvc.SplitSpec{Side: tmuxsvc.Down, Select: true}
}

type splitPaneIn struct {
	targetIn
	axisIn
	Size int `json:"size" default:"50" desc:"The new pane's share, in percent"`
	directoryIn
}

func (d py) splitPane(ctx context.Context, ref core.Ref, in splitPaneIn) (any, error) {
	spec := in.spec()
	if in.Size > 0 && in.Size != 50 { // tmux's own half gives the odd row to the old pane
		spec.Size, spec.Percent = in.Size, true
	}
	pane, err := d.core.Layout.Split(ctx, ref, spec, in.start())
	if err != nil {
		return nil, err
	}
	ref = ref.To(pane.ID.Target())
	dialect.AwaitProgram(ctx, d.core, ref)
	return d.describePane(ctx, ref)
}

type sideIn struct {
	targetIn
	Direction string `json:"direction" desc:"left, right, up or down"`
}

// side reads only the first letter, and is empty for any other word.
func (in sideIn) side() tmuxsvc.Direction {
	for _, side := range []tmuxsvc.Direction{tmuxsvc.Left, tmuxsvc.Right, tmuxsvc.Up, tmuxsvc.Down} {
		if strings.HasPrefix(strings.ToLower(strings.TrimSpace(in.Direction)), string(side[:1])) {
			return side
		}
	}
	return ""
}

func (d py) selectPane(ctx context.Context, ref core.Ref, in sideIn) (any, error) {
	_, err := d.core.Layout.SelectPane(ctx, ref, in.side())
	return struct {
		done
		Direction string `json:"direction"`
	}{newDone("selected", ref), in.Direction}, err
}

type resizePaneIn struct {
	sideIn
	Adjustment int `json:"adjustment" default:"5" desc:"Cells by which the border moves"`
	Width      int `json:"width" default:"0"`
	Height     int `json:"height" default:"0"`
}

func (d py) resizePane(ctx context.Context, ref core.Ref, in resizePaneIn) (any, error) {
	_, err := d.core.Layout.ResizePane(ctx, ref, tmuxsvc.Resize{
		Width: max(in.Width, 0), Height: max(in.Height, 0), Toward: in.side(), Cells: in.Adjustment,
	})
	return newDone("resized", ref), err
}

func (d py) zoomPane(ctx context.Context, ref core.Ref, _ targetIn) (any, error) {
	_, err := d.core.Layout.Zoom(ctx, ref, nil)
	return newDone("zoomed_toggled", ref), err
}

type pairIn struct {
	targetIn
	ToPane tmuxsvc.Target `json:"to_pane" desc:"The other pane"`
}

type pairOut struct {
	done
	ToPane tmuxsvc.Target `json:"to_pane"`
}

func (d py) swapPanes(ctx context.Context, ref core.Ref, in pairIn) (any, error) {
	_, err := d.core.Layout.SwapPanes(ctx, ref, in.ToPane, true)
	return pairOut{newDone("swapped", ref), in.ToPane}, err
}

type movePaneIn struct {
	pairIn
	axisIn
}

func (d py) movePane(ctx context.Context, ref core.Ref, in movePaneIn) (any, error) {
	_, err := d.core.Layout.JoinPane(ctx, ref, in.ToPane, in.spec())
	return pairOut{newDone("moved", ref), in.ToPane}, err
}

type breakPaneIn struct {
	targetIn
	Select bool `json:"select" default:"false" desc:"Make the new window current"`
}

func (d py) breakPane(ctx context.Context, ref core.Ref, in breakPaneIn) (any, error) {
	_, err := d.core.Layout.BreakPane(ctx, ref, tmuxsvc.WindowSpec{Select: in.Select})
	return newDone("broken", ref), err
}

type setLayoutIn struct {
	targetIn
	Layout string `json:"layout" enum:"even-horizontal,even-vertical,main-horizontal,main-vertical,tiled" default:"tiled"`
}

func (d py) setLayout(ctx context.Context, ref core.Ref, in setLayoutIn) (any, error) {
	_, err := d.core.Layout.Arrange(ctx, ref, in.Layout)
	return struct {
		done
		Layout string `json:"layout"`
	}{newDone("layout_set", ref), in.Layout}, err
}
