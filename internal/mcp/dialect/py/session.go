package py

import (
	"context"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d py) sessionTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		read.tool("list_sessions", policy.List, handle(d, d.listSessions),
			"List the sessions, or only the one whose name or id is target."),
		read.tool("get_session", policy.List, handle(d, d.getSession),
			"Describe the session that target names, or without one the first. Gives {} if there is none."),
		standard.tool("create_session", policy.Create, handle(d, d.createSession),
			"Create a detached session, and start tmux if it is not running."),
		full.tool("rename_session", policy.Rename, handle(d, d.renameSession), "Rename the target's session."),
		full.tool("switch_client", policy.Move, handle(d, d.switchClient), "Show another session in a person's attached terminal."),
		d.killTool("kill_session", tmuxsvc.SessionLevel, "target session ID or name required", "End the target's session, and every program in it. target is required."),
	}
}

type session struct {
	ID       tmuxsvc.SessionID `json:"id"`
	Name     string            `json:"name"`
	Attached bool              `json:"attached"`
	Windows  int               `json:"windows_count"`
	Created  int64             `json:"created_ts"`
	Width    int               `json:"width"`
	Height   int               `json:"height"`
}

func sessionOf(s tmuxsvc.Session) session {
	return session{s.ID, s.Name, s.Clients > 0, s.Windows, s.Created.Unix(), s.Width, s.Height}
}

func (d py) describeSession(ctx context.Context, ref core.Ref) (any, error) {
	view, err := d.core.Layout.Describe(ctx, ref, tmuxsvc.SessionLevel)
	return sessionOf(view.Session), err
}

func (d py) listSessions(ctx context.Context, ref core.Ref, _ targetIn) (any, error) {
	sessions, err := d.core.Layout.Sessions(ctx, ref.Server)
	return records(sessions, err, sessionOf, func(s tmuxsvc.Session) bool {
		return ref.Target == "" || ref.Target == s.ID.Target() || string(ref.Target) == s.Name
	})
}

func (d py) getSession(ctx context.Context, ref core.Ref, _ targetIn) (any, error) {
	if ref.Target != "" {
		return orEmpty(d.describeSession(ctx, ref))
	}
	sessions, err := d.core.Layout.Sessions(ctx, ref.Server)
	if len(sessions) == 0 {
		return orEmpty(struct{}{}, err)
	}
	return sessionOf(sessions[0]), nil
}

type directoryIn struct {
	StartDirectory string `json:"start_directory" desc:"Where the shell starts"`
}

func (in directoryIn) start() core.Start { return core.Start{Dir: in.StartDirectory} }

type createSessionIn struct {
	Name string `json:"name" desc:"Empty lets tmux choose"`
	directoryIn
	Width  int `json:"width" default:"0" desc:"Columns. With height, the size stays whoever attaches"`
	Height int `json:"height" default:"0" desc:"Rows"`
	hostIn
}

func (d py) createSession(ctx context.Context, ref core.Ref, in createSessionIn) (any, error) {
	spec := tmuxsvc.SessionSpec{Name: in.Name}
	if in.Width > 0 && in.Height > 0 {
		spec.Width, spec.Height = in.Width, in.Height
	}
	pane, err := d.core.Layout.NewSession(ctx, ref.Server, spec, in.start())
	if err != nil {
		return nil, err
	}
	return d.describeSession(ctx, ref.To(pane.Session.Target()))
}

type renameIn struct {
	targetIn
	NewName string `json:"new_name" desc:"Required"`
}

func (d py) renameSession(ctx context.Context, ref core.Ref, in renameIn) (any, error) {
	if in.NewName == "" {
		return nil, soft("new_name cannot be empty")
	}
	pane, err := d.core.Layout.RenameSession(ctx, ref, in.NewName)
	if err != nil {
		return nil, err
	}
	return d.describeSession(ctx, ref.To(pane.Session.Target()))
}

type switchClientIn struct {
	Client  string         `json:"target" desc:"A tty from list_clients; empty for the one last used"`
	Session tmuxsvc.Target `json:"session_name" desc:"The session to show. Required"`
	hostIn
}

func (in switchClientIn) where() targetIn { return targetIn{in.Session, in.hostIn} }

func (d py) switchClient(ctx context.Context, ref core.Ref, in switchClientIn) (any, error) {
	if in.Session == "" {
		return nil, soft("session_name cannot be empty")
	}
	if in.Client == "" {
		// If this fails, so does the switch, and says why.
		if clients, _ := d.core.People.Clients(ctx, ref.Server); len(clients) > 0 {
			in.Client = slices.MaxFunc(clients, func(a, b tmuxsvc.Client) int { return a.Activity.Compare(b.Activity) }).Name
		}
	}
	return struct {
		status
		Session tmuxsvc.Target `json:"target_session"`
	}{status{"switched"}, in.Session}, d.softIfFromTmux(ctx, ref, d.core.People.Switch(ctx, ref.To(""), in.Client, in.Session))
}
