package changes

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// ConflictError names the paths that changed both in the sandbox and outside.
type ConflictError struct {
	Paths []string
}

func (e *ConflictError) Error() string {
	return "nothing was applied, because these also changed outside the sandbox: " + journal.List(e.Paths, quote) +
		"; `tmux-mcp diff` shows both sides: keep yours with `--skip PATH`, or take the sandbox's with `--overwrite PATH`"
}

// Choice lists the paths to skip or overwrite. Each is relative to the workspace, and covers
// whatever lies below it.
type Choice struct {
	// Skip leaves changes unapplied. It wins over Overwrite.
	Skip []string
	// Overwrite applies changes even though the path has changed outside.
	Overwrite []string
	// Hold, unless it is nil, returns more paths to skip.
	Hold func([]Proposal) []string
}

// Proposal is what a change would put at a path.
type Proposal struct {
	Path string
	// Info is nil for a deletion.
	Info fs.FileInfo
	// Read returns up to limit bytes of a file or of a link's target. The apply fails if they change afterwards.
	Read func(limit int64) ([]byte, error)
}

func (c *comparison) proposals() (all []Proposal) {
	for _, change := range c.changes {
		all = append(all, Proposal{change.Path, change.after, func(limit int64) ([]byte, error) {
			content, err := openContent(c.upper, change.Path, change.after)
			if err != nil {
				return nil, err
			}
			defer content.Close()
			return io.ReadAll(io.LimitReader(content, limit))
		}})
	}
	return all
}

// choose drops the skipped changes, and clears the conflicts of the paths to overwrite.
func (c *comparison) choose(choice Choice) error {
	for _, name := range slices.Concat(choice.Skip, choice.Overwrite) {
		if !slices.ContainsFunc(c.changes, func(change Change) bool { return journal.Covers(name, change.Path) }) {
			return fmt.Errorf("nothing was applied, because the sandbox has no change at %s: give paths as `tmux-mcp diff` shows them, without a/ or b/", quote(name))
		}
	}
	if choice.Hold != nil {
		choice.Skip = slices.Concat(choice.Skip, choice.Hold(c.proposals()))
	}
	c.changes = slices.DeleteFunc(c.changes, func(change Change) bool {
		return slices.ContainsFunc(choice.Skip, func(name string) bool {
			// Do not remove or replace a directory that contains a skipped path.
			return journal.Covers(name, change.Path) || journal.Covers(change.Path, name) && !isDir(change.after)
		})
	})
	for i, change := range c.changes {
		if slices.ContainsFunc(choice.Overwrite, func(name string) bool {
			return journal.Covers(name, change.Path) || journal.Covers(change.Path, name) && change.before == nil
		}) {
			c.changes[i].Conflict = false
		}
	}
	return nil
}

// Apply makes the workspace what the sandbox sees, and returns what it changed.
// If any path has also changed outside, the error is a [*ConflictError]. After
// any error the workspace is as it was, unless the error says where the replaced files are.
func (o Overlay) Apply(choice Choice) ([]Change, error) {
	lock := flock.New(o.Baseline + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := o.recoverLocked(); err != nil {
		return nil, err
	}
	c, err := o.compare()
	if err != nil {
		return nil, err
	}
	defer c.close()
	if err := c.choose(choice); err != nil {
		return nil, err
	}
	if err := c.conflicts(); err != nil || len(c.changes) == 0 {
		return nil, err
	}
	// Inside the workspace, so that every later step is a rename.
	t := &transaction{comparison: c, staging: ".tmux-mcp-apply-" + rand.Text()}
	if err := o.writeJournal(t); err != nil {
		return nil, err
	}
	if err := c.workspace.Mkdir(t.staging, 0o700); err != nil {
		return nil, err
	}
	if err := t.run(o.Baseline); err != nil {
		return nil, o.abort(t, err)
	}
	_ = c.workspace.RemoveAll(t.staging) // the changes are in, whatever becomes of the old files
	return c.changes, os.Remove(o.journalFile())
}

// abort takes back a transaction that failed. It removes the journal even if it cannot, or
// [Overlay.Recover] would delete the staging directory with the user's files in it.
func (o Overlay) abort(t *transaction, cause error) error {
	if err := t.rollBack(o.Baseline); err != nil {
		if conflict, ok := errors.AsType[*ConflictError](cause); ok { // its own text would claim that nothing was applied
			cause = errors.New(journal.List(conflict.Paths, quote) + " also changed outside the sandbox")
		}
		err = fmt.Errorf("%w; undoing failed too (%w), and the replaced files are in %s", cause, err, path.Join(o.Workspace, t.staging))
		return errors.Join(err, os.Remove(o.journalFile()))
	}
	return errors.Join(cause, t.workspace.RemoveAll(t.staging), os.Remove(o.journalFile()))
}

func (c *comparison) conflicts() error {
	var paths []string
	for _, change := range c.changes {
		if change.Conflict {
			paths = append(paths, change.Path)
		}
	}
	if paths != nil {
		return &ConflictError{paths}
	}
	return nil
}

// A transaction copies new files into a staging directory, swaps them for the
// old ones, and can take each step back.
type transaction struct {
	*comparison
	staging string
	undo    []func() error
	moved   []string // files, unchanged outside, that have been renamed out of the workspace
}

func (t *transaction) staged(side string, i int) string {
	return stagedName(t.staging, side, i)
}

func (t *transaction) run(baselinePath string) error {
	for i, change := range t.changes {
		if err := t.stage(change, t.staged("new", i)); err != nil {
			return err
		}
	}
	for i, change := range slices.Backward(t.changes) {
		if err := t.remove(change, t.staged("old", i)); err != nil {
			return err
		}
	}
	for i, change := range t.changes {
		if err := t.create(change, t.staged("new", i)); err != nil {
			return err
		}
	}
	// Last, and from the inside out, since a directory may become read-only.
	for _, change := range slices.Backward(t.changes) {
		if err := t.setDirMode(change); err != nil {
			return err
		}
	}
	return t.record(baselinePath)
}

func (t *transaction) stage(change Change, staged string) error {
	if change.after == nil || change.after.IsDir() {
		return nil
	}
	if isLink(change.after) {
		target, err := t.upper.Readlink(change.Path)
		if err != nil {
			return err
		}
		if now, err := t.upper.Lstat(change.Path); err != nil || stampOf(now) != stampOf(change.after) {
			return errStillWriting(change.Path)
		}
		return t.workspace.Symlink(target, staged)
	}
	source, err := open(t.upper, change.Path, change.after)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := t.workspace.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(copied, source, change.after.Size())
	err = errors.Join(err, copied.Chmod(change.after.Mode().Perm()), copied.Close())
	if now, statErr := source.Stat(); statErr != nil || stampOf(now) != stampOf(change.after) {
		return errStillWriting(change.Path)
	}
	return err
}

func (t *transaction) remove(change Change, backup string) error {
	if change.before == nil || isDir(change.before) && isDir(change.after) {
		return nil
	}
	// Staging takes time, in which the person may have saved the file. Its
	// change time proves nothing here: moving a hard link to it has altered that.
	now, err := t.workspace.Lstat(change.Path)
	if err != nil || !now.IsDir() && (!os.SameFile(now, change.before) || !now.ModTime().Equal(change.before.ModTime())) {
		return &ConflictError{[]string{change.Path}}
	}
	if !now.IsDir() {
		if t.baseline.Workspace[change.Path] == stampOf(change.before) {
			t.moved = append(t.moved, change.Path)
		}
		return t.rename(change.Path, backup)
	}
	if err := t.workspace.Remove(change.Path); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error {
		if err := t.workspace.Mkdir(change.Path, 0o700); err != nil {
			return err
		}
		t.own(change.Path, now)
		return t.workspace.Chmod(change.Path, now.Mode())
	})
	return nil
}

