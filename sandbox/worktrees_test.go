//go:build linux

package sandbox

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

const initRepository = `git init -q "$1"; git -C "$1" -c user.name=a -c user.email=a@b commit -q --allow-empty -m first`

// openWithWorktree starts a named sandbox that has uncommitted work in a worktree at a path in its home.
func openWithWorktree(t *testing.T, path string) (*Sandbox, Spec) {
	t.Helper()
	spec := newSpec(t, Auto)
	sh(t, spawn.Local{}, initRepository, spec.Workspace)
	box := open(t, spec)
	sh(t, box, `git -C "$1" worktree add -q ~/"$2"; echo unsaved >~/"$2"/work`, spec.Workspace, path)
	return box, spec
}

func TestWorktreesSurviveACrash(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"worktrees/fix", "fix"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			box, spec := openWithWorktree(t, path)
			crash := func() {
				must(t, unix.Kill(keeperPID(t, box), unix.SIGKILL))
				testenv.Eventually(t, "the keeper to end", func() bool { return !box.dir.Alive() })
				_, err := Sweep(t.Context(), spec.StateDir, 0)
				must(t, err)
			}
			crash()
			listed, err := List(spec.StateDir)
			must(t, err)
			equal(t, "sandboxes listed", len(listed), 1)
			equal(t, "stop refuses", errors.Is(Stop(t.Context(), spec.StateDir, spec.Name, false), ErrUncommitted), true)
			elsewhere := spec
			elsewhere.Workspace = tempDir(t)
			_, err = Open(t.Context(), elsewhere)
			equal(t, "another workspace is refused", errors.Is(err, ErrUncommitted), true)

			box = open(t, spec)
			equal(t, "the work", readFile(box.dir.Home()+"/"+path+"/work"), "unsaved\n")
			equal(t, "stop refuses once it runs", errors.Is(box.Stop(t.Context(), false), ErrUncommitted), true)
			crash()
			must(t, Stop(t.Context(), spec.StateDir, spec.Name, true))
			leftNothing(t, box)
		})
	}
}

func TestAWorktreeThatGitCannotReadCountsAsUnsaved(t *testing.T) {
	t.Parallel()
	box, _ := openWithWorktree(t, "worktrees/fix")
	sh(t, box, `cd ~/worktrees/fix; echo damaged >"$(git rev-parse --git-path index)"`)
	equal(t, "stop refuses", errors.Is(box.Stop(t.Context(), false), ErrUncommitted), true)

	sh(t, box, `cd ~/worktrees/fix; rm work "$(git rev-parse --git-path index)"`)
	must(t, box.Stop(t.Context(), false))
	leftNothing(t, box)
}
