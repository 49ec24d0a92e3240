// Package journal is the record of what sandboxes changed in a workspace, with the earlier
// versions of files. It lies in the state directory, out of their reach.
//
// The journal has an entry for each command that changed something, and for each background
// job, typed line and undo. An entry is a list of steps. A [Step] has one path's version before
// and after a run of changes that nobody else interrupted.
//
// Undo needs only the content before a step. The content after it is what a later step found
// there, or still on disk, or among an entry's [Written] files. Its hash says which: see [Contents].
package journal

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// Journal is the journal of one workspace, or of one overlay.
type Journal struct {
	Dir string
	// Tree is the directory that has the files as the sandbox left them. For
	// reading an overlay's, its upper directory will do.
	Tree string
}

// Origin is what made an entry's changes.
type Origin string

// The origins.
const (
	Command Origin = "command"
	// Typed is whatever ran in a pane's foreground between commands.
	Typed Origin = "typed"
	// Background is a job that outlived the command that started it.
	Background Origin = "background"
	// Direct is a process in no pane, such as that of `buffer save`.
	Direct Origin = "direct"
	Undo   Origin = "undo"
)

// Entry names an entry. Its files are in the journal's directory, and share a prefix.
type Entry struct {
	ID string
	// Time is that of its first change.
	Time time.Time
	dir  string
}

// NewID returns an id for an entry that is no command's.
func NewID(origin Origin) string {
	var random [6]byte
	_, _ = rand.Read(random[:])
	return fmt.Sprintf("%s_%x", origin, random)
}

// Entry returns the entry with an id and a time, which need not exist.
func (j Journal) Entry(id string, t time.Time) Entry { return Entry{id, t, j.Dir} }

// The endings of an entry's files.
const (
	logSuffix = ".log"
	// incompleteSuffix is an empty file that says that some steps could not be written.
	incompleteSuffix = ".incomplete"
	// A pack has one of these, and a linked file has its number after it.
	keptSuffix        = ".kept"
	rebuildableSuffix = ".rebuildable"
	// writtenSuffix holds [Written].
	writtenSuffix = ".written"
)

func (e Entry) file(suffix string) string {
	return filepath.Join(e.dir, fmt.Sprintf("%016x-%s%s", e.Time.UnixNano(), e.ID, suffix))
}

func (e Entry) copyFile(c Copy) string {
	suffix := keptSuffix
	if c.Rebuildable {
		suffix = rebuildableSuffix
	}
	if c.In == Linked {
		suffix += strconv.FormatInt(c.At, 10)
	}
	return e.file(suffix)
}

// parseName returns the entry that a file belongs to.
func (j Journal) parseName(name string) (e Entry, suffix string, ok bool) {
	suffix = filepath.Ext(name)
	digits, id, hasID := strings.Cut(strings.TrimSuffix(name, suffix), "-")
	nanoseconds, err := strconv.ParseInt(digits, 16, 64)
	return Entry{id, time.Unix(0, nanoseconds), j.Dir}, suffix, hasID && err == nil
}

// Entries lists the entries, oldest first. It opens none of them.
func (j Journal) Entries() (all []Entry, err error) {
	files, err := os.ReadDir(j.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if e, suffix, ok := j.parseName(file.Name()); ok && suffix == logSuffix {
			all = append(all, e)
		}
	}
	return all, err
}

// ErrNoEntry means that a command changed nothing, or that its entry has been dropped.
var ErrNoEntry = errors.New("no changes are recorded")

// Find returns the entry with an id.
func (j Journal) Find(id string) (Entry, error) {
	all, err := j.Entries()
	if i := slices.IndexFunc(all, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return all[i], nil
	}
	if err == nil {
		err = fmt.Errorf("%w for %q", ErrNoEntry, id)
	}
	return Entry{}, err
}

// Header reads the start of the entry alone.
func (e Entry) Header() (Header, error) {
	log, err := os.Open(e.file(logSuffix))
	if err != nil {
		return Header{}, err
	}
	defer log.Close()
	line, _ := bufio.NewReader(log).ReadBytes('\n') // what is cut short does not parse
	return parseHeader(line)
}

