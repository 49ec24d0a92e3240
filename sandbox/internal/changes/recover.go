package changes

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

const journalVersion = 1

// applyJournal exists while an apply is under way, so that a killed one can be cleaned up.
type applyJournal struct {
	Version int
	Staging string
	// Paths are those of the changes, in the order that names the staged files.
	Paths []string
}

func (o Overlay) journalFile() string { return o.Baseline + ".journal" }

func stagedName(staging, side string, i int) string { return path.Join(staging, side+strconv.Itoa(i)) }

func (o Overlay) writeJournal(t *transaction) error {
	j := applyJournal{Version: journalVersion, Staging: t.staging}
	for _, change := range t.changes {
		j.Paths = append(j.Paths, change.Path)
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(j); err != nil {
		return err
	}
	return paths.Replace(o.journalFile(), data.Bytes())
}

// Recover cleans up after an apply that was killed. Each file is then either the
// user's or the sandbox's, and what was not applied is still in the sandbox.
func (o Overlay) Recover() error {
	if !paths.Exists(o.journalFile()) {
		return nil
	}
	lock := flock.New(o.Baseline + ".lock")
	if ok, err := lock.TryLock(); !ok {
		return err // that apply still runs
	}
	defer lock.Close()
	return o.recoverLocked()
}

func (o Overlay) recoverLocked() error {
	data, err := os.ReadFile(o.journalFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var j applyJournal
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&j)
	}
	if err == nil && j.Version > journalVersion {
		err = errors.New("a newer tmux-mcp wrote it")
	}
	if err == nil && paths.Exists(path.Join(o.Workspace, j.Staging)) {
		err = o.restore(j)
	}
	if err != nil {
		return fmt.Errorf("recover from an interrupted apply, by %s: %w", o.journalFile(), err)
	}
	return os.Remove(o.journalFile())
}

// restore moves back each of the user's files whose place is empty.
func (o Overlay) restore(j applyJournal) error {
	workspace, err := os.OpenRoot(o.Workspace)
	if err != nil {
		return err
	}
	defer workspace.Close()
	recorded, err := loadBaseline(o.Baseline)
	if err != nil {
		return err
	}
	for i, name := range j.Paths {
		backup := stagedName(j.Staging, "old", i)
		_, backupErr := workspace.Lstat(backup)
		_, placeErr := workspace.Lstat(name)
		if backupErr != nil || !errors.Is(placeErr, fs.ErrNotExist) {
			continue
		}
		if err := errors.Join(workspace.MkdirAll(path.Dir(name), 0o755), workspace.Rename(backup, name)); err != nil {
			return err
		}
		// Renaming gave it a new change time, which must not pass for an edit.
		info, err := workspace.Lstat(name)
		if was := recorded.Workspace[name]; err == nil && was.Modified == info.ModTime().UnixNano() {
			recorded.Workspace[name] = stampOf(info)
		}
	}
	if err := recorded.save(o.Baseline); err != nil {
		return err
	}
	return workspace.RemoveAll(j.Staging)
}
