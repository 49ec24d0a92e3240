package native

import (
	"context"
	"errors"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

type undoIn struct {
	CommandID tracking.ID `json:"command_id" desc:"Default: your latest"`
	Since     bool        `json:"since" desc:"All later ones too"`
	Paths     []string    `json:"paths"`
	DryRun    bool        `json:"dry_run"`
	serverIn
}

type undoOut struct {
	CommandID tracking.ID       `json:"command_id,omitempty"`
	Changes   *tracking.Changes `json:"changes,omitempty"`
	Notes     []string          `json:"notes,omitempty"`
}

func (n native) undoTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "undo",
		Description: "Take back what a command changed in the workspace, .git included.",
		Policy:      policy.Tool{Groups: policy.Execute, Profile: policy.ProfileStandard},
		Hints:       mcpserver.Destructive,
		InOrder:     true,
		Handler:     mcpserver.Typed(n.undo),
	}
}

func (n native) undo(ctx context.Context, in undoIn) (undoOut, error) {
	done, err := n.core.Commands.Undo(ctx, in.Server, core.UndoRequest{ID: in.CommandID, Since: in.Since, Paths: in.Paths, DryRun: in.DryRun})
	if _, ok := errors.AsType[*core.UndoConflictError](err); ok {
		return undoOut{}, fmt.Errorf("%w; if a later command did, undo with since, and otherwise give paths that leave those out", err)
	} else if _, ok := errors.AsType[*core.UndoNotKeptError](err); ok {
		return undoOut{}, fmt.Errorf("%w; give paths to undo the rest", err)
	} else if err != nil {
		return undoOut{}, err
	}
	out := undoOut{done.ID, done.Changes, done.Notes}
	switch {
	case done.Changes == nil:
		out.Notes = append(out.Notes, "No file had to change.")
	case in.DryRun:
		out.Notes = append(out.Notes, "This was a dry run: nothing has changed.")
	}
	return out, nil
}
