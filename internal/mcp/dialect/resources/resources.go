// Package resources declares the tmux:// resources, which the native and the
// tmux-mcp-rs dialects both offer, and the records that they are made of.
//
// Commands are found on any server; everything else is the default server's.
package resources

import (
	"context"
	"errors"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Tools names the dialect's tools that give the same data as the resources, so
// that denying a tool denies its resources too.
type Tools struct {
	Sessions, Windows, Panes, Clients string
	Capture, Results                  string
}

// The types of resource.
const (
	jsonType = "application/json"
	textType = "text/plain"
)

// provider holds the handlers.
type provider struct {
	core *core.Core

	sessions, windows, panes, clients, capture, results policy.Tool
}

// Declare returns the resources.
func Declare(c *core.Core, tools Tools) mcpserver.Resources {
	p := provider{
		core:     c,
		sessions: reader(tools.Sessions, policy.List),
		windows:  reader(tools.Windows, policy.List),
		panes:    reader(tools.Panes, policy.List),
		clients:  reader(tools.Clients, policy.List),
		capture:  reader(tools.Capture, policy.Capture),
		results:  reader(tools.Results, policy.Results),
	}
	return mcpserver.Resources{Templates: p.templates(), List: p.list, WatchList: c.Commands.WatchAll}
}

func reader(name string, group policy.Group) policy.Tool {
	return policy.Tool{Name: name, Groups: group, ReadOnly: true, Profile: policy.ProfileRead}
}

func (p provider) templates() []mcpserver.Resource {
	capture := []policy.Tool{p.capture}
	return []mcpserver.Resource{{
		URI: serverURI, Name: "Server", Description: "The default server's socket, host or sandbox.",
		MIME: jsonType, Read: asJSON(p.serverInfo),
	}, {
		URI: "tmux://pane/{paneId}", Name: "Pane text", Description: "A pane's last 200 lines.",
		MIME: textType, Needs: capture, Read: asText(p.plainTail),
	}, {
		URI: "tmux://pane/{paneId}/info", Name: "Pane info", Description: "A pane's program, directory and size.",
		MIME: jsonType, Needs: capture, Read: asJSON(p.paneInfo),
	}, {
		URI: "tmux://pane/{paneId}/tail/{lines}", Name: "Pane tail", Description: "A pane's last lines.",
		MIME: textType, Needs: capture, Read: asText(p.plainTail),
	}, {
		URI: "tmux://pane/{paneId}/tail/{lines}/ansi", Name: "Pane tail in colour", Description: "A pane's last lines, with ANSI colours.",
		MIME: textType, Needs: capture, Read: asText(p.colouredTail),
	}, {
		URI: "tmux://window/{windowId}/info", Name: "Window info", Description: "A window's layout, size and active pane.",
		MIME: jsonType, Needs: []policy.Tool{p.windows}, Read: asJSON(p.windowInfo),
	}, {
		URI: "tmux://session/{sessionId}/tree", Name: "Session tree", Description: "A session with its windows and their panes.",
		MIME: jsonType, Needs: []policy.Tool{p.sessions, p.windows, p.panes}, Read: asJSON(p.sessionTree),
	}, {
		URI: clientsURI, Name: "Clients", Description: "The people attached.",
		MIME: jsonType, Needs: []policy.Tool{p.clients}, Read: asJSON(p.clientList),
	}, {
		URI: "tmux://command/{commandId}/result", Name: "Command result",
		Description: "A command's status, exit code and output. A subscriber is told when it leaves the queue and when it ends.",
		MIME:        jsonType, Needs: []policy.Tool{p.results}, Read: asJSON(p.commandResult), Watch: p.watchCommand,
	}}
}

type readFunc[T any] = func(context.Context, mcpserver.Variables) (T, error)

// asText reports a missing pane, session or command as a missing resource.
func asText(read readFunc[string]) readFunc[string] {
	return func(ctx context.Context, v mcpserver.Variables) (string, error) {
		text, err := read(ctx, v)
		if tmuxsvc.IsMissing(err) || errors.Is(err, tracking.ErrUnknown) {
			err = fmt.Errorf("%w: %w", mcpserver.ErrNoResource, err)
		}
		return text, err
	}
}

func asJSON[T any](read readFunc[T]) readFunc[string] {
	return asText(func(ctx context.Context, v mcpserver.Variables) (string, error) {
		value, err := read(ctx, v)
		if err != nil {
			return "", err
		}
		return dialect.IndentedJSON(value)
	})
}
