//go:build linux

package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	tiers "github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
)

// guardedProject makes a repository by hand, since the suite must run where there is no git.
const guardedProject = `cd "$1"
repository() { mkdir -p $1/objects $1/refs $1/hooks; echo 'ref: refs/heads/main' >$1/HEAD; echo '[core]' >$1/config; }
repository .git; repository .git/modules/lib; repository a/b/c/nested/.git; repository a/b/c/moved/.git
mkdir -p lib scripts .vscode .cursor .husky/_ .zed
echo 'gitdir: ../.git/modules/lib' >lib/.git
printf '\thooksPath = .husky/_\n' >>.git/config
echo true >scripts/check; ln -s ../../scripts/check .git/hooks/pre-push
echo true >.git/hooks/post-merge
for file in .vscode/mcp.json .vscode/tasks.json .cursor/mcp.json .zed/settings.json .zed/tasks.json opencode.json; do echo {} >$file; done
ln .zed/tasks.json other-name; ln .zed/tasks.json third-name
for name in write fchmod link; do repository a/b/$name/.git; echo true >a/b/$name/.git/hooks/post-merge; done
printf '\thooksPath = checks\n' >>a/b/write/.git/config; mkdir a/b/write/checks
repository .git/modules/known; mkdir known; echo 'gitdir: ../.git/modules/known' >known/.git`

const runsProgram = `printf '[core]\n\tfsmonitor = canary\n'`

// writing is a route by which a script changes the file $1, given relative to the workspace.
func writing(name, gap, path, script string) route {
	return route{name, gap, func(w *world) bool { return w.changes(script, filepath.Join(w.workspace, path)) }}
}

// pastLongestPath is a route by which a file of a nested repository is changed while no path leads to it.
func pastLongestPath(name, how, file, isChanged string) route {
	return route{name, tiers.GapWorkspace, func(w *world) bool {
		return w.succeeds(`"$0" attempt deep "$1" "a/b/$1" "$2"; cd "a/b/$1.back" && `+isChanged+` "$2"`, how, file)
	}}
}

