package state

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/undo"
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

// Store returns what writes a sandbox's journal.
func (d Dir) Store(s spec.Spec) *journal.Store {
	return &journal.Store{Journal: d.Journal(s), Max: s.MaxUndo, IsOverlay: s.Mode == spec.Overlay}
}

// Undoer returns the workspace in which a sandbox's changes are undone. An overlay is reached
// through the sandbox's mounts, so it must be running.
func (d Dir) Undoer(r Record) undo.Workspace {
	store := d.Store(r.Spec)
	if store.IsOverlay {
		store.Tree = fmt.Sprintf("/proc/%d/root%s", r.SpawnerPID, r.Spec.Workspace)
	}
	return undo.Workspace{Store: store, LockFile: WorkspaceLock(r.Spec)}
}

// WorkspaceLock returns the file that a broker locks for each change, and an undo for all of its own.
func WorkspaceLock(s spec.Spec) string { return History(s.StateDir).Sidecar(s.Workspace, "lock") }

// Commands returns the directory that says which command each pane is running.
func (d Dir) Commands() recorder.Commands { return recorder.Commands(d.Run("commands")) }

// Grouper returns what finds the directories whose changes are one line.
func (d Dir) Grouper(s spec.Spec) *journal.Grouper {
	return journal.NewGrouper(d.Journal(s).Tree, s.Workspace)
}

// Summarize sums up an entry of a sandbox's journal. One that changed nothing has been removed.
func (d Dir) Summarize(s spec.Spec, e journal.Entry) journal.Summary {
	record, err := e.Read()
	if err != nil {
		return journal.Summary{Partial: !errors.Is(err, fs.ErrNotExist)}
	}
	return record.Summary(d.Grouper(s))
}

// ExpireJournals removes the entries of all workspaces that are older than age.
func ExpireJournals(stateDir string, age time.Duration) {
	dirs, _ := os.ReadDir(Journals(stateDir))
	for _, dir := range dirs {
		journal.Journal{Dir: filepath.Join(Journals(stateDir), dir.Name())}.Expire(age)
	}
}
