package gitrepo

import (
	"slices"
	"sync"
)

// AddedRoots are the directories that a running sandbox has been given to write. One stays
// when it is unmounted, since programs may still have it open. It is safe for concurrent use.
type AddedRoots struct {
	mu   sync.Mutex
	dirs []string
}

// Add adds a directory.
func (a *AddedRoots) Add(dir string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dirs = append(a.dirs, dir)
}

// AllRoots returns Roots and Added.
func (u UserSettings) AllRoots() []string {
	if u.Added == nil {
		return u.Roots
	}
	u.Added.mu.Lock()
	defer u.Added.mu.Unlock()
	return slices.Concat(u.Roots, u.Added.dirs)
}
