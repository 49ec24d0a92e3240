package py

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d py) serverTools() []mcpserver.Tool {
	readButNotStandard := class{policy.ProfileFull, read.hints}
	return []mcpserver.Tool{
		read.tool("server_info", policy.List, handle(d, d.serverInfo), "Say whether tmux is running, with its version, socket and prefix key."),
		read.tool("list_clients", policy.List, handle(d, d.listClients), "List the terminals of the people who are attached."),
		full.tool("display_message", policy.Handoff, handle(d, d.displayMessage),
			"Show a message in the status line of those attached to the target's session, or of everyone."),
		readButNotStandard.tool("show_options", policy.Inspect, handle(d, d.showOptions),
			"Show the options that are set for the target's session, globally, or for the server."),
	}
}

type serverInfoOut struct {
	Version  string `json:"version"`
	Running  bool   `json:"running"`
	Socket   string `json:"socket"`
	Sessions int    `json:"session_count"`
	Clients  int    `json:"client_count"`
	Prefix   string `json:"prefix"`
}

func (d py) serverInfo(ctx context.Context, ref core.Ref, _ hostIn) (any, error) {
	out := serverInfoOut{Version: "unknown", Socket: d.socketFlags(ctx, ref.Server), Prefix: "unknown"}
	info, err := d.core.Servers.Describe(ctx, ref.Server)
	if err != nil || info.Tmux == "" {
		return out, err
	}
	sessions, err := d.core.Layout.Sessions(ctx, ref.Server)
	if err != nil {
		return nil, err
	}
	out.Version, out.Running, out.Sessions = info.Tmux, true, len(sessions)
	for _, s := range sessions {
		out.Clients += s.Clients
	}
	out.Prefix, err = d.prefix(ctx, ref)
	return out, err
}

type client struct {
	TTY      string `json:"tty"`
	Session  string `json:"session_name"`
	Width    int    `json:"width"`
	Height   int    `json:"height"`
	Activity int64  `json:"activity_ts"`
}

func (d py) listClients(ctx context.Context, ref core.Ref, _ hostIn) (any, error) {
	clients, err := d.core.People.Clients(ctx, ref.Server)
	return records(clients, err, func(c tmuxsvc.Client) client {
		return client{c.TTY, c.SessionName, c.Width, c.Height, c.Activity.Unix()}
	}, nil)
}

type displayMessageIn struct {
	targetIn
	Message string `json:"message" desc:"Shown as it is. Required"`
}

func (d py) displayMessage(ctx context.Context, ref core.Ref, in displayMessageIn) (any, error) {
	if in.Message == "" {
		return nil, soft("message text required")
	}
	err := d.core.People.Announce(ctx, ref, "", in.Message)
	if errors.Is(err, core.ErrNobodyAttached) {
		err = nil
	}
	return struct {
		done
		Message string `json:"message"`
	}{newDone("displayed", ref), in.Message}, err
}

type showOptionsIn struct {
	targetIn
	Global bool `json:"global_options" default:"false" desc:"The defaults of all sessions"`
	Server bool `json:"server_options" default:"false" desc:"The server's; wins over global_options"`
}

func (d py) showOptions(ctx context.Context, ref core.Ref, in showOptionsIn) (any, error) {
	scope := tmuxsvc.Scope{Global: in.Global}
	if in.Server {
		scope = tmuxsvc.Scope{Level: tmuxsvc.ServerLevel}
	}
	options, err := d.core.Options.List(ctx, ref, scope, "", false)
	values := make(map[string]string, len(options))
	for _, option := range options {
		if option.Index >= 0 {
			option.Name = fmt.Sprintf("%s[%d]", option.Name, option.Index)
		}
		values[option.Name] = strings.Trim(option.Quoted, `"`)
	}
	return values, d.softIfFromTmux(ctx, ref, err)
}
