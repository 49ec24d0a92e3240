package core

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Request is a command to run. The label of its tracking request is the
// dialect's own, and comes back as [Command.Label].
type Request struct {
	tracking.Request
	InMode ModeRule
}

// Submit hands a command to a pane's shell, or queues it behind those already there.
func (svc Commands) Submit(ctx context.Context, ref Ref, req Request) (Command, error) {
	if err := svc.gate.checkCommand(ctx, ref.Server, req.Text); err != nil {
		return Command{}, err
	}
	t, err := svc.gate.resolveForWork(ctx, policy.Execute, ref, thePane)
	if err != nil {
		return Command{}, err
	}
	if err := t.checkRun(ctx, svc.policy); err != nil {
		if errors.As(err, new(*policy.Denial)) {
			svc.gate.logRefused(ctx, ref.Server, req.Text)
		}
		return Command{}, err
	}
	if err := t.leaveMode(ctx, req.InMode); err != nil {
		return Command{}, err
	}
	return svc.submit(ctx, t, req.Request)
}

// SubmitUntracked sends input to a pane at once, bypassing its queue and whatever it is
// running, and records req for it. The record stays running and has no output.
//
// Plain text stays on the input line. A control key could execute it, so that needs [policy.RawMode].
func (svc Commands) SubmitUntracked(ctx context.Context, ref Ref, req tracking.Request, in Input) (Command, error) {
	op := policy.Execute
	if slices.ContainsFunc(in.Strokes, isControl) {
		op |= policy.RawMode
	}
	t, err := svc.gate.resolveForWork(ctx, op, ref, thePane)
	if err != nil {
		return Command{}, err
	}
	// Validate first, so that nothing is typed that cannot be recorded.
	if err := svc.tracker.Check(req); err != nil {
		return Command{}, err
	}
	if err := Panes(svc).send(ctx, t, op, in); err != nil {
		return Command{}, err
	}
	req.Untracked = true
	return svc.submit(ctx, t, req)
}

func isControl(stroke tmuxsvc.Stroke) bool {
	isNamedKey := stroke.Kind == tmuxsvc.Pressed && len([]rune(stroke.Text)) > 1
	return isNamedKey || strings.ContainsFunc(stroke.Text, unicode.IsControl)
}

func (svc Commands) submit(ctx context.Context, t resolvedTarget, req tracking.Request) (Command, error) {
	advice := append(t.server.takeRestartNote(), t.server.host.TakeNotes(ctx, t.pane)...)
	req.Label = origin{
		Workspace: svc.hosts.WorkspaceID(), Session: t.pane.Session, SessionName: t.pane.SessionName,
		Label: req.Label, Untracked: req.Untracked, Advice: advice,
		WorkspacePath: svc.log.Workspace(), Client: svc.clientName(ctx),
	}.encode()
	cmd, err := t.track.Submit(ctx, t.pane, req)
	if err != nil {
		svc.gate.warnAll(ctx, advice)
		return Command{}, err
	}
	svc.listeners.notify()
	return commandOf(cmd), nil
}
