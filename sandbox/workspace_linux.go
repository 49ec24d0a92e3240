package sandbox

import (
	"io"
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
	".zed/settings.json", "opencode.json",
}

// guardedPaths returns what must be read-only, and the directories on the way to
// that and to every inner mount. Those are pinned, or renaming one would carry
// the guard off and free its name.
func (p *plan) guardedPaths() (pinned, sealed []string) {
	if p.Mode == ReadWrite {
		for _, name := range hostTraps {
			if path := filepath.Join(p.Workspace, name); exists(path) {
				sealed = append(sealed, path)
			}
		}
		for _, dir := range []string{filepath.Join(p.Workspace, ".git"), gitCommonDir(p.Workspace)} {
			if isDir(dir) && p.view.writes(dir) {
				sealed = append(sealed, filepath.Join(dir, "hooks"))
			}
		}
	}
	guarded := slices.Clone(sealed)
	for _, e := range p.view {
		guarded = append(guarded, e.path)
	}
	for _, path := range guarded {
		for dir := filepath.Dir(path); p.view.writes(dir) && p.view.at(dir).path != dir; dir = filepath.Dir(dir) {
			// Nothing in an overlay reaches the host under any name.
			if p.Mode != Overlay || p.view.at(dir).path != p.Workspace {
				pinned = append(pinned, dir)
			}
		}
	}
	return sortedSet(pinned), sealed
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
