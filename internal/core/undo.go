package core

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

type (
	// UndoResult is what an undo did, or would do.
	UndoResult = host.UndoResult
	// UndoConflictError refuses an undo that would take away somebody else's change.
	UndoConflictError = host.UndoConflictError
	// UndoNotKeptError refuses an undo for want of earlier versions.
	UndoNotKeptError = host.UndoNotKeptError
)

// UndoRequest says what a client wants undone.
type UndoRequest struct {
	// ID is empty for the client's latest command that changed a file.
	ID            tracking.ID
	Since, DryRun bool
	Paths         []string
}

// Undo takes back changes that a sandbox made to its workspace. The id of a command says which sandbox.
func (svc Commands) Undo(ctx context.Context, a Address, req UndoRequest) (UndoResult, error) {
	client := svc.clientName(ctx)
	opts := host.UndoOptions{ID: string(req.ID), Since: req.Since, DryRun: req.DryRun, Paths: req.Paths, Client: client}
	if _, err := svc.tracker.Get(req.ID); err == nil {
		cmd, err := svc.find(ctx, policy.Execute, req.ID)
		if err != nil {
			return UndoResult{}, err
		}
		a, opts.Started = cmd.Server, cmd.Started
	}
	opts.Owns = func(id string) bool {
		cmd, err := svc.find(ctx, policy.Execute, tracking.ID(id))
		return err == nil && cmd.origin.Client == client
	}
	s, err := svc.gate.open(ctx, policy.Execute, a)
	if err != nil {
		return UndoResult{}, err
	}
	return s.host.Undo(ctx, opts)
}
