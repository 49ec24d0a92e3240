package undo

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// Action gives one path an earlier version.
type Action struct {
	Path        string
	Now, Target journal.Version
	// WasGuarded says that the target was a guarded file when it was saved, and so one that the user had.
	WasGuarded bool
	// Open opens the target's content.
	Open func() (io.ReadCloser, error)
	// MustCopy is set by a [Guard] on a file that the sandbox must have neither open nor linked.
	MustCopy bool

	// linkCount is the number of names that the present file has.
	linkCount uint64
	// isForced says that what is there now is somebody else's.
	isForced bool
	// isRewritten says that the sandbox has written the present file.
	isRewritten bool
	// keepsContent says that only the mode changes.
	keepsContent bool
	// staged is where the target waits, and movesTo the path that gets the present file, unchanged.
	staged, movesTo string
}

// plan is what an undo will do.
type plan struct {
	*transaction
	request Request
	// actions are sorted by path, so a directory comes before its contents.
	actions []*Action
	byPath  map[string]*Action

	conflicts, skipped []string
	// isReverted says that all that can be undone has been, by hand or by an earlier undo.
	isReverted bool
}

func makePlan(t *transaction, s selection, r Request) (*plan, error) {
	isIncomplete := slices.ContainsFunc(s.records, func(record journal.Record) bool { return record.Incomplete })
	if isIncomplete && !r.Force && len(r.Paths) == 0 {
		return nil, &NotKeptError{}
	}
	p := &plan{transaction: t, request: r, byPath: map[string]*Action{}}
	changes, err := narrow(journal.Changes(s.records...), r.Paths)
	if err != nil {
		return nil, err
	}
	contents := t.store.Contents()
	undoable := withoutNewObjects(changes)
	for _, c := range undoable {
		if s.restored[c.Path] {
			continue
		}
		if err := p.add(c, contents); err != nil {
			return nil, fmt.Errorf("nothing was undone: inspect %s: %w", journal.Display(c.Path), err)
		}
	}
	needsNothing := len(p.byPath) == 0 && len(undoable) == len(changes)
	p.separateLinks()
	notKept := p.leaveOutNotKept(s.records)
	if err := errors.Join(p.checkRemovals(changes), p.checkParents()); err != nil {
		return nil, err
	}
	switch {
	case len(p.conflicts) > 0:
		slices.Sort(p.conflicts)
		return nil, &ConflictError{slices.Compact(p.conflicts)}
	case len(notKept) > 0:
		return nil, &NotKeptError{notKept}
	}
	p.actions = p.sorted()
	onlyLeftoversRemain := len(s.restored) > 0 && len(p.actions) == 0 && len(p.skipped) == 0
	if !isIncomplete {
		p.isReverted = needsNothing || onlyLeftoversRemain
	}
	if r.Guard != nil {
		err = r.Guard.Check(p.actions)
	}
	return p, err
}

func (p *plan) sorted() (actions []*Action) {
	for _, path := range slices.Sorted(maps.Keys(p.byPath)) {
		actions = append(actions, p.byPath[path])
	}
	return actions
}

// narrow keeps the changes that some paths cover, and those that give them a directory to be in.
func narrow(changes []journal.Change, paths []string) ([]journal.Change, error) {
	for _, path := range paths {
		if !slices.ContainsFunc(changes, func(c journal.Change) bool { return journal.Covers(path, c.Path) }) {
			return nil, errors.New("nothing was undone, since there is nothing to undo in " + journal.Display(path))
		}
	}
	return slices.DeleteFunc(changes, func(c journal.Change) bool {
		holdsAsked := slices.ContainsFunc(paths, func(path string) bool { return journal.Covers(c.Path, path) })
		isNeeded := holdsAsked && c.Before().IsDir() && !c.After().IsDir()
		return !journal.Selects(paths, c.Path) && !isNeeded
	}), nil
}

// gitObject matches a file in git's object store. Its group is that store.
var gitObject = regexp.MustCompile(`^(.*/objects)/(?:(?:[0-9a-f]{2}/)+[0-9a-f]{38,64}|pack/pack-[0-9a-f]+\.(?:pack|idx|rev|mtimes|promisor))$`)

// withoutNewObjects leaves new git objects in place, unless their whole store goes. A branch or
// a stash that the user has made since may need them, and git removes those that nothing does.
func withoutNewObjects(changes []journal.Change) []journal.Change {
	goes := map[string]bool{}
	for _, c := range changes {
		if filepath.Base(c.Path) == "objects" {
			goes[c.Path] = !c.Before().IsDir()
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c journal.Change) bool {
		if c.Before().Exists() || !journal.InGitDir(c.Path) {
			return false
		}
		match := gitObject.FindStringSubmatch(c.Path)
		return match != nil && !goes[match[1]]
	})
}

// add makes the action for a change, unless the path has its earlier version already.
func (p *plan) add(c journal.Change, contents *journal.Contents) error {
	a := &Action{Path: c.Path, Target: c.Before(), WasGuarded: c.Steps[0].Guarded}
	a.Open = func() (io.ReadCloser, error) { return contents.Before(c) }
	isOpen, err := p.inspect(a, c.After())
	if err != nil {
		return err
	}
	a.isRewritten = slices.ContainsFunc(c.Steps, func(s *journal.Step) bool { return s.Rewritten })
	left := journal.Step{Before: a.Target, After: a.Now, Settled: true, Rewritten: a.isRewritten}
	if !left.Changed() {
		return nil
	}
	left.After.Mode = a.Target.Mode
	a.keepsContent = a.Now.SameContent(a.Target) && !left.Changed()
	// Whoever has it open would go on writing to a file that has no name.
	losesWrites := isOpen && !a.keepsContent
	if a.isForced = !isOnlyChange(c, a.Now) || losesWrites; a.isForced {
		p.conflict(c.Path)
	}
	p.byPath[c.Path] = a
	return nil
}

