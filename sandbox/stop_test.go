//go:build linux

package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// Some MCP clients signal every descendant of their server when they exit.
func TestTheKeeperIsNotOurDescendant(t *testing.T) {
	t.Parallel()
	keeper := keeperPID(t, open(t, newSpec(t, Auto)))
	isKeeper := func(p procfs.Process) bool { return p.PID == keeper }
	equal(t, "a descendant", slices.ContainsFunc(procfs.All().Descendants(os.Getpid()), isKeeper), false)
}

func TestStopAllWaitsForAStart(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Auto)
	opened := make(chan struct{})
	go func() {
		defer close(opened)
		_, _ = Open(t.Context(), spec) // it may lose the sandbox before it returns
	}()
	dir := state.DirOf(spec.StateDir, spec.Name)
	testenv.Eventually(t, "the start to begin", func() bool { return paths.Exists(string(dir)) })
	stopped, err := StopAll(t.Context(), spec.StateDir, false)
	must(t, err)
	<-opened
	equal(t, "stopped", slices.Equal(stopped, []string{spec.Name}), true)
	equal(t, "alive", dir.Alive(), false)
}

func TestASandboxEndsWithItsStateDirectory(t *testing.T) {
	t.Parallel()
	for name, takeAway := range map[string]func(string) error{
		"moved":   func(dir string) error { return os.Rename(dir, tempDir(t)+"/moved") },
		"removed": paths.RemoveTree,
	} {
		spec := newSpec(t, Auto)
		box, err := Open(t.Context(), spec)
		must(t, err)
		pids := startDaemons(t, box)
		must(t, takeAway(spec.StateDir))
		_, err = StopAll(t.Context(), spec.StateDir, false)
		must(t, err)
		testenv.Eventually(t, "the end of a sandbox whose state was "+name, func() bool { return ended(pids) })
	}
}

func TestAReplacedRootMakesASandboxStale(t *testing.T) {
	t.Parallel()
	for _, tier := range confiningTiers {
		spec := newSpec(t, tier)
		spec.Workspace = filepath.Dir(writeFile(t, spec.Workspace+"/work/file", "old"))
		mount := filepath.Dir(writeFile(t, tempDir(t)+"/mount/file", "old"))
		spec.Mounts = []Mount{{Path: mount}}
		box := open(t, spec)
		sh(t, box, `touch ~/mine`)
		for _, root := range []string{spec.Workspace, mount} {
			must(t, box.Stale())
			must(t, os.Rename(root, root+".bak"))
			failsWith(t, box.Stale(), root, "moved or removed")
			writeFile(t, root+"/file", "new")
			_, isStale := errors.AsType[*StaleError](box.Stale())
			equal(t, "stale", isStale, true)

			var err error
			box, err = box.Restart(t.Context(), spec, false)
			must(t, err)
			equal(t, "after a restart", sh(t, box, `test -f ~/mine; cat "$1/file"`, root), "new")
		}
	}
}

func TestSweepRemovesOnlyAbandonedHomes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script             string
		gone, old, removed bool
	}{
		"gone and old":         {"true", true, true, true},
		"gone lately":          {"true", true, false, false},
		"old, and still there": {"true", false, true, false},
		"with a worktree":      {"mkdir -p ~/worktrees/fix", true, true, false},
	} {
		spec := newSpec(t, Landlock)
		spec.Name = DefaultName(spec.Workspace)
		sh(t, spawn.Local{}, `git init -q "$1"`, spec.Workspace)
		box := open(t, spec)
		sh(t, box, c.script)
		must(t, box.Stop(t.Context(), false))
		if c.gone {
			must(t, os.RemoveAll(spec.Workspace))
		}
		if c.old {
			then := time.Now().Add(-abandonedAfter)
			must(t, errors.Join(os.Chtimes(box.dir.HomeManifest(), then, then), os.Chtimes(box.record.Cache+"/../"+plan.CacheOwnerFile, then, then)))
		}
		_, err := Sweep(t.Context(), spec.StateDir, 0)
		must(t, err)
		equal(t, name+": the home is removed", !paths.Exists(box.dir.Home()), c.removed)
		equal(t, name+": the cache is removed", !paths.Exists(box.record.Cache), c.gone && c.old)
	}
}

func TestStopClosesTheHandle(t *testing.T) {
	t.Parallel()
	box := open(t, newSpec(t, Auto))
	must(t, box.Stop(t.Context(), false))
	equal(t, "a lock is held", box.use.RLocked() || box.settingsHeld.RLocked(), false)
}
