package libtmux

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) serverTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		readonly.tool("list_servers", policy.List, mcpserver.Typed(d.listServers), "List the running tmux servers that socket_name can name."),
		readonly.tool("get_server_info", policy.List, mcpserver.Typed(d.getServerInfo), "Say whether a tmux server is running, with its version and number of sessions."),
		destructive.tool("kill_server", policy.Kill, mcpserver.Typed(d.killServer), "End a tmux server, and every program in it."),
	}
}

type server struct {
	Alive    bool    `json:"is_alive"`
	Name     *string `json:"socket_name"`
	Path     *string `json:"socket_path"`
	Sessions int     `json:"session_count"`
	Version  *string `json:"version"`
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (d *libtmux) describeServer(ctx context.Context, name, path string) (server, error) {
	address := d.server(cmp.Or(name, path))
	info, err := d.core.Servers.Describe(ctx, address)
	out := server{Alive: info.Tmux != "", Name: orNull(name), Path: orNull(path), Version: orNull(info.Tmux)}
	if err != nil || !out.Alive {
		return out, err
	}
	sessions, err := core.OrNone(d.core.Layout.Sessions(ctx, address))
	out.Sessions = len(sessions)
	return out, err
}

func (d *libtmux) getServerInfo(ctx context.Context, in socketIn) (server, error) {
	if settings := d.core.Settings(); in.SocketName == "" {
		return d.describeServer(ctx, settings.SocketName, settings.Socket)
	}
	return d.describeServer(ctx, in.SocketName, "")
}

type listServersIn struct {
	ExtraPaths []string `json:"extra_socket_paths" desc:"Sockets outside tmux's own directory to try too"`
}

func (d *libtmux) listServers(ctx context.Context, in listServersIn) ([]server, error) {
	known, err := d.core.Servers.List(ctx)
	if err != nil {
		return nil, err
	}
	names := []string{"default"}
	for name := range d.sockets.Range {
		names = append(names, name.(string))
	}
	for _, entry := range known {
		if socket := entry.Address.Socket(); filepath.Dir(socket) == d.core.Settings().SocketDir {
			names = append(names, filepath.Base(socket))
		}
	}
	var servers []server
	add := func(name, path string) {
		address := d.core.Servers.Resolve(ctx, d.server(cmp.Or(name, path)))
		if address.Sandbox() != "" && !slices.ContainsFunc(known, func(e core.ServerEntry) bool { return e.Address == address }) {
			return // asking about it would start it
		}
		if found, err := d.describeServer(ctx, name, path); err == nil && found.Alive {
			servers = append(servers, found)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		add(name, "")
	}
	for _, path := range in.ExtraPaths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(d.core.Settings().Workspace, path)
		}
		add("", path)
	}
	return servers, nil
}

func (d *libtmux) killServer(ctx context.Context, in socketIn) (string, error) {
	_, err := d.core.Layout.Kill(ctx, core.Ref{Server: d.server(in.SocketName)}, tmuxsvc.ServerLevel)
	return "Server killed successfully", err
}
