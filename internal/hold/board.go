package hold

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const formatVersion = 1

// stored is a board's file.
type stored struct {
	Version int       `json:"version"`
	Server  string    `json:"server"`
	Epoch   time.Time `json:"epoch,omitzero"`
	Holds   Holds     `json:"holds"`
}

// Board holds the holds of one server. It is safe for concurrent use, also by
// several processes.
type Board struct {
	path   string
	server string
	epoch  time.Time

	mu    sync.Mutex
	watch *watch
}

// Open returns a server's board without touching the disk. epoch is when its
// sandbox started, if it has one: holds from an earlier start do not count,
// though the new pid namespace may well give out the same process ids.
func Open(stateDir, server string, epoch time.Time) *Board {
	sum := sha256.Sum256([]byte(server))
	return &Board{path: filepath.Join(stateDir, "holds", fmt.Sprintf("%x.json", sum[:10])), server: server, epoch: epoch}
}

// Read returns the holds as they are now.
func (b *Board) Read() (Holds, error) {
	data, err := os.ReadFile(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot tell whether a person holds the pane: %w", err)
	}
	var file stored
	err = json.Unmarshal(data, &file)
	switch {
	case file.Version > formatVersion:
		return nil, fmt.Errorf("%s was written by a newer tmux-mcp: use that version, or upgrade this one", b.path)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged; deleting it hands every pane back to the agent: %w", b.path, err)
	case !file.Epoch.Equal(b.epoch):
		return nil, nil
	}
	return file.Holds, nil
}

func (b *Board) remove() error {
	if err := os.Remove(b.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// update replaces the file in one step, so that readers need no lock.
func (b *Board) update(change func(Holds) (Holds, error)) error {
	dir := filepath.Dir(b.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	holds, err := b.Read()
	if err != nil {
		return err
	}
	if holds, err = change(holds); err != nil {
		return err
	} else if len(holds) == 0 {
		return b.remove()
	}
	data, err := json.Marshal(stored{formatVersion, b.server, b.epoch, holds})
	if err != nil {
		return err
	}
	next := filepath.Join(dir, "next")
	if err := os.WriteFile(next, data, 0o600); err != nil {
		return err
	}
	return os.Rename(next, b.path)
}
