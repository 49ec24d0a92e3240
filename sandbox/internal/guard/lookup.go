package guard

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// Invalidate has the next question look everything up again. Call it once a directory has moved or a guarded path has changed.
func (g *Guard) Invalidate() { g.refreshed = time.Time{} }

func (g *Guard) refresh() {
	if time.Since(g.refreshed) < maxAge {
		return
	}
	g.examined, g.resolver = map[string]bool{}, paths.Resolver{}
	for _, path := range g.Own {
		g.add(path, Rule{Kind: Fixed})
	}
	for _, root := range g.Roots {
		for _, name := range Table {
			g.add(filepath.Join(root, name), Rule{Settings, name, strings.HasSuffix(name, "/")})
		}
	}
	for _, file := range g.GitConfigs {
		g.add(file, Rule{Kind: GitConfig, Name: filepath.Base(file)})
	}
	for _, r := range g.Repos {
		g.examined[r.WorkTree] = true
		g.addRepo(r)
	}
	g.refreshed = time.Now()
}

// maxWorkTree leaves room for the paths of a work tree's guarded files within the kernel's limit.
const maxWorkTree = 3000

// examine adds the repositories whose work trees hold dir. It reports false if it cannot
// look at one, since a directory above dir is closed or the path is too long.
func (g *Guard) examine(dir string) (reachable bool) {
	g.refresh()
	var unknown []string
	for above := dir; !g.examined[above] && paths.WithinAny(above, g.Roots); above = filepath.Dir(above) {
		unknown = append(unknown, above)
	}
	for _, above := range slices.Backward(unknown) {
		_, err := os.Lstat(above + "/.git")
		switch {
		case len(above) > maxWorkTree && mayHaveGit(above):
			return false
		case os.IsPermission(err):
			_, err := os.Lstat(dir)
			return err == nil // dir itself is closed, and nothing can be changed in it
		case err == nil:
			g.resolver = paths.Resolver{} // what was missing may have been made since
			text, _ := paths.ReadRegular(os.OpenFile, above+"/.git", maxPath)
			for _, r := range g.possibleRepos(above, string(text)) {
				g.addRepo(r)
			}
		}
		g.examined[above] = true
	}
	return true
}

// mayHaveGit looks for a .git in a directory whose path is longer than maxWorkTree.
func mayHaveGit(dir string) bool {
	cut := strings.LastIndexByte(dir[:maxWorkTree], '/') + 1
	root, err := os.OpenRoot(dir[:cut])
	if err == nil {
		defer root.Close()
		_, err = root.Lstat(dir[cut:] + "/.git")
	}
	return !os.IsNotExist(err)
}

// possibleRepos returns the repositories that a work tree's .git, with this text if it is a file, may
// come to mean. They need not be complete, since the sandbox can take a HEAD away and put it back.
func (g *Guard) possibleRepos(workTree, text string) []gitrepo.Repo {
	written, isFile := strings.CutPrefix(strings.TrimRight(text, "\r\n"), "gitdir: ")
	if !isFile {
		written = ".git"
	}
	repos := []gitrepo.Repo{repoAt(paths.From(workTree, written), workTree)}
	_, part, intoGit := strings.Cut(written, ".git/")
	if !intoGit || filepath.IsAbs(written) {
		return repos
	}
	// Once the work tree has moved, a relative path leads into another .git.
	for _, known := range g.Repos {
		r := repoAt(known.CommonDir+"/"+part, workTree)
		if r.GitDir != repos[0].GitDir && g.Exists(r.CommonDir) {
			repos = append(repos, r)
		}
	}
	return repos
}

// repoAt returns the repository that a git directory's path implies, whether or not it exists.
func repoAt(gitDir, workTree string) gitrepo.Repo {
	resolved := paths.Resolve(gitDir)
	r := gitrepo.Repo{GitDir: resolved.Real, CommonDir: resolved.Real, WorkTree: workTree, Links: resolved.Links}
	if parent := filepath.Dir(r.GitDir); fold(filepath.Base(parent)) == "worktrees" {
		r.CommonDir = filepath.Dir(parent)
	}
	return r
}

// unguardedOf returns the paths that git would obey in some repositories, and that nothing guards yet.
func (g *Guard) unguardedOf(repos ...gitrepo.Repo) map[string]Rule {
	would := New(Config{Roots: g.Roots, Home: g.Home, HooksPaths: g.HooksPaths})
	would.hooksPaths, would.resolver = g.hooksPaths, paths.Resolver{}
	for _, r := range repos {
		would.Exists = func(path string) bool { return path == r.WorkTree+"/.git" || g.Exists(path) }
		would.addRepo(r)
	}
	unguarded := map[string]Rule{}
	for key, path := range would.spelling {
		if paths.WithinAny(path, g.Roots) && g.Rule(path).Kind == None {
			unguarded[path] = would.rules[key]
		}
	}
	return unguarded
}

