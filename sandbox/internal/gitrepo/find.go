package gitrepo

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Layout is what git needs in order to work in a workspace.
type Layout struct {
	// Main is the repository that git finds in the workspace, or zero.
	Main Repo
	// Repos holds Main and the repositories near the top of the workspace.
	Repos []Repo
	// External are the paths outside the workspace that those repositories refer to.
	External []ExternalPath
	// Untouched are those of Repos that no sandbox has been able to write until now.
	Untouched []Repo
	// FromEnv says that GIT_DIR chose Main.
	FromEnv bool
	// Refused says why a repository that git finds outside was not opened.
	Refused []spec.Omission
}

// Finder finds the layout of a sandbox's workspace.
type Finder struct {
	Spec spec.Spec
	// Env is the user's environment.
	Env     spec.Env
	History History
}

// Find returns the layout, and records that a sandbox can now write it.
func (f Finder) Find() (Layout, error) {
	began := time.Now()
	workspace, err := f.History.remember(f.Spec.Workspace, initialState{HadGit: paths.Exists(f.Spec.Workspace + "/.git")})
	if err != nil {
		return Layout{}, err
	}
	var l Layout
	if main, ok := f.main(&l, workspace); ok {
		l.Main, l.Repos = main, []Repo{main}
	}
	for _, dir := range nestedWorkTrees(f.Spec.Workspace) {
		if r, ok := RepoOf(dir); ok && f.admit(&l, r) {
			l.Repos = append(l.Repos, r)
		}
	}
	for _, r := range l.Repos {
		if !f.History.wasExposedBy(r.CommonDir, began) {
			l.Untouched = append(l.Untouched, r)
		}
		if err := f.addExternal(&l, r); err != nil {
			return l, err
		}
	}
	for _, dir := range f.Spec.WritableRoots() {
		if err := f.History.Expose(dir); err != nil {
			return l, err
		}
	}
	return l, nil
}

// main follows git's rules of discovery.
func (f Finder) main(l *Layout, workspace initialState) (r Repo, ok bool) {
	top := f.Spec.Workspace
	if r, ok = f.fromEnv(); ok {
		l.FromEnv = f.mayOpen(l, r)
		return r, l.FromEnv
	}
	if r, ok = RepoOf(top); ok {
		return r, f.admit(l, r)
	}
	if isCommonDir(top) {
		return Repo{GitDir: top, CommonDir: top}, true
	}
	for _, dir := range f.searchedParents() {
		r, ok = RepoOf(dir)
		if ok && workspace.HadGit {
			return r, f.refuse(l, r, "the workspace had a .git of its own, which a sandbox may have removed")
		}
		if ok {
			return r, f.admit(l, r)
		}
	}
	return r, false
}

func (f Finder) fromEnv() (r Repo, ok bool) {
	if f.Env["GIT_DIR"] == "" {
		return r, false
	}
	top := f.Spec.Workspace
	if r, ok = repoAt(paths.From(top, f.Env["GIT_DIR"]), top); !ok {
		return r, false
	}
	chosen := paths.Resolve(paths.From(top, f.Env["GIT_WORK_TREE"]))
	r.WorkTree = chosen.Real
	steered := f.Spec.Controls(paths.Resolved{Links: append(chosen.Links, r.Links...)})
	return r, !steered && paths.Within(top, r.WorkTree)
}

// searchedParents returns the directories above the workspace in which git would look.
func (f Finder) searchedParents() []string {
	var ceilings []string
	for _, dir := range filepath.SplitList(f.Env["GIT_CEILING_DIRECTORIES"]) {
		if filepath.IsAbs(dir) {
			ceilings = append(ceilings, paths.Real(dir))
		}
	}
	crossesMounts := IsTrue(f.Env["GIT_DISCOVERY_ACROSS_FILESYSTEM"])
	device := statOf(f.Spec.Workspace).Dev
	var parents []string
	for _, dir := range paths.Ancestors(f.Spec.Workspace)[1:] {
		atBoundary := !crossesMounts && statOf(dir).Dev != device
		if atBoundary || slices.Contains(ceilings, dir) {
			break
		}
		parents = append(parents, dir)
	}
	return parents
}

func statOf(path string) (stat unix.Stat_t) {
	_ = unix.Stat(path, &stat)
	return stat
}

// admit reports whether the repository that a .git points to may be exposed to the sandbox.
func (f Finder) admit(l *Layout, r Repo) bool {
	if f.isMounted(r.CommonDir) && f.isMounted(r.WorkTree) {
		return true
	}
	if !f.isMounted(r.CommonDir) && !claimsWorkTree(r) {
		return f.refuse(l, r, "nothing in it shows that it belongs to "+r.WorkTree+", and a sandbox can write a .git that points anywhere")
	}
	return f.mayOpen(l, r)
}

// mayOpen refuses a repository whose work tree is too broad, such as the home, that another
// user owns, or that overlaps a hidden path.
func (f Finder) mayOpen(l *Layout, r Repo) bool {
	owner := statOf(r.CommonDir).Uid
	holdsHome := paths.Within(paths.Real(f.Env["HOME"]), r.WorkTree) && f.Env["HOME"] != ""
	tooWide := holdsHome || slices.Contains([]string{"/", "/tmp", "/var/tmp"}, r.WorkTree)
	switch {
	case tooWide && r.WorkTree != f.Spec.Workspace:
		return f.refuse(l, r, "its work tree is "+r.WorkTree+", which holds more than a project")
	case int(owner) != os.Geteuid() && owner != statOf(f.Spec.Workspace).Uid:
		return f.refuse(l, r, "another user owns it")
	case slices.ContainsFunc(f.Spec.Hidden, func(path string) bool { return paths.Within(path, r.CommonDir) }), paths.WithinAny(r.CommonDir, f.Spec.Hidden):
		return f.refuse(l, r, "it overlaps tmux-mcp's own files")
	}
	return true
}

func (f Finder) refuse(l *Layout, r Repo, why string) (admitted bool) {
	fix := fmt.Sprintf("add %s to TMUX_MCP_MOUNTS", r.CommonDir)
	if !paths.Within(r.WorkTree, f.Spec.Workspace) {
		fix = "run `git init` in the workspace, or set TMUX_MCP_WORKSPACE to " + r.WorkTree
	}
	l.Refused = append(l.Refused, spec.Omission{What: "the git repository " + r.CommonDir, Why: why, Fix: fix})
	return false
}

func (f Finder) isMounted(path string) bool {
	return slices.ContainsFunc(f.Spec.Roots(), func(root spec.Mount) bool { return paths.Within(path, root.Path) })
}

// InWorkspace returns the repositories that a workspace's own .git entries point to. They are
// not validated, so they must not be used to grant access.
func InWorkspace(workspace string) (repos []Repo) {
	for _, dir := range append(nestedWorkTrees(workspace), workspace) {
		if r, ok := RepoOf(dir); ok {
			repos = append(repos, r)
		}
	}
	return repos
}

// nestedWorkTrees returns the directories with a .git in the top two levels of the workspace.
func nestedWorkTrees(workspace string) []string {
	const maxDirs = 2000 // bounds the cost at each start
	isProject := func(dir string) bool { return filepath.Base(dir) != ".git" && filepath.Base(dir) != "node_modules" }
	var dirs []string
	for _, dir := range subdirectories(workspace) {
		if isProject(dir) && len(dirs) < maxDirs {
			dirs = append(append(dirs, dir), subdirectories(dir)...)
		}
	}
	return slices.DeleteFunc(dirs[:min(len(dirs), maxDirs)], func(dir string) bool { return !paths.Exists(dir + "/.git") })
}
