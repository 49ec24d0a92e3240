package py

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

func (d py) commandTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		input.tool("run_command", policy.Execute, handle(d, d.runCommand),
			"Run a command in a pane's own shell, and get its exit code and output. cd and exports last. "+
				"If it is still running after the timeout, wait_command picks it up."),
		read.tool("get_command_result", policy.Results, handle(d, d.getCommandResult), "Get a command's status and its output so far, without waiting."),
		read.tool("wait_command", policy.Results, handle(d, d.waitCommand), "Wait for a command to end."),
		read.tool("list_commands", policy.Results, handle(d, d.listCommands),
			"List the recent commands, oldest first; with target, only those that were run there."),
		destructive.tool("cancel_command", policy.Execute, handle(d, d.cancelCommand), "Interrupt a command, as Ctrl-C does."),
	}
}

const idPrefix = "cmd_"

var outputLimit = core.TailLimit{Lines: 100_000, Bytes: 10 << 20}

type command struct {
	ID tracking.ID `json:"command_id"`
	// Pane is the target as the caller gave it.
	Pane      string  `json:"pane_id"`
	Command   string  `json:"command"`
	Status    string  `json:"status"`
	ExitCode  int     `json:"exit_code"`
	Output    string  `json:"output"`
	Truncated bool    `json:"truncated"`
	CreatedAt float64 `json:"created_at"`
	Warning   string  `json:"warning,omitempty"`
}

func (d py) reserveOutput(ctx context.Context, cmd core.Command) error {
	out, err := d.core.Commands.Output(cmd)
	if err != nil {
		return err
	}
	defer out.Close()
	return mcpserver.ReserveResult(ctx, out.Size())
}

func (d py) commandOf(ctx context.Context, cmd core.Command) (command, error) {
	if err := d.reserveOutput(ctx, cmd); err != nil {
		return command{}, err
	}
	tail, err := d.core.Commands.OutputTail(cmd, outputLimit)
	out := command{
		ID: cmd.ID, Pane: cmp.Or(cmd.Label, cmd.Pane.String()), Command: cmd.Text, ExitCode: *cmp.Or(cmd.ExitCode, new(-1)),
		Output: strings.TrimRight(tail.Text, "\n"), Truncated: tail.Truncated(), CreatedAt: float64(cmd.Submitted.UnixMicro()) / 1e6,
	}
	switch {
	case !cmd.Status.Final():
		out.Status = "running"
	case cmd.Status == tracking.Cancelled:
		// The original stops reading at once, so it has no exit code and no echo of the key.
		out.Status, out.ExitCode = "cancelled", -1
		out.Output = strings.TrimRight(strings.TrimSuffix(out.Output, "^C"), "\n")
	case out.ExitCode == 0:
		out.Status = "completed"
	default:
		out.Status = "failed"
	}
	switch {
	case cmd.Status == tracking.Lost:
		out.Warning = "The exit code is unknown: " + cmd.Reason
	case cmd.Status == tracking.Queued && cmd.Behind != "":
		out.Warning = "It has not started: it is queued behind " + string(cmd.Behind)
	case cmd.Limit != "":
		out.Warning = "It hit the sandbox's limit on " + cmd.Limit
	default:
		out.Warning = strings.Join(cmd.Advice, " ")
	}
	return out, err
}

type timeoutIn struct {
	Timeout float64 `json:"timeout" default:"30" desc:"Seconds to wait; the command goes on after that"`
}

type runCommandIn struct {
	targetIn
	Command string `json:"command" desc:"Shell text. Required"`
	timeoutIn
	Wait bool `json:"wait" default:"true" desc:"If false, return at once with the command_id"`
	modeIn
}

func (d py) runCommand(ctx context.Context, ref core.Ref, in runCommandIn) (any, error) {
	if strings.TrimSpace(in.Command) == "" {
		return nil, soft("command cannot be empty")
	}
	var random [6]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	cmd, err := d.core.Commands.Submit(ctx, ref, core.Request{InMode: in.rule(), Request: tracking.Request{
		ID: tracking.ID(idPrefix + hex.EncodeToString(random[:])), Text: in.Command, Label: string(ref.Target), RefuseBusy: true,
		SuppressHistory: d.core.Settings().SuppressHistory,
	}})
	if err != nil {
		return d.refusal(ctx, ref, err)
	}
	mcpserver.Queued(ctx)
	if !in.Wait {
		return d.commandOf(ctx, cmd)
	}
	return d.await(ctx, cmd.ID, in.timeoutIn)
}

