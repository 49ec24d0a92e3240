package rs

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/resources"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

func (d *rs) commandTools() []tool {
	return []tool{{
		name: "execute-command", doing: "executing command", groups: policy.Execute | policy.RawMode, hints: mcpserver.Destructive | mcpserver.OpenWorld,
		handler: mcpserver.Typed(d.execute),
		description: "Start a command in a pane's shell, or queue it behind those already there. " +
			"get-command-result, or the resource at resourceUri, then gives its exit code and output.",
	}, {
		name: "get-command-result", doing: "getting command result", groups: policy.Results, handler: mcpserver.Typed(d.commandResult),
		description: "Get a command's status, exit code and output. Give waitMs to wait for its end.",
	}}
}

type waitIn struct {
	WaitMS int64 `json:"waitMs" min:"0" desc:"How long to wait for the command's end; it goes on after that"`
}

// await returns the command once it has ended, or the time has passed.
func (d *rs) await(ctx context.Context, cmd core.Command, in waitIn) (core.Command, error) {
	if in.WaitMS == 0 || cmd.Status.Final() {
		return cmd, nil
	}
	timeout := milliseconds(in.WaitMS)
	defer dialect.Heartbeat(ctx, timeout, "waiting for command "+string(cmd.ID))()
	return d.core.Commands.Wait(ctx, cmd.ID, tracking.WaitOptions{Timeout: timeout})
}

type executeIn struct {
	paneIn
	Command string `json:"command" required:"true" desc:"Any shell text"`
	RawMode bool   `json:"rawMode" desc:"Only type it and press Enter, as for a REPL: nothing is tracked"`
	NoEnter bool   `json:"noEnter" desc:"Only type it: nothing is tracked"`
	DelayMS int64  `json:"delayMs" min:"0" desc:"The pause between characters, with rawMode or noEnter"`
	waitIn
}

type accepted struct {
	CommandID   tracking.ID      `json:"commandId"`
	ResourceURI string           `json:"resourceUri"`
	Status      resources.Status `json:"status"`
	Message     string           `json:"message"`
}

func (d *rs) execute(ctx context.Context, in executeIn) (accepted, error) {
	cmd, err := d.submit(ctx, in)
	if err != nil {
		return accepted{}, err
	}
	mcpserver.Queued(ctx)
	// It has been sent, so the caller gets its id even if the wait fails.
	if now, err := d.await(ctx, cmd, in.waitIn); err == nil {
		cmd = now
	} else {
		mcpserver.Warn(ctx, err.Error())
	}
	const hint = "Command accepted. For its result, call get-command-result with waitMs, or subscribe to resourceUri."
	return accepted{cmd.ID, resources.CommandURI(cmd.ID), resources.StatusOf(cmd), hint}, nil
}

func (d *rs) submit(ctx context.Context, in executeIn) (core.Command, error) {
	req := tracking.Request{
		ID: tracking.ID(uuid.NewString()), Text: in.Command, Label: resources.SocketLabel(in.Socket),
		SuppressHistory: d.core.Settings().SuppressHistory, QueueAtPrompt: true,
	}
	d.noteScreen(ctx, d.pane(in.paneIn))
	if !in.RawMode && !in.NoEnter {
		return d.core.Commands.Submit(ctx, d.pane(in.paneIn), core.Request{Request: req, InMode: core.IgnoreMode})
	}
	input := core.Input{Strokes: []tmuxsvc.Stroke{tmuxsvc.KeyOrText(in.Command)}, Pause: milliseconds(in.DelayMS), InMode: core.LeaveMode}
	if input.Pause > 0 {
		mcpserver.Queued(ctx)
		input.Strokes = characters(in.Command)
	}
	if !in.NoEnter {
		input.Strokes = append(input.Strokes, press("Enter"))
	}
	return d.core.Commands.SubmitUntracked(ctx, d.pane(in.paneIn), req, input)
}

type resultIn struct {
	CommandID id `json:"commandId" required:"true"`
	waitIn
	socketIn
}

// result is a snapshot, marked as a tool error if the command failed.
type result struct{ resources.Snapshot }

func (r result) Shape(out *mcpserver.Result) {
	out.IsError = r.Status == resources.Failed || r.Status == resources.TrackingError
}

func (d *rs) commandResult(ctx context.Context, in resultIn) (result, error) {
	cmd, err := d.findCommand(ctx, in)
	if err == nil {
		cmd, err = d.await(ctx, cmd, in.waitIn)
	}
	if err != nil {
		return result{}, err
	}
	for _, note := range cmd.Advice {
		mcpserver.Warn(ctx, note)
	}
	snapshot, err := resources.SnapshotOf(ctx, d.core, cmd)
	snapshot.WaitTimedOut = in.WaitMS > 0 && !cmd.Status.Final()
	return result{snapshot}, err
}

func (d *rs) findCommand(ctx context.Context, in resultIn) (core.Command, error) {
	cmd, err := d.core.Commands.Wait(ctx, tracking.ID(in.CommandID), tracking.WaitOptions{})
	switch {
	case errors.Is(err, tracking.ErrUnknown):
		err = verbatim(fmt.Sprintf("Command not found: %.100s", in.CommandID))
	case is[*policy.Denial](err):
		err = verbatim("Access denied: " + err.Error())
	case err != nil || cmd.Server == d.core.Servers.Resolve(ctx, d.server(in.socketIn)):
	case in.Socket == "":
		err = verbatim("Socket does not match recorded socket for command " + in.CommandID)
	default:
		err = verbatim("Socket override does not match recorded socket for command " + in.CommandID)
	}
	return cmd, err
}
