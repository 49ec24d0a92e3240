package gitrepo

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Blob is a version of a regular file in a repository's history.
type Blob struct {
	// Path is absolute.
	Path, Hash string
	Executable bool
}

// Blobs returns each version that some paths of the work tree have had, newest first,
// as far as it gets before ctx ends. It runs git, so the repository must be one of
// [Layout.Untouched].
func (r Repo) Blobs(ctx context.Context, s spec.Spec, wanted []string) (blobs []Blob) {
	args := []string{
		"--literal-pathspecs", "--git-dir", r.GitDir, "--work-tree", r.WorkTree, "log", "--all", "--reflog", "--full-history", "-m", "--root",
		"--raw", "-z", "--format=", "--no-abbrev", "--no-renames", "--no-show-signature", "--no-ext-diff", "--no-textconv", "--",
	}
	fixed := len(args)
	for _, path := range wanted {
		if name, ok := paths.Below(path, r.WorkTree); ok && !paths.Within(path, r.CommonDir) {
			args = append(args, name)
		}
	}
	program := FindGit(s)
	if len(args) == fixed || program == "" {
		return nil
	}
	git := exec.CommandContext(ctx, program, args...)
	// No protocol, or a partial clone would fetch.
	git.Dir, git.Env = r.WorkTree, []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=", "GIT_FLUSH=1"}
	listing, _ := git.Output()
	// Each change is ":OLDMODE MODE OLDHASH HASH STATUS" and then a path.
	for parts := strings.Split(string(listing), "\x00"); len(parts) > 2; parts = parts[2:] {
		if fields := strings.Fields(parts[0]); len(fields) == 5 && strings.HasPrefix(fields[1], "100") {
			blobs = append(blobs, Blob{filepath.Join(r.WorkTree, parts[1]), fields[3], fields[1] == "100755"})
		}
	}
	return blobs
}

// FindGit returns a git on the user's PATH that no sandbox can have written, or "".
func FindGit(s spec.Spec) string {
	for _, dir := range filepath.SplitList(s.UserEnv()["PATH"]) {
		if path := paths.FindProgram("git", dir); path != "" && !s.Controls(paths.Resolve(path)) {
			return path
		}
	}
	return ""
}
