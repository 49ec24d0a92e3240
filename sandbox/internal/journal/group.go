package journal

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// rebuildable are the directories that a tool fills, whatever the project.
var rebuildable = []string{
	"node_modules", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".next", ".nuxt",
	".svelte-kit", ".turbo", ".parcel-cache", ".gradle", ".zig-cache", ".terraform",
}

// cargoProfiles are the directories that Cargo fills in target. A name such as target, build or dist
// proves nothing by itself, since projects give it to sources too.
var cargoProfiles = []string{"debug", "release"}

// IsRebuildable reports whether a path is in a directory that a build or an install made.
// Such content is dropped first.
func IsRebuildable(path string) bool { return RebuildableDir(path) != "" }

// RebuildableDir returns the outermost such directory above a path, or "".
func RebuildableDir(path string) string {
	if InGitDir(path) {
		return ""
	}
	end, parent := 0, ""
	for name := range strings.SplitSeq(filepath.Dir(path), "/") {
		isCargoOutput := parent == "target" && slices.Contains(cargoProfiles, name)
		if end += len(name) + 1; isCargoOutput || slices.Contains(rebuildable, name) {
			return path[:end-1]
		}
		parent = name
	}
	return ""
}

// InGitDir reports whether a path is in a git directory, as each absolute one is.
func InGitDir(path string) bool {
	return filepath.IsAbs(path) || strings.HasPrefix(path, ".git/") || strings.Contains(path, "/.git/")
}

// Grouper finds the paths that are shown as one line: those in a .git directory, and those in a
// directory that git ignores or that tools fill. It is not safe for concurrent use.
type Grouper struct {
	ignores *gitrepo.Ignores
	// groups has the answer for each directory that has been asked about.
	groups map[string]string
}

// NewGrouper reads each .gitignore from the first of some directories that has it: the
// workspace, or an overlay's upper directory and then the workspace.
func NewGrouper(trees ...string) *Grouper {
	return &Grouper{gitrepo.NewIgnores(trees...), map[string]string{".": ""}}
}

// Group returns the directory that stands for a path, with a final slash, or "" if the path stands for itself.
func (g *Grouper) Group(path string, isDir bool) string {
	if filepath.IsAbs(path) {
		return ".git/"
	}
	if !isDir {
		path = filepath.Dir(path)
	}
	group, known := g.groups[path]
	if known {
		return group
	}
	name := filepath.Base(path)
	group = g.Group(path, false)
	if group == "" && (name == ".git" || slices.Contains(rebuildable, name) || g.ignores.Directory(path)) {
		group = path + "/"
	}
	g.groups[path] = group
	return group
}
