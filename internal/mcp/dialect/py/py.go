// Package py offers the tools of tmux-mcp-server, the Python program of that name.
package py

import (
	"cmp"
	"context"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Definition returns the dialect.
func Definition() dialect.Definition {
	return dialect.Definition{Conventions: core.Conventions{RelativeTargets: true, BySocket: true}, Declare: declare}
}

// py holds the handlers.
type py struct{ core *core.Core }

func declare(c *core.Core) mcpserver.Dialect {
	d := py{c}
	return mcpserver.Dialect{
		Name:  "tmux-mcp",
		Title: "tmux MCP Server",
		Tools: slices.Concat(
			d.sessionTools(), d.windowTools(), d.paneTools(), d.inputTools(), d.layoutTools(), d.commandTools(), d.serverTools(),
		),
		Arguments: mcpserver.ArgumentRules{Unknown: mcpserver.IgnoreUnknown},
		Envelope:  mcpserver.Envelope{Wrap: true, Stringify: stringify, Error: hardError, UnknownToolIsResult: true},
	}
}

// A class is a tool's narrowest profile, and its annotations.
type class struct {
	profile policy.Profile
	hints   mcpserver.Hints
}

var (
	read        = class{policy.ProfileRead, mcpserver.ReadOnly | mcpserver.Idempotent}
	standard    = class{profile: policy.ProfileStandard}
	full        = class{profile: policy.ProfileFull}
	destructive = class{policy.ProfileFull, mcpserver.Destructive}
	// The original leaves these two hints out, which the protocol reads as true.
	input = class{policy.ProfileStandard, mcpserver.Destructive | mcpserver.OpenWorld}
)

func (c class) tool(name string, groups policy.Group, handler mcpserver.Handler, description string) mcpserver.Tool {
	return mcpserver.Tool{
		Name: name, Description: description, Handler: handler,
		Policy: policy.Tool{Groups: groups, Profile: c.profile}, Hints: c.hints, InOrder: c == input,
	}
}

// The arguments that tools share.
type (
	hostIn struct {
		Host string `json:"host" desc:"An ssh destination whose tmux to use; empty for the default server"`
	}
	targetIn struct {
		Target tmuxsvc.Target `json:"target" desc:"%pane, @window, $session, a session's name or session:window.pane; empty for the current one"`
		hostIn
	}
	// located is implemented by every tool's arguments.
	located interface{ where() targetIn }
)

func (in hostIn) where() targetIn   { return targetIn{hostIn: in} }
func (in targetIn) where() targetIn { return in }

// handle makes a handler of a function that is also given the call's server and target.
func handle[In located](d py, fn func(context.Context, core.Ref, In) (any, error)) mcpserver.Handler {
	return mcpserver.Typed(func(ctx context.Context, in In) (any, error) {
		at := in.where()
		ref := core.Ref{Server: d.core.Servers.AtSocket(at.Host, ""), Target: at.Target}
		result, err := fn(ctx, ref, in)
		if err != nil {
			return d.failure(ctx, ref, err)
		}
		return result, nil
	})
}

// socketFlags names a server's socket as tmux's command line would.
func (d py) socketFlags(ctx context.Context, a core.Address) string {
	settings := d.core.Settings()
	socket := cmp.Or(settings.SocketName, settings.Socket)
	a = d.core.Servers.Resolve(ctx, a)
	if a.Host() != "" {
		socket = a.Socket()
	}
	switch {
	case socket == "":
		return "default"
	case socket[0] == '/':
		return "-S " + socket
	}
	return "-L " + socket
}

// done is the result of most changes: a status and the target.
type done struct {
	status
	Target tmuxsvc.Target `json:"target"`
}

func newDone(what string, ref core.Ref) done { return done{status{what}, ref.Target} }

func (d py) killTool(name string, level tmuxsvc.Level, noTarget, description string) mcpserver.Tool {
	return destructive.tool(name, policy.Kill, handle(d, func(ctx context.Context, ref core.Ref, _ targetIn) (any, error) {
		if ref.Target == "" {
			return nil, soft(noTarget)
		}
		_, err := d.core.Layout.Kill(ctx, ref, level)
		return newDone("killed", ref), err
	}), description)
}
