package py

import (
	"context"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d py) windowTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		read.tool("list_windows", policy.List, handle(d, d.listWindows), "List the windows of the target's session, or of every session."),
		standard.tool("create_window", policy.Create, handle(d, d.createWindow), "Create a window in the target's session; session:index chooses its index."),
		full.tool("rename_window", policy.Rename, handle(d, d.renameWindow), "Rename the target's window."),
		standard.tool("select_window", policy.Move, handle(d, d.selectWindow),
			"Make the target's window the current one of its session. target is required."),
		full.tool("move_window", policy.Move, handle(d, d.moveWindow), "Move the target's window to another session or index."),
		d.killTool("kill_window", tmuxsvc.WindowLevel, "target window ID required", "End the target's window, and every program in it. target is required."),
	}
}

type window struct {
	ID      tmuxsvc.WindowID  `json:"id"`
	Index   int               `json:"index"`
	Name    string            `json:"name"`
	Active  bool              `json:"active"`
	Panes   int               `json:"panes_count"`
	Session tmuxsvc.SessionID `json:"session_id"`
}

func windowOf(w tmuxsvc.Window) window {
	return window{w.ID, w.Index, w.Name, w.Active, w.Panes, w.Session}
}

type listWindowsIn struct {
	targetIn
	AllSessions bool `json:"all_sessions" default:"false"`
}

func (d py) listWindows(ctx context.Context, ref core.Ref, in listWindowsIn) (_ any, err error) {
	var at tmuxsvc.Pane
	if !in.AllSessions {
		at, err = d.core.Layout.Find(ctx, ref, tmuxsvc.SessionLevel)
	}
	var windows []tmuxsvc.Window
	if err == nil {
		windows, err = d.core.Layout.Windows(ctx, ref.Server)
	}
	return records(windows, err, windowOf, func(w tmuxsvc.Window) bool { return in.AllSessions || w.Session == at.Session })
}

type createWindowIn struct {
	targetIn
	Name string `json:"name"`
	directoryIn
	Select bool `json:"select" default:"true" desc:"Make it the current window"`
}

func (d py) createWindow(ctx context.Context, ref core.Ref, in createWindowIn) (any, error) {
	spec := tmuxsvc.WindowSpec{Name: in.Name, Select: in.Select}
	session, window, _ := strings.Cut(string(ref.Target), ":")
	if index, err := strconv.ParseUint(window, 10, 31); err == nil {
		ref.Target, spec.Index = tmuxsvc.Target(session), new(int(index))
	}
	pane, err := d.core.Layout.NewWindow(ctx, ref, spec, in.start())
	if err != nil {
		return nil, err
	}
	view, err := d.core.Layout.Describe(ctx, ref.To(pane.ID.Target()), tmuxsvc.WindowLevel)
	return windowOf(view.Window), err
}

func (d py) renameWindow(ctx context.Context, ref core.Ref, in renameIn) (any, error) {
	if in.NewName == "" {
		return nil, soft("new_name cannot be empty")
	}
	_, err := d.core.Layout.RenameWindow(ctx, ref, in.NewName)
	return struct {
		status
		NewName string `json:"new_name"`
	}{status{"renamed"}, in.NewName}, err
}

func (d py) selectWindow(ctx context.Context, ref core.Ref, _ targetIn) (any, error) {
	if ref.Target == "" {
		return nil, soft("target window required")
	}
	_, err := d.core.Layout.SelectWindow(ctx, ref, "")
	return newDone("selected", ref), err
}

type moveWindowIn struct {
	targetIn
	ToSession tmuxsvc.Target `json:"to_session" desc:"Empty for the window's own"`
	ToIndex   int            `json:"to_index" default:"-1" desc:"Negative for the first free one"`
}

func (d py) moveWindow(ctx context.Context, ref core.Ref, in moveWindowIn) (any, error) {
	session, destination := in.ToSession, string(in.ToSession)
	if in.ToIndex >= 0 {
		destination = strings.TrimPrefix(destination+":"+strconv.Itoa(in.ToIndex), ":")
	}
	if session == "" {
		pane, err := d.core.Layout.Find(ctx, ref, tmuxsvc.WindowLevel)
		if err != nil {
			return nil, err
		}
		session = pane.Session.Target()
	}
	_, err := d.core.Layout.MoveWindow(ctx, ref, session, in.ToIndex)
	return struct {
		done
		Destination string `json:"destination"`
	}{newDone("moved", ref), destination}, err
}
