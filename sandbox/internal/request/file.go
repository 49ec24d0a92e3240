package request

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

const (
	fileVersion = 1
	lockTimeout = 5 * time.Second
)

// listFile is the path of a JSON file that holds a list. It is replaced atomically, so readers take no lock.
type listFile[T any] string

type fileContent[T any] struct {
	Version int `json:"version"`
	Items   []T `json:"items"`
}

func (f listFile[T]) read() ([]T, error) {
	data, err := os.ReadFile(string(f))
	if os.IsNotExist(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var content fileContent[T]
	err = json.Unmarshal(data, &content)
	if content.Version > fileVersion {
		return nil, fmt.Errorf("a newer tmux-mcp wrote %s: use that version", f)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; remove it: %w", f, err)
	}
	return content.Items, nil
}

// create is update that first makes the file's directory.
func (f listFile[T]) create(change func([]T) ([]T, error)) error {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return err
	}
	return f.update(change)
}

// update replaces the list under a lock, unless change fails.
func (f listFile[T]) update(change func([]T) ([]T, error)) error {
	held, err := state.Lock(context.Background(), string(f)+".lock", lockTimeout)
	if err != nil {
		return err
	}
	defer held.Close()
	items, err := f.read()
	if err == nil {
		items, err = change(items)
	}
	if err != nil {
		return err
	}
	return state.WriteJSON(string(f), fileContent[T]{fileVersion, items})
}
