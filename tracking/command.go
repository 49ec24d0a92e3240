package tracking

import (
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

type (
	// ID names a command, also after this program restarts.
	ID = store.ID
	// Status is where a command is in its life.
	Status = store.Status
	// Command is what is known of a command at one moment.
	Command = store.Command
	// Blocked is a file or a connection that a sandbox kept from a command.
	Blocked = store.Blocked
	// Output is the text that a command had printed when it was opened.
	Output = store.Output
	// Excerpt is an [Output] cut down to fit.
	Excerpt = store.Excerpt
	// Section is an unbroken part of an [Output].
	Section = store.Section
	// Retention says which finished commands to keep.
	Retention = store.Retention
)

// The statuses. WaitingForInput is a kind of Running that only [Server.Wait] reports.
const (
	Queued          = store.Queued
	Running         = store.Running
	WaitingForInput = store.WaitingForInput
	Completed       = store.Completed
	Cancelled       = store.Cancelled
	Lost            = store.Lost
)

// ErrUnknown means that no command has the id, or that its record was pruned.
var ErrUnknown = store.ErrUnknown

// BusyError refuses a command because typing it would reach another program.
type BusyError struct {
	Pane    tmuxsvc.PaneID
	Program string
}

func (e *BusyError) Error() string {
	return fmt.Sprintf("pane %s is busy with %s, and not at a shell prompt", e.Pane, e.Program)
}

// IsShell reports whether a program, by the name that tmux gives it, is a shell that can be tracked.
func IsShell(program string) bool { return shell.FamilyOf(shell.ProgramName(program)) != "" }
