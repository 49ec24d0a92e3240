package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// abandonedAfter is how long the home and the caches of a workspace that is gone are kept after their last use.
const abandonedAfter = 30 * 24 * time.Hour

// Sweep clears what crashed sandboxes and deleted workspaces left. It also stops
// the sandboxes that have been unused for the given time, and returns their
// names; zero stops none. A sandbox is unused while no process holds a handle on
// it, it is [Sandbox.Idle], and stopping it would lose no work.
func Sweep(ctx context.Context, stateDir string, unused time.Duration) (stopped []string, err error) {
	stateDir = paths.Real(stateDir)
	all, err := state.Dirs(stateDir)
	for _, dir := range all {
		ended, sweepErr := sweep(ctx, dir, unused)
		if ended {
			stopped = append(stopped, dir.Name())
		}
		err = errors.Join(err, sweepErr)
	}
	state.History(stateDir).Prune(abandonedAfter)
	state.ExpireJournals(stateDir, abandonedAfter)
	return stopped, errors.Join(err, removeAbandonedCaches(state.Caches(stateDir)))
}

func sweep(ctx context.Context, dir state.Dir, unused time.Duration) (stopped bool, err error) {
	due := unused > 0 && dir.Alive() && time.Since(lastUse(dir)) >= unused
	crashed := !dir.Alive() && paths.Exists(dir.RecordFile())
	if !due && !crashed && !isAbandoned(dir) {
		return false, nil
	}
	// Whoever holds the lock is using the sandbox.
	held := flock.New(dir.LockFile())
	if ok, err := held.TryLock(); !ok {
		return false, err
	}
	defer held.Close()
	if isAbandoned(dir) {
		return false, paths.RemoveTree(string(dir))
	}
	r, err := dir.Read()
	switch {
	case os.IsNotExist(err):
		return false, nil
	case err != nil:
		return false, err
	case !dir.Alive():
		return false, remove(dir, r, removalAfterCrash(dir, r))
	case !due || r.Tier == "":
		return false, nil
	}
	use := flock.New(dir.UseFile())
	if ok, err := use.TryLock(); !ok {
		return false, err
	}
	defer use.Close()
	if !(&Sandbox{dir: dir, record: r}).Idle() {
		return false, nil
	}
	err = stop(ctx, dir, r, false)
	if errors.Is(err, ErrUnapplied) || errors.Is(err, ErrUncommitted) {
		return false, nil
	}
	return err == nil, err
}

// lastUse is when a handle was last opened or closed, or output last written.
func lastUse(dir state.Dir) (last time.Time) {
	note := func(_ string, info os.FileInfo, err error) error {
		if err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
		return nil
	}
	_ = filepath.Walk(dir.UseFile(), note)
	_ = filepath.Walk(dir.Shared(), note)
	return last
}

// isAbandoned reports whether dir holds only the home of a workspace that is gone.
// One with worktrees in it stays: they may be the last copy of some work.
func isAbandoned(dir state.Dir) bool {
	info, err := os.Stat(dir.HomeManifest())
	if err != nil || time.Since(info.ModTime()) < abandonedAfter || paths.Exists(dir.RecordFile()) {
		return false
	}
	workspace, err := home.Workspace(dir.HomeManifest())
	return err == nil && !paths.Exists(workspace) && !hasWorktrees(dir, state.Record{})
}

func removeAbandonedCaches(caches string) (err error) {
	entries, _ := os.ReadDir(caches)
	for _, entry := range entries {
		owner := filepath.Join(caches, entry.Name(), plan.CacheOwnerFile)
		info, statErr := os.Stat(owner)
		if statErr != nil || time.Since(info.ModTime()) < abandonedAfter {
			continue
		}
		if repository, _ := os.ReadFile(owner); !paths.Exists(string(repository)) {
			err = errors.Join(err, paths.RemoveTree(filepath.Dir(owner)))
		}
	}
	return err
}
