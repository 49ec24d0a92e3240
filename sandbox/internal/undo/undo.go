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
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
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
	// Resumed says that this call only finished an undo that had been interrupted.
	Resumed bool
}

// ErrNothing means that there is no entry to undo.
var ErrNothing = errors.New("there is nothing to undo")

// ConflictError refuses an undo that would take away somebody else's change.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string {
	return "nothing was undone, since something else has also changed " + List(e.Paths)
}

// NotKeptError refuses an undo for want of earlier versions. No paths means that the record itself is incomplete.
type NotKeptError struct{ Paths []string }

func (e *NotKeptError) Error() string {
	if len(e.Paths) == 0 {
		return "nothing was undone, since not all of the changes could be recorded"
	}
	return "nothing was undone, since no earlier version is kept (TMUX_MCP_MAX_UNDO) of " + List(e.Paths)
}

// List names the first few of some paths.
func List(paths []string) string {
	const limit = 10
	var names []string
	for _, path := range paths[:min(len(paths), limit)] {
		names = append(names, journal.Display(path))
	}
	if len(paths) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-limit)
	}
	return strings.Join(names, ", ")
}

// Undo takes back all that is asked, or nothing.
func (w Workspace) Undo(ctx context.Context, r Request) (result Result, err error) {
	if entries, err := w.Store.Entries(); err != nil || len(entries) == 0 {
		return result, errors.Join(err, nothingFor(r))
	}
	lock := flock.New(w.LockFile)
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, time.Millisecond); err != nil {
		return result, fmt.Errorf("wait for the sandbox to finish a change: %w", err)
	}
	defer lock.Close()
	if finished, err := w.recover(); err != nil || finished != nil {
		return resumed(finished, err)
	}
	records, err := choose(w.Store.Journal, r)
	if err != nil {
		return result, err
	}
	t, err := w.begin(records)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, t.close()) }()
	p, err := makePlan(t, records, r)
	if err != nil {
		return result, err
	}
	for _, record := range records {
		result.Undone = append(result.Undone, record.ID)
	}
	result.Skipped = p.skipped
	if r.DryRun || len(p.actions) == 0 {
		result.Record.Steps = p.steps()
		return result, nil
	}
	h := journal.Header{ID: journal.NewID(journal.Undo), Origin: journal.Undo, Time: time.Now(), Sandbox: r.Sandbox, Client: r.Client, GitDirs: t.gitDirs}
	if len(r.Paths) == 0 {
		h.Undoes = result.Undone
	}
	if err := p.prepare(ctx, h, r.Guard); err != nil {
		return result, fmt.Errorf("nothing was undone: %w", err)
	}
	if err := t.commit(); err != nil {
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

// choose returns the entries to undo, oldest first. With Since, they have only their steps from then on.
func choose(j journal.Journal, r Request) (records []journal.Record, err error) {
	entries, err := j.Entries()
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(entries, func(e journal.Entry) bool { return e.ID == r.ID })
	if r.ID == "" {
		at = latest(entries, r)
	}
	from := r.Started
	switch {
	case at >= 0 && r.Since:
		from = entries[at].Time
	case at >= 0:
		from, entries = time.Unix(0, 0), entries[at:at+1]
	case !r.Since || from.IsZero():
		return nil, nothingFor(r)
	}
	for _, e := range entries {
		if e.Time.Before(from) && !e.ChangedAfter(from) {
			continue
		}
		record, err := e.Read()
		if err != nil {
			return nil, err
		}
		record.Steps = slices.DeleteFunc(record.Steps, func(s journal.Step) bool { return s.Time < from.UnixNano() })
		switch {
		case len(record.Steps) == 0 && !record.Incomplete, !r.mayUndo(record.Header):
		case slices.Contains(r.Running, e.ID) && record.Origin == journal.Command:
			return nil, fmt.Errorf("nothing was undone, since command %s is still running: wait for it, or cancel it", e.ID)
		default:
			records = append(records, record)
		}
	}
	if len(records) == 0 {
		return nil, nothingFor(r)
	}
	return records, nil
}

func (r Request) mayUndo(h journal.Header) bool {
	switch {
	case r.Owns == nil, h.Origin == "": // without a header it has no steps
		return true
	case h.Sandbox != r.Sandbox:
		return false
	case h.ID == r.ID:
		return true
	case h.Origin == journal.Command:
		return r.Owns(h.ID)
	}
	return h.Origin != journal.Undo || h.Client != cmdlog.Person
}

// latest returns the index of the entry that an undo without an id is for, or -1.
func latest(entries []journal.Entry, r Request) int {
	undone := map[string]bool{}
	for i, e := range slices.Backward(entries) {
		h, err := e.Header()
		switch {
		case undone[e.ID]:
		case err != nil:
			// On a full disk not even the header was written. Going past it would undo the wrong command.
			record, _ := e.Read()
			if mayBeMeant := r.Owns == nil || r.Owns(e.ID); mayBeMeant && record.Incomplete {
				return i
			}
		case h.Origin == journal.Undo:
			for _, id := range h.Undoes {
				undone[id] = true
			}
		case h.Origin == journal.Background, r.Owns != nil && h.Origin != journal.Command:
		case r.mayUndo(h):
			record, err := e.Read()
			isAsked := func(c journal.Change) bool { return isCovered(c.Path, r.Paths) }
			if err != nil || record.Incomplete || slices.ContainsFunc(journal.Changes(record), isAsked) {
				return i
			}
		}
	}
	return -1
}

// isCovered reports whether a path is at or below one of some. None cover all.
func isCovered(path string, dirs []string) bool {
	return len(dirs) == 0 || slices.ContainsFunc(dirs, func(dir string) bool { return isWithin(path, dir) })
}

func isWithin(path, dir string) bool {
	if strings.HasPrefix(path, "/") && !strings.HasPrefix(dir, "/") {
		return dir == ".git" // which is how a git directory outside the workspace is shown
	}
	return dir == "." || path == dir || strings.HasPrefix(path, dir+"/")
}
