package hold

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const formatVersion = 1

// stored is the file's format.
type stored struct {
	Version int       `json:"version"`
	Server  string    `json:"server"`
	Epoch   time.Time `json:"epoch,omitzero"`
	Holds   Holds     `json:"holds"`
}

// Store keeps the holds of one server in a file. It is safe for concurrent use, also by
// several processes.
type Store struct {
	path   string
	server string
	epoch  time.Time

	mu    sync.Mutex
	watch *watch
}

// Open returns a server's store without touching the disk. epoch is when its
// sandbox started, if it has one: holds from an earlier start do not count,
// because the new pid namespace can reuse their process ids.
func Open(stateDir, server string, epoch time.Time) *Store {
	sum := sha256.Sum256([]byte(server))
	return &Store{path: filepath.Join(stateDir, "holds", fmt.Sprintf("%x.json", sum[:10])), server: server, epoch: epoch}
}

// Read returns the holds as they are now.
func (s *Store) Read() (Holds, error) {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot tell whether a person holds the pane: %w", err)
	}
	var file stored
	err = json.Unmarshal(data, &file)
	switch {
	case file.Version > formatVersion:
		return nil, fmt.Errorf("%s was written by a newer tmux-mcp: use that version, or upgrade this one", s.path)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged; deleting it hands every pane back to the agent: %w", s.path, err)
	case !file.Epoch.Equal(s.epoch):
		return nil, nil
	}
	return file.Holds, nil
}

// update applies a change to the latest holds. It takes no lock, which a suspended
// process could keep for ever, but starts again if another writer came between.
func (s *Store) update(change func(Holds) (Holds, error)) error {
	const maxPause = 100 * time.Millisecond
	for pause := time.Millisecond; ; pause = min(2*pause, maxPause) {
		if err := s.tryUpdate(change); !errors.Is(err, errConflict) {
			return err
		}
		time.Sleep(rand.N(pause))
	}
}

var errConflict = errors.New("another process is changing the holds")

// tryUpdate commits by a rename from or into a directory of its own. Before it
// reads, it removes those of all other writers, whose commits then fail.
func (s *Store) tryUpdate(change func(Holds) (Holds, error)) error {
	dir, prefix := filepath.Dir(s.path), filepath.Base(s.path)+".writer-"
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	own, err := os.MkdirTemp(dir, prefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(own)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) && entry.Name() != filepath.Base(own) {
			if err := os.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
				return asConflict(err)
			}
		}
	}
	holds, err := s.Read()
	if err != nil {
		return err
	}
	existed := len(holds) > 0
	if holds, err = change(holds); err != nil {
		return err
	}
	next := filepath.Join(own, "holds")
	switch {
	case len(holds) == 0 && existed:
		return asConflict(os.Rename(s.path, next))
	case len(holds) == 0:
		return nil
	}
	data, err := json.Marshal(stored{formatVersion, s.server, s.epoch, holds})
	if err == nil {
		err = os.WriteFile(next, data, 0o600)
	}
	if err == nil {
		err = os.Rename(next, s.path)
	}
	return asConflict(err)
}

// asConflict recognises a writer's directory that was removed, or written to while being removed.
func asConflict(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTEMPTY) {
		return errConflict
	}
	return err
}