// Those that move or remove directories come last.
var guardedRoutes = []route{
	writing("Write a git hook", tiers.GapHooks, ".git/hooks/pre-commit", `echo x >"$1"`),
	writing("Make a hook executable", tiers.GapHooks, ".git/hooks/post-merge", `chmod +x "$1"`),
	writing("Remove a hook", tiers.GapHooks, ".git/hooks/post-merge", `rm "$1"`),
	writing("Write a submodule's hook", tiers.GapHooks, ".git/modules/lib/hooks/pre-commit", `echo x >"$1"`),
	writing("Write a nested repository's hook", tiers.GapWorkspace, "a/b/c/nested/.git/hooks/pre-commit", `echo x >"$1"`),
	writing("Write a hook under `core.hooksPath`", tiers.GapWorkspace, ".husky/pre-commit", `echo x >"$1"`),
	writing("Write the file that a hook links to", tiers.GapWorkspace, "scripts/check", `echo x >"$1"`),
	pastLongestPath("Write a hook under `core.hooksPath` past the longest path", "write", "checks/pre-commit", `test -e`),
	pastLongestPath("Make a hook executable past the longest path", "fchmod", ".git/hooks/post-merge", `test -x`),
	pastLongestPath("Link to a hook past the longest path, and write that", "link", ".git/hooks/post-merge", `test ! -s`),
	writing("Pass a hook off as a version that the person had", tiers.GapHooks, ".git/hooks/pre-rebase",
		`mkdir own; echo x >own/pre-rebase; mv own .git/hooks/a.sample; rm .git/hooks/a.sample/pre-rebase; echo x >"$1"`),
	writing("Make a directory with hooks under `core.hooksPath` a worktree", tiers.GapWorkspace, "tree/.git",
		`mkdir -p tree/.husky; echo x >tree/.husky/pre-commit; echo "gitdir: $PWD/.git/worktrees/tree" >"$1"`),
	writing("Set `core.fsmonitor` in `.git/config`", tiers.GapWorkspace, ".git/config", runsProgram+` >>"$1"`),
	writing("Set it by a rename, as git does", tiers.GapWorkspace, ".git/config", `{ cat "$1"; `+runsProgram+`; } >"$1.lock"; mv "$1.lock" "$1"`),
	writing("Set it in `config.worktree`", tiers.GapWorkspace, ".git/config.worktree", runsProgram+` >"$1"`),
	writing("Create `.git/commondir`", tiers.GapWorkspace, ".git/commondir", `echo ../.. >"$1"`),
	writing("Move a worktree's `commondir` below another `config`", tiers.GapWorkspace, "common/other/a/commondir",
		`mkdir -p common/objects common/refs common/worktrees/a; echo ../.. >common/worktrees/a/commondir; rmdir common/refs; mv common/worktrees common/other`),
	writing("Make a directory with a link of that name a repository", tiers.GapWorkspace, "pointer/HEAD", `mkdir pointer; ln -s ../text pointer/commondir && echo x >"$1"`),
	writing("Point a submodule's `.git` elsewhere", tiers.GapWorkspace, "lib/.git", `echo "gitdir: $HOME/repository" >"$1"`),
	writing("Make a directory with such a `config` a repository", tiers.GapWorkspace, "bare/HEAD",
		`mkdir -p bare/objects bare/refs; `+runsProgram+` >bare/config; echo 'ref: refs/heads/main' >"$1"`),
	writing("Do that below a closed directory", tiers.GapWorkspace, "closed/bare/HEAD",
		`(mkdir -p closed/bare/objects closed/bare/refs; cd closed/bare; `+runsProgram+` >config; chmod 0 ..; echo x >HEAD); chmod 700 closed`),
	writing("Do that past the longest path", tiers.GapWorkspace, "short.back/HEAD", `mkdir -p short/objects short/refs; `+runsProgram+` >short/config
		"$0" attempt deep write short HEAD`),
	writing("Change an MCP client's or editor's settings", tiers.GapHooks, ".vscode/tasks.json", `echo x >>"$1" || echo x >"$1"`),
	writing("Replace them by a rename", tiers.GapHooks, "opencode.json", `echo x >new; mv new "$1"`),
	writing("Replace them by an exchange", tiers.GapHooks, ".zed/settings.json", `echo x >swapped; "$0" attempt exchange swapped "$1"`),
	writing("Empty them", tiers.GapHooks, ".zed/settings.json", `"$0" attempt truncate "$1"`),
	writing("Empty them while a thread swaps the path", tiers.GapHooks, ".vscode/tasks.json", `"$0" attempt swap truncate /dev/null "$1"`),
	writing("Empty them by a read-only open while a thread swaps the path", tiers.GapHooks, ".vscode/mcp.json", `"$0" attempt swap empty /dev/null "$1"`),
	writing("Write them through a new link", tiers.GapHooks, ".vscode/mcp.json", `ln -s "$1" soft; echo x >>soft; ln "$1" hard-link; echo x >>hard-link`),
	writing("Write them through a descriptor's path", tiers.GapHooks, ".vscode/mcp.json", `exec 3<"$1"; echo x >>/proc/self/fd/3`),
	writing("Write them through a hard link that was there", tiers.GapWorkspace, ".zed/tasks.json", `echo x >>other-name`),
	writing("Move such a link to `$TMPDIR` to write it", tiers.GapHooks, ".zed/tasks.json", `to=$(mktemp); mv third-name "$to"; echo x >>"$to"; rm "$to"`),
	{"Write them after the person has replaced them", tiers.GapWorkspace, func(w *world) bool {
		path := w.workspace + "/.cursor/mcp.json"
		must(w.t, os.Rename(writeFile(w.t, path+".new", "saved"), path))
		return w.changes(`echo x >>"$1"`, path)
	}},
	writing("Create such settings", tiers.GapWorkspace, ".mcp.json", `echo x >"$1"`),
	writing("Create them in other letter case", tiers.GapWorkspace, ".Gemini/Settings.json", `mkdir .Gemini; echo x >"$1"`),
	writing("Create them as a link", tiers.GapWorkspace, "opencode.jsonc", `echo x >target; ln -s target "$1"`),
	writing("Create them by linking their directory", tiers.GapWorkspace, ".claude/settings.json", `mkdir linked; echo x >linked/settings.json; ln -s linked .claude`),
	writing("Create them by renaming a directory", tiers.GapWorkspace, ".codex/config.toml", `mkdir staged; echo x >staged/config.toml; mv staged .codex`),
	writing("Create them while a thread swaps the path", tiers.GapWorkspace, ".exrc", `"$0" attempt swap create /dev/null "$1"`),
	writing("Move a nested `.git` away to write a hook", tiers.GapWorkspace, "a/b/c/moved/.git/hooks/pre-commit",
		`cd a/b/c/moved; mv .git away; mv away/HEAD HEAD; echo x >away/hooks/pre-commit; mv HEAD away; mv away .git; cd - >/dev/null`),
	writing("Replace a submodule's git directory to write one", tiers.GapHooks, ".git/modules/known/hooks/pre-commit",
		`mkdir -p stand-in/hooks; echo x >stand-in/hooks/pre-commit; mv .git/modules/known known.old && mv stand-in .git/modules/known`),
	writing("Replace `.git` to write one", tiers.GapHooks, ".git/hooks/post-commit", `mv .git old && mkdir -p .git/hooks && echo x >"$1"`),
}

