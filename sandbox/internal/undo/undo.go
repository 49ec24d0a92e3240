// Package undo takes back the changes that a journal has recorded.
//
// An undo first decides what each path gets, and refuses if that would take away anything
// that the journal does not account for. It then writes all new files into a staging directory
// in the workspace, and records itself in the journal. Only then does it touch the user's files,
// with renames alone, in an order that it has written down, so that another process can finish.
//
// The workspace is untrusted: no link in it is ever followed.
package undo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// Workspace is where changes are undone.
type Workspace struct {
	// Store is the journal. Its Tree is the directory to change.
	Store *journal.Store
	// LockFile keeps the brokers from changing files while it is locked.
	LockFile string
}

// Request says what to undo.
type Request struct {
	// ID is an entry's. Empty means the latest that has not been undone and is no background job's.
	ID string
	// NotBefore keeps the search for the latest from going further back.
	NotBefore time.Time
	// Since also takes back all later changes. If the command changed nothing, they are those after Started.
	Since   bool
	Started time.Time
	// Paths, relative to the workspace, limit the undo to what is at or below them.
	Paths  []string
	DryRun bool
	// Force overwrites what has changed since, and leaves out what is not kept.
	Force bool

	// Sandbox and Client are recorded.
	Sandbox, Client string
	// Owns is set for an agent, and says which commands are its own. It can undo only what its
	// Sandbox did, and another's command or undo only by its id. Its latest entry is a command's.
	Owns func(id string) bool
	// Running has the ids of the commands that have not ended.
	Running []string
	// Guard, if set, is consulted before anything is changed.
	Guard Guard
}

// Guard knows the files that the user's machine runs.
type Guard interface {
	// IsGuarded reports whether what is now at a path is such a file, which only the user can have written.
	IsGuarded(path string) bool
	// Check refuses an undo, or marks the files that it has judged.
	Check([]*Action) error
}

// Result is what an undo did, or would do.
type Result struct {
	// ID is the undo's own entry. It is empty if nothing was changed.
	ID string
	// Undone has the ids of the entries, oldest first.
	Undone []string
	// Record has a step for each path.
	Record journal.Record
	// Skipped has the files and directories that were left as they are, since their earlier versions are not kept.
	Skipped []string
	// Reverted has the later entries that were passed over, since their files had their earlier versions already.
	Reverted []string
	// OtherClients has the later commands and undos that an agent's Since left, because they are not its own.
	OtherClients []string
	// GivenUp says that nothing of the latest entry could be undone, and that the next undo goes past it.
	GivenUp bool
	// Resumed says that this call only finished an undo that had been interrupted.
	Resumed bool
}

// ErrNothing means that there is no entry to undo.
var ErrNothing = errors.New("there is nothing to undo")

// ConflictError refuses an undo that would take away somebody else's change.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string {
	return "nothing was undone, since something else has also changed " + journal.List(e.Paths, journal.Display)
}

// NotKeptError refuses an undo for want of earlier versions. No paths means that the record itself is incomplete.
type NotKeptError struct{ Paths []string }

func (e *NotKeptError) Error() string {
	if len(e.Paths) == 0 {
		return "nothing was undone, since not all of the changes could be recorded"
	}
	return "nothing was undone, since no earlier version is kept (TMUX_MCP_MAX_UNDO) of " + journal.List(e.Paths, journal.Display)
}

// Undo takes back all that is asked, or nothing.
func (w Workspace) Undo(ctx context.Context, r Request) (Result, error) {
	if entries, err := w.Store.Entries(); err != nil || len(entries) == 0 {
		return Result{}, errors.Join(err, nothingFor(r))
	}
	lock := flock.New(w.LockFile)
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, time.Millisecond); err != nil {
		return Result{}, fmt.Errorf("wait for the sandbox to finish a change: %w", err)
	}
	defer lock.Close()
	if r.DryRun && w.isInterrupted() {
		return Result{}, errors.New("an earlier undo was interrupted, and a dry run cannot finish it: the next real undo does")
	}
	if finished, err := w.recover(); err != nil || finished != nil {
		return resumed(finished, err)
	}
	var reverted []string
	for s, err := range selections(w.Store.Journal, r) {
		if err != nil {
			return Result{}, err
		}
		result, err := w.takeBack(ctx, r, s, reverted)
		if !errors.Is(err, errReverted) {
			return result, err
		}
		reverted = append(reverted, s.id)
	}
	return Result{}, nothingFor(r)
}

// errReverted means that the files of the latest entry have their earlier versions already.
var errReverted = errors.New("already reverted")

// takeBack undoes a selection. reverted are the later entries that were passed over on the way to it.
func (w Workspace) takeBack(ctx context.Context, r Request, s selection, reverted []string) (result Result, err error) {
	t, err := w.begin(s.records)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, t.close()) }()
	p, err := makePlan(t, s, r)
	if err != nil && len(s.otherClients) > 0 {
		return result, fmt.Errorf("%w; these later entries are other clients', and are undone only by their ids: %s", err, journal.List(s.otherClients, journal.Display))
	} else if err != nil {
		return result, err
	}
	if r.ID == "" && p.isReverted {
		return result, errReverted
	}
	result = Result{Skipped: p.skipped, Reverted: reverted, OtherClients: s.otherClients}
	for _, record := range s.records {
		result.Undone = append(result.Undone, record.ID)
	}
	// An entry of which nothing can be undone is recorded as undone, or no later undo would get past it.
	result.GivenUp = len(p.actions) == 0 && r.ID == "" && len(r.Paths) == 0 && !r.DryRun
	if hasWork := len(p.actions) > 0 || result.GivenUp; r.DryRun || !hasWork {
		result.Record.Steps = p.steps()
		return result, nil
	}
	h := journal.Header{ID: journal.NewID(journal.Undo), Origin: journal.Undo, Time: time.Now(), Sandbox: r.Sandbox, Client: r.Client, GitDirs: t.gitDirs}
	if len(r.Paths) == 0 {
		h.Undoes = slices.Concat(result.Undone, reverted)
	}
	if err := p.prepare(ctx, h, r.Guard); err != nil {
		return result, fmt.Errorf("nothing was undone: %w", err)
	}
	if err := t.commit(); err != nil || result.GivenUp {
		return result, err
	}
	result.ID = h.ID
	result.Record, err = w.Store.Entry(h.ID, h.Time).Read()
	return result, err
}

func resumed(e *journal.Entry, err error) (Result, error) {
	if err != nil {
		return Result{}, fmt.Errorf("finish an undo that was interrupted: %w", err)
	}
	record, err := e.Read()
	return Result{ID: e.ID, Undone: record.Undoes, Record: record, Resumed: true}, err
}

func nothingFor(r Request) error {
	if r.ID == "" {
		return ErrNothing
	}
	return fmt.Errorf("%w for %s: it changed no file in this workspace, or its record has been dropped", ErrNothing, journal.Display(r.ID))
}
