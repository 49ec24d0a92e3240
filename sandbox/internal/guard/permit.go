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
	// A relative path means another once its directory moves, so it may only go up and into a .git.
	downwards := written
	for strings.HasPrefix(downwards, "../") {
		downwards = downwards[len("../"):]
	}
	target, inRoots := g.plainTarget(filepath.Dir(path), written)
	intoGit := strings.HasPrefix(downwards, ".git/") && g.holdsGitDirs(target)
	// Or into the workspace's own git directory, if that lies beside the work tree.
	intoMain := !paths.Within(g.Main.CommonDir, g.Main.WorkTree) && paths.Within(target, g.Main.CommonDir)
	staysGuarded := filepath.IsAbs(written) || intoGit || intoMain
	return target, ok && inRoots && staysGuarded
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
	case None, GitFile, Link:
		return true
	default:
		return rule.Tree && rule.Kind != Fixed
	}
}

// PermitsLink reports whether a symbolic link may be made at a path.
func (g *Guard) PermitsLink(path, target string) bool {
	if g.Rule(path).Kind != None || g.leadsTo[fold(path)] {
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
// Nothing runs for want of a file, but the hooks of the workspace's repository have no other copy.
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
		return false
	}
	return g.Rule(path).Kind != None || g.IsGitDir(path) || g.leadsTo[fold(path)]
}

// PermitsMove reports whether a directory may be renamed.
func (g *Guard) PermitsMove(from, to string) bool {
	g.examine(from)
	fixed := append([]string{g.Main.CommonDir + "/hooks", g.Main.GitDir}, g.Own...)
	holdsFixed := slices.ContainsFunc(fixed, func(path string) bool { return paths.Within(path, from) })
	// A worktree's directory takes its configuration from two levels up.
	if holdsFixed || g.isInPart(from, "worktrees") || g.Rule(to).Kind != None {
		return false
	}
	if g.holdsGitDirs(to) && hasLinks(from) {
		return false
	}
	if !g.leadsTo[fold(to)] {
		return true
	}
	for _, path := range slices.Concat(g.Paths(), g.Targets) {
		name, ok := paths.Below(string(fold(path)), string(fold(to)))
		if ok && hasOrLinks(from, name) {
			return false
		}
	}
	return true
}

// hasOrLinks reports whether dir has something at a folded relative path, or a link on the way there.
func hasOrLinks(dir, name string) bool {
	first, rest, _ := strings.Cut(name, "/")
	entries, err := os.ReadDir(dir)
	return err != nil || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if fold(entry.Name()) != folded(first) {
			return false
		}
		return rest == "" || !entry.IsDir() || hasOrLinks(filepath.Join(dir, entry.Name()), rest)
	})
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

// Explanation says why a change to a path was stopped, and what to do.
func Explanation(path string) string {
	return "The sandbox did not change " + path + ", since the user's machine runs what is in it or where it leads. " +
		"Ask the user to make the change, or to set TMUX_MCP_WRITABLE_HOOKS=1."
}
