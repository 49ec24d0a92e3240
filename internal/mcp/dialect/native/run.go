package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// CommandResult is exported only so that encoding/json can reach it through a pointer.
type CommandResult struct {
	CommandID   tracking.ID        `json:"command_id"`
	Status      tracking.Status    `json:"status"`
	ExitCode    *int               `json:"exit_code,omitempty"`
	Output      string             `json:"output"`
	Truncated   bool               `json:"truncated"`
	OutputBytes int64              `json:"output_bytes"`
	Cursor      core.Cursor        `json:"cursor"`
	Pane        tmuxsvc.PaneID     `json:"pane"`
	Cwd         string             `json:"cwd"`
	DurationMS  int64              `json:"duration_ms"`
	Certain     *bool              `json:"certain,omitempty"`
	Reason      string             `json:"reason,omitempty"`
	Limit       string             `json:"limit,omitempty"`
	Changes     *tracking.Changes  `json:"changes,omitempty"`
	Blocked     []tracking.Blocked `json:"blocked,omitempty"`
	Highlights  []highlightOut     `json:"highlights,omitempty"`
	Behind      tracking.ID        `json:"behind,omitempty"`
	Notes       []string           `json:"notes,omitempty"`

	// cwdKnown says that Cwd is no news to the client.
	cwdKnown bool
}

func (n native) commandResult(ctx context.Context, cmd core.Command, in outputIn) (*CommandResult, error) {
	result := &CommandResult{
		CommandID: cmd.ID, Status: cmd.Status, ExitCode: cmd.ExitCode,
		Pane: cmd.Pane, Cwd: cmd.Cwd, DurationMS: cmd.Duration().Milliseconds(),
		Reason: cmd.Reason, Limit: cmd.Limit, Changes: cmd.Changes, Blocked: cmd.Blocked, Behind: cmd.Behind, Notes: slices.Concat(cmd.Notes, cmd.Advice),
	}
	result.cwdKnown = n.knowsCwd(ctx, cmd)
	err := n.addOutput(ctx, result, cmd, in)
	if cmd.Changes != nil && cmd.Changes.Irreversible {
		result.note("This command cannot be fully undone: not all that it replaced could be kept (TMUX_MCP_MAX_UNDO).")
	}
	switch cmd.Status {
	case tracking.WaitingForInput:
		result.Certain = &cmd.Certain
		result.note("Answer with send, then wait for this command_id.")
	case tracking.Queued:
		result.Notes = append(result.Notes, queuedNote(cmd))
	case tracking.Running:
		result.note("It is still running. Wait for this command_id, or cancel it.")
	default:
	}
	return result, err
}

func queuedNote(cmd core.Command) string {
	front := cmp.Or(string(cmd.Behind), "what the pane is running")
	if cmd.BehindPort != 0 {
		return fmt.Sprintf("It is queued behind %s, which listens on port %d and may never end. "+
			"Cancel this command_id, create a window, and run it with that pane as target.", front, cmd.BehindPort)
	}
	return fmt.Sprintf("It is queued behind %s. Wait for it, or create another pane to run it in.", front)
}

func (r *CommandResult) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

type timeoutIn struct {
	Timeout float64 `json:"timeout" default:"30" min:"0" desc:"Seconds to wait"`
}

// bound keeps a tmux that does not answer from holding a call long past its timeout.
// A timeout of 0 asks only not to wait for the command, so then tmux gets longer.
func (in timeoutIn) bound(ctx context.Context) context.Context {
	const atLeast, forZero = time.Second, 10 * time.Second
	return tmuxsvc.WithReplyTimeout(ctx, max(cmp.Or(dialect.Seconds(in.Timeout), forZero), atLeast))
}

func (in timeoutIn) waitOptions() tracking.WaitOptions {
	return tracking.WaitOptions{Timeout: dialect.Seconds(in.Timeout), UntilInput: true}
}

func (in timeoutIn) heartbeat(ctx context.Context, id tracking.ID) (stop func()) {
	return dialect.Heartbeat(ctx, dialect.Seconds(in.Timeout), "waiting for command "+string(id))
}

type runIn struct {
	Command string `json:"command" required:"true"`
	timeoutIn
	outputIn
	SuppressHistory bool `json:"suppress_history"`
	targetIn
}

func (n native) runTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name: "run",
		Description: "Run a command in a lasting shell; get its output and exit code. Needs no set-up. " +
			"In every tool, target (%pane, @window, session:window.pane) and server (sandbox name, unix://path, ssh://host) are optional.",
		Policy:   policy.Tool{Groups: policy.Execute, Profile: policy.ProfileStandard},
		Hints:    mcpserver.Destructive | mcpserver.OpenWorld,
		Defaults: map[string]string{"suppress_history": strconv.FormatBool(n.core.Settings().SuppressHistory)},
		InOrder:  true,
		Handler:  mcpserver.Typed(n.run),
	}
}

func (n native) run(ctx context.Context, in runIn) (*CommandResult, error) {
	ctx = in.bound(ctx)
	key := runKey{mcpserver.ClientOf(ctx), in.ref(), in.Command}
	cmd, err := n.joinOrSubmit(ctx, key, in)
	if err != nil {
		return nil, err
	}
	end := n.unanswered.add(key, cmd.ID)
	defer func() { end(ctx.Err() != nil) }()
	mcpserver.Queued(ctx)
	defer in.heartbeat(ctx, cmd.ID)()
	now, err := n.core.Commands.WaitUnlessBehindServer(ctx, cmd.ID, in.waitOptions())
	if errors.Is(err, core.ErrTooManyWaits) {
		mcpserver.Warn(ctx, err.Error())
	} else if err != nil {
		return nil, fmt.Errorf("command %s was submitted, but the wait for it failed: %w", cmd.ID, err)
	}
	return n.commandResult(ctx, now, in.outputIn)
}

// joinOrSubmit starts a command, unless this is the retry of a call whose command still runs.
func (n native) joinOrSubmit(ctx context.Context, key runKey, in runIn) (core.Command, error) {
	if id := n.unanswered.givenUp(key); id != "" {
		cmd, err := n.core.Commands.Wait(ctx, id, tracking.WaitOptions{})
		if err == nil && !cmd.Status.Final() {
			mcpserver.Warn(ctx, "This is the command of an earlier call that gave you no result. It was still running, so it was not started again.")
			n.reported.outputs.take(ctx, id) // the client may not have had that call's reply
			return cmd, nil
		}
	}
	return n.core.Commands.Submit(ctx, in.ref(), core.Request{Request: tracking.Request{Text: in.Command, SuppressHistory: in.SuppressHistory}})
}

type cancelIn struct {
	CommandID tracking.ID `json:"command_id" required:"true"`
	Force     bool        `json:"force" desc:"Kill it if it ignores Ctrl-C"`
	serverIn
}

func (n native) cancelTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "cancel",
		Description: "Interrupt a running command, or remove a queued one.",
		Policy:      policy.Tool{Groups: policy.Execute, Profile: policy.ProfileStandard},
		Hints:       mcpserver.Destructive,
		Handler: mcpserver.Typed(func(ctx context.Context, in cancelIn) (*CommandResult, error) {
			cmd, err := n.core.Commands.Cancel(ctx, in.CommandID, in.Force)
			if err != nil {
				return nil, err
			}
			if !cmd.Status.Final() && !in.Force {
				cmd.Notes = append(slices.Clip(cmd.Notes), "It has not ended on Ctrl-C; cancel with force kills it.")
			}
			return n.commandResult(ctx, cmd, outputIn{})
		}),
	}
}