func (t *transaction) create(change Change, staged string) error {
	if change.after == nil || isDir(change.before) && isDir(change.after) {
		return nil
	}
	if _, err := t.workspace.Lstat(change.Path); err == nil {
		return &ConflictError{[]string{change.Path}}
	}
	if change.after.IsDir() {
		if err := t.workspace.Mkdir(change.Path, 0o700); err != nil {
			return err
		}
		t.undo = append(t.undo, func() error { return t.workspace.Remove(change.Path) })
	} else if err := t.rename(staged, change.Path); err != nil {
		return err
	}
	owner := change.before
	if owner == nil {
		owner, _ = t.workspace.Lstat(path.Dir(change.Path))
	}
	t.own(change.Path, owner)
	return nil
}

// own gives a file the owner and group of like, so that an apply by root leaves no files owned
// by root. For other users chown may fail, which is ignored.
func (t *transaction) own(name string, like fs.FileInfo) {
	if like != nil {
		_ = t.workspace.Lchown(name, int(statOf(like).Uid), int(statOf(like).Gid))
	}
}

func (t *transaction) setDirMode(change Change) error {
	if !isDir(change.after) {
		return nil
	}
	current, err := t.workspace.Lstat(change.Path)
	if err != nil {
		return err
	}
	if err := t.workspace.Chmod(change.Path, current.Mode()&^fs.ModePerm|change.after.Mode().Perm()); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return t.workspace.Chmod(change.Path, current.Mode()) })
	return nil
}

func (t *transaction) rename(from, to string) error {
	if err := t.workspace.Rename(from, to); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error {
		if _, err := t.workspace.Lstat(from); err == nil { // the user has saved it meanwhile
			return fmt.Errorf("%s is in the way", quote(from))
		}
		return t.workspace.Rename(to, from)
	})
	return nil
}

func (t *transaction) record(baselinePath string) error {
	for _, change := range t.changes {
		t.baseline.Applied[change.Path] = stampOf(change.after)
		delete(t.baseline.Workspace, change.Path)
		if change.after != nil {
			t.restamp(t.baseline, change.Path)
		}
	}
	return t.baseline.save(baselinePath)
}

func (t *transaction) restamp(b *baseline, name string) {
	if now, err := t.workspace.Lstat(name); err == nil {
		b.Workspace[name] = stampOf(now)
		b.recordIndex(t.workspace, name, now)
	}
}

// rollBack takes back every step that it can, and returns the first failure.
func (t *transaction) rollBack(baselinePath string) (err error) {
	for _, step := range slices.Backward(t.undo) {
		err = cmp.Or(err, step())
	}
	if err != nil {
		return err
	}
	// Renaming a file back gave it a new change time, which must not pass for an
	// edit at the next attempt. If this fails, that attempt errs on the safe side.
	if unchanged, err := loadBaseline(baselinePath); err == nil && len(t.moved) > 0 {
		for _, name := range t.moved {
			t.restamp(unchanged, name)
		}
		_ = unchanged.save(baselinePath)
	}
	return nil
}