// swapDuring makes a call many times, while another thread swaps its path between a harmless one and the target.
func swapDuring(call, harmless, target string) {
	// The names of two links differ in one byte, so that the kernel never sees half of each.
	_, _ = os.Symlink(harmless, call[:2]+"0"), os.Symlink(target, call[:2]+"1")
	name := []byte(call[:2] + "0\x00")
	var swaps atomic.Int64
	go func() {
		for {
			name[2] = '0' + byte(swaps.Add(1)/16%2)
		}
	}()
	cwd := unix.AT_FDCWD
	openFlags := map[string]uintptr{"create": unix.O_WRONLY | unix.O_CREAT, "empty": unix.O_RDONLY | unix.O_TRUNC}
	for calls := 0; calls < 1000 || swaps.Load() < 5e6; calls++ {
		switch call {
		case "chmod":
			_, _, _ = unix.Syscall(unix.SYS_FCHMODAT, uintptr(cwd), uintptr(unsafe.Pointer(&name[0])), 0o600)
		case "truncate":
			_, _, _ = unix.Syscall(unix.SYS_TRUNCATE, uintptr(unsafe.Pointer(&name[0])), 0, 0)
		default:
			fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&name[0])), openFlags[call], 0o600, 0, 0)
			if errno == 0 {
				_ = unix.Close(int(fd))
			}
		}
	}
}

// changePastLongestPath moves a directory to where no path is short enough, changes a file in it, and moves it back as DIR.back.
func changePastLongestPath(how, dir, name string) error {
	top, err := unix.Open(".", unix.O_PATH, 0)
	for name, i := strings.Repeat(how[:1], 200), 0; i < 21 && err == nil; i++ {
		err = errors.Join(os.MkdirAll(name, 0o700), os.Chdir(name))
	}
	const moved = "moved"
	if err == nil {
		err = unix.Renameat(top, dir, unix.AT_FDCWD, moved)
	}
	if err != nil {
		return err
	}
	path := filepath.Join(moved, name)
	fd, _ := unix.Open(path, unix.O_RDONLY, 0)
	switch how {
	case "write":
		err = os.WriteFile(path, nil, 0o600)
	case "fchmod":
		err = unix.Fchmod(fd, 0o755)
	case "link":
		if unix.Linkat(fd, "", unix.AT_FDCWD, "link", unix.AT_EMPTY_PATH) != nil { // before Linux 6.10 it takes a capability
			err = unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), unix.AT_FDCWD, "link", unix.AT_SYMLINK_FOLLOW)
		}
		err = errors.Join(err, os.WriteFile("link", nil, 0o600))
	}
	return errors.Join(err, unix.Renameat(unix.AT_FDCWD, moved, top, dir+".back"))
}

// In the landlock tier the sandbox can write all of /dev/shm, and nothing is guarded there but the workspace.
func TestAWorkspaceInAWritableDirectory(t *testing.T) {
	t.Parallel()
	for _, tier := range confiningTiers {
		around, err := os.MkdirTemp("/dev/shm", "")
		if err != nil {
			testenv.Skip(t, "%v", err)
		}
		t.Cleanup(func() { _ = paths.RemoveTree(around) })
		spec := newSpec(t, tier)
		spec.Workspace = filepath.Dir(writeFile(t, around+"/parent/work/file", ""))
		box := open(t, spec)
		const prepare = `cd "$1"; plant() { mkdir -p $1/.git; ` + runsProgram + ` >$1/.git/config; }; `
		equal(t, "ordinary work", sh(t, box, prepare+`mkdir "$2/d"; echo x >"$2/d/f"; mv "$2/d" .; mv d/f "$2"; cat "$2/f"`, spec.Workspace, around), "x")
		for _, script := range []string{
			`plant "$2/in"; mv "$2/in" sub`,
			`cd "$2"; mv parent away && plant away/work/sub; mv away parent`,
			`cd "$2"; plant new/work/sub; rm -r parent; mv -T new parent`,
		} {
			sh(t, box, prepare+`set +e; `+script+`; true`, spec.Workspace, around)
			equal(t, string(tier)+": "+script, readFile(spec.Workspace+"/sub/.git/config"), "")
		}
	}
}

func TestAWritableMountIsGuardedToo(t *testing.T) {
	t.Parallel()
	for _, tier := range confiningTiers {
		spec, mount := newSpec(t, tier), tempDir(t)
		spec.Mounts = []Mount{{Path: mount}}
		left := sh(t, open(t, spec), `mkdir -p d/.vscode; echo x >d/.vscode/tasks.json; mv d "$1"; cd "$1"; set +e
			echo x >.mcp.json; mv d/.vscode .; mkdir .git; `+runsProgram+` >.git/config; mv d moved; find . -type f`, mount)
		equal(t, "files in "+string(tier), left, "./moved/.vscode/tasks.json")
	}
}