// ChangedAfter reports whether the entry may have steps from after some time.
func (e Entry) ChangedAfter(t time.Time) bool {
	const coarsestClock = 2 * time.Second
	info, err := os.Stat(e.file(logSuffix))
	return err == nil && info.ModTime().Add(coarsestClock).After(t)
}

// Record is the content of an entry.
type Record struct {
	Header
	Steps []Step
	// Incomplete says that some steps are missing, as on a full disk.
	Incomplete bool
}

// Read reads the entry, which may still be growing.
func (e Entry) Read() (r Record, err error) {
	log, err := os.ReadFile(e.file(logSuffix))
	incomplete := paths.Exists(e.file(incompleteSuffix))
	if err != nil && !incomplete {
		return r, err
	}
	if r, err = parseLog(log); err != nil && !incomplete && len(log) > 0 {
		return r, fmt.Errorf("read %s: %w", e.file(logSuffix), err)
	}
	r.ID, r.Incomplete = e.ID, incomplete
	for i := range r.Steps {
		r.Steps[i].Entry = e
	}
	return r, nil
}

// Step is a run of changes to one path.
type Step struct {
	Entry Entry
	// Path is relative to the workspace, or absolute in one of [Header.GitDirs]. The
	// sandbox chose it, so quote it for display.
	Path string
	// Time is in Unix nanoseconds. It orders the steps of all entries.
	Time          int64
	Before, After Version
	// Guarded says that Before was a guarded file, and so one that the user had.
	Guarded bool
	// Settled says that After is known. It is not while the sandbox has the file open for writing.
	Settled bool
	// Shared says that somebody else wrote the file while the sandbox had it open.
	Shared bool
	// Rewritten says that the file was written, which matters where there are no hashes to compare.
	Rewritten bool
}

// Changed reports whether the step may have left something other than it found.
func (s *Step) Changed() bool {
	mayDiffer := !canCompare(s.Before, s.After) && (s.Rewritten || s.Before.Inode != s.After.Inode)
	return !s.Settled || mayDiffer || !s.Before.Same(s.After)
}

// canCompare reports whether [Version.Same] is sure of two versions, and does not go by their size and time.
func canCompare(a, b Version) bool {
	return !a.IsRegular() || !b.IsRegular() || a.IsHashed() && b.IsHashed()
}

// Kind is what happened to a path.
type Kind string

// The kinds of change. A file that became a directory or a link is Modified.
const (
	Created  Kind = "created"
	Modified Kind = "modified"
	Deleted  Kind = "deleted"
)

// Change is the sum of some steps on one path.
type Change struct {
	Path string
	// Steps are in the order of time. There is at least one.
	Steps []*Step
}

// Before returns the version before the first step.
func (c Change) Before() Version { return c.Steps[0].Before }

// After returns the version after the last step. Of a file that is still being written, it has only the type.
func (c Change) After() Version {
	if last := c.last(); last.Settled {
		return last.After
	}
	return Version{Mode: regularFile}
}

const regularFile = 0o100644

func (c Change) last() *Step { return c.Steps[len(c.Steps)-1] }

// Kind says what happened to the path.
func (c Change) Kind() Kind {
	switch {
	case !c.Before().Exists():
		return Created
	case !c.After().Exists():
		return Deleted
	}
	return Modified
}

// IsDir reports whether the change is to a directory itself. Its contents have changes of their own.
func (c Change) IsDir() bool {
	before, after := c.Before(), c.After()
	return (before.IsDir() || !before.Exists()) && (after.IsDir() || !after.Exists())
}

// Changes sums up the steps of some entries, sorted by path. It leaves out the paths that ended as they began.
func Changes(records ...Record) (all []Change) {
	byPath := map[string][]*Step{}
	for _, r := range records {
		for i := range r.Steps {
			if s := &r.Steps[i]; s.Changed() {
				byPath[s.Path] = append(byPath[s.Path], s)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		c := Change{path, byPath[path]}
		slices.SortStableFunc(c.Steps, byTime)
		sum := Step{Before: c.Before(), After: c.After(), Settled: c.last().Settled}
		sum.Rewritten = !canCompare(c.Before(), c.After()) && slices.ContainsFunc(c.Steps, func(s *Step) bool { return s.Rewritten })
		if sum.Changed() {
			all = append(all, c)
		}
	}
	return all
}

func byTime(a, b *Step) int { return cmp.Compare(a.Time, b.Time) }
