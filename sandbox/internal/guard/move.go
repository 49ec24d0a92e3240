package guard

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// PermitsMove reports whether a directory may be renamed.
func (g *Guard) PermitsMove(from, to string) bool {
	g.examine(from)
	holds := func(dir string, all []string) bool {
		return slices.ContainsFunc(all, func(path string) bool { return paths.Within(path, dir) })
	}
	fixed := slices.Concat([]string{g.Main.CommonDir + "/hooks", g.Main.GitDir}, g.Own, g.Roots)
	if holds(from, fixed) || holds(to, g.Roots) || g.movesCommonDir(from) || !g.isFree(to) {
		return false
	}
	if g.holdsGitDirs(to) && hasLinks(from) {
		return false
	}
	return !g.leadsTo[fold(to)] || !g.bringsUnjudged(from, to)
}

// movesCommonDir reports whether a move would give a worktree's directory, which
// takes its configuration from two levels up, another one.
func (g *Guard) movesCommonDir(from string) bool {
	listed := []string{from}
	switch folded("worktrees") {
	case fold(filepath.Base(from)):
		entries, err := os.ReadDir(from)
		if err != nil {
			return true
		}
		for _, entry := range entries {
			if entry.IsDir() {
				listed = append(listed, filepath.Join(from, entry.Name()))
			}
		}
	case fold(filepath.Base(filepath.Dir(from))):
	default:
		return false
	}
	return slices.ContainsFunc(listed, func(dir string) bool {
		_, err := os.Lstat(dir + "/commondir")
		return !os.IsNotExist(err)
	})
}

// bringsUnjudged reports whether a move would put something at a guarded path that was not
// guarded in the same way before. So a new clone may take the place of an old one.
func (g *Guard) bringsUnjudged(from, to string) bool {
	brings := func(path string, matters func(source string) bool) bool {
		name, ok := paths.Below(string(fold(path)), string(fold(to)))
		return ok && hasOrLinks(from, name, matters)
	}
	for _, path := range g.Paths() {
		kind := g.rules[fold(path)].Kind
		if brings(path, func(source string) bool { return kind == Fixed || g.Rule(source).Kind != kind }) {
			return true
		}
	}
	for _, r := range g.Repos {
		if brings(r.CommonDir+"/hooks", func(source string) bool { return !g.IsGitDir(filepath.Dir(source)) }) {
			return true
		}
	}
	// A .git file points there, and its work tree was judged without this directory.
	return slices.ContainsFunc(g.Targets, func(target string) bool {
		return brings(target, func(string) bool { return false }) ||
			brings(repoAt(target, "").CommonDir+"/HEAD", func(head string) bool { return g.leadsElsewhere(filepath.Dir(head)) })
	})
}

// leadsElsewhere reports whether a git directory makes git obey files that are not in it.
func (g *Guard) leadsElsewhere(gitDir string) bool {
	files, hooksPaths := FollowConfig(gitDir+"/config", g.Home)
	return len(files) > 1 || len(hooksPaths) > 0 || hasLinks(gitDir+"/hooks")
}

// hasOrLinks reports whether dir has something that matters at a folded relative path, or a link there or on the way.
func hasOrLinks(dir, name string, matters func(path string) bool) bool {
	first, rest, _ := strings.Cut(name, "/")
	entries, err := os.ReadDir(dir)
	return err != nil || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		path := filepath.Join(dir, entry.Name())
		switch {
		case fold(entry.Name()) != folded(first):
			return false
		case entry.Type() == fs.ModeSymlink:
			return true
		case rest == "":
			return matters(path)
		}
		return entry.IsDir() && hasOrLinks(path, rest, matters)
	})
}
