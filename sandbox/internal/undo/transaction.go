package undo

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// StagingDir is in the workspace while an undo runs. The broker lets no sandbox change it.
const StagingDir = ".tmux-mcp-undo"

// pendingVersion is the version of the file that exists while an undo runs. That
// starts with its progress, which is overwritten in place and so needs no free space.
const pendingVersion, progressSize = 1, 9

// pending is what another process needs to finish an undo, or to clear it away.
type pending struct {
	Version int
	// Unlocked has what directories were before we gave ourselves access to them.
	Unlocked map[string]journal.Version
	Staging  []string
	// Entry is the undo's own, with Links linked files.
	Entry *journal.Entry
	Links int64
	// Renames are made in order, and then Modes are set.
	Renames []rename
	Modes   map[string]journal.Version
}

// rename moves one file, or an empty directory, if it is still What.
type rename struct {
	From, To string
	What     journal.Version
}

type phase byte

const (
	preparing phase = iota
	committing
	rollingBack
	committed
)

// transaction is an undo that is under way.
type transaction struct {
	tree
	pending
	store   *journal.Store
	gitDirs []string

	// file is nil until the first save.
	file  *os.File
	phase phase
	// done counts the renames that have been made. The next may have been, too.
	done int
}

func (w Workspace) pendingFile() string { return pendingFile(w.Store) }

// isInterrupted reports whether an undo has begun and not ended. Under the lock, that one was killed.
func (w Workspace) isInterrupted() bool { return paths.Exists(w.pendingFile()) }

func pendingFile(s *journal.Store) string { return filepath.Join(s.Dir, "pending") }

func (w Workspace) begin(records []journal.Record) (*transaction, error) {
	t := &transaction{store: w.Store, pending: pending{Version: pendingVersion, Unlocked: map[string]journal.Version{}, Modes: map[string]journal.Version{}}}
	for _, r := range records {
		t.gitDirs = append(t.gitDirs, r.GitDirs...)
	}
	t.gitDirs = paths.Sorted(t.gitDirs)
	return t, t.open(w.Store.Tree)
}

// stagingFor returns the staging directory that is on a path's file system.
func (t *transaction) stagingFor(path string) string {
	if i := slices.IndexFunc(t.gitDirs, func(dir string) bool { return paths.Within(path, dir) }); i >= 0 {
		return filepath.Join(t.gitDirs[i], StagingDir)
	}
	return StagingDir
}

func (t *transaction) save() error {
	data := bytes.NewBuffer(make([]byte, progressSize))
	if err := gob.NewEncoder(data).Encode(t.pending); err != nil {
		return err
	}
	if err := paths.Replace(pendingFile(t.store), data.Bytes()); err != nil {
		return err
	}
	_ = t.file.Close()
	var err error
	t.file, err = os.OpenFile(pendingFile(t.store), os.O_WRONLY, 0)
	return err
}

func (t *transaction) advance(phase phase, done int) error {
	t.phase, t.done = phase, done
	_, err := t.file.WriteAt(binary.LittleEndian.AppendUint64([]byte{byte(phase)}, uint64(done)), 0)
	return err
}

// unlock gives us full access to those of some directories that are ours and lack it, until the undo ends.
func (t *transaction) unlock(dirs ...string) error {
	const fullAccess = 0o700
	var locked []string
	for _, dir := range dirs {
		if v, _ := t.lstat(dir); v.IsDir() && v.Mode&fullAccess != fullAccess && int(v.UID) == os.Geteuid() {
			t.Unlocked[dir], locked = v, append(locked, dir)
		}
	}
	if len(locked) == 0 {
		return nil
	}
	err := t.save()
	for _, dir := range locked {
		if v := t.Unlocked[dir]; err == nil {
			v.Mode |= fullAccess
			err = t.setMode(dir, v)
		}
	}
	return err
}

// retryWithAccess calls use. If access is denied, it unlocks the directories down to a path and calls it again.
func (t *transaction) retryWithAccess(path string, use func() error) error {
	err := use()
	if !errors.Is(err, unix.EACCES) {
		return err
	}
	if above := filepath.Dir(path); above != path {
		if err := t.retryWithAccess(above, func() error { _, err := t.lstat(path); return err }); err != nil {
			return err
		}
	}
	if err := t.unlock(path); err != nil {
		return err
	}
	return use()
}

// commit makes the renames, or none of them.
func (t *transaction) commit() error {
	if err := t.save(); err != nil {
		return fmt.Errorf("nothing was undone: %w", err)
	}
	return t.goForward()
}