// notRun is the result of a command that a pane cannot take. Unlike a [softError] it is indented.
type notRun struct {
	Message        string `json:"error"`
	Pane           string `json:"pane_id,omitempty"`
	Mode           string `json:"pane_mode,omitempty"`
	CurrentCommand string `json:"current_command,omitempty"`
}

// refusal turns a failure to submit into a [notRun], unless it is a hard error.
func (d py) refusal(ctx context.Context, ref core.Ref, err error) (any, error) {
	busy := func(pane tmuxsvc.PaneID, program string) (any, error) {
		name := string(cmp.Or(ref.Target, pane.Target()))
		message := fmt.Sprintf("Target pane '%s' is busy running non-shell process '%s'. Talk to it with send_keys, or use another pane.", name, program)
		return notRun{Message: message, Pane: name, CurrentCommand: program}, nil
	}
	if mode, ok := errors.AsType[*core.ModeError](err); ok {
		return notRun{Message: d.errorText(ctx, ref, err), Pane: mode.Pane.String(), Mode: mode.Mode}, nil
	}
	if other, ok := errors.AsType[*tracking.BusyError](err); ok {
		return busy(other.Pane, other.Program)
	}
	if _, denied := errors.AsType[*policy.Denial](err); denied {
		return nil, err
	}
	if pane, _ := d.core.Layout.Find(ctx, ref, tmuxsvc.PaneLevel); pane.Dead {
		return busy(pane.ID, "dead pane")
	}
	if fromTmux(err) {
		return notRun{Message: d.errorText(ctx, ref, err)}, nil
	}
	return nil, err
}

// commandIn takes a host as every tool does, but the command's record decides.
type commandIn struct {
	ID tracking.ID `json:"command_id" desc:"From run_command. Required"`
	hostIn
}

// result is what a tool that was given a command's id returns.
func (d py) result(ctx context.Context, id tracking.ID, cmd core.Command, err error) (any, error) {
	switch {
	case id == "":
		return nil, soft("command_id required")
	case errors.Is(err, tracking.ErrUnknown):
		return nil, soft(fmt.Sprintf("command %.60s not found", id))
	case err != nil && !errors.Is(err, core.ErrTooManyWaits):
		return nil, err
	}
	out, failure := d.commandOf(ctx, cmd)
	if err != nil {
		out.Warning = err.Error()
	}
	return out, failure
}

func (d py) await(ctx context.Context, id tracking.ID, in timeoutIn) (any, error) {
	timeout := dialect.Seconds(in.Timeout)
	defer dialect.Heartbeat(ctx, timeout, "waiting for "+string(id))()
	cmd, err := d.core.Commands.Wait(ctx, id, tracking.WaitOptions{Timeout: timeout})
	return d.result(ctx, id, cmd, err)
}

func (d py) getCommandResult(ctx context.Context, _ core.Ref, in commandIn) (any, error) {
	return d.await(ctx, in.ID, timeoutIn{})
}

type waitCommandIn struct {
	commandIn
	timeoutIn
}

func (d py) waitCommand(ctx context.Context, _ core.Ref, in waitCommandIn) (any, error) {
	return d.await(ctx, in.ID, in.timeoutIn)
}

func (d py) cancelCommand(ctx context.Context, _ core.Ref, in commandIn) (any, error) {
	cmd, err := d.core.Commands.Cancel(ctx, in.ID, false)
	return d.result(ctx, in.ID, cmd, err)
}

func (d py) listCommands(ctx context.Context, ref core.Ref, in targetIn) (any, error) {
	keep := func(cmd core.Command) bool {
		there := ref.Target == "" || string(ref.Target) == cmd.Label || ref.Target == cmd.Pane.Target()
		return there && strings.HasPrefix(string(cmd.ID), idPrefix)
	}
	servers := []core.Address{d.core.Servers.Resolve(ctx, ref.Server)}
	if in.Host == "" {
		servers = append(servers, slices.DeleteFunc(d.core.Servers.Remote(), func(a core.Address) bool { return a == servers[0] })...)
	}
	list := []command{}
	for _, server := range servers {
		found, err := d.core.Commands.List(ctx, server, d.core.Settings().MaxRecords, keep)
		if err != nil {
			return nil, err
		}
		for _, cmd := range found {
			out, err := d.commandOf(ctx, cmd)
			if err != nil {
				return nil, err
			}
			list = append(list, out)
		}
	}
	slices.SortFunc(list, func(a, b command) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	return list, nil
}
