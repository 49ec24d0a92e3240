package undo

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// Recover finishes an undo that was killed after it had begun to change files, and otherwise clears
// it away. It does nothing while that undo still runs.
func (w Workspace) Recover() error {
	if !w.isInterrupted() {
		return nil
	}
	lock := flock.New(w.LockFile)
	if locked, err := lock.TryLock(); !locked {
		return err
	}
	defer lock.Close()
	_, err := w.recover()
	return err
}

// recover returns the entry of the undo that it finished, if any.
func (w Workspace) recover() (finished *journal.Entry, err error) {
	t, err := w.readPending()
	if t == nil {
		return nil, err
	}
	switch t.phase {
	case committing:
		err = t.goForward()
	case rollingBack:
		err = t.goBack(errors.New("it was interrupted"))
	default:
	}
	if t.phase == committed {
		finished = new(w.Store.Entry(t.Entry.ID, t.Entry.Time))
	} else if len(t.displaced()) == 0 {
		err = nil // nothing is missing
	}
	return finished, errors.Join(err, t.close())
}

// readPending returns the undo that was interrupted, or nil.
func (w Workspace) readPending() (*transaction, error) {
	data, err := os.ReadFile(w.pendingFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	t := &transaction{store: w.Store}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data[min(len(data), progressSize):])).Decode(&t.pending)
	}
	if err == nil && t.Version != pendingVersion {
		err = errors.New("a later release of tmux-mcp began it")
	}
	if err == nil {
		t.file, err = os.OpenFile(w.pendingFile(), os.O_WRONLY, 0)
	}
	if err != nil {
		return nil, err
	}
	if err := t.open(w.Store.Tree); err != nil {
		return nil, errors.Join(err, t.file.Close())
	}
	t.phase, t.done = phase(data[0]), int(binary.LittleEndian.Uint64(data[1:]))
	return t, nil
}
