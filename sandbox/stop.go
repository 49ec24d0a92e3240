package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// Stop ends the sandbox and everything in it, and removes what it kept but for
// the home of a workspace's default sandbox. Unless forced, it refuses to lose
// work, with [ErrUnapplied] or [ErrUncommitted]. It closes the handle.
func (s *Sandbox) Stop(ctx context.Context, force bool) error {
	if err := lockAndStop(ctx, s.dir, force); err != nil {
		return err
	}
	return s.Close()
}

// Stop is [Sandbox.Stop] by name. Forced, it needs no readable record.
func Stop(ctx context.Context, stateDir, name string, force bool) error {
	box, err := Find(stateDir, name)
	if err == nil {
		defer box.Close()
		return box.Stop(ctx, force)
	}
	if !force || CheckName(name) != nil || errors.Is(err, ErrNotFound) || errors.Is(err, state.ErrNewerRecord) {
		return err
	}
	return lockAndStop(ctx, state.DirOf(paths.Real(stateDir), name), true)
}

// StopAll stops every sandbox that it can, and returns their names. That includes
// those that are still starting, and those whose state directory was moved or removed.
func StopAll(ctx context.Context, stateDir string, force bool) (stopped []string, err error) {
	stateDir = paths.Real(stateDir)
	all, err := state.Dirs(stateDir)
	for _, dir := range all {
		// A start holds the lock from before its keeper lives.
		held, lockErr := state.Lock(ctx, dir.LockFile(), timeout)
		if lockErr == nil {
			lockErr = held.Close()
		}
		switch stopErr := errors.Join(lockErr, Stop(ctx, stateDir, dir.Name(), force)); {
		case stopErr == nil:
			stopped = append(stopped, dir.Name())
		case !errors.Is(stopErr, ErrNotFound):
			err = errors.Join(err, stopErr)
		}
	}
	orphans, orphanErr := stopOrphans(ctx, stateDir)
	return append(stopped, orphans...), errors.Join(err, orphanErr)
}

// stopOrphans ends the keepers that were started in this state directory and are no longer in it.
func stopOrphans(ctx context.Context, stateDir string) (stopped []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, p := range procfs.All() {
		dir, ok := keeperDir(p)
		if !ok || filepath.Dir(string(dir)) != spec.SandboxesDir(stateDir) || dir.Alive() || !sharesOurMounts(p) {
			continue
		}
		if syscall.Kill(p.PID, syscall.SIGTERM) != nil {
			continue
		}
		for _, lives := keeperDir(p); lives; _, lives = keeperDir(p) {
			if err := state.Pause(ctx); err != nil {
				return stopped, err
			}
		}
		stopped = append(stopped, dir.Name())
	}
	return stopped, nil
}

// keeperDir returns the directory of a process that is a keeper. A zombie has no arguments.
func keeperDir(p procfs.Process) (dir state.Dir, ok bool) {
	if p.Name != keeper.ProcessName {
		return "", false
	}
	args := p.Args()
	return state.Dir(args[len(args)-1]), slices.Contains(args, keeper.Role)
}

// sharesOurMounts rules out a keeper in a container, where the same path is another directory.
func sharesOurMounts(p procfs.Process) bool {
	theirs, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", p.PID))
	ours, _ := os.ReadFile("/proc/self/mountinfo")
	return bytes.Equal(theirs, ours)
}

func lockAndStop(ctx context.Context, dir state.Dir, force bool) error {
	held, err := state.Lock(ctx, dir.LockFile(), timeout)
	if err != nil {
		return err
	}
	defer held.Close()
	r, err := dir.Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !force {
		return err
	}
	return stop(ctx, dir, r, force)
}

func stop(ctx context.Context, dir state.Dir, r state.Record, force bool) error {
	if !force && hasUnapplied(dir, r) {
		return unappliedError(r)
	}
	if !force {
		if err := checkWorktrees(ctx, dir, r, r.Spec.IsDefault()); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := dir.StopKeeper(ctx); err != nil {
		return err
	}
	return remove(dir, r, removal{dropChanges: force}) // changes made since the checks above are kept too
}

// removal says what to do with the things that can outlast a sandbox.
type removal struct {
	dropChanges bool
	// keepHome is implied for a workspace's default sandbox.
	keepHome bool
	// keepRecord lets the sandbox be listed and stopped. It goes with keepHome.
	keepRecord bool
}

// removalAfterCrash keeps a sandbox whose worktrees nobody has checked.
func removalAfterCrash(dir state.Dir, r state.Record) removal {
	keeps := keepsWorktrees(dir, r)
	return removal{keepHome: keeps, keepRecord: keeps}
}

// remove deletes what a sandbox that no longer runs has left.
func remove(dir state.Dir, r state.Record, how removal) error {
	if err := errors.Join(dir.Release(r), os.RemoveAll(dir.Control()), recoverApply(dir, r)); err != nil {
		return err
	}
	if !how.dropChanges && hasUnapplied(dir, r) {
		return nil
	}
	if !how.keepHome && r.Spec.Name != "" && !r.Spec.IsDefault() {
		return paths.RemoveTree(string(dir))
	}
	err := errors.Join(paths.RemoveTree(dir.Changes()), os.RemoveAll(dir.UseFile()), os.RemoveAll(dir.Log()))
	if how.keepRecord {
		return err
	}
	err = errors.Join(err, os.RemoveAll(dir.RecordFile()))
	_ = os.Remove(string(dir)) // stays if it holds a home
	return err
}
