package tracking

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

// Changes is what a command did to a sandbox's workspace.
type Changes = store.Changes

// Journal finds out what commands change. It is given the first process of the command's pane.
// A command may begin in one process and end in another.
type Journal interface {
	Begin(id ID, panePID int)
	// End returns nil for a command that changed nothing.
	End(ctx context.Context, id ID, panePID int) *Changes
}