func (t *transaction) goForward() error {
	err := t.advance(committing, t.done)
	for err == nil && t.done < len(t.Renames) {
		if err = t.move(t.Renames[t.done]); err == nil {
			err = t.advance(committing, t.done+1)
		}
	}
	if err == nil {
		_ = t.advance(committed, t.done) // or the next process finds nothing left to rename
		return nil
	}
	return t.goBack(err)
}

// goBack reverses the renames after a failure, and returns the undo's error.
func (t *transaction) goBack(cause error) error {
	var stay []string
	for i, r := range slices.Backward(t.Renames[:t.done]) {
		_ = t.advance(rollingBack, i+1) // going on matters more than noting it
		if t.move(rename{From: r.To, To: r.From, What: r.What}) != nil {
			stay = append(stay, r.shown())
		}
	}
	_ = t.advance(rollingBack, 0)
	displaced := t.displaced()
	conflict, isConflict := errors.AsType[*ConflictError](cause)
	switch isAsBefore := len(displaced)+len(stay) == 0; {
	case isAsBefore && isConflict:
		return cause
	case isAsBefore:
		return fmt.Errorf("nothing was undone: %w", cause)
	case isConflict: // its own text would claim that nothing was undone
		cause = errors.New("something else changed " + journal.List(conflict.Paths, journal.Display) + " meanwhile")
	}
	if len(displaced) == 0 {
		return fmt.Errorf("the undo failed (%w), and %s could not be changed back", cause, journal.List(paths.Sorted(stay), journal.Display))
	}
	return fmt.Errorf("the undo failed (%w), and not every file could be put back: %s", cause, journal.List(displaced, func(s string) string { return s }))
}

// displaced says where each of the user's files is that a rollback has left in a staging directory.
// It goes by what is there, since a kill may have come between a rename and any note of it.
func (t *transaction) displaced() (found []string) {
	if t.phase != rollingBack {
		return nil
	}
	seen := map[string]bool{}
	for _, r := range t.Renames {
		staged, isUsers := r.From, isStaged(r.To)
		if isUsers {
			staged = r.To
		}
		now, err := t.lstat(staged)
		if !seen[staged] && (err != nil || now.Exists() && (isUsers || !t.isUnchanged(staged, now, r.What))) {
			found = append(found, journal.Display(r.shown())+" is at "+journal.Display(staged))
		}
		seen[staged] = true
	}
	return found
}

// move makes a rename, unless a killed undo has made it already.
func (t *transaction) move(r rename) error {
	err := t.between(r.From, r.To, renameToNew)
	now, _ := t.lstat(r.To)
	switch {
	case !isStaged(r.To):
		if err == nil || isMissing(err) && now.Exists() {
			return nil
		}
	// Compared only now, since a comparison before the rename would miss a write in between.
	case t.isUnchanged(r.To, now, r.What):
		return nil
	default:
		_ = t.between(r.To, r.From, renameToNew) // if its name has been taken since, it counts as displaced
	}
	if err != nil && !isMissing(err) && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("move %s: %w", journal.Display(r.shown()), err)
	}
	return &ConflictError{[]string{r.shown()}}
}

func isStaged(path string) bool { return filepath.Base(filepath.Dir(path)) == StagingDir }

// shown returns the one of its paths that is the user's.
func (r rename) shown() string {
	if isStaged(r.From) {
		return r.To
	}
	return r.From
}

func (t *transaction) isUnchanged(path string, now, was journal.Version) bool {
	if was.IsDir() {
		names, err := t.list(path)
		return now.IsDir() && err == nil && len(names) == 0
	}
	now.Hash, was.Hash = journal.Hash{}, journal.Hash{}
	return now.Exists() && now.SameContent(was)
}

// close removes what the undo used, and gives directories and files their modes.
func (t *transaction) close() (err error) {
	defer t.tree.close()
	if t.file == nil {
		return nil
	}
	defer t.file.Close()
	keepsStaging := len(t.displaced()) > 0
	for _, dir := range t.Staging {
		if !keepsStaging {
			err = errors.Join(err, t.removeStaging(dir))
		}
	}
	modes := map[string]journal.Version{}
	maps.Copy(modes, t.Unlocked)
	if t.phase == committed {
		maps.Copy(modes, t.Modes)
	} else if t.Entry != nil {
		t.store.Remove(*t.Entry, t.Links)
	}
	for _, path := range slices.Backward(slices.SortedFunc(maps.Keys(modes), outermostFirst)) {
		err = errors.Join(err, t.setMode(path, modes[path]))
	}
	return errors.Join(err, os.Remove(pendingFile(t.store)))
}

func outermostFirst(a, b string) int { return len(filepath.Join("/", a)) - len(filepath.Join("/", b)) }
