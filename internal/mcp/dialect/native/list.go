package native

import (
	"context"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

const (
	listedCommands = 100
	listedText     = 200
)

type listIn struct {
	Kind string `json:"kind" enum:"panes,commands,buffers,clients,servers,ports,requests" default:"panes"`
	targetIn
}

// listOut holds one list, which is there even when it is empty.
type listOut struct {
	Panes    *[]paneEntry    `json:"panes,omitempty"`
	Commands *[]commandEntry `json:"commands,omitempty"`
	Buffers  *[]bufferEntry  `json:"buffers,omitempty"`
	Clients  *[]clientEntry  `json:"clients,omitempty"`
	Servers  *[]serverEntry  `json:"servers,omitempty"`
	Ports    *[]portEntry    `json:"ports,omitempty"`
	Requests *[]requestEntry `json:"requests,omitempty"`
	Notes    []string        `json:"notes,omitempty"`
}

type paneEntry struct {
	ID         tmuxsvc.PaneID   `json:"id"`
	Session    string           `json:"session"`
	Window     tmuxsvc.WindowID `json:"window"`
	WindowName string           `json:"window_name"`
	Title      string           `json:"title"`
	Command    string           `json:"command"`
	Cwd        string           `json:"cwd"`
	Width      int              `json:"width"`
	Height     int              `json:"height"`
	Active     bool             `json:"active"`
	State      string           `json:"state"`
	Held       string           `json:"held,omitempty"`
}

type commandEntry struct {
	CommandID tracking.ID     `json:"command_id"`
	Command   string          `json:"command"`
	Status    tracking.Status `json:"status"`
	ExitCode  *int            `json:"exit_code,omitempty"`
	Pane      tmuxsvc.PaneID  `json:"pane"`
}

type bufferEntry struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

type clientEntry struct {
	Name     string `json:"name"`
	Session  string `json:"session"`
	ReadOnly bool   `json:"read_only"`
}

type serverEntry struct {
	Name    core.Address `json:"name"`
	Kind    string       `json:"kind"`
	Tier    sandbox.Tier `json:"tier"`
	Default bool         `json:"default"`
}

func (n native) listTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "list",
		Description: "List panes, recent commands, buffers, attached people, servers, open ports or requests. A target narrows panes and commands.",
		Policy:      policy.Tool{Groups: policy.List | policy.ListBuffers | policy.Results, Profile: policy.ProfileRead},
		Hints:       mcpserver.ReadOnly,
		Handler:     mcpserver.Typed(n.list),
	}
}

func (n native) list(ctx context.Context, in listIn) (out listOut, err error) {
	switch in.Kind {
	case "commands":
		commands, err := n.commands(ctx, in.ref())
		return listOut{Commands: entries(commands, func(c core.Command) commandEntry {
			return commandEntry{c.ID, termtext.Head(c.Text, listedText), c.Status, c.ExitCode, c.Pane}
		})}, err
	case "buffers":
		buffers, err := core.OrNone(n.core.Buffers.List(ctx, in.Server))
		return listOut{Buffers: entries(buffers, func(b tmuxsvc.Buffer) bufferEntry { return bufferEntry{b.Name, int64(b.Size)} })}, err
	case "clients":
		clients, err := core.OrNone(n.core.People.Clients(ctx, in.Server))
		return listOut{Clients: entries(clients, func(c tmuxsvc.Client) clientEntry { return clientEntry{c.Name, c.SessionName, c.ReadOnly} })}, err
	case "ports":
		return n.listPorts(ctx, in.Server)
	case "requests":
		return n.listRequests(ctx, in.Server)
	case "servers":
		servers, err := n.core.Servers.List(ctx)
		return listOut{Servers: entries(servers, func(s core.ServerEntry) serverEntry {
			return serverEntry{s.Address, s.Address.Kind(), s.Tier, s.Default}
		})}, err
	}
	panes, err := n.panes(ctx, in.ref())
	if err != nil {
		return out, err
	}
	turns, err := n.core.People.Holds(ctx, in.Server, panes)
	if err != nil {
		mcpserver.Warn(ctx, err.Error())
	}
	return listOut{Panes: entries(panes, func(p tmuxsvc.Pane) paneEntry { return describePane(p, turns[p.ID]) })}, nil
}

func entries[Record, Entry any](records []Record, convert func(Record) Entry) *[]Entry {
	converted := make([]Entry, len(records))
	for i, record := range records {
		converted[i] = convert(record)
	}
	return &converted
}

func (n native) panes(ctx context.Context, ref core.Ref) ([]tmuxsvc.Pane, error) {
	if ref.Target == "" {
		return core.OrNone(n.core.Layout.Panes(ctx, ref.Server))
	}
	return n.core.Layout.PanesIn(ctx, ref, ref.Target.Level())
}

func (n native) commands(ctx context.Context, ref core.Ref) ([]core.Command, error) {
	if ref.Target == "" {
		return n.core.Commands.List(ctx, ref.Server, listedCommands, nil)
	}
	panes, err := n.panes(ctx, ref)
	if err != nil {
		return nil, err
	}
	return n.core.Commands.List(ctx, ref.Server, listedCommands, func(cmd core.Command) bool {
		return slices.ContainsFunc(panes, func(pane tmuxsvc.Pane) bool { return pane.ID == cmd.Pane })
	})
}

func describePane(p tmuxsvc.Pane, turn core.HoldState) paneEntry {
	state := "running"
	switch {
	case p.Dead:
		state = "dead"
	case p.InMode:
		state = "copy_mode"
	case p.AlternateScreen:
		state = "full_screen"
	case tracking.IsShell(p.Command):
		state = "shell"
	}
	held := ""
	if turn.Taken {
		held = "by_person"
	} else if turn.Held {
		held = "for_person"
	}
	return paneEntry{p.ID, p.SessionName, p.Window, p.WindowName, p.Title, p.Command, p.Cwd, p.Width, p.Height, p.Active && p.WindowActive, state, held}
}
