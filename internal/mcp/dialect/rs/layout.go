package rs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/resources"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *rs) layoutTools() []tool {
	return []tool{{
		name: "move-window", doing: "moving window", groups: policy.Move, handler: mcpserver.Typed(d.moveWindow),
		description: "Move a window to another session, or another index.",
	}, {
		name: "select-window", doing: "selecting window", groups: policy.Move, handler: mcpserver.Typed(d.selectWindow),
		description: "Make a window its session's current one.",
	}, {
		name: "select-pane", doing: "selecting pane", groups: policy.Move, handler: mcpserver.Typed(d.selectPane),
		description: "Make a pane its window's active one.",
	}, {
		name: "resize-pane", doing: "resizing pane", groups: policy.Move, handler: mcpserver.Typed(d.resizePane),
		description: "Give a pane a width or a height, or move its border in a direction.",
	}, {
		name: "zoom-pane", doing: "zooming pane", groups: policy.Move, handler: mcpserver.Typed(d.zoomPane),
		description: "Let a pane fill its window, or undo that.",
	}, {
		name: "select-layout", doing: "selecting layout", groups: policy.Move, hints: mcpserver.Idempotent, handler: mcpserver.Typed(d.selectLayout),
		description: "Lay out a window's panes.",
	}, {
		name: "join-pane", doing: "joining pane", groups: policy.Move, handler: mcpserver.Typed(d.joinPane),
		description: "Move the source pane to below the target pane.",
	}, {
		name: "break-pane", doing: "breaking pane", groups: policy.Move, handler: mcpserver.Typed(d.breakPane),
		description: "Move a pane to a window of its own, and get that window.",
	}, {
		name: "swap-pane", doing: "swapping pane", groups: policy.Move, handler: mcpserver.Typed(d.swapPane),
		description: "Exchange the places of two panes.",
	}, {
		name: "set-synchronize-panes", doing: "setting synchronize-panes", groups: policy.Move, hints: mcpserver.Idempotent, handler: mcpserver.Typed(d.synchronize),
		description: "Set whether keys sent to one pane of a window reach all of its panes.",
	}}
}

type moveWindowIn struct {
	windowIn
	Session id   `json:"targetSessionId" required:"true" desc:"The session to move it to"`
	Index   *int `json:"targetIndex" min:"0" desc:"Its index there; by default the first free one"`
}

func (d *rs) moveWindow(ctx context.Context, in moveWindowIn) (string, error) {
	index := -1
	if in.Index != nil {
		index = *in.Index
	}
	_, err := d.core.Layout.MoveWindow(ctx, d.window(in.windowIn), tmuxsvc.Target(in.Session), index)
	return fmt.Sprintf("Window %s moved to session %s", in.Window, in.Session), err
}

func (d *rs) selectWindow(ctx context.Context, in windowIn) (string, error) {
	_, err := d.core.Layout.SelectWindow(ctx, d.window(in), "")
	return fmt.Sprintf("Window %s selected", in.Window), err
}

func (d *rs) selectPane(ctx context.Context, in paneIn) (string, error) {
	_, err := d.core.Layout.SelectPane(ctx, d.pane(in), "")
	return fmt.Sprintf("Pane %s selected", in.Pane), err
}

type resizeIn struct {
	paneIn
	Direction string `json:"direction" desc:"left, right, up or down"`
	Amount    int    `json:"amount" default:"1" min:"0" desc:"Cells to move the border by"`
	Width     int    `json:"width" min:"0" desc:"Columns; overrides direction"`
	Height    int    `json:"height" min:"0" desc:"Rows; overrides direction"`
}

func (in resizeIn) size() (tmuxsvc.Resize, error) {
	if in.Width > 0 || in.Height > 0 {
		return tmuxsvc.Resize{Width: in.Width, Height: in.Height}, nil
	}
	direction := strings.ToLower(strings.TrimSpace(in.Direction))
	if direction == "" {
		return tmuxsvc.Resize{}, errors.New("give direction, width or height")
	}
	for _, side := range []tmuxsvc.Direction{tmuxsvc.Left, tmuxsvc.Right, tmuxsvc.Up, tmuxsvc.Down} {
		if direction == string(side) || direction == string(side[:1]) {
			return tmuxsvc.Resize{Toward: side, Cells: in.Amount}, nil
		}
	}
	return tmuxsvc.Resize{}, fmt.Errorf("unknown resize direction: %.40s; use left, right, up or down", in.Direction)
}

func (d *rs) resizePane(ctx context.Context, in resizeIn) (string, error) {
	size, err := in.size()
	if err == nil {
		_, err = d.core.Layout.ResizePane(ctx, d.pane(in.paneIn), size)
	}
	return fmt.Sprintf("Pane %s resized", in.Pane), err
}

func (d *rs) zoomPane(ctx context.Context, in paneIn) (string, error) {
	_, err := d.core.Layout.Zoom(ctx, d.pane(in), nil)
	return fmt.Sprintf("Pane %s zoom toggled", in.Pane), err
}

type layoutIn struct {
	windowIn
	Layout id `json:"layout" required:"true" desc:"even-horizontal, even-vertical, main-horizontal, main-vertical, tiled, or the layout in a window's info"`
}

func (d *rs) selectLayout(ctx context.Context, in layoutIn) (string, error) {
	_, err := d.core.Layout.Arrange(ctx, d.window(in.windowIn), string(in.Layout))
	return fmt.Sprintf("Window %s layout set to %s", in.Window, in.Layout), err
}

type panePairIn struct {
	Source id `json:"sourcePaneId" required:"true"`
	Target id `json:"targetPaneId" required:"true"`
	socketIn
}

func (d *rs) joinPane(ctx context.Context, in panePairIn) (string, error) {
	_, err := d.core.Layout.JoinPane(ctx, d.ref(in.socketIn, in.Source), tmuxsvc.Target(in.Target), tmuxsvc.SplitSpec{Select: true})
	return fmt.Sprintf("Pane %s joined into %s", in.Source, in.Target), err
}

func (d *rs) swapPane(ctx context.Context, in panePairIn) (string, error) {
	_, err := d.core.Layout.SwapPanes(ctx, d.ref(in.socketIn, in.Source), tmuxsvc.Target(in.Target), true)
	return fmt.Sprintf("Pane %s swapped with %s", in.Source, in.Target), err
}

type breakIn struct {
	paneIn
	Name string `json:"name" desc:"The new window's name"`
}

func (d *rs) breakPane(ctx context.Context, in breakIn) (resources.Window, error) {
	ref := d.pane(in.paneIn)
	pane, err := d.core.Layout.BreakPane(ctx, ref, tmuxsvc.WindowSpec{Name: in.Name, Select: true})
	if err == nil {
		pane, err = d.core.Layout.Find(ctx, ref.To(pane.ID.Target()), tmuxsvc.WindowLevel)
	}
	return windowOfPane(pane), err
}

type synchronizeIn struct {
	windowIn
	Enabled bool `json:"enabled" required:"true"`
}

func (d *rs) synchronize(ctx context.Context, in synchronizeIn) (string, error) {
	_, err := d.core.Layout.Synchronize(ctx, d.window(in.windowIn), in.Enabled)
	return fmt.Sprintf("Window %s synchronize-panes set to %t", in.Window, in.Enabled), err
}
