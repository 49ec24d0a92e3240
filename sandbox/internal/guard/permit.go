package guard

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// WorktreeCommonDir is the only content that a [CommonDir] file may have.
const WorktreeCommonDir = "../..\n"

// IsHarmless reports whether a guarded file may go from old to new content, whoever wrote
// that. If the file then points somewhere, the target is for [Config.Targets].
func (g *Guard) IsHarmless(path string, old, next []byte) (target string, ok bool) {
	switch g.Rule(path).Kind {
	case GitConfig:
		return g.isHarmlessConfig(path, old, next)
	case GitFile:
		if len(old)+len(next) == 0 { // uv marks its cache so
			return "", true
		}
		return g.isHarmlessGitFile(path, string(next))
	case CommonDir:
		listing := filepath.Dir(filepath.Dir(path))
		return "", string(next) == WorktreeCommonDir && filepath.Base(listing) == "worktrees" && g.isGitDir(filepath.Dir(listing), "")
	}
	return "", false
}

// isHarmlessGitFile accepts what git writes for a worktree or a submodule: the path of a guarded git directory.
func (g *Guard) isHarmlessGitFile(path, text string) (target string, ok bool) {
	written, ok := strings.CutPrefix(strings.TrimSuffix(text, "\n"), "gitdir: ")
	// A relative path's target changes when its directory is moved, so it may only lead up and into a .git.
	downwards := written
	for strings.HasPrefix(downwards, "../") {
		downwards = downwards[len("../"):]
	}
	target, inRoots := g.plainTarget(filepath.Dir(path), written)
	intoGit := strings.HasPrefix(downwards, ".git/") && g.holdsGitDirs(target)
	// Or into the workspace's own git directory, if that lies beside the work tree.
	intoMain := !paths.Within(g.Main.CommonDir, g.Main.WorkTree) && paths.Within(target, g.Main.CommonDir)
	staysGuarded := filepath.IsAbs(written) || intoGit || intoMain
	return target, ok && inRoots && staysGuarded && g.mayBecomeWorkTree(filepath.Dir(path), text)
}

// mayBecomeWorkTree reports whether dir may get a .git with this text: git must
// not then obey a file that the sandbox was free to write, as under a relative core.hooksPath.
func (g *Guard) mayBecomeWorkTree(dir, text string) bool {
	for path := range g.unguardedOf(g.possibleRepos(dir, text)...) {
		if g.Exists(path) {
			return false
		}
	}
	return true
}

// plainTarget returns where a path written in dir leads, if that is in the roots, with no link or odd character on the way.
func (g *Guard) plainTarget(dir, written string) (target string, ok bool) {
	resolved := paths.Resolve(paths.From(dir, written))
	isPlain := filepath.Clean(written) == written && !strings.ContainsFunc(written, func(r rune) bool { return r < ' ' })
	return resolved.Real, isPlain && len(resolved.Links) == 0 && paths.WithinAny(resolved.Real, g.Roots)
}

// PermitsDirectory reports whether an empty directory may be made at a path.
func (g *Guard) PermitsDirectory(path string) bool {
	switch rule := g.Rule(path); rule.Kind {
	case None, Link:
		return true
	case GitFile:
		defer g.Invalidate()
		return g.mayBecomeWorkTree(filepath.Dir(path), "")
	case CommonDir:
		return g.isNoCommonDir(path)
	default:
		return rule.Tree && rule.Kind != Fixed
	}
}

// isFree reports whether the name lets a directory or a link be put at a path.
func (g *Guard) isFree(path string) bool {
	kind := g.Rule(path).Kind
	if kind == CommonDir {
		return g.isNoCommonDir(path)
	}
	return kind == None
}

// isNoCommonDir reports whether git would not look at a path named commondir, which a common npm package is too.
func (g *Guard) isNoCommonDir(path string) bool {
	dir := filepath.Dir(path)
	return !g.Exists(dir+"/HEAD") && !g.IsGitDir(dir)
}

