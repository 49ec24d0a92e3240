package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// checkWorktrees refuses to go on if the sandbox has a git worktree that would be
// deleted with its /tmp or its home, and that has work which no branch holds.
func checkWorktrees(ctx context.Context, dir state.Dir, r state.Record, homeStays bool) error {
	switch {
	case dir.Alive():
	case !homeStays && keepsWorktrees(dir, r):
		return keptWorktreesError(r)
	default:
		return nil
	}
	var unsaved []string
	for _, path := range worktreesOf(dir, r) {
		goesWithHome := !homeStays && isInHome(dir, path)
		deleted := goesWithHome || isTemporary(dir, r, path)
		if deleted && hasUnsavedWork(ctx, &Sandbox{dir: dir, record: r}, path) {
			unsaved = append(unsaved, path)
		}
	}
	if len(unsaved) == 0 {
		return nil
	}
	return fmt.Errorf("sandbox %s has %w in a git worktree that would be deleted, %q: commit it to a branch from inside, or drop it with --force",
		r.Spec.Name, ErrUncommitted, strings.Join(unsaved, ", "))
}

// worktreesDir is where the agent is told to put its worktrees.
func worktreesDir(dir state.Dir) string { return dir.Home() + "/worktrees" }

// worktreesOf returns the linked worktrees of the sandbox's repositories, and those in
// [worktreesDir], which may come from another repository.
func worktreesOf(dir state.Dir, r state.Record) (all []string) {
	entries, _ := os.ReadDir(worktreesDir(dir))
	for _, entry := range entries {
		path := worktreesDir(dir) + "/" + entry.Name()
		if info, err := os.Lstat(path + "/.git"); err == nil && info.Mode().IsRegular() {
			all = append(all, path)
		}
	}
	if r.Spec.Workspace == "" {
		return all
	}
	for _, repo := range slices.Concat(r.Repos, gitrepo.InWorkspace(r.Spec.Workspace)) {
		workTrees, _ := gitrepo.Worktrees(repo.CommonDir)
		all = append(all, workTrees...)
	}
	return paths.Sorted(all)
}

// keepsWorktrees reports whether a named sandbox that no longer runs is kept for its worktrees. A default one's home stays anyway.
func keepsWorktrees(dir state.Dir, r state.Record) bool {
	return r.Spec.Name != "" && !r.Spec.IsDefault() && hasWorktrees(dir, r)
}

func keptWorktreesError(r state.Record) error {
	return fmt.Errorf("sandbox %s ended unexpectedly, and may have %w in a git worktree in its home: use it again from %s, or drop it with `tmux-mcp stop --force %[1]s`",
		r.Spec.Name, ErrUncommitted, r.Spec.Workspace)
}

// hasWorktrees reports whether the home of a sandbox that no longer runs may hold the last copy of
// some work. Whether that is committed cannot be told, since only git inside may be asked.
func hasWorktrees(dir state.Dir, r state.Record) bool {
	entries, _ := os.ReadDir(worktreesDir(dir))
	return len(entries) > 0 || slices.ContainsFunc(worktreesOf(dir, r), func(path string) bool { return isInHome(dir, path) })
}

func isInHome(dir state.Dir, path string) bool {
	return paths.Within(path, dir.Home()) && paths.Exists(path)
}

// isTemporary reports whether a worktree, as it is named inside, is in the sandbox's own temporary directory.
func isTemporary(dir state.Dir, r state.Record, path string) bool {
	tops := []string{dir.Tmp()}
	if r.Tier.HasNamespaces() {
		tops = []string{"/tmp", "/var/tmp"}
	}
	return slices.ContainsFunc(tops, func(top string) bool {
		name, ok := paths.Below(path, top)
		// An empty one is a placeholder for a worktree of the user's.
		info, err := os.Lstat(dir.Tmp() + "/" + name + "/.git")
		return ok && err == nil && info.Size() > 0
	})
}

// hasUnsavedWork asks git inside, since git obeys what the sandbox has written. In doubt there is some.
func hasUnsavedWork(ctx context.Context, box *Sandbox, workTree string) bool {
	const script = `cd "$1" && unset GIT_DIR GIT_WORK_TREE && changes=$(git status --porcelain --untracked-files=normal) &&
		printf %.1s "$changes" && git rev-list -n 1 HEAD --not --branches --tags --remotes`
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	var found bytes.Buffer
	err := spawn.Run(ctx, box, []string{"/bin/sh", "-c", script, "sh", workTree}, nil, &found)
	return err != nil || found.Len() > 0
}
