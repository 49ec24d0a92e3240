package plan

import (
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/undo"
)

// Writes divides the writable paths between the kernel and the broker.
type Writes struct {
	Guard guard.Config `json:"guard"`
	// Recorded says where the broker journals changes.
	Recorded journal.Scope `json:"recorded"`
	// Direct are the view's entries that the sandbox writes with no broker.
	Direct []string `json:"direct"`
	// Shared is [Dirs.Shared], which is one of Direct.
	Shared string `json:"shared"`
	// Emptied are hidden files that read as empty. Without mounts, tools see that
	// such a file exists, and would fail if they could not read it.
	Emptied []string `json:"emptied,omitempty"`
}

// Brokered returns the directories that the sandbox can change only through the broker.
func (w *Writes) Brokered() []string {
	return paths.Sorted(slices.Concat(w.Guard.Roots, w.Recorded.Roots()))
}

// SharedMemory is writable in every sandbox, and has no entry in the view.
const SharedMemory = "/dev/shm"

func (b *builder) addGuard() {
	b.Guard = GuardConfig(b.Spec)
	b.Guard.Repos, b.Guard.Main = b.Git.Repos, b.Git.Main
	machineRoots := MachineRoots(b.Spec, b.View, b.Git.Repos)
	writable, recorded := []string{SharedMemory}, journal.Scope{Sandbox: b.Spec.Name}
	for _, path := range b.View.Paths() {
		if b.View.Entries[path].Access != Write {
			continue
		}
		writable = append(writable, path)
		// An overlay's files reach the machine only through apply, which guards them.
		inOverlay := path == b.Spec.Workspace && b.Spec.Mode == spec.Overlay
		if path == b.Spec.Workspace {
			recorded.Workspace = path
		} else if path == b.Git.Main.CommonDir && !paths.Within(path, b.Spec.Workspace) {
			recorded.GitDirs = []string{path}
		}
		if slices.Contains(machineRoots, path) && !inOverlay && !b.Spec.WritableHooks {
			b.Guard.Roots = append(b.Guard.Roots, path)
		}
	}
	if !b.Can.Guard {
		return
	}
	// What an undo has staged must stay as it is, even if that undo is killed.
	for _, root := range recorded.Roots() {
		b.Guard.Own = append(b.Guard.Own, filepath.Join(root, undo.StagingDir))
	}
	b.Writes = &Writes{Guard: b.Guard, Recorded: recorded, Shared: b.Dirs.Shared}
	// Landlock's rule for a directory covers all that is below it, wherever that directory is mounted.
	var parents []string
	for _, dir := range writable {
		if slices.ContainsFunc(b.Writes.Brokered(), func(root string) bool { return paths.Within(root, dir) }) {
			parents = append(parents, b.View.SourceOf(dir))
		}
	}
	holdsRoot := func(dir string) bool { return slices.Contains(parents, b.View.SourceOf(dir)) }
	b.Writes.Direct = slices.DeleteFunc(writable, holdsRoot)
	if !b.Can.Mount {
		b.Writes.Emptied = b.withheld
	}
}

// MachineRoots returns the directories of this machine that a sandbox can write, at once or through apply.
func MachineRoots(s spec.Spec, v View, repos []gitrepo.Repo) []string {
	roots := s.WritableRoots()
	for _, r := range repos {
		if v.Writes(r.CommonDir) {
			roots = append(roots, r.CommonDir)
		}
	}
	return paths.Sorted(roots)
}

// GuardConfig returns the part of a guard's configuration that needs no plan.
func GuardConfig(s spec.Spec) guard.Config {
	user := s.UserEnv()
	config := guard.Config{Home: user["HOME"]}
	// Parts of the state directory are the sandbox's own.
	config.Own = slices.DeleteFunc(slices.Clone(s.Hidden), func(path string) bool { return path == s.StateDir })
	for _, file := range home.GitConfigs(user) {
		files, hooksPaths := guard.FollowConfig(file, config.Home)
		config.GitConfigs, config.HooksPaths = append(config.GitConfigs, files...), append(config.HooksPaths, hooksPaths...)
	}
	return config
}

// Guards returns the paths that must be read-only when there is no broker, and those that must not be
// renamed or removed. The latter are the directories and links on the way to a
// read-only path or to a mount: replacing one would unprotect the path.
func (p *Plan) Guards() (pinned, readOnly []string) {
	writes := p.View.Writes
	if p.Spec.Mode == spec.ReadWrite && !p.Spec.WritableHooks && !p.Can.Guard {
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
		// No need to pin within an overlay: a rename there does not change the host's files.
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
	for _, name := range guard.Table {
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
			// The spawner creates the first hooks directory if it is missing.
			if hooks := dir + "/hooks"; i == 0 || paths.Exists(hooks) {
				files = append(files, hooks)
			}
		}
	}
	return files
}
