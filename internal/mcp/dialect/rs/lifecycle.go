package rs

import (
	"context"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/resources"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *rs) lifecycleTools() []tool {
	return []tool{{
		name: "create-session", doing: "creating session", groups: policy.Create, handler: mcpserver.Typed(d.createSession), noOutputSchema: true,
		description: "Create a detached session, and start the server if need be. list-windows and list-panes then give its first pane.",
	}, {
		name: "create-window", doing: "creating window", groups: policy.Create, handler: mcpserver.Typed(d.createWindow), noOutputSchema: true,
		description: "Add a window to a session, and make it current. list-panes then gives its pane.",
	}, {
		name: "split-pane", doing: "splitting pane", groups: policy.Split, handler: mcpserver.Typed(d.splitPane), noOutputSchema: true,
		description: "Split a pane, and get the new one, which becomes active.",
	}, {
		name: "kill-session", doing: "killing session", groups: policy.Kill, hints: mcpserver.Destructive, handler: mcpserver.Typed(d.killSession),
		description: "End a session and all that runs in it.",
	}, {
		name: "kill-window", doing: "killing window", groups: policy.Kill, hints: mcpserver.Destructive, handler: mcpserver.Typed(d.killWindow),
		description: "End a window and all that runs in it.",
	}, {
		name: "kill-pane", doing: "killing pane", groups: policy.Kill, hints: mcpserver.Destructive, handler: mcpserver.Typed(d.killPane),
		description: "End a pane and all that runs in it.",
	}, {
		name: "detach-client", doing: "detaching client", groups: policy.Kill, hints: mcpserver.Destructive, handler: mcpserver.Typed(d.detachClient),
		description: "Disconnect a person's terminal. Their session runs on.",
	}, {
		name: "rename-session", doing: "renaming session", groups: policy.Rename, hints: mcpserver.Idempotent, handler: mcpserver.Typed(d.renameSession),
		description: "Give a session another name.",
	}, {
		name: "rename-window", doing: "renaming window", groups: policy.Rename, hints: mcpserver.Idempotent, handler: mcpserver.Typed(d.renameWindow),
		description: "Give a window another name.",
	}, {
		name: "rename-pane", doing: "renaming pane", groups: policy.Rename, hints: mcpserver.Idempotent, handler: mcpserver.Typed(d.renamePane),
		description: "Set a pane's title.",
	}}
}

func (d *rs) createSession(ctx context.Context, in sessionNameIn) (resources.Session, error) {
	pane, err := d.core.Layout.NewSession(ctx, d.server(in.socketIn), tmuxsvc.SessionSpec{Name: string(in.Name)}, core.Start{})
	return resources.Session{ID: pane.Session, Name: pane.SessionName, Windows: 1}, err
}

func windowOfPane(pane tmuxsvc.Pane) resources.Window {
	return resources.Window{ID: pane.Window, Name: pane.WindowName, Active: pane.WindowActive, Session: pane.Session}
}

type namedSessionIn struct {
	sessionIn
	Name string `json:"name" required:"true" desc:"The new name"`
}

func (d *rs) createWindow(ctx context.Context, in namedSessionIn) (resources.Window, error) {
	pane, err := d.core.Layout.NewWindow(ctx, d.session(in.sessionIn), tmuxsvc.WindowSpec{Name: in.Name, Select: true}, core.Start{})
	return windowOfPane(pane), err
}

type splitIn struct {
	paneIn
	Direction string `json:"direction" default:"vertical" desc:"horizontal puts the panes side by side, and vertical one above the other"`
	Size      int    `json:"size" min:"0" desc:"The new pane's share, in percent from 1 to 99"`
}

func (d *rs) splitPane(ctx context.Context, in splitIn) (resources.Pane, error) {
	spec := tmuxsvc.SplitSpec{Select: true}
	direction := strings.ToLower(strings.TrimSpace(in.Direction))
	if direction == "horizontal" || direction == "h" {
		spec.Side = tmuxsvc.Right
	}
	if in.Size > 0 && in.Size < 100 {
		spec.Size, spec.Percent = in.Size, true
	}
	pane, err := d.core.Layout.Split(ctx, d.pane(in.paneIn), spec, core.Start{})
	return resources.PaneOf(pane), err
}

func (d *rs) killSession(ctx context.Context, in sessionIn) (string, error) {
	_, err := d.core.Layout.Kill(ctx, d.session(in), tmuxsvc.SessionLevel)
	return fmt.Sprintf("Session %s has been killed", in.Session), err
}

func (d *rs) killWindow(ctx context.Context, in windowIn) (string, error) {
	_, err := d.core.Layout.Kill(ctx, d.window(in), tmuxsvc.WindowLevel)
	return fmt.Sprintf("Window %s has been killed", in.Window), err
}

func (d *rs) killPane(ctx context.Context, in paneIn) (string, error) {
	_, err := d.core.Layout.Kill(ctx, d.pane(in), tmuxsvc.PaneLevel)
	return fmt.Sprintf("Pane %s has been killed", in.Pane), err
}

type clientIn struct {
	TTY id `json:"clientTty" required:"true" desc:"A tty from list-clients"`
	socketIn
}

func (d *rs) detachClient(ctx context.Context, in clientIn) (string, error) {
	return fmt.Sprintf("Client %s detached", in.TTY), d.core.People.Detach(ctx, d.ref(in.socketIn, ""), string(in.TTY))
}

func (d *rs) renameSession(ctx context.Context, in namedSessionIn) (string, error) {
	_, err := d.core.Layout.RenameSession(ctx, d.session(in.sessionIn), in.Name)
	return fmt.Sprintf("Session %s renamed to %s", in.Session, in.Name), err
}

type renameWindowIn struct {
	windowIn
	Name string `json:"name" required:"true" desc:"The new name"`
}

func (d *rs) renameWindow(ctx context.Context, in renameWindowIn) (string, error) {
	_, err := d.core.Layout.RenameWindow(ctx, d.window(in.windowIn), in.Name)
	return fmt.Sprintf("Window %s renamed to %s", in.Window, in.Name), err
}

type renamePaneIn struct {
	paneIn
	Title string `json:"title" required:"true" desc:"The new title"`
}

func (d *rs) renamePane(ctx context.Context, in renamePaneIn) (string, error) {
	_, err := d.core.Layout.SetTitle(ctx, d.pane(in.paneIn), in.Title)
	return fmt.Sprintf("Pane %s title set to %s", in.Pane, in.Title), err
}
