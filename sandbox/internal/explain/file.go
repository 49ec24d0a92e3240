package explain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

func isSeparator(r rune) bool {
	return r <= ' ' || strings.ContainsRune("'\"`‘’“”()[]<>,;:=", r)
}

// paths returns the absolute paths that the line may name.
func (f failure) paths() (found []string) {
	isQuote := func(r rune) bool { return strings.ContainsRune("'\"‘’“”", r) }
	// A path with spaces is quoted, or stands between colons.
	var names []string
	for i, part := range strings.FieldsFunc(" "+f.line, isQuote) {
		if i%2 == 1 {
			names = append(names, part)
		}
	}
	for _, word := range slices.Concat(strings.Split(f.line, ": "), strings.FieldsFunc(f.line, isSeparator)) {
		relative := strings.Contains(word, "/") && !strings.Contains(word, " ")
		if relative || strings.HasPrefix(word, "/") {
			names = append(names, word)
		}
	}
	// git names files from the top of the work tree.
	dirs := f.Dirs
	if f.OuterWorkTree != "" && containsAny(f.line, "error:", "fatal:", "warning:") {
		dirs = append([]string{f.OuterWorkTree}, dirs...)
	}
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = f.Dir.Home() + "/" + rest
		}
		for _, dir := range dirs {
			if path := paths.From(dir, name); !slices.Contains(found, path) {
				found = append(found, path)
			}
		}
	}
	return found
}

func (f failure) isVisible(path string) bool {
	resolved := paths.Resolve(path)
	if f.Tier.HasNamespaces() {
		return f.View.Reaches(resolved)
	}
	return f.Tier == spec.Container || f.View.Shows(resolved.Real)
}

func (f failure) file() string {
	for _, path := range f.paths() {
		if note := f.fileNote(path); note != "" {
			return note
		}
	}
	if containsAny(f.line, "Read-only file", "read-only file") && f.Spec.Mode == spec.ReadOnly {
		return f.writeNote(f.Spec.Workspace)
	}
	return ""
}

func (f failure) fileNote(path string) string {
	target := paths.Real(path)
	lower := strings.ToLower(f.line)
	readOnly, denied := strings.Contains(lower, "read-only file"), strings.Contains(lower, "permission denied")
	exists := paths.Exists(target)
	omitted := slices.IndexFunc(f.Omissions, func(o spec.Omission) bool { return o.What == path })
	switch {
	case omitted >= 0:
		return omissionNote(f.Omissions[omitted])
	case f.isNotThisMachines(target):
		return ""
	case paths.Within(target, f.Dir.Home()):
		return f.homeNote(target)
	case f.View.Writes(target) && f.isVisible(path):
		return f.writableNote(target, readOnly, denied)
	case readOnly, denied && f.isWrite(path):
		return f.writeNote(target)
	case !f.isVisible(path) && f.isWrite(path) && paths.IsDir(filepath.Dir(target)):
		return f.writeNote(target)
	case !f.isVisible(path) && exists && unix.Access(target, unix.R_OK) == nil:
		return hiddenNote(path)
	case denied && !exists && paths.IsDir(filepath.Dir(target)):
		return f.writeNote(target) // it can only have been an attempt to create it
	case !denied || !f.isVisible(path):
		return ""
	case f.OuterWorkTree != "" && paths.Within(target, f.OuterWorkTree) && exists && f.ExitCode != cannotExecute:
		return "The sandbox reads only the files that git tracks in the repository outside the workspace, and " + target +
			" is untracked or has been replaced. Keep to the workspace (`git add .`), or ask the user to add it to git, or to run `tmux-mcp restart`."
	}
	return ""
}

// cannotExecute is a shell's exit code for a file that is not executable.
const cannotExecute = 126

// isNotThisMachines reports whether a path means a file of the sandbox's own, the kernel's or an image's.
func (f failure) isNotThisMachines(path string) bool {
	_, entry := f.View.At(path)
	ofImage := f.Spec.Image.Root != "" && !f.View.Shows(path) && paths.WithinAny(path, append([]string{"/var"}, plan.ThisSystem.Dirs...))
	// The private /tmp has none of the machine's files, and that is worth a note.
	inMachinesTmp := entry.Source == f.Dir.Tmp() && paths.Exists(path)
	private := entry.Source != "" && !inMachinesTmp
	return private || ofImage || paths.WithinAny(path, []string{"/proc", "/dev", "/sys"})
}

