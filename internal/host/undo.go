package host

import (
	"context"
	"errors"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

type (
	// UndoOptions say what to undo.
	UndoOptions = sandbox.UndoOptions
	// UndoConflictError refuses an undo that would take away somebody else's change.
	UndoConflictError = sandbox.UndoConflictError
	// UndoNotKeptError refuses an undo for want of earlier versions.
	UndoNotKeptError = sandbox.UndoNotKeptError
)

// UndoResult is what an undo did, or would do.
type UndoResult struct {
	// ID undoes the undo. It is empty if no file was changed.
	ID     tracking.ID
	Undone []string
	// Changes is nil if there are none.
	Changes *tracking.Changes
	Notes   []string
}

// Undo implements [Host].
func (h *Sandboxed) Undo(ctx context.Context, opts UndoOptions) (UndoResult, error) {
	done, err := h.box.Journal().Undo(ctx, opts)
	return UndoResult{tracking.ID(done.ID), done.Undone, changesOf(done.Changes), done.Notes}, err
}

// Undo implements [Host].
func (*bare) Undo(context.Context, UndoOptions) (UndoResult, error) {
	return UndoResult{}, errors.New("only a sandbox records what commands change, and this server is in none")
}

// sandboxJournal implements [tracking.Journal].
type sandboxJournal struct{ sandbox.Journal }

func (j sandboxJournal) Begin(id tracking.ID, panePID int) { j.BeginCommand(panePID, string(id)) }

func (j sandboxJournal) End(ctx context.Context, id tracking.ID, panePID int) *tracking.Changes {
	return changesOf(j.EndCommand(ctx, panePID, string(id)))
}

func changesOf(s sandbox.ChangeSummary) *tracking.Changes {
	if s.IsZero() {
		return nil
	}
	return &tracking.Changes{Created: s.Created, Modified: s.Modified, Deleted: s.Deleted, Files: s.Lines, Irreversible: s.Partial}
}