func (g *Guard) addRepo(r gitrepo.Repo) {
	for _, link := range r.Links {
		g.put(link.Path, Rule{Kind: Link})
	}
	g.addHooks(r.CommonDir+"/hooks", false)
	hooksPaths := slices.Clone(g.HooksPaths)
	for _, file := range []string{r.CommonDir + "/config", r.GitDir + "/config.worktree"} {
		files, more := FollowConfig(file, g.Home)
		g.add(file, Rule{Kind: GitConfig})
		for _, included := range files[1:] {
			g.add(included, Rule{Kind: GitConfig, Name: filepath.Base(included)})
		}
		if len(more) > 0 {
			g.hooksPaths[file] = paths.Sorted(append(more, g.hooksPaths[file]...))
		}
		hooksPaths = append(hooksPaths, g.hooksPaths[file]...)
	}
	for _, dir := range hooksPaths {
		dir = paths.From(cmp.Or(r.WorkTree, r.GitDir), dir)
		// husky's generated hooks run the scripts in the directory above them.
		g.addHooks(strings.TrimSuffix(strings.TrimSuffix(dir, "/"), huskyDir), true)
	}
}

const huskyDir = "/_"

// IsHuskys reports whether a hook is one that husky writes at each `npm install`, which fails if it cannot.
func IsHuskys(path string) bool { return strings.HasSuffix(filepath.Dir(path), huskyDir) }

// addHooks guards the hooks in a directory, and what they link to. A git directory's own needs no rule unless it is a link.
func (g *Guard) addHooks(dir string, configured bool) {
	target := g.resolver.Resolve(dir).Real
	// A project that keeps hooks beside its other files has only those with a hook's name guarded.
	if g.Exists(target+"/.git") || slices.Contains(g.Roots, target) {
		for _, name := range hookNames {
			g.add(dir+"/"+name, Rule{Kind: Hook, Name: name})
		}
		return
	}
	if configured || target != dir {
		g.add(dir, Rule{Kind: Hook, Tree: true})
	}
	entries, _ := os.ReadDir(target)
	for _, entry := range entries {
		if name := entry.Name(); !isSample(name) && !entry.IsDir() {
			g.add(target+"/"+name, Rule{Kind: Hook, Name: string(fold(name))})
		}
	}
}

// hookNames are those that git runs on the client's side.
var hookNames = []string{
	"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg",
	"post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "reference-transaction", "pre-auto-gc", "post-rewrite",
	"sendemail-validate", "post-index-change",
}

// FollowConfig returns a file of git's configuration and all that it includes under any condition, and their values of core.hooksPath.
func FollowConfig(file, home string) (files, hooksPaths []string) {
	const maxFiles = 64
	files = []string{file}
	for i := 0; i < len(files) && i < maxFiles; i++ {
		for _, s := range gitrepo.ReadConfig(files[i]) {
			switch path := gitrepo.ExpandHome(s.Value, home); {
			case s.Includes():
				files = append(files, paths.From(filepath.Dir(files[i]), path))
			case s.Key == "core.hookspath" && path != "":
				hooksPaths = append(hooksPaths, path)
			}
		}
	}
	return files, hooksPaths
}

// add guards what a path leads to, and the links on the way.
func (g *Guard) add(path string, rule Rule) {
	resolved := g.resolver.Resolve(path)
	for _, link := range resolved.Links {
		g.put(link.Path, Rule{Kind: Link})
	}
	if !paths.WithinAny(resolved.Real, g.Roots) {
		return
	}
	if !g.resolver.IsMissing(resolved.Real) && hasOtherNames(resolved.Real) {
		g.linked[paths.Identify(resolved.Real)] = true
	}
	rule.Tree = rule.Tree || rule.Kind == Fixed
	g.put(resolved.Real, rule)
}

func hasOtherNames(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !info.IsDir() && info.Sys().(*syscall.Stat_t).Nlink > 1
}

// put keeps an earlier rule, unless a link has come or gone.
func (g *Guard) put(path string, rule Rule) {
	key := fold(path)
	if old, ok := g.rules[key]; ok && (old.Kind == Link) == (rule.Kind == Link) {
		return
	}
	g.rules[key], g.spelling[key] = rule, path
	g.addParents(path)
}

func (g *Guard) addParents(path string) {
	for _, dir := range paths.Ancestors(path)[1:] {
		g.leadsTo[fold(dir)] = true
	}
}

// AddTarget adds to [Config.Targets].
func (g *Guard) AddTarget(path string) {
	if !slices.Contains(g.Targets, path) {
		g.Targets = append(g.Targets, path)
	}
	g.addParents(path + "/config")
}
