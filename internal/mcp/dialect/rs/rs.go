// Package rs offers the tools and resources of tmux-mcp-rs 0.6.0, under that
// program's names and with its defaults and result shapes. docs/moving.md lists
// where it differs.
package rs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/resources"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Definition returns the dialect.
func Definition() dialect.Definition {
	d := &rs{}
	return dialect.Definition{Conventions: core.Conventions{BySocket: true, UnconfinedFiles: d.fileRules}, Declare: d.declare}
}

// rs holds the handlers.
type rs struct {
	core *core.Core
	seen seenScreens
}

const instructions = `Terminals in tmux, which a person can attach to.
Find or create a session, then list its windows and panes, and address them by id.
Run a command with execute-command. Get its exit code and output from get-command-result with waitMs, or subscribe to its resourceUri.
Commands on one pane queue in order, so give parallel work its own window or pane.
Keep the send- tools and capture-pane for prompts, REPLs, editors and pagers; wait-for-pane-change waits for their answer.
Put large text in a buffer, and explore it with search-buffer, subsearch-buffer and show-buffer.
For a tmux server of one project's own, pass the result of socket-for-path as socket.`

func (d *rs) declare(c *core.Core) mcpserver.Dialect {
	d.core = c
	tools := slices.Concat(
		d.listTools(), d.lifecycleTools(), d.layoutTools(), d.commandTools(),
		d.bufferTools(), d.searchTools(), d.inputTools(), d.specialKeyTools(), d.watchTools(),
	)
	doing := map[string]string{}
	for _, t := range tools {
		doing[t.name] = t.doing
	}
	return mcpserver.Dialect{
		Name:         "tmux-mcp-rs",
		Instructions: instructions,
		Tools:        resources.Each(tools, tool.declaration),
		Resources: d.notingReads(resources.Declare(c, resources.Tools{
			Sessions: "list-sessions", Windows: "list-windows", Panes: "list-panes", Clients: "list-clients",
			Capture: "capture-pane", Results: "get-command-result",
		})),
		Arguments: mcpserver.ArgumentRules{Unknown: mcpserver.IgnoreUnknown, PublishNull: true},
		Envelope:  mcpserver.Envelope{Error: func(name string, err error) (string, mcpserver.Meta) { return errorText(doing[name], err), nil }},
	}
}

// A tool is one tool's whole declaration.
type tool struct {
	name string
	// doing completes "Error ..." when it fails.
	doing       string
	description string
	groups      policy.Group
	// hints is, for a tool that only reads, ReadOnly and Idempotent by default.
	hints          mcpserver.Hints
	noOutputSchema bool
	handler        mcpserver.Handler
}

func (t tool) declaration() mcpserver.Tool {
	profile := policy.ProfileStandard
	switch {
	case t.groups&^policy.Reading == 0:
		profile, t.hints = policy.ProfileRead, cmp.Or(t.hints, mcpserver.ReadOnly|mcpserver.Idempotent)
	case t.groups == policy.Kill:
		profile = policy.ProfileFull
	}
	return mcpserver.Tool{
		Name: t.name, Description: t.description, Hints: t.hints, NoOutputSchema: t.noOutputSchema, Handler: t.handler,
		Policy:  policy.Tool{Groups: t.groups, Profile: profile},
		InOrder: t.groups&(policy.Execute|policy.RawInput) != 0,
	}
}

// id is an argument that names something. Having UnmarshalText makes an empty
// one count as missing, so that it never selects the current pane.
type id string

func (i *id) UnmarshalText(text []byte) error {
	*i = id(text)
	return nil
}

// The arguments that tools share.
type (
	socketIn struct {
		Socket string `json:"socket" desc:"The tmux socket's path, if not the default"`
	}
	sessionIn struct {
		Session id `json:"sessionId" required:"true" desc:"A session's id, as in $1, or its name"`
		socketIn
	}
	windowIn struct {
		Window id `json:"windowId" required:"true" desc:"A window's id, as in @1"`
		socketIn
	}
	paneIn struct {
		Pane id `json:"paneId" required:"true" desc:"A pane's id, as in %1"`
		socketIn
	}
)

func (d *rs) server(in socketIn) core.Address {
	if in.Socket != "" && !strings.Contains(in.Socket, "/") {
		in.Socket = "./" + in.Socket // it is always a path, never a socket's name
	}
	return d.core.Servers.AtSocket("", in.Socket)
}

func (d *rs) ref(in socketIn, target id) core.Ref {
	return core.Ref{Server: d.server(in), Target: tmuxsvc.Target(target)}
}

func (d *rs) session(in sessionIn) core.Ref { return d.ref(in.socketIn, in.Session) }
func (d *rs) window(in windowIn) core.Ref   { return d.ref(in.socketIn, in.Window) }
func (d *rs) pane(in paneIn) core.Ref       { return d.ref(in.socketIn, in.Pane) }

func milliseconds(n int64) time.Duration { return dialect.Seconds(float64(n) / 1000) }