// PermitsLink reports whether a symbolic link may be made at a path.
func (g *Guard) PermitsLink(path, target string) bool {
	if !g.isFree(path) || g.leadsTo[fold(path)] {
		return false
	}
	// Git tries a link to a plain name in each new git directory, to see whether links work.
	staysInPlace := target != ".." && !strings.Contains(target, "/")
	return staysInPlace || !g.holdsGitDirs(path)
}

// holdsGitDirs reports whether a path is in the part of a git directory to which a .git file may point.
func (g *Guard) holdsGitDirs(path string) bool {
	return g.isInPart(path, "modules") || g.isInPart(path, "worktrees")
}

func (g *Guard) isInPart(path string, part folded) bool {
	return slices.ContainsFunc(paths.Ancestors(path), func(dir string) bool {
		return fold(filepath.Base(dir)) == part && g.isGitDir(filepath.Dir(dir), "")
	})
}

// PermitsRemoval reports whether a file, or an empty directory, may be removed.
// Removing a file makes nothing run. The workspace's own hooks are kept because git has no copy of them.
func (g *Guard) PermitsRemoval(path string) bool {
	switch g.Rule(path).Kind {
	case Fixed:
		return false
	case None:
		return true
	}
	info, err := os.Lstat(path)
	isPointer := path == g.Main.WorkTree+"/.git" || path == g.Main.CommonDir+"/hooks"
	isFixed := isPointer || filepath.Dir(path) == g.Main.CommonDir+"/hooks"
	return !isFixed || err != nil || info.IsDir()
}

// MustStayReadable reports whether the guard reads a file or directory to find other guarded paths.
func (g *Guard) MustStayReadable(path string) bool {
	if !paths.WithinAny(path, g.Roots) {
		return path == "" // it is too long to tell
	}
	return g.Rule(path).Kind != None || g.IsGitDir(path) || g.leadsTo[fold(path)]
}

// hasLinks reports whether there is a symbolic link at or below a path. In doubt there is.
func hasLinks(path string) bool {
	err := filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			return fs.ErrInvalid
		}
		return err
	})
	return err != nil && !os.IsNotExist(err)
}

// CompletesGitDir reports whether a new entry would make its directory one that git obeys.
// The config and hooks there were not guarded until then: see [Guard.IsHarmlessGitDir].
func (g *Guard) CompletesGitDir(path string) bool {
	name, dir := fold(filepath.Base(path)), filepath.Dir(path)
	isPart := slices.Contains(gitDirParts, name)
	return isPart && paths.WithinAny(dir, g.Roots) && !g.isGitDir(dir, "") && g.isGitDir(dir, name)
}

// IsHarmlessGitDir reports whether dir, with this config, may become a git directory.
func (g *Guard) IsHarmlessGitDir(dir string, config []byte) (target string, ok bool) {
	hooks, err := os.ReadDir(dir + "/hooks")
	runs := func(entry fs.DirEntry) bool { return !isSample(entry.Name()) }
	isPlainDir := err == nil && paths.Real(dir+"/hooks") == dir+"/hooks"
	onlySamples := isPlainDir && !slices.ContainsFunc(hooks, runs)
	hasNoHooks := onlySamples || !g.Exists(dir+"/hooks")
	target, ok = g.isHarmlessConfig(dir+"/config", nil, config)
	return target, ok && hasNoHooks && !hasLinks(dir+"/modules") && !hasLinks(dir+"/worktrees")
}

// MayBeAllowed reports whether the user can allow changes to a file with this rule. The
// other kinds say where a repository is, so allowing one would allow more than that file.
func MayBeAllowed(rule Rule) bool {
	return slices.Contains([]Kind{Settings, Hook, GitConfig}, rule.Kind)
}

// Explanation says why a change to a path was stopped, and what to do.
func Explanation(path string) string {
	return "The sandbox did not change " + path + ", since the user's machine runs what is in it or where it leads. " +
		"The user can make the change, or set TMUX_MCP_WRITABLE_HOOKS=1."
}
