package plan

import (
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// ClientSettings are the files of a workspace from which MCP clients take commands to run.
var ClientSettings = []string{
	".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json", ".claude/settings.json", ".claude/settings.local.json",
	".codex/config.toml", ".gemini/settings.json", ".roo/mcp.json", ".kiro/settings/mcp.json", ".amazonq/mcp.json",
	".zed/settings.json", ".continue/mcpServers", "opencode.json", "opencode.jsonc",
}

// Guards returns the paths that must be read-only, and those that must not be
// renamed or removed. The latter are the directories and links on the way to a
// read-only path or to a mount: replacing one would unprotect the path.
func (p *Plan) Guards() (pinned, readOnly []string) {
	writes := p.View.Writes
	if p.Spec.Mode != spec.ReadOnly && !p.Spec.WritableHooks {
		for _, path := range p.guardedFiles() {
			resolved := paths.Resolve(path)
			if writes(resolved.Real) {
				readOnly = append(readOnly, resolved.Real)
			}
			for _, link := range resolved.Links {
				pinned = append(pinned, link.Path)
			}
		}
	}
	pinned = slices.DeleteFunc(pinned, func(link string) bool { return !writes(link) })
	guarded := slices.Concat(readOnly, pinned)
	for path := range p.View.Entries {
		// Renaming a mount's parent in an overlay frees no name on the host.
		if top, _ := p.View.At(filepath.Dir(path)); p.Spec.Mode != spec.Overlay || top != p.Spec.Workspace {
			guarded = append(guarded, path)
		}
	}
	for _, path := range guarded {
		top, _ := p.View.At(filepath.Dir(path))
		for dir := filepath.Dir(path); writes(dir) && dir != top; dir = filepath.Dir(dir) {
			pinned = append(pinned, dir)
		}
	}
	return paths.Sorted(pinned), paths.Sorted(readOnly)
}

// guardedFiles returns the git hooks and MCP client settings that the host would run.
func (p *Plan) guardedFiles() []string {
	var files []string
	for _, name := range ClientSettings {
		if path := filepath.Join(p.Spec.Workspace, name); paths.Exists(path) {
			files = append(files, path)
		}
	}
	own := gitrepo.Repo{CommonDir: filepath.Join(p.Spec.Workspace, ".git")}
	if paths.Exists(own.CommonDir) && !paths.IsDir(own.CommonDir) {
		files = append(files, own.CommonDir) // it says whose hooks run
	}
	own.GitDir = own.CommonDir
	for _, r := range append([]gitrepo.Repo{own}, p.Git.Repos...) {
		// A repository in a subdirectory stays free to be moved or deleted.
		nested := r.WorkTree != "" && r.WorkTree != p.Spec.Workspace && paths.Within(r.CommonDir, p.Spec.Workspace)
		if nested || !paths.IsDir(r.CommonDir) {
			continue
		}
		for i, dir := range r.CommonDirs() {
			// The spawner makes a missing one, but not in an overlay, where that is a change.
			made := i == 0 && p.Spec.Mode != spec.Overlay
			if hooks := dir + "/hooks"; made || paths.Exists(hooks) {
				files = append(files, hooks)
			}
		}
	}
	return files
}
