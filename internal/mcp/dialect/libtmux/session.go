package libtmux

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) sessionTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		readonly.tool("list_sessions", policy.List, mcpserver.Typed(d.listSessions), "List the sessions."),
		readonly.tool("get_session_info", policy.List, withTarget(d, d.getSessionInfo), "Describe a session."),
		creating.tool("create_session", policy.Create, mcpserver.Typed(d.createSession),
			"Create a detached session, and start tmux if it is not running. Its environment also reaches its later panes."),
		mutating.tool("rename_session", policy.Rename, withTarget(d, d.renameSession), "Rename a session."),
		destructive.tool("kill_session", policy.Kill, withTarget(d, d.killSession), "End a session, and every program in it. It must be named."),
	}
}

type listSessionsIn struct {
	socketIn
	filtersIn
}

func (d *libtmux) listSessions(ctx context.Context, in listSessionsIn) ([]session, error) {
	f, err := in.parse()
	if err != nil {
		return nil, err
	}
	all, err := core.OrNone(d.core.Layout.Sessions(ctx, d.server(in.SocketName), f.variables()...))
	sessions := []session{}
	for _, s := range all {
		if record := sessionOf(s); f.accepts(record, s.Variables) {
			sessions = append(sessions, record)
		}
	}
	return sessions, err
}

func (d *libtmux) getSessionInfo(ctx context.Context, target resolved, _ sessionIn) (session, error) {
	return d.session(ctx, target.Ref)
}

// spawnIn is what the tools that start a process share.
type spawnIn struct {
	StartDirectory string          `json:"start_directory"`
	Environment    json.RawMessage `json:"environment" type:"object,string" desc:"Variables for the new process"`
	NoHistory      bool            `json:"suppress_persistent_history" default:"false" desc:"Ask bash, zsh and fish to keep no history file"`
}

func (in spawnIn) start(command string) (core.Start, error) {
	start := core.Start{Command: command, Dir: in.StartDirectory, NoHistory: in.NoHistory}
	variables, err := parseObject("environment", in.Environment)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if typeOf(variables[name]) != "str" {
			return start, errors.New("environment keys and values must be strings")
		}
		if name == "" || strings.Contains(name, "=") {
			return start, errors.New("the name of an environment variable cannot be empty or hold '='")
		}
		start.Env = append(start.Env, name+"="+operand(variables[name]))
	}
	return start, err
}

// checkSessionName gives the original's error for the names that both refuse.
func checkSessionName(name string) error {
	var reason string
	switch {
	case name == "":
		reason = "empty"
	case strings.Contains(name, "."):
		reason = "contains periods"
	case strings.Contains(name, ":"):
		reason = "contains colons"
	default:
		return nil
	}
	return &toolError{class: "BadSessionName", text: fmt.Sprintf("Bad session name: %s (session name: %s)", reason, clip(name))}
}

type createSessionIn struct {
	SessionName *string `json:"session_name" desc:"Without '.' or ':'. Left out, tmux chooses"`
	WindowName  string  `json:"window_name"`
	Width       int     `json:"x" desc:"Columns"`
	Height      int     `json:"y" desc:"Rows"`
	spawnIn
	socketIn
}

func (d *libtmux) createSession(ctx context.Context, in createSessionIn) (session, error) {
	spec := tmuxsvc.SessionSpec{WindowName: in.WindowName, Width: in.Width, Height: in.Height}
	if in.SessionName != nil {
		spec.Name = *in.SessionName
		if err := checkSessionName(spec.Name); err != nil {
			return session{}, err
		}
	}
	start, err := in.start("")
	if err != nil {
		return session{}, err
	}
	server := d.server(in.SocketName)
	created, err := describeAfter(ctx, server, d.session)(d.core.Layout.NewSession(ctx, server, spec, start))
	if errors.Is(err, tmuxsvc.ErrExists) {
		err = &toolError{class: "TmuxSessionExists", text: fmt.Sprintf("Session named %s exists", spec.Name)}
	}
	if err == nil && in.SocketName != "" {
		d.sockets.Store(in.SocketName, nil)
	}
	return created, err
}

type renameSessionIn struct {
	NewName string `json:"new_name" required:"true"`
	sessionIn
}

func (d *libtmux) renameSession(ctx context.Context, target resolved, in renameSessionIn) (session, error) {
	if err := checkSessionName(in.NewName); err != nil {
		return session{}, err
	}
	if _, err := d.core.Layout.RenameSession(ctx, target.Ref, in.NewName); err != nil {
		return session{}, err
	}
	return d.session(ctx, target.To(target.pane.Session.Target()))
}

type killSessionIn struct{ sessionIn }

func (in killSessionIn) check() error {
	if !in.given() {
		return refuse("Refusing to kill without an explicit target. Provide session_name or session_id.")
	}
	return nil
}

func (d *libtmux) killSession(ctx context.Context, target resolved, _ killSessionIn) (string, error) {
	_, err := d.core.Layout.Kill(ctx, target.Ref, tmuxsvc.SessionLevel)
	return "Session killed: " + target.pane.SessionName, err
}
