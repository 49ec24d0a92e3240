// Package libtmux offers the tools, resources and prompts of libtmux-mcp.
package libtmux

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Definition returns the dialect.
func Definition() dialect.Definition {
	d := new(libtmux)
	return dialect.Definition{
		Conventions: core.Conventions{BySocket: true, UnconfinedFiles: allowAnyPath},
		Declare:     d.declare,
		Close:       d.deleteOwnBuffers,
	}
}

// libtmux holds the handlers.
type libtmux struct {
	core *core.Core
	// buffers holds an ownBuffer for each that load_buffer made.
	buffers sync.Map
	// sockets holds the names under which sessions were created. A sandbox that
	// replaces a socket cannot be found by looking in tmux's directory.
	sockets sync.Map
}

func (d *libtmux) declare(c *core.Core) mcpserver.Dialect {
	d.core = c
	return mcpserver.Dialect{
		Name:         "tmux",
		Instructions: d.instructions(),
		Tools: slices.Concat(
			d.serverTools(), d.sessionTools(), d.windowTools(), d.paneTools(), d.inputTools(), d.runTools(), d.readTools(),
			d.searchTools(), d.waitTools(), d.bufferTools(), d.optionTools(), batchTools(), d.promptTools(),
		),
		Resources: d.resources(),
		Prompts:   prompts(),
		Arguments: mcpserver.ArgumentRules{Unknown: mcpserver.RefuseUnknown, StrictStrings: true, PublishNull: true},
		Envelope: mcpserver.Envelope{
			Wrap: true, WrapMeta: mcpserver.Meta{"fastmcp": mcpserver.Meta{"wrap_result": true}},
			Error: formatError, UnknownToolIsResult: true,
		},
		Logging: true,
		Observe: audit,
	}
}

// tiers names the safety tier that each profile is.
var tiers = map[policy.Profile]string{
	policy.ProfileRead: "readonly", policy.ProfileStandard: "mutating", policy.ProfileFull: "destructive",
}

func (d *libtmux) instructions() string {
	settings := d.core.Settings()
	profile := settings.Rules.Profile
	if settings.Rules.ReadOnly {
		profile = policy.ProfileRead
	}
	text := fmt.Sprintf(`Tools for tmux: a server holds sessions, which hold windows, which hold panes.
Name a pane by pane_id (%%3); list_panes shows them. Whatever a call leaves out is the first one listed.
Use run_command for a shell command: it returns the exit status and the output. Use send_keys for REPLs, editors and keys such as C-c.
Do not poll: wait_for_text waits for new output, and capture_since returns what is new. search_panes finds text in any pane.
Safety level: %s (LIBTMUX_SAFETY). Tools above it are not offered.
run_command defaults to suppress_history=%t; raw input never does.`, tiers[profile], settings.SuppressHistory)
	socket, pane := tmuxsvc.Surrounding()
	if !pane.IsZero() && !settings.Sandboxed() {
		name := cmp.Or(socket[strings.LastIndexByte(socket, '/')+1:], "unknown")
		text += fmt.Sprintf("\nYou run in pane %s on socket %.108s: its record has is_caller true, and it cannot be killed.", pane, name)
	}
	if settings.Sandboxed() {
		text += "\nEach socket_name is a sandbox, in which only the workspace, /tmp and your home are writable."
	}
	return text
}

// A class is a tool's safety tier, and its annotations.
type class struct {
	tier  policy.Profile
	hints mcpserver.Hints
}

var (
	readonly    = class{policy.ProfileRead, mcpserver.ReadOnly | mcpserver.Idempotent}
	mutating    = class{policy.ProfileStandard, mcpserver.Idempotent}
	creating    = class{tier: policy.ProfileStandard}
	typing      = class{policy.ProfileStandard, mcpserver.OpenWorld}
	resetting   = class{policy.ProfileStandard, mcpserver.Destructive}
	destructive = class{policy.ProfileFull, mcpserver.Destructive}
)

func (c class) tool(name string, groups policy.Group, handler mcpserver.Handler, description string) mcpserver.Tool {
	return mcpserver.Tool{
		Name: name, Title: title(name), Description: description, Handler: handler,
		Policy: policy.Tool{Groups: groups, Profile: c.tier}, Hints: c.hints, InOrder: c == typing,
	}
}

func title(name string) string {
	return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
}

// alwaysLoaded asks a client that loads tools on demand to have this one from the start.
func alwaysLoaded(tool mcpserver.Tool) mcpserver.Tool {
	tool.Meta = mcpserver.Meta{"anthropic/alwaysLoad": true}
	return tool
}

// cappedTimeout checks a wait's timeout, and limits it to the configured ceiling.
func (d *libtmux) cappedTimeout(seconds float64) (time.Duration, error) {
	if seconds <= 0 {
		return 0, errTimeoutNotPositive
	}
	return min(dialect.Seconds(seconds), d.core.Settings().WaitCeiling), nil
}

func secondsSince(start time.Time) float64 {
	return float64(time.Since(start).Microseconds()) / 1e6
}
