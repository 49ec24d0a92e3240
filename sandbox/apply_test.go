//go:build linux

package sandbox

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func overlaySpec(t *testing.T) Spec {
	t.Helper()
	spec := newSpec(t, Namespaces)
	spec.Mode, spec.Workspace = Overlay, spec.Workspace+`/odd: a,b\c`
	writeFile(t, spec.Workspace+"/edited", "old\n")
	writeFile(t, spec.Workspace+"/dir/removed", "old\n")
	return spec
}

func TestOverlayHoldsChangesUntilApplied(t *testing.T) {
	t.Parallel()
	for name, stateInside := range map[string]bool{"state outside": false, "state in the workspace": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := overlaySpec(t)
			if stateInside {
				spec.StateDir = spec.Workspace + "/.state"
			}
			box := open(t, spec)
			sh(t, box, `echo new >edited; rm -r dir`)
			root, err := box.Roots()[0].Open()
			must(t, err)
			must(t, errors.Join(root.WriteFile("added", []byte("through Roots\n"), 0o644), root.Close()))
			equal(t, "inside", sh(t, box, "cat added"), "through Roots")
			equal(t, "outside", readFile(spec.Workspace+"/edited")+readFile(spec.Workspace+"/added"), "old\n")

			var diff strings.Builder
			_, err = box.Review().Diff(&diff, DiffOptions{})
			must(t, err)
			for _, part := range []string{"-old\n+new\n", "+through Roots\n", "a/dir/removed"} {
				equal(t, "the diff has "+part, strings.Contains(diff.String(), part), true)
			}
			equal(t, "Stop refuses", errors.Is(box.Stop(t.Context(), false), ErrUnapplied), true)
			equal(t, "Running", box.Running(), true)

			applied, _, err := box.Apply(t.Context(), Choice{})
			must(t, err)
			equal(t, "applied", strings.Join(paths.Sorted(applied), " "), "added dir dir/removed edited")
			equal(t, "outside", readFile(spec.Workspace+"/edited"), "new\n")
			equal(t, "inside", sh(t, box, "cat edited; ls"), "new\nadded\nedited")
			must(t, box.Stop(t.Context(), false))
			leftNothing(t, box)
		})
	}
}

func TestChangesSurviveACrash(t *testing.T) {
	t.Parallel()
	spec := overlaySpec(t)
	box := open(t, spec)
	sh(t, box, `echo new >edited`)
	pids := []int{keeperPID(t, box), box.record.SpawnerPID}
	must(t, unix.Kill(pids[0], unix.SIGKILL))
	testenv.Eventually(t, "the sandbox to end", func() bool { return ended(pids) && !box.Running() })
	_, err := Sweep(t.Context(), spec.StateDir, 1)
	must(t, err)

	infos, err := List(spec.StateDir)
	if err != nil || len(infos) != 1 || infos[0].Running {
		t.Errorf("List = %+v, %v; want it listed as stopped", infos, err)
	}
	writable := spec
	writable.Mode = ReadWrite
	_, err = Open(t.Context(), writable)
	equal(t, "starting without the overlay is refused", errors.Is(err, ErrUnapplied), true)

	must(t, os.WriteFile(spec.Workspace+"/edited", []byte("the person's\n"), 0o644))
	found, err := Find(spec.StateDir, spec.Name)
	must(t, err)
	defer found.Close()
	_, _, err = found.Apply(t.Context(), Choice{})
	failsWith(t, err, "edited")

	again := open(t, spec)
	equal(t, "after a restart", sh(t, again, "cat edited"), "new")
	must(t, again.Stop(t.Context(), true))
	equal(t, "after dropping them", readFile(spec.Workspace+"/edited"), "the person's\n")
	leftNothing(t, again)
}

func TestLookingAtARepositoryIsNoChange(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	spec := overlaySpec(t)
	sh(t, spawn.Local{}, `cd "$1"; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first; touch -d 2001-01-01 edited`, spec.Workspace)
	box := open(t, spec)
	sh(t, box, "git status; git log")
	must(t, box.Stop(t.Context(), false))

	box = open(t, spec)
	sh(t, box, "echo new >edited; git commit -qam second")
	_, _, err := box.Apply(t.Context(), Choice{})
	must(t, err)
	equal(t, "the host's log", sh(t, spawn.Local{}, `cd "$1"; git status -s; git log --format=%s`, spec.Workspace), "second\nfirst")
}

func TestNothingToReviewWithoutAnOverlay(t *testing.T) {
	t.Parallel()
	_, _, err := open(t, newSpec(t, Auto)).Apply(t.Context(), Choice{})
	failsWith(t, err, "TMUX_MCP_WORKSPACE_MODE=overlay")
}

func TestOverlayNamesAFileThatItCouldNotWrite(t *testing.T) {
	t.Parallel()
	groups, _ := os.Getgroups()
	if os.Geteuid() == 0 {
		groups = []int{54321}
	}
	other := slices.IndexFunc(groups, func(gid int) bool { return gid != os.Getegid() })
	if other < 0 {
		testenv.Skip(t, "the user has only one group")
	}
	spec := overlaySpec(t)
	must(t, os.Chown(spec.Workspace+"/edited", -1, groups[other]))
	_, err := Open(t.Context(), spec)
	failsWith(t, err, "owner and group", "/edited", "chown -R")
}
