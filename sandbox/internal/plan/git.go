package plan

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// addRepositories exposes what git needs beyond the workspace.
func (b *builder) addRepositories() (err error) {
	finder := gitrepo.Finder{Spec: b.Spec, Env: b.user, History: b.Dirs.History}
	if b.Git, err = finder.Find(); err != nil {
		return fmt.Errorf("find the workspace's git repository: %w", err)
	}
	b.Omissions = append(b.Omissions, b.Git.Refused...)
	for _, r := range b.Git.Repos {
		// Read-only under an overlay too: that covers only the workspace, so writes here would bypass review.
		if !b.View.Shows(r.CommonDir) {
			b.View.Add(r.CommonDir, Entry{Access: accessTo(b.Spec.Mode != spec.ReadWrite)})
		}
		b.View.AddLinks(r.Links)
	}
	main := b.Git.Main
	if b.Git.FromEnv {
		b.Env.Set("GIT_DIR="+main.GitDir, "GIT_WORK_TREE="+main.WorkTree)
	}
	if main.WorkTree != "" && !b.View.Shows(main.WorkTree) {
		b.OuterWorkTree = main.WorkTree
		b.View.Add(main.WorkTree, Entry{Access: Read})
		b.Env["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1" // an overlay is a file system of its own
	}
	return b.addSharedCache(main)
}

// narrowOuterWorkTree lets a [gitrepo.Tree] decide the paths in the outer work tree that have
// no entry in the view.
func (b *builder) narrowOuterWorkTree() (err error) {
	if b.OuterWorkTree == "" || !b.Can.Hide {
		return nil
	}
	decided := slices.DeleteFunc(b.View.Paths(), func(path string) bool { return path == b.OuterWorkTree })
	b.Tree, err = gitrepo.NewTree(b.Git.Main, b.Dirs.History, b.Can.Mount, decided)
	return err
}

// addSharedCache gives the worktrees of a repository one directory for caches.
// Only default sandboxes that can write the repository share it: they can
// already reach each other through that.
func (b *builder) addSharedCache(r gitrepo.Repo) error {
	if r.CommonDir == "" || b.Spec.Mode != spec.ReadWrite || !b.Spec.IsDefault() {
		return nil
	}
	sum := sha256.Sum256([]byte(r.CommonDir))
	dir := filepath.Join(b.Dirs.Caches, fmt.Sprintf("%x", sum[:8]))
	b.Cache = filepath.Join(dir, "shared")
	b.View.Add(b.Cache, Entry{Access: Write})
	if err := os.MkdirAll(b.Cache, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, CacheOwnerFile), []byte(r.CommonDir), 0o600)
}

// CacheOwnerFile is in each directory of Dirs.Caches, and holds the path of its repository.
const CacheOwnerFile = "repository"

func (b *builder) addNamedByRepositories() {
	for _, named := range b.Git.External {
		if named.Kind == gitrepo.Hooks {
			b.tools.addProgramDir(named.Path)
		} else {
			b.showIfSafe(named.Path)
		}
	}
}

// HiddenWorktrees returns the .git files of the worktrees that exist outside and
// that the view does not show. Git must find a file at each, or it would prune the worktree.
func (p *Plan) HiddenWorktrees() (dotGits, listedIn []string) {
	for _, r := range p.Git.Repos {
		for _, commonDir := range r.CommonDirs() {
			workTrees, dirs := gitrepo.Worktrees(commonDir)
			listedIn = append(listedIn, dirs...)
			for _, dir := range workTrees {
				if dotGit := dir + "/.git"; !p.View.Shows(dotGit) && paths.Exists(dotGit) {
					dotGits = append(dotGits, dotGit)
				}
			}
		}
	}
	return dotGits, listedIn
}
