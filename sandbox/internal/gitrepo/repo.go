// Package gitrepo finds the git repositories that a workspace needs.
//
// A sandbox can write the files by which git finds its repository: a .git file or
// link, objects/info/alternates, the configuration and the index. So this package
// never runs git on a repository that a sandbox has had. It follows a pointer out of the workspace only
// with evidence that a sandbox cannot forge, or as [History] recorded it before
// any sandbox could write it.
package gitrepo

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// Repo is one repository. Its paths are real ones.
type Repo struct {
	// GitDir holds HEAD and the index.
	GitDir string `json:"git_dir"`
	// CommonDir holds the objects and refs. It differs from GitDir in a linked worktree.
	CommonDir string `json:"common_dir"`
	// WorkTree is empty for a bare repository.
	WorkTree string `json:"work_tree,omitempty"`
	// Links are those that lead from the work tree to GitDir.
	Links []paths.Link `json:"-"`
}

// repoAt returns the repository whose git directory is at path. It does not read
// the commondir file, which a sandbox could point at any other repository.
func repoAt(path, workTree string) (r Repo, ok bool) {
	resolved := paths.Resolve(path)
	r = Repo{GitDir: resolved.Real, CommonDir: resolved.Real, WorkTree: workTree, Links: resolved.Links}
	if parent := filepath.Dir(r.GitDir); filepath.Base(parent) == "worktrees" && isCommonDir(filepath.Dir(parent)) {
		r.CommonDir = filepath.Dir(parent)
	}
	return r, isCommonDir(r.CommonDir) && paths.IsDir(r.GitDir)
}

func isCommonDir(dir string) bool {
	return paths.Exists(dir+"/HEAD") && paths.IsDir(dir+"/objects") && paths.IsDir(dir+"/refs")
}

// RepoOf returns the repository that a work tree's .git is, or points to.
func RepoOf(workTree string) (r Repo, ok bool) {
	dotGit := filepath.Join(workTree, ".git")
	if target, ok := strings.CutPrefix(readLine(dotGit), "gitdir: "); ok {
		dotGit = paths.From(workTree, target)
	}
	return repoAt(dotGit, workTree)
}

// readLine reads one of git's one-line files. It returns "" for anything else.
func readLine(path string) string {
	text, _ := paths.ReadRegular(os.OpenFile, path, unix.PathMax)
	return strings.TrimRight(string(text), "\r\n")
}

// configuredWorkTree returns the real path of core.worktree, or "".
func configuredWorkTree(gitDir string) (workTree string, bare bool) {
	for _, s := range slices.Concat(ReadConfig(gitDir+"/config"), ReadConfig(gitDir+"/config.worktree")) {
		switch s.Key {
		case "core.worktree":
			workTree = paths.Real(paths.From(gitDir, s.Value))
		case "core.bare":
			bare = IsTrue(s.Value)
		}
	}
	return workTree, bare
}

// claimsWorkTree reports whether the git directory itself shows that it belongs
// to the work tree. A sandbox that only planted the pointer cannot make it so.
func claimsWorkTree(r Repo) bool {
	dotGit := filepath.Join(r.WorkTree, ".git")
	if r.GitDir == dotGit {
		return true
	}
	if r.GitDir != r.CommonDir {
		return worktreeOf(r.GitDir) == r.WorkTree
	}
	configured, bare := configuredWorkTree(r.GitDir)
	if configured != "" {
		return configured == r.WorkTree
	}
	// --separate-git-dir and a plain link leave no path behind, but the index has the files' inodes.
	tracked, err := readIndex(r.GitDir)
	for name, entry := range tracked {
		// Through a planted link, another repository's own files would match.
		if path := filepath.Join(r.WorkTree, name); entry.hasStatOf(path) && paths.Real(filepath.Dir(path)) == filepath.Dir(path) {
			return true
		}
	}
	return err == nil && !bare && filepath.Base(r.GitDir) != ".git" && hasNoObjects(r.GitDir)
}

func hasNoObjects(gitDir string) bool {
	found, _ := fs.Glob(os.DirFS(gitDir), "objects/*/*")
	return len(found) == 0
}

// worktreeOf returns the work tree that a linked worktree's git directory names, or "".
func worktreeOf(gitDir string) string {
	dotGit := readLine(gitDir + "/gitdir")
	if filepath.Base(dotGit) != ".git" {
		return ""
	}
	return paths.Real(paths.From(gitDir, filepath.Dir(dotGit)))
}

// CommonDirs returns the common directories of the repository and of its submodules.
func (r Repo) CommonDirs() []string {
	dirs := appendModules([]string{r.CommonDir}, r.CommonDir+"/modules", 0)
	if r.GitDir != r.CommonDir {
		dirs = appendModules(dirs, r.GitDir+"/modules", 0)
	}
	return dirs
}

// appendModules looks through subdirectories too, since a submodule's name may have slashes.
func appendModules(dirs []string, parent string, depth int) []string {
	const maxDepth = 12
	if depth == maxDepth || paths.Real(parent) != parent {
		return dirs
	}
	for _, dir := range subdirectories(parent) {
		if paths.Exists(dir + "/HEAD") {
			dirs, dir = append(dirs, dir), dir+"/modules"
		}
		dirs = appendModules(dirs, dir, depth+1)
	}
	return dirs
}

// subdirectories leaves out links.
func subdirectories(parent string) []string {
	entries, _ := os.ReadDir(parent)
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	return dirs
}

// Worktrees returns the linked worktrees that a common directory lists, and the
// directories that change when that list does.
func Worktrees(commonDir string) (workTrees, listedIn []string) {
	listedIn = []string{commonDir, commonDir + "/worktrees"}
	for _, gitDir := range subdirectories(commonDir + "/worktrees") {
		listedIn = append(listedIn, gitDir)
		if workTree := worktreeOf(gitDir); workTree != "" {
			workTrees = append(workTrees, workTree)
		}
	}
	return workTrees, listedIn
}
