package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/undo"
)

type (
	// ChangeSummary is some changes to the workspace, in a few lines.
	ChangeSummary = journal.Summary
	// UndoConflictError refuses an undo that would take away somebody else's change.
	UndoConflictError = undo.ConflictError
	// UndoNotKeptError refuses an undo for want of earlier versions.
	UndoNotKeptError = undo.NotKeptError
)

// Journal is a sandbox's record of what each command changes.
type Journal struct{ box *Sandbox }

// Journal returns the sandbox's journal.
func (s *Sandbox) Journal() Journal { return Journal{s} }

// BeginCommand says that what a pane changes from now on is a command's. panePID is the
// pane's first process, as the sandbox sees it.
func (j Journal) BeginCommand(panePID int, id string) {
	s := j.box
	if s.record.Brokered {
		_ = s.dir.Commands().Begin(s.ProcDir(), panePID, id) // its changes are then kept as a typed line's
	}
}

// EndCommand returns what a command changed. Any process may call it, once.
func (j Journal) EndCommand(ctx context.Context, panePID int, id string) ChangeSummary {
	s := j.box
	if !s.record.Brokered {
		return ChangeSummary{}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	entry, err := s.recorder.End(ctx, s.dir.Journal(s.record.Spec), panePID, id)
	if err != nil {
		return ChangeSummary{}
	}
	return s.dir.Summarize(s.record.Spec, entry)
}

// UndoOptions say what to undo.
type UndoOptions struct {
	// ID is a command's, an undo's, or that of another entry in the log. Empty means the latest that changed a file.
	ID string
	// Since also takes back all later changes. If the command changed nothing, they are those after Started.
	Since   bool
	Started time.Time
	// Paths narrow it. Each is absolute or relative to the workspace, and covers whatever lies below it.
	Paths  []string
	DryRun bool
	// Force overwrites what has changed since, restores guarded files, and leaves out what is not kept.
	Force bool
	// Client asks for the undo. Owns, if set, confines it to the sandbox's own changes, and says which
	// commands are the client's: only those are undone unless they are named.
	Client string
	Owns   func(commandID string) bool

	notBefore time.Time
}

// UndoResult is what an undo did, or would do.
type UndoResult struct {
	// ID undoes the undo. It is empty if no file was changed.
	ID string
	// Undone has the ids of what was taken back, oldest first.
	Undone  []string
	Changes ChangeSummary
	Notes   []string
}

// Undo takes back changes to the sandbox's workspace: all that is asked, or nothing.
func (j Journal) Undo(ctx context.Context, opts UndoOptions) (UndoResult, error) {
	s := j.box
	switch {
	case !s.record.Brokered:
		return UndoResult{}, fmt.Errorf("sandbox %s records no changes, since it has no broker: `tmux-mcp doctor` says why", s.Name())
	case s.record.Spec.Mode == ReadOnly:
		return UndoResult{}, fmt.Errorf("the workspace of sandbox %s is read-only", s.Name())
	case !s.Running():
		return UndoResult{}, s.stopped()
	}
	if err := s.replaced(); err != nil {
		return UndoResult{}, err
	}
	return undoIn(ctx, s.dir, s.record, opts)
}

// Undo is [Journal.Undo] for the user. It takes the workspace itself or one of its overlays,
// whichever has the id or else the latest change that is left to undo, and needs no running sandbox.
func Undo(ctx context.Context, want Spec, opts UndoOptions) (result UndoResult, err error) {
	want.StateDir, want.Workspace, want.Mode = paths.Real(want.StateDir), paths.Real(want.Workspace), ReadWrite
	request := undo.Request{ID: opts.ID, Paths: inWorkspace(want.Workspace, opts.Paths)}
	targets, err := undoTargets(want, request)
	if err != nil {
		return result, err
	}
	for {
		slices.SortStableFunc(targets, func(a, b undoTarget) int { return b.next.Compare(a.next) })
		// An entry that was reverted by hand is passed over, but only as far as another target's latest.
		latest := &targets[0]
		if opts.notBefore = (time.Time{}); opts.ID == "" && len(targets) > 1 {
			opts.notBefore = targets[1].next
		}
		result, err = latest.undo(ctx, want.Environ, opts)
		if opts.notBefore.IsZero() || !errors.Is(err, undo.ErrNothing) {
			return result, err
		}
		latest.next = latest.dir.Undoer(latest.record).Next(request, opts.notBefore)
	}
}

// undoTarget is a workspace, or an overlay of it.
type undoTarget struct {
	dir    state.Dir
	record state.Record
	// next is the time of the entry that it would undo.
	next time.Time
}

// undoTargets returns the workspace, and the overlays that have an entry for a request.
func undoTargets(want Spec, request undo.Request) ([]undoTarget, error) {
	dir, r := state.DirOf(want.StateDir, want.Name), state.Record{Spec: want}
	if running, err := dir.Read(); err == nil && running.Spec.Workspace == want.Workspace {
		r.Repos, r.MainRepo = running.Repos, running.MainRepo
	}
	all, err := state.Dirs(want.StateDir)
	if err != nil {
		return nil, err
	}
	targets := []undoTarget{{dir, r, dir.Undoer(r).Next(request, time.Time{})}}
	for _, other := range all {
		overlay, err := other.Read()
		if err != nil || overlay.Spec.Mode != Overlay || overlay.Spec.Workspace != want.Workspace {
			continue
		}
		if next := other.Undoer(overlay).Next(request, time.Time{}); !next.IsZero() {
			targets = append(targets, undoTarget{other, overlay, next})
		}
	}
	return targets, nil
}

func (t undoTarget) undo(ctx context.Context, environ []string, opts UndoOptions) (UndoResult, error) {
	dir, r := t.dir, t.record
	if r.Spec.Mode != Overlay || dir.Alive() {
		return undoIn(ctx, dir, r, opts)
	}
	// Only a mount can change an overlay's files.
	r.Spec.Environ = environ
	box, err := Open(ctx, r.Spec)
	if err != nil {
		return UndoResult{}, fmt.Errorf("start sandbox %s, whose overlay has the changes: %w", dir.Name(), err)
	}
	result, err := box.Journal().Undo(ctx, opts)
	return result, errors.Join(err, box.Close())
}

func undoIn(ctx context.Context, dir state.Dir, r state.Record, opts UndoOptions) (UndoResult, error) {
	request := undo.Request{
		ID: opts.ID, NotBefore: opts.notBefore, Since: opts.Since, Started: opts.Started, Paths: inWorkspace(r.Spec.Workspace, opts.Paths),
		DryRun: opts.DryRun, Force: opts.Force, Sandbox: r.Spec.Name, Client: opts.Client, Owns: opts.Owns,
	}
	// An overlay's files reach the machine only through apply, which guards them.
	if r.Spec.Mode != Overlay && !r.Spec.WritableHooks && !opts.Force {
		request.Guard = newUndoGuard(r)
	}
	var err error
	if request.Running, err = sealJournals(ctx, r.Spec); err != nil {
		return UndoResult{}, err
	}
	done, err := dir.Undoer(r).Undo(ctx, request)
	if err != nil {
		return UndoResult{}, err
	}
	result := UndoResult{ID: done.ID, Undone: done.Undone, Notes: undoNotes(done)}
	if done.ID == "" {
		result.Changes = journal.Summarize(journal.Changes(done.Record), dir.Grouper(r.Spec))
	} else {
		result.Changes = done.Record.Summary(dir.Grouper(r.Spec))
		text := fmt.Sprintf("%s: %s", strings.Join(done.Undone, " "), result.Changes)
		r.Spec.Log().Record(cmdlog.Entry{Event: cmdlog.Undo, CommandID: done.ID, Client: opts.Client, Text: text})
	}
	return result, nil
}

func undoNotes(done undo.Result) (notes []string) {
	if done.Resumed {
		notes = append(notes, "An earlier undo had been interrupted. It has now been finished, and nothing else was undone.")
	}
	if len(done.Reverted) > 0 {
		notes = append(notes, "These later changes had been reverted already: "+journal.List(done.Reverted, journal.Display))
	}
	if len(done.OtherClients) > 0 {
		notes = append(notes, "These later changes by other clients are left, and are undone only by their ids: "+journal.List(done.OtherClients, journal.Display))
	}
	if len(done.Skipped) > 0 {
		notes = append(notes, "No earlier version is kept (TMUX_MCP_MAX_UNDO) of these, so they are left as they are: "+journal.List(done.Skipped, journal.Display))
	}
	if done.GivenUp {
		notes = append(notes, "Nothing of "+journal.List(done.Undone, journal.Display)+" could be undone. The next undo goes further back.")
	}
	return notes
}

// sealJournals has the sandboxes on a workspace complete their entries, and returns the commands that still run.
func sealJournals(ctx context.Context, s Spec) (running []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	all, err := state.Dirs(s.StateDir)
	for _, dir := range all {
		if r, readErr := dir.Read(); readErr != nil || r.Spec.Workspace != s.Workspace {
			continue
		}
		open, sealErr := dir.Commands().Seal(ctx, recorder.AllButRunning)
		if sealErr != nil && dir.Alive() {
			err = errors.Join(err, fmt.Errorf("ask sandbox %s for its latest changes: %w", dir.Name(), sealErr))
		}
		running = append(running, open...)
	}
	return running, err
}
