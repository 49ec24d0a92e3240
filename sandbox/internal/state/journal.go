package state

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Journals returns the directory that has a journal for each workspace.
func Journals(stateDir string) string { return filepath.Join(stateDir, "journals") }

// WorkspaceJournal returns the journal of the changes that sandboxes made in a workspace itself.
// It outlasts them.
func WorkspaceJournal(stateDir, workspace string) journal.Journal {
	sum := sha256.Sum256([]byte(workspace))
	return journal.Journal{Dir: filepath.Join(Journals(stateDir), fmt.Sprintf("%x", sum[:12])), Tree: workspace}
}

// Journal returns the journal of a sandbox's changes. An overlay has its own, which lasts as long as its files.
func (d Dir) Journal(s spec.Spec) journal.Journal {
	if s.Mode == spec.Overlay {
		return journal.Journal{Dir: d.Join("changes", "journal"), Tree: d.Overlay(s.Workspace).Upper}
	}
	return WorkspaceJournal(s.StateDir, s.Workspace)
}

// WorkspaceLock returns the file that a broker locks for each change, and an undo for all of its own.
func WorkspaceLock(s spec.Spec) string { return History(s.StateDir).Sidecar(s.Workspace, "lock") }

// Commands returns the directory that says which command each pane is running.
func (d Dir) Commands() recorder.Commands { return recorder.Commands(d.Run("commands")) }