func (p *plan) conflict(path string) {
	if !p.request.Force {
		p.conflicts = append(p.conflicts, path)
	}
}

// inspect fills in what is at an action's path now, and reports whether some process is writing it.
func (p *plan) inspect(a *Action, left journal.Version) (isOpen bool, err error) {
	inspect := func(dir int, name string) (err error) {
		if a.Now, a.linkCount, err = journal.Lstat(dir, name); err != nil || !a.Now.IsRegular() {
			return err
		}
		file, err := journal.Open(dir, name, a.Now)
		if err != nil {
			isOpen = errors.Is(err, unix.EWOULDBLOCK) // it is leased for writing
			return nil                                // another user's file is compared by its size and time
		}
		defer file.Close()
		if left.IsHashed() || a.Target.IsHashed() {
			a.Now = file.Hash(a.Path, a.Now)
		}
		isOpen, _ = file.HasWriters()
		return nil
	}
	err = p.retryWithAccess(filepath.Dir(a.Path), func() error { return p.at(a.Path, inspect) })
	if mode, isUnlocked := p.Unlocked[a.Path]; isUnlocked {
		a.Now.Mode = mode.Mode
	}
	if isMissing(err) {
		err = nil
	}
	return isOpen, err
}

// isOnlyChange reports whether a change's steps account for all that has happened to its path.
func isOnlyChange(c journal.Change, now journal.Version) bool {
	for i, s := range c.Steps {
		next := now
		if i+1 < len(c.Steps) {
			next = c.Steps[i+1].Before
		}
		// Nobody knows what a step left if the sandbox was killed in it, but these hold nothing to lose.
		isEmpty := next.IsDir() || next.Size == 0
		isKnown := isEmpty || s.Before.SameContent(next)
		if s.Settled {
			isKnown = s.After.Same(next)
		}
		if s.Shared || !isKnown {
			return false
		}
	}
	return true
}

// separateLinks has a file replaced if a new mode would also go to another name of it that is not to get that.
func (p *plan) separateLinks() {
	type modeChange struct {
		inode uint64
		mode  uint32
	}
	names := map[modeChange]uint64{}
	for _, a := range p.byPath {
		if a.keepsContent {
			names[modeChange{a.Now.Inode, a.Target.Mode}]++
		}
	}
	for _, a := range p.byPath {
		if a.keepsContent && !a.Now.IsDir() {
			a.keepsContent = names[modeChange{a.Now.Inode, a.Target.Mode}] >= a.linkCount
		}
	}
}

// checkRemovals keeps each directory that would not be empty. That is a conflict, unless what stays in it was left on purpose.
func (p *plan) checkRemovals(changes []journal.Change) error {
	recorded := map[string]bool{}
	for _, c := range changes {
		recorded[c.Path] = true
	}
	for _, a := range slices.Backward(p.sorted()) {
		if !a.Now.IsDir() || a.Target.IsDir() {
			continue
		}
		var names []string
		err := p.retryWithAccess(a.Path, func() (err error) {
			names, err = p.list(a.Path)
			return err
		})
		if err != nil {
			return fmt.Errorf("nothing was undone: list %s: %w", journal.Display(a.Path), err)
		}
		for _, name := range names {
			path := filepath.Join(a.Path, name)
			if inner := p.byPath[path]; inner != nil && !inner.Target.Exists() {
				continue
			}
			delete(p.byPath, a.Path)
			if a.Target.Exists() { // even force cannot put a file in its place
				p.conflicts = append(p.conflicts, path)
			} else if !recorded[path] && !gitObject.MatchString(path) {
				p.conflict(path)
			}
		}
	}
	return nil
}

// checkParents makes sure that all that is restored has a directory to be in.
func (p *plan) checkParents() error {
	checked := map[string]bool{".": true}
	for _, root := range p.gitDirs {
		checked[root], checked[filepath.Dir(root)] = true, true
	}
	for _, a := range p.sorted() {
		for dir := filepath.Dir(a.Path); a.Target.Exists() && !checked[dir]; dir = filepath.Dir(dir) {
			checked[dir] = true
			parent := p.byPath[dir]
			if parent == nil {
				parent = &Action{Path: dir}
				if _, err := p.inspect(parent, journal.Version{}); err != nil {
					return fmt.Errorf("nothing was undone: inspect %s: %w", journal.Display(dir), err)
				}
				parent.Target = parent.Now
			}
			switch {
			case parent.Target.IsDir():
			case parent.Target.Exists() || !p.request.Force:
				p.conflicts = append(p.conflicts, dir)
			default:
				parent.Target = journal.Version{Mode: unix.S_IFDIR | 0o755, UID: a.Target.UID, GID: a.Target.GID}
				p.byPath[dir] = parent
			}
		}
	}
	return nil
}

// steps returns the plan as the steps of an entry.
func (p *plan) steps() []journal.Step {
	steps := make([]journal.Step, len(p.actions))
	for i, a := range p.actions {
		steps[i] = journal.Step{Path: a.Path, Before: a.Now, After: a.Target, Settled: true, Rewritten: !a.keepsContent && a.Now.Exists()}
		steps[i].After.Copy = journal.Copy{}
	}
	return steps
}
