package native

import (
	"cmp"
	"context"
	"errors"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

type createIn struct {
	Kind      string   `json:"kind" required:"true" enum:"session,window,pane,sandbox"`
	Name      string   `json:"name"`
	Cwd       string   `json:"cwd"`
	Command   string   `json:"command" desc:"In place of a shell"`
	Env       []string `json:"env" desc:"K=V pairs"`
	NoHistory bool     `json:"suppress_persistent_history"`
	geometryIn
	confinementIn
	targetIn
}

type geometryIn struct {
	Width     int       `json:"width" min:"0"`
	Height    int       `json:"height" min:"0"`
	Direction direction `json:"direction" desc:"left, right, up or down"`
}

// split says where a pane goes, and how large it is along that side.
func (in geometryIn) split() tmuxsvc.SplitSpec {
	spec := tmuxsvc.SplitSpec{Side: in.Direction.Direction, Size: in.Height}
	if spec.Side == "" && in.Width > 0 && in.Height == 0 {
		spec.Side = tmuxsvc.Right
	}
	if spec.Side == tmuxsvc.Left || spec.Side == tmuxsvc.Right {
		spec.Size = in.Width
	}
	return spec
}

type confinementIn struct {
	Image         string       `json:"image"`
	Network       string       `json:"network" desc:"none, public or hosts"`
	WorkspaceMode sandbox.Mode `json:"workspace_mode" enum:"rw,ro,overlay"`
	Memory        string       `json:"memory"`
	CPUs          float64      `json:"cpus" min:"0"`
	Pids          int64        `json:"pids" min:"0"`
}

func (in confinementIn) parse() (asked core.Confinement, err error) {
	asked = core.Confinement{Image: in.Image, Mode: in.WorkspaceMode, CPUs: in.CPUs, Pids: in.Pids}
	if in.Memory != "" {
		asked.Memory, err = config.ParseMemory(in.Memory)
		if err == nil && asked.Memory == 0 {
			err = errors.New("give memory as a size, or leave it out for all that the operator allows (TMUX_MCP_MEMORY)")
		}
	}
	if in.Network != "" && err == nil {
		asked.Network = new(sandbox.Network)
		*asked.Network, err = config.ParseNetwork(in.Network)
	}
	return asked, err
}

// ids is where a pane is.
type ids struct {
	Pane    tmuxsvc.PaneID    `json:"pane"`
	Window  tmuxsvc.WindowID  `json:"window"`
	Session tmuxsvc.SessionID `json:"session"`
}

func idsOf(pane tmuxsvc.Pane) ids { return ids{pane.ID, pane.Window, pane.Session} }

type createOut struct {
	ids
	SessionName string       `json:"session_name"`
	Server      core.Address `json:"server"`
}

func (n native) createTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "create",
		Description: "Create a session, window or pane (then pass pane as target), or a sandbox (then pass server).",
		Policy:      policy.Tool{Groups: policy.Create | policy.Split | policy.Sandbox, Profile: policy.ProfileStandard},
		Hints:       mcpserver.Destructive | mcpserver.OpenWorld, // it can run a command
		Handler:     mcpserver.Typed(n.create),
	}
}

func (n native) create(ctx context.Context, in createIn) (createOut, error) {
	asked, err := in.parse()
	if err != nil {
		return createOut{}, err
	} else if in.Kind != "sandbox" && in.confinementIn != (confinementIn{}) {
		return createOut{}, errors.New("image, network, workspace_mode and the limits are for kind sandbox")
	}
	start := core.Start{Command: in.Command, Dir: in.Cwd, Env: in.Env, NoHistory: in.NoHistory}
	session := tmuxsvc.SessionSpec{Name: in.Name, Width: in.Width, Height: in.Height}
	var pane tmuxsvc.Pane
	switch in.Kind {
	case "sandbox":
		in.Server, pane, err = n.core.Sandboxes.Create(ctx, cmp.Or(in.Name, in.Server.Sandbox()), asked, session, start)
	case "session":
		pane, err = n.core.Layout.NewSession(ctx, in.Server, session, start)
	case "window":
		start.Size = tmuxsvc.Resize{Width: in.Width, Height: in.Height}
		pane, err = n.core.Layout.NewWindow(ctx, in.ref(), tmuxsvc.WindowSpec{Name: in.Name, Side: in.Direction.Direction}, start)
	default:
		start.Title = in.Name
		pane, err = n.core.Layout.Split(ctx, in.ref(), in.split(), start)
	}
	return createOut{idsOf(pane), pane.SessionName, n.core.Servers.Resolve(ctx, in.Server)}, err
}

func located(pane tmuxsvc.Pane, err error) (ids, error) { return idsOf(pane), err }
