package sandbox

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// hostTraps are the files of a workspace that the host runs, or takes commands
// from, without anybody asking for it.
var hostTraps = []string{
	".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json", ".claude/settings.json", ".claude/settings.local.json",
	".codex/config.toml", ".gemini/settings.json", ".roo/mcp.json", ".kiro/settings/mcp.json", ".amazonq/mcp.json",
	".zed/settings.json", ".continue/mcpServers", "opencode.json", "opencode.jsonc",
}

// guardedPaths returns what must be read-only, and the directories and links on
// the way to that and to every inner mount. Those are pinned, or replacing one
// would carry the guard off and free its name.
func (p *plan) guardedPaths() (pinned, sealed []string) {
	if p.Mode != ReadOnly && !p.WritableHooks {
		for _, path := range p.traps() {
			if target := realPath(path); p.view.writes(target) {
				sealed = append(sealed, target)
			}
			pinned = append(pinned, linksTo(path)...)
		}
	}
	pinned = slices.DeleteFunc(pinned, func(link string) bool { return !p.view.writes(link) })
	guarded := slices.Concat(sealed, pinned)
	for _, e := range p.view {
		// A mount that is carried off in an overlay frees no name on the host.
		if p.Mode != Overlay || p.view.at(filepath.Dir(e.path)).path != p.Workspace {
			guarded = append(guarded, e.path)
		}
	}
	for _, path := range guarded {
		for dir := filepath.Dir(path); p.view.writes(dir) && p.view.at(dir).path != dir; dir = filepath.Dir(dir) {
			pinned = append(pinned, dir)
		}
	}
	return sortedSet(pinned), sortedSet(sealed)
}

// traps returns the workspace's git hooks and MCP client settings.
func (p *plan) traps() []string {
	var paths []string
	for _, name := range hostTraps {
		if path := filepath.Join(p.Workspace, name); exists(path) {
			paths = append(paths, path)
		}
	}
	dotGit := filepath.Join(p.Workspace, ".git")
	if exists(dotGit) && !isDir(dotGit) {
		paths = append(paths, dotGit) // it says whose hooks run
	}
	for _, repository := range []string{dotGit, gitCommonDir(p.Workspace)} {
		if !isDir(repository) {
			continue
		}
		// A missing one is made, but not in an overlay, where that is a change.
		if hooks := filepath.Join(repository, "hooks"); p.Mode != Overlay || exists(hooks) {
			paths = append(paths, hooks)
		}
		for _, pattern := range []string{"modules/*/HEAD", "modules/*/*/HEAD"} {
			heads, _ := fs.Glob(os.DirFS(repository), pattern)
			for _, head := range heads {
				if hooks := filepath.Join(repository, filepath.Dir(head), "hooks"); isDir(hooks) {
					paths = append(paths, hooks)
				}
			}
		}
	}
	return paths
}

// gitCommonDir returns the repository of which workspace is a linked worktree,
// or "". The .git file may be a sandbox's work, so only a repository that names
// this workspace in return is believed.
func gitCommonDir(workspace string) string {
	dotGit := filepath.Join(workspace, ".git")
	admin := gitLink(dotGit, "gitdir: ")
	if admin == "" || within(admin, workspace) || filepath.Base(filepath.Dir(admin)) != "worktrees" ||
		gitLink(filepath.Join(admin, "gitdir"), "") != dotGit {
		return ""
	}
	common := filepath.Dir(filepath.Dir(admin))
	if !isDir(filepath.Join(common, "objects")) || !exists(filepath.Join(common, "HEAD")) {
		return ""
	}
	return common
}

// gitLink returns the real path that a one-line file of git's points to.
func gitLink(path, prefix string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, unix.PathMax))
	target, ok := strings.CutPrefix(strings.TrimSpace(string(text)), prefix)
	if !ok || target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	return realPath(target)
}
