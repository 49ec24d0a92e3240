package rs

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/resources"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *rs) listTools() []tool {
	return []tool{{
		name: "socket-for-path", groups: policy.Socket, handler: mcpserver.Typed(socketForPath),
		description: "Get a socket path that is always the same for one project directory. Pass it as socket to give that project its own tmux server.",
	}, {
		name: "list-sessions", doing: "listing sessions", groups: policy.List, handler: mcpserver.Typed(d.listSessions),
		description: "List the sessions. It fails until the server has one.",
	}, {
		// A miss has no structured content, which strict clients demand of a tool with a schema.
		name: "find-session", doing: "finding session", groups: policy.List, handler: mcpserver.Typed(d.findSession), noOutputSchema: true,
		description: "Look a session up by its exact name.",
	}, {
		name: "get-current-session", doing: "getting current session", groups: policy.List, handler: mcpserver.Typed(d.currentSession), noOutputSchema: true,
		description: "Get the session that this program runs in or, outside tmux, the one last used.",
	}, {
		name: "list-windows", doing: "listing windows", groups: policy.List, handler: mcpserver.Typed(d.listWindows),
		description: "List a session's windows.",
	}, {
		name: "list-panes", doing: "listing panes", groups: policy.List, handler: mcpserver.Typed(d.listPanes),
		description: "List a window's panes.",
	}, {
		name: "list-clients", doing: "listing clients", groups: policy.List, handler: mcpserver.Typed(d.listClients),
		description: "List the terminals that people have attached.",
	}, {
		name: "capture-pane", doing: "capturing pane", groups: policy.Capture, handler: mcpserver.Typed(d.capturePane),
		description: "Read a pane's screen and recent history. For a command's result, use get-command-result.",
	}}
}

type pathIn struct {
	Path string `json:"path" required:"true" desc:"The project's directory"`
}

func socketForPath(_ context.Context, in pathIn) (string, error) {
	path := strings.TrimSpace(in.Path)
	if path == "" {
		return "", verbatim("path is required")
	}
	hash := fnv.New64a()
	hash.Write([]byte(cmp.Or(strings.TrimRight(path, "/"), "/")))
	return fmt.Sprintf("/tmp/%016x.sock", hash.Sum64()), nil
}

type sessionList struct {
	Sessions []resources.Session `json:"sessions"`
}

func (d *rs) listSessions(ctx context.Context, in socketIn) (sessionList, error) {
	sessions, err := d.core.Layout.Sessions(ctx, d.server(in))
	return sessionList{resources.Each(sessions, resources.SessionOf)}, err
}

type sessionNameIn struct {
	Name id `json:"name" required:"true" desc:"The session's name"`
	socketIn
}

type foundSession struct {
	resources.Session
	name id
}

func (f foundSession) Shape(result *mcpserver.Result) {
	if f.ID.IsZero() {
		*result = mcpserver.Result{Content: []mcpserver.Content{mcpserver.Text("Session not found: " + string(f.name))}}
	}
}

func (d *rs) findSession(ctx context.Context, in sessionNameIn) (foundSession, error) {
	found := foundSession{name: in.Name}
	sessions, err := core.OrNone(d.core.Layout.Sessions(ctx, d.server(in.socketIn)))
	if err != nil {
		return found, err
	}
	if i := slices.IndexFunc(sessions, func(s tmuxsvc.Session) bool { return s.Name == string(in.Name) }); i >= 0 {
		found.Session = resources.SessionOf(sessions[i])
	} else if _, err := d.core.Layout.Find(ctx, d.ref(in.socketIn, in.Name), tmuxsvc.SessionLevel); is[*policy.Denial](err) {
		return found, err
	}
	return found, nil
}

func (d *rs) currentSession(ctx context.Context, in socketIn) (resources.Session, error) {
	ref := d.ref(in, "")
	if own := d.core.Servers.OwnPane(ctx, ref.Server); !own.IsZero() {
		ref.Target = own.Target()
	}
	view, err := d.core.Layout.Describe(ctx, ref, tmuxsvc.SessionLevel)
	return resources.SessionOf(view.Session), err
}

type windowList struct {
	Windows []resources.Window `json:"windows"`
}

func (d *rs) listWindows(ctx context.Context, in sessionIn) (windowList, error) {
	ref := d.session(in)
	pane, err := d.core.Layout.Find(ctx, ref, tmuxsvc.SessionLevel)
	if err != nil {
		return windowList{}, err
	}
	windows, err := d.core.Layout.Windows(ctx, ref.Server)
	windows = slices.DeleteFunc(windows, func(w tmuxsvc.Window) bool { return w.Session != pane.Session })
	return windowList{resources.Each(windows, resources.WindowOf)}, err
}

type paneList struct {
	Panes []resources.Pane `json:"panes"`
}

func (d *rs) listPanes(ctx context.Context, in windowIn) (paneList, error) {
	panes, err := d.core.Layout.PanesIn(ctx, d.window(in), tmuxsvc.WindowLevel)
	return paneList{resources.Each(panes, resources.PaneOf)}, err
}

type clientList struct {
	Clients []resources.Client `json:"clients"`
}

func (d *rs) listClients(ctx context.Context, in socketIn) (clientList, error) {
	clients, err := d.core.People.Clients(ctx, d.server(in))
	return clientList{resources.Each(clients, resources.ClientOf)}, err
}

type captureIn struct {
	paneIn
	Lines  int  `json:"lines" default:"200" min:"0" desc:"Rows of history to read besides the screen"`
	Start  *int `json:"start" desc:"The first row, in place of lines: 0 is the top of the screen, and history is negative"`
	End    *int `json:"end" desc:"The last row, counted like start"`
	Colors bool `json:"colors" desc:"Keep ANSI colours"`
	Join   bool `json:"join" desc:"Rejoin wrapped lines"`
}

func (d *rs) capturePane(ctx context.Context, in captureIn) (string, error) {
	rows := tmuxsvc.CaptureOptions{End: in.End, Escapes: in.Colors, Join: in.Join}
	if in.Start != nil {
		rows.Start = *in.Start
	} else if in.End == nil {
		rows.Start = -in.Lines
	}
	d.noteScreen(ctx, d.pane(in.paneIn))
	screen, err := d.core.Panes.Capture(ctx, d.pane(in.paneIn), rows)
	return cmp.Or(strings.TrimSpace(screen.Text), "No content captured"), err
}
