// Package native is tmux-mcp's own set of tools.
package native

import (
	"errors"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/resources"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

const defaultSession = "workspace"

// Definition returns the dialect.
func Definition() dialect.Definition {
	return dialect.Definition{Conventions: core.Conventions{DefaultSession: defaultSession, SessionSize: tmuxsvc.Resize{Width: 120, Height: 40}}, Declare: declare}
}

// native holds the handlers.
type native struct {
	core       *core.Core
	unanswered *unansweredRuns
	reported   *reportedState
}

func declare(c *core.Core) mcpserver.Dialect {
	n := native{c, &unansweredRuns{}, &reportedState{}}
	return mcpserver.Dialect{
		Name:         "tmux-mcp",
		Instructions: n.instructions(),
		Terse:        true,
		Notices:      n.unanswered.notices,
		Tools: []mcpserver.Tool{
			n.runTool(), n.waitTool(), n.sendTool(), n.cancelTool(), n.undoTool(), n.readTool(), n.searchTool(), n.listTool(), n.showTool(),
			n.createTool(), n.renameTool(), n.arrangeTool(), n.resetTool(), n.setTool(), n.bufferTool(), n.handoffTool(), n.askTool(), n.killTool(),
		},
		Resources: n.withReport(resources.Declare(c, resources.Tools{Sessions: "list", Windows: "list", Panes: "list", Clients: "list", Capture: "read", Results: "read"})),
		Envelope: mcpserver.Envelope{
			PlainText: true, TextOnly: c.Settings().Results == config.TextResults,
			Error: func(_ string, err error) (string, mcpserver.Meta) { return abridged(err.Error()) + nextStep(err), nil },
		},
	}
}

func (n native) instructions() string {
	text := `Real terminals: call run with a command, and get its output and exit code. The shell keeps its state.
If it is running, wait for its command_id; if waiting_for_input, send, then wait.
read and search reach output that was cut. For a server, create a window and pass its pane as target.
For a login, use handoff.`
	settings := n.core.Settings()
	if settings.Sandboxed() && settings.Rules.Own.Host == "" && settings.Rules.Own.Socket == "" {
		text += "\nYou are in a sandbox: only the workspace, /tmp and your home are writable"
		if command := settings.InstallCommand(); command != "" {
			text += ". Install system packages with " + command + "."
		} else {
			text += ", and you cannot install system packages."
		}
	}
	if settings.Scratch {
		text += "\nNo project was given, so the workspace is a scratch directory; the user sets TMUX_MCP_WORKSPACE."
	}
	return text
}

// abridged keeps a message that quotes a huge argument from filling the agent's context.
func abridged(message string) string {
	const half = 2 << 10
	if len(message) <= 2*half {
		return message
	}
	return termtext.Head(message, half) + " [...] " + termtext.Tail(message, half)
}

// nextStep adds, in this dialect's words, what to do about an error.
func nextStep(err error) string {
	_, busy := errors.AsType[*tracking.BusyError](err)
	_, inMode := errors.AsType[*core.ModeError](err)
	held, isHeld := errors.AsType[*core.HeldError](err)
	switch {
	case isHeld && held.Taken:
		return "; call wait with handoff true, or work in another session"
	case isHeld:
		return "; call wait with handoff true, work in another session, or call handoff with withdraw true and any message"
	case busy:
		return "; talk to that program with send, or create another pane"
	case inMode:
		return ", perhaps because a person is scrolling; call send with exit_copy_mode true, or use another pane"
	case errors.Is(err, tracking.ErrUnknown):
		return "; list with kind commands shows the recent ones"
	case errors.Is(err, tmuxsvc.ErrNoServer):
		return "; create a session"
	case errors.Is(err, core.ErrNobodyAttached):
		return "; show gives the command with which a person attaches"
	case errors.Is(err, tmuxsvc.ErrPaneDead):
		return "; reset with action respawn gives it a new shell"
	case errors.Is(err, tmuxsvc.ErrDisconnected), errors.Is(err, tmuxsvc.ErrTimeout):
		return "; try again, and if a sandbox's tmux stays silent, kill with kind sandbox"
	case errors.Is(err, tmuxsvc.ErrNotFound):
		return "; names and ids must be exact, and list shows them"
	}
	return ""
}

// The arguments that most tools share. The description of run explains them once, for all.
type (
	serverIn struct {
		Server core.Address `json:"server"`
	}
	targetIn struct {
		// Results call it pane. Ignoring that name would send the call to the default pane.
		Target tmuxsvc.Target `json:"target" alias:"pane"`
		serverIn
	}
)

func (in targetIn) ref() core.Ref { return core.Ref{Server: in.Server, Target: in.Target} }

// done is the result of a change that has nothing to tell.
type done struct {
	OK bool `json:"ok"`
}
