package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/changes"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// Review shows what a sandbox has changed, whether or not it still runs. It sees the
// journal as it was when first needed. It is not safe for concurrent use.
type Review struct {
	dir    state.Dir
	record state.Record
	// ownOnly hides the commands of the workspace's other sandboxes.
	ownOnly bool

	entries  []journal.Entry
	byID     map[string]journal.Entry
	contents *journal.Contents
	grouper  *journal.Grouper
	direct   *Review
}

// Review returns one that shows only this sandbox's commands.
func (s *Sandbox) Review() *Review { return &Review{dir: s.dir, record: s.record, ownOnly: true} }

// OpenReview returns the review of the sandbox with a name. If that has stopped, its
// changes are looked for in the journal of the given workspace.
func OpenReview(stateDir, name, workspace string) (*Review, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	stateDir = paths.Real(stateDir)
	dir := state.DirOf(stateDir, name)
	r, err := dir.Read()
	if errors.Is(err, fs.ErrNotExist) {
		r, err = state.Record{Spec: Spec{Name: name, Workspace: paths.Real(workspace), Mode: ReadWrite}}, nil
	}
	r.Spec.StateDir = stateDir
	return &Review{dir: dir, record: r}, err
}

// DiffOptions choose what a diff has, and its form.
type DiffOptions struct {
	// CommandID chooses one command's changes. Otherwise they are an overlay's unapplied
	// ones, or else all since the sandbox was last stopped.
	CommandID string
	// Paths narrow it. Each is absolute or relative to the workspace, and covers whatever lies below it.
	Paths []string
	// All shows the files in .git and in ignored directories, which are otherwise a line each.
	All bool
	// Stat counts each file's lines instead of showing them.
	Stat bool
	// Limit bounds the bytes of the patches, and the time that they take. Zero is no limit.
	Limit int
}

// DiffResult describes a diff that has been written.
type DiffResult struct {
	// Headline sums up the changes in one line. It is empty if there are none.
	Headline  string
	Truncated bool
	// Notes say what the diff may lack.
	Notes []string
}

// ErrNoChanges means that a command is unknown or changed nothing, or that its changes have been dropped.
var ErrNoChanges = journal.ErrNoEntry

// Diff writes a summary and a unified diff, or nothing if there are no changes.
func (r *Review) Diff(w io.Writer, opts DiffOptions) (result DiffResult, err error) {
	diff, notes, err := r.diff(opts)
	if err != nil {
		return result, err
	}
	defer diff.Close()
	result.Headline, result.Notes = diff.Brief(), notes
	if opts.Stat {
		return result, diff.WriteStat(w)
	}
	result.Truncated, err = diff.Write(w, opts.Limit)
	return result, err
}

func (r *Review) diff(opts DiffOptions) (_ *changes.Diff, notes []string, err error) {
	spec := r.record.Spec
	selection := changes.Selection{Paths: inWorkspace(spec.Workspace, opts.Paths), All: opts.All}
	if i := slices.IndexFunc(selection.Paths, func(path string) bool { return !filepath.IsLocal(path) }); i >= 0 {
		return nil, nil, fmt.Errorf("%.200q is outside the workspace, %s", opts.Paths[i], spec.Workspace)
	}
	if spec.Mode == Overlay && opts.CommandID == "" {
		diff, err := r.dir.Overlay(spec.Workspace).Diff(selection)
		return diff, nil, err
	}
	if started := r.record.Tier != ""; started && !r.record.Brokered && spec.Mode != ReadOnly {
		return nil, nil, fmt.Errorf("sandbox %s does not record what commands change, since it has no broker; `tmux-mcp doctor` says why", spec.Name)
	}
	if err := r.list(); err != nil {
		return nil, nil, err
	}
	var records []journal.Record
	if opts.CommandID != "" {
		records, err = r.recordOf(opts.CommandID)
	} else {
		records, notes, err = r.ownRecords()
	}
	if errors.Is(err, ErrNoChanges) && spec.Mode == Overlay {
		return r.beforeOverlay().diff(opts)
	} else if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(records, func(record journal.Record) bool { return record.Incomplete }) {
		notes = append(notes, "Some changes could not be recorded, and are missing here.")
	}
	return changes.Recorded(records, r.contents, r.grouper, selection), notes, nil
}

// beforeOverlay returns the review of what the sandbox did while it wrote to the workspace itself.
func (r *Review) beforeOverlay() *Review {
	if r.direct == nil {
		r.direct = &Review{dir: r.dir, record: r.record, ownOnly: r.ownOnly}
		r.direct.record.Spec.Mode = ReadWrite
	}
	return r.direct
}

func (r *Review) list() (err error) {
	if r.byID != nil {
		return nil
	}
	spec := r.record.Spec
	j := r.dir.Journal(spec)
	if r.entries, err = j.Entries(); err != nil {
		return err
	}
	r.byID, r.contents, r.grouper = map[string]journal.Entry{}, j.Contents(), journal.NewGrouper(spec.Workspace, j.Tree)
	for _, e := range r.entries {
		r.byID[e.ID] = e
	}
	return nil
}

func (r *Review) isOwn(h journal.Header) bool { return h.Sandbox == r.record.Spec.Name }

func (r *Review) recordOf(id string) ([]journal.Record, error) {
	if e, ok := r.byID[id]; ok {
		record, err := e.Read()
		if err != nil || !r.ownOnly || r.isOwn(record.Header) {
			return []journal.Record{record}, err
		}
	}
	return nil, fmt.Errorf("%w for %.60q in sandbox %s", ErrNoChanges, id, r.record.Spec.Name)
}

// ownRecords reads the sandbox's entries since it was last stopped, or all of them if it is stopped now.
func (r *Review) ownRecords() (records []journal.Record, notes []string, err error) {
	since := r.record.FirstStarted
	for _, e := range r.entries {
		if e.Time.Before(since) {
			continue
		}
		record, err := e.Read()
		switch {
		case errors.Is(err, fs.ErrNotExist): // it has just been dropped
		case err != nil:
			return nil, nil, err
		case r.isOwn(record.Header):
			records = append(records, record)
		}
	}
	if len(r.entries) > 0 && r.entries[0].Time.Before(since) {
		notes = []string{fmt.Sprintf("Changes from before the sandbox started, at %s, are not included; give a command's id for those.", since.Local().Format(time.DateTime))}
	}
	return records, notes, nil
}

// Edit names the changes of one command, typed line, background job or undo.
type Edit struct {
	// ID is a [DiffOptions.CommandID].
	ID   string
	Time time.Time
	// Origin is "command", "typed", "background", "direct" or "undo".
	Origin string
}

// Edits lists what the journal has, oldest first.
func (r *Review) Edits() (edits []Edit, err error) {
	if err := r.list(); err != nil {
		return nil, err
	}
	for _, e := range r.entries {
		if h, err := e.Header(); err == nil && r.isOwn(h) {
			edits = append(edits, Edit{e.ID, e.Time, string(h.Origin)})
		}
	}
	return edits, nil
}

// Exists reports whether anything is known of the sandbox: that it runs, holds changes or has made some.
func (r *Review) Exists() bool {
	if r.record.ID != "" {
		return true
	}
	edits, _ := r.Edits()
	return len(edits) > 0
}
