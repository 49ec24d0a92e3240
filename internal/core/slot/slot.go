// Package slot numbers the live clients of a tmux server, across processes. Each holds
// the lock of one file, so a number is free as soon as its process has ended.
package slot

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

const (
	formatVersion = 1
	maxSlots      = 256
	// releaseTimeout is how long a client waits for its previous process to exit and free its number.
	releaseTimeout = 60 * time.Millisecond
	// maxAge is when the file of a number that nobody holds is deleted.
	maxAge = 30 * 24 * time.Hour
)

// Owner is what a client has in common with itself after a restart.
type Owner struct {
	Version int `json:"version"`
	// Epoch is when the server's sandbox started, if it has one.
	Epoch time.Time `json:"epoch,omitzero"`
	// Name is what the client calls itself, and Parent the process that started its tmux-mcp.
	Name   string `json:"name"`
	Parent int    `json:"parent"`
}

// similarity is 2 for the same client process, 1 for the same program, and otherwise 0.
func (o Owner) similarity(path string) int {
	var last Owner
	data, _ := os.ReadFile(path) // what cannot be read is like nobody
	switch {
	case json.Unmarshal(data, &last) != nil, last.Version != o.Version, !last.Epoch.Equal(o.Epoch), last.Name != o.Name:
		return 0
	case last.Parent != o.Parent:
		return 1
	}
	return 2
}

// A Slot is a number, from zero, that is held until [Slot.Release].
type Slot struct {
	Number int
	lock   *flock.Flock
}

// Release frees the number.
func (s Slot) Release() {
	if s.lock != nil {
		_ = s.lock.Unlock() // it closes the file in any case
	}
}

// Take returns the free number whose last owner is most like this one or, of equals, the lowest.
func Take(stateDir, server string, owner Owner) (Slot, error) {
	owner.Version = formatVersion
	dir, sum := filepath.Join(stateDir, "clients"), sha256.Sum256([]byte(server))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Slot{}, err
	}
	path := func(number int) string { return filepath.Join(dir, fmt.Sprintf("%x-%d", sum[:10], number)) }
	var bySimilarity [3][]int
	unused := 0
	for ; paths.Exists(path(unused)); unused++ {
		similarity := owner.similarity(path(unused))
		bySimilarity[similarity] = append(bySimilarity[similarity], unused)
	}
	if unused == 0 {
		prune(dir)
	}
	for number := unused; number < maxSlots; number++ {
		bySimilarity[0] = append(bySimilarity[0], number)
	}
	if own := bySimilarity[2]; len(own) > 0 {
		for start := time.Now(); time.Since(start) < releaseTimeout; time.Sleep(releaseTimeout / 6) {
			if s, err := takeFirst(own, path, owner); !errors.Is(err, errAllTaken) {
				return s, err
			}
		}
	}
	return takeFirst(slices.Concat(bySimilarity[2], bySimilarity[1], bySimilarity[0]), path, owner)
}

var errAllTaken = fmt.Errorf("%d other clients are connected", maxSlots)

func takeFirst(numbers []int, path func(int) string, owner Owner) (Slot, error) {
	for _, number := range numbers {
		lock := flock.New(path(number))
		taken, err := lock.TryLock()
		if err != nil {
			return Slot{}, err
		} else if !taken {
			continue
		}
		data, _ := json.Marshal(owner)              // it always encodes
		_ = os.WriteFile(path(number), data, 0o600) // on a full disk the number is still ours
		return Slot{number, lock}, nil
	}
	return Slot{}, errAllTaken
}

// prune deletes what servers that are long gone have left.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < maxAge {
			continue
		}
		lock := flock.New(filepath.Join(dir, entry.Name()))
		if free, _ := lock.TryLock(); free {
			_ = os.Remove(lock.Path())
			_ = lock.Unlock()
		}
	}
}
