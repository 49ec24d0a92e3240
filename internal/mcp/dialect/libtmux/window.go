package libtmux

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) windowTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		alwaysLoaded(readonly.tool("list_windows", policy.List, mcpserver.Typed(d.listWindows),
			"List the windows of a session, or of the whole server. For what they show, use search_panes.")),
		readonly.tool("get_window_info", policy.List, withTarget(d, d.getWindowInfo), "Describe a window."),
		creating.tool("create_window", policy.Create, withTarget(d, d.createWindow), "Create a window in a session."),
		mutating.tool("select_window", policy.Move, withTarget(d, d.selectWindow), "Make a window its session's current one, by id, index or direction."),
		mutating.tool("rename_window", policy.Rename, withTarget(d, d.renameWindow), "Rename a window."),
		mutating.tool("select_layout", policy.Move, withTarget(d, d.selectLayout), "Lay out a window's panes."),
		mutating.tool("resize_window", policy.Move, withTarget(d, d.resizeWindow), "Resize a window, which then keeps that size whoever attaches."),
		mutating.tool("move_window", policy.Move, withTarget(d, d.moveWindow), "Move a window to another index or session."),
		destructive.tool("kill_window", policy.Kill, withTarget(d, d.killWindow), "End a window, and every program in it."),
	}
}

// sides translates the directions in which something new is placed.
var sides = map[string]tmuxsvc.Direction{
	"before": tmuxsvc.Left, "after": tmuxsvc.Right,
	"left": tmuxsvc.Left, "right": tmuxsvc.Right, "above": tmuxsvc.Up, "below": tmuxsvc.Down,
}

type listWindowsIn struct {
	sessionIn
	filtersIn
}

func (d *libtmux) listWindows(ctx context.Context, in listWindowsIn) ([]window, error) {
	f, err := in.parse()
	var within resolved
	if err == nil && in.given() {
		within, err = d.find(ctx, in.selector())
	}
	if err != nil {
		return nil, err
	}
	all, err := core.OrNone(d.core.Layout.Windows(ctx, d.server(in.SocketName), f.variables()...))
	windows := []window{}
	for _, w := range all {
		inSession := !in.given() || w.Session == within.pane.Session
		record := windowOf(w)
		if inSession && f.accepts(record, w.Variables) {
			windows = append(windows, record)
		}
	}
	return windows, err
}

func (d *libtmux) getWindowInfo(ctx context.Context, target resolved, _ windowIn) (window, error) {
	return d.window(ctx, target.Ref)
}

// currentWindow refers to whichever window is now current in the target's session.
func (s resolved) currentWindow() core.Ref { return s.To(s.pane.Session.Target()) }

type createWindowIn struct {
	sessionIn
	WindowName string `json:"window_name"`
	Attach     bool   `json:"attach" default:"false" desc:"Make it the current window"`
	Direction  string `json:"direction" enum:"before,after" desc:"Beside the current window, not at the first free index"`
	spawnIn
}

func (d *libtmux) createWindow(ctx context.Context, target resolved, in createWindowIn) (window, error) {
	start, err := in.start("")
	if err != nil {
		return window{}, err
	}
	spec := tmuxsvc.WindowSpec{Name: in.WindowName, Select: in.Attach, Side: sides[in.Direction]}
	return describeAfter(ctx, target.Server, d.window)(d.core.Layout.NewWindow(ctx, target.currentWindow(), spec, start))
}

type selectWindowIn struct {
	windowIn
	Direction tmuxsvc.Direction `json:"direction" enum:"next,previous,last"`
}

func (in selectWindowIn) check() error {
	if in.WindowID == "" && in.WindowIndex == "" && in.Direction == "" {
		return refuse("Provide window_id, window_index, or direction.")
	}
	return nil
}

func (d *libtmux) selectWindow(ctx context.Context, target resolved, in selectWindowIn) (window, error) {
	ref, step := target.currentWindow(), in.Direction
	if in.WindowID != "" || in.WindowIndex != "" {
		ref, step = target.Ref, ""
	}
	if _, err := d.core.Layout.SelectWindow(ctx, ref, step); err != nil {
		return window{}, err
	}
	return d.window(ctx, target.currentWindow())
}

type renameWindowIn struct {
	NewName string `json:"new_name" required:"true"`
	windowIn
}

func (d *libtmux) renameWindow(ctx context.Context, target resolved, in renameWindowIn) (window, error) {
	return describeAfter(ctx, target.Server, d.window)(d.core.Layout.RenameWindow(ctx, target.Ref, in.NewName))
}

type selectLayoutIn struct {
	Layout string `json:"layout" required:"true" desc:"even-horizontal, even-vertical, main-horizontal, main-vertical, tiled, or a window_layout"`
	windowIn
}

func (d *libtmux) selectLayout(ctx context.Context, target resolved, in selectLayoutIn) (window, error) {
	return describeAfter(ctx, target.Server, d.window)(d.core.Layout.Arrange(ctx, target.Ref, in.Layout))
}

type sizeIn struct {
	Height *int `json:"height"`
	Width  *int `json:"width"`
}

func (in sizeIn) resize() tmuxsvc.Resize {
	side := func(cells *int) int {
		if cells == nil {
			return 0
		}
		return cmp.Or(*cells, -1) // zero is refused too
	}
	return tmuxsvc.Resize{Width: side(in.Width), Height: side(in.Height)}
}

type resizeWindowIn struct {
	windowIn
	sizeIn
}

func (d *libtmux) resizeWindow(ctx context.Context, target resolved, in resizeWindowIn) (window, error) {
	if in.sizeIn == (sizeIn{}) {
		return d.window(ctx, target.Ref)
	}
	return describeAfter(ctx, target.Server, d.window)(d.core.Layout.ResizeWindow(ctx, target.Ref, in.resize()))
}

type moveWindowIn struct {
	windowIn
	Index   string         `json:"destination_index" desc:"Empty for the first free one"`
	Session tmuxsvc.Target `json:"destination_session" desc:"A name or an id; empty for the window's own"`
}

func (d *libtmux) moveWindow(ctx context.Context, target resolved, in moveWindowIn) (window, error) {
	index, err := strconv.Atoi(cmp.Or(strings.TrimSpace(in.Index), "-1"))
	if err != nil {
		return window{}, errors.New("destination_index must be a whole number, or empty")
	}
	to := cmp.Or(in.Session, target.pane.Session.Target())
	return describeAfter(ctx, target.Server, d.window)(d.core.Layout.MoveWindow(ctx, target.Ref, to, index))
}

type killWindowIn struct {
	WindowID string `json:"window_id" required:"true" desc:"As in @2"`
	socketIn
}

func (in killWindowIn) selector() selector {
	return selector{level: tmuxsvc.WindowLevel, socket: in.SocketName, windowID: cmp.Or(in.WindowID, `""`)}
}

func (d *libtmux) killWindow(ctx context.Context, target resolved, in killWindowIn) (string, error) {
	_, err := d.core.Layout.Kill(ctx, target.Ref, tmuxsvc.WindowLevel)
	return "Window killed: " + in.WindowID, err
}
