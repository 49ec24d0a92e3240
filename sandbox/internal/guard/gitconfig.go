package guard

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// harmlessKeys cannot make git run a program or read more configuration. Each is a
// section, with a * if it has subsections, and then names. A lone section has every name.
var harmlessKeys = map[string][]string{
	"core": {
		"repositoryformatversion", "filemode", "bare", "logallrefupdates", "ignorecase", "precomposeunicode", "symlinks", "autocrlf",
		"safecrlf", "eol", "whitespace", "quotepath", "abbrev", "longpaths", "sparsecheckout", "sparsecheckoutcone", "untrackedcache",
		"commitgraph", "multipackindex", "preloadindex", "splitindex", "compression", "commentchar", "trustctime",
	},
	"extensions":  {"objectformat", "refstorage", "worktreeconfig", "partialclone", "relativeworktrees"},
	"user":        {"name", "email", "useconfigonly"},
	"author":      {"name", "email"},
	"committer":   {"name", "email"},
	"branch":      {"autosetupmerge", "autosetuprebase", "sort"},
	"branch.*":    {"remote", "pushremote", "merge", "rebase", "description", "vscode-merge-base", "gh-merge-base"},
	"remote":      {"pushdefault"},
	"remote.*":    {"url", "pushurl", "fetch", "push", "tagopt", "mirror", "prune", "prunetags", "promisor", "partialclonefilter", "gh-resolved"},
	"submodule":   {"active", "recurse", "fetchjobs"},
	"submodule.*": {"url", "active", "branch", "ignore", "shallow", "update"},
	"init":        {"defaultbranch"},
	"pull":        {"rebase", "ff"},
	"push":        {"default", "autosetupremote", "followtags"},
	"fetch":       {"prune", "prunetags", "writecommitgraph"},
	"merge":       {"ff", "conflictstyle", "renames", "renamelimit", "autostash"},
	"rebase":      {"autostash", "autosquash", "updaterefs"},
	"rerere":      {"enabled", "autoupdate"},
	"diff":        {"algorithm", "renames", "renamelimit", "colormoved"},
	"status":      {"short", "branch"},
	"index":       {"sparse", "version"},
	"gc":          {"auto", "autodetach"},
	"maintenance": {"auto"},
	"lfs":         {"repositoryformatversion"},
	"lfs.*":       {"access", "locksverify"},
	"advice":      nil,
	"color":       nil,
	"color.*":     nil,
}

// addressNames are those of the harmless keys whose value may be a URL.
var addressNames = []string{"url", "pushurl", "remote", "pushremote", "pushdefault", "partialclone"}

func isHarmlessSetting(s gitrepo.Setting) bool {
	section, _, name := s.Split()
	if strings.Count(s.Key, ".") > 1 {
		section += ".*"
	}
	names, listed := harmlessKeys[section]
	switch {
	case names != nil && !slices.Contains(names, name):
		return false
	case slices.Contains(addressNames, name):
		return listed && isPlainAddress(s.Value)
	}
	return listed && !strings.HasPrefix(s.Value, "!") // as in submodule.NAME.update
}

// isPlainAddress refuses a URL that names a helper program, or that could pass for an option.
func isPlainAddress(url string) bool {
	scheme, _, hasScheme := strings.Cut(url, "://")
	if hasScheme && !slices.Contains([]string{"https", "http", "ssh", "git", "file", "git+ssh"}, scheme) {
		return false
	}
	helper, _, hasColons := strings.Cut(url, "::")
	namesHelper := hasColons && !strings.Contains(helper, "[") // which starts an IPv6 address
	return !namesHelper && !strings.HasPrefix(url, "-")
}

// isHarmlessConfig reports whether two versions differ only in harmless settings.
func (g *Guard) isHarmlessConfig(path string, old, next []byte) (workTree string, ok bool) {
	before, _ := gitrepo.ParseConfig(old) // a broken one runs nothing
	after, err := gitrepo.ParseConfig(next)
	isHarmless := func(s gitrepo.Setting) bool {
		if s.Key != "core.worktree" {
			return isHarmlessSetting(s)
		}
		// core.worktree says where a checkout writes. Only a submodule needs it.
		target, inRoots := g.plainTarget(filepath.Dir(path), s.Value)
		if !inRoots || strings.Contains(string(fold(target+"/")), "/.git/") || !g.holdsGitDirs(path) {
			return false
		}
		for _, rule := range g.unguardedOf(repoAt(filepath.Dir(path), target)) {
			if rule.Kind == Hook { // a relative core.hooksPath is in the work tree
				return false
			}
		}
		workTree = target
		return true
	}
	before = slices.DeleteFunc(before, isHarmless)
	workTree = ""
	ok = err == nil && slices.Equal(before, slices.DeleteFunc(after, isHarmless))
	return workTree, ok
}
