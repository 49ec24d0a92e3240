package resources

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

const (
	serverURI  = "tmux://server/info"
	clientsURI = "tmux://clients"
)

func ref(target string) core.Ref { return core.Ref{Target: tmuxsvc.Target(target)} }

type serverInfo struct {
	// Socket is empty for a sandbox, whose own is not for use from outside.
	Socket  string  `json:"default_socket"`
	SSH     *string `json:"ssh"`
	Sandbox string  `json:"sandbox,omitempty"`
}

func (p provider) serverInfo(ctx context.Context, _ mcpserver.Variables) (serverInfo, error) {
	server, err := p.core.Servers.Default(ctx)
	info := serverInfo{Socket: server.Socket(), Sandbox: server.Sandbox()}
	if server.Host() != "" {
		info.SSH = new(server.Host())
	}
	return info, err
}

type paneInfo struct {
	Pane
	Session tmuxsvc.SessionID `json:"session_id"`
	Path    string            `json:"current_path"`
	Command string            `json:"current_command"`
	Width   int               `json:"width"`
	Height  int               `json:"height"`
	PID     *int              `json:"pid"`
	InMode  bool              `json:"in_mode"`
}

func (p provider) paneInfo(ctx context.Context, v mcpserver.Variables) (paneInfo, error) {
	pane, err := p.core.Layout.Find(ctx, ref(v["paneId"]), tmuxsvc.PaneLevel)
	return paneInfo{PaneOf(pane), pane.Session, pane.Cwd, pane.Command, pane.Width, pane.Height, knownPID(pane.PID), pane.InMode}, err
}

type windowInfo struct {
	Window
	Layout     string         `json:"layout"`
	Panes      int            `json:"panes"`
	Width      int            `json:"width"`
	Height     int            `json:"height"`
	Zoomed     bool           `json:"zoomed"`
	ActivePane tmuxsvc.PaneID `json:"active_pane_id"`
}

func (p provider) windowInfo(ctx context.Context, v mcpserver.Variables) (windowInfo, error) {
	view, err := p.core.Layout.Describe(ctx, ref(v["windowId"]), tmuxsvc.WindowLevel)
	w := view.Window
	return windowInfo{WindowOf(w), w.Layout, w.Panes, w.Width, w.Height, w.Zoomed, w.ActivePane}, err
}

type sessionTree struct {
	Session Session      `json:"session"`
	Windows []windowTree `json:"windows"`
}

type windowTree struct {
	Window Window `json:"window"`
	Panes  []Pane `json:"panes"`
}

func (p provider) sessionTree(ctx context.Context, v mcpserver.Variables) (sessionTree, error) {
	view, err := p.core.Layout.Describe(ctx, ref(v["sessionId"]), tmuxsvc.SessionLevel)
	if err != nil {
		return sessionTree{}, err
	}
	all, err := p.layout(ctx)
	tree := sessionTree{SessionOf(view.Session), []windowTree{}}
	for _, window := range all[view.Session.ID] {
		if window.allVisible() {
			tree.Windows = append(tree.Windows, windowTree{WindowOf(window.Window), Each(window.visible, PaneOf)})
		}
	}
	return tree, err
}

func (p provider) clientList(ctx context.Context, _ mcpserver.Variables) ([]Client, error) {
	clients, err := core.OrNone(p.core.People.Clients(ctx, core.Address{}))
	return Each(clients, ClientOf), err
}