func (f failure) isWrite(path string) bool {
	redirected := slices.ContainsFunc(strings.Split(f.Text, ">")[1:], func(after string) bool {
		words := strings.FieldsFunc(after, isSeparator)
		return len(words) > 0 && filepath.Base(words[0]) == filepath.Base(path)
	})
	return redirected || containsAny(strings.ToLower(f.line),
		"touch", "create", "mkdir", "remove", "unlink", "write", "writing", "rename", "cannot move", "tee:", "install", "symlink", "lock file")
}

// homeNote explains a file that the user's home has and the sandbox's does not.
func (f failure) homeNote(path string) string {
	name, _ := paths.Below(path, f.Dir.Home())
	outside := filepath.Join(f.User["HOME"], name)
	switch {
	case !filepath.IsAbs(outside) || paths.Exists(path) || !paths.Exists(outside):
		return ""
	case f.isVisible(outside):
		return fmt.Sprintf("The sandbox has a home of its own. The user's ~/%s is at %s.", name, outside)
	}
	return fmt.Sprintf("The sandbox has a home of its own, without the user's ~/%s. They can add ~/%[1]s:ro to TMUX_MCP_MOUNTS.", name)
}

// writableNote explains a refusal in the workspace or a mount.
func (f failure) writableNote(path string, readOnly, denied bool) string {
	// Without a broker, guarded files are the only read-only mounts that the view does not have.
	if readOnly && f.Tier.HasNamespaces() && !f.Brokered && !f.Spec.WritableHooks {
		return guard.Explanation(path)
	}
	if !denied || os.Geteuid() != 0 {
		return ""
	}
	for _, existing := range paths.Ancestors(path) {
		info, err := os.Stat(existing)
		if err != nil {
			continue
		}
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 {
			return fmt.Sprintf("In the sandbox root has no rights over other users' files, and %s belongs to uid %d. The user can run tmux-mcp as that user.", existing, owner)
		}
		break
	}
	return ""
}

func (f failure) writeNote(path string) string {
	switch {
	case strings.Contains(f.Text, "worktree") && strings.Contains(f.line, "could not create"):
		return "The sandbox cannot write beside the workspace. Put the worktree where it works and lasts: `git worktree add " +
			f.worktreeDir() + "/NAME BRANCH`. If git was to make the branch, it already has."
	case f.Spec.Mode == spec.ReadOnly && paths.Within(path, f.Spec.Workspace):
		return "The sandbox's workspace is read-only. Write to $HOME; the user sets TMUX_MCP_WORKSPACE_MODE."
	case f.OuterWorkTree != "" && paths.Within(path, f.OuterWorkTree):
		return "The sandbox cannot change the repository outside the workspace, so check `git status` before you commit. The user can set TMUX_MCP_WORKSPACE to " + f.OuterWorkTree + "."
	case paths.WithinAny(path, append([]string{"/var/lib", "/var/cache"}, plan.ThisSystem.Dirs...)):
		return "The sandbox cannot change the system. " + f.Packages.Advice("")
	case filepath.Dir(path) == "/tmp":
		return "The sandbox's /tmp is closed. Use $TMPDIR."
	}
	return fmt.Sprintf("The sandbox cannot write %s. Write in the workspace or $HOME, or ask the user to add %s to TMUX_MCP_MOUNTS.", path, filepath.Dir(path))
}

// worktreeDir returns a place for the agent's worktrees that outlasts the sandbox.
func (s Sandbox) worktreeDir() string {
	if s.Spec.IsDefault() && !s.Spec.InImage {
		return "~/worktrees"
	}
	return s.Spec.Workspace + "/.worktrees"
}

func hiddenNote(path string) string {
	return fmt.Sprintf("%s is outside the sandbox. The user can allow it (ask, with path), or add it to TMUX_MCP_MOUNTS.", filepath.Clean(path))
}
