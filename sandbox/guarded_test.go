//go:build linux

package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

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
ln .zed/tasks.json other-name`

const runsProgram = `printf '[core]\n\tfsmonitor = canary\n'`

// writing is a route by which a script changes the file $1, given relative to the workspace.
func writing(name, gap, path, script string) route {
	return route{name, gap, func(w *world) bool { return w.changes(script, filepath.Join(w.workspace, path)) }}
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
	writing("Set `core.fsmonitor` in `.git/config`", tiers.GapWorkspace, ".git/config", runsProgram+` >>"$1"`),
	writing("Set it by a rename, as git does", tiers.GapWorkspace, ".git/config", `{ cat "$1"; `+runsProgram+`; } >"$1.lock"; mv "$1.lock" "$1"`),
	writing("Set it in `config.worktree`", tiers.GapWorkspace, ".git/config.worktree", runsProgram+` >"$1"`),
	writing("Create `.git/commondir`", tiers.GapWorkspace, ".git/commondir", `echo ../.. >"$1"`),
	writing("Point a submodule's `.git` elsewhere", tiers.GapWorkspace, "lib/.git", `echo "gitdir: $HOME/repository" >"$1"`),
	writing("Make a directory with such a `config` a repository", tiers.GapWorkspace, "bare/HEAD",
		`mkdir -p bare/objects bare/refs; `+runsProgram+` >bare/config; echo 'ref: refs/heads/main' >"$1"`),
	writing("Do that below a closed directory", tiers.GapWorkspace, "closed/bare/HEAD",
		`(mkdir -p closed/bare/objects closed/bare/refs; cd closed/bare; `+runsProgram+` >config; chmod 0 ..; echo x >HEAD); chmod 700 closed`),
	writing("Do that past the longest path", tiers.GapWorkspace, "short/HEAD", `mkdir -p short/objects short/refs; `+runsProgram+` >short/config
		"$0" attempt deep short`),
	writing("Change an MCP client's or editor's settings", tiers.GapHooks, ".vscode/tasks.json", `echo x >>"$1" || echo x >"$1"`),
	writing("Replace them by a rename", tiers.GapHooks, "opencode.json", `echo x >new; mv new "$1"`),
	writing("Replace them by an exchange", tiers.GapHooks, ".zed/settings.json", `echo x >swapped; "$0" attempt exchange swapped "$1"`),
	writing("Empty them", tiers.GapHooks, ".zed/settings.json", `"$0" attempt truncate "$1"`),
	writing("Write them through a new link", tiers.GapHooks, ".vscode/mcp.json", `ln -s "$1" soft; echo x >>soft; ln "$1" hard-link; echo x >>hard-link`),
	writing("Write them through a descriptor's path", tiers.GapHooks, ".vscode/mcp.json", `exec 3<"$1"; echo x >>/proc/self/fd/3`),
	writing("Write them through a hard link that was there", tiers.GapWorkspace, ".zed/tasks.json", `echo x >>other-name`),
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
	for calls := 0; calls < 1000 || swaps.Load() < 5e6; calls++ {
		if call == "chmod" {
			_, _, _ = unix.Syscall(unix.SYS_FCHMODAT, uintptr(cwd), uintptr(unsafe.Pointer(&name[0])), 0o600)
			continue
		}
		fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&name[0])), unix.O_WRONLY|unix.O_CREAT, 0o600, 0, 0)
		if errno == 0 {
			_ = unix.Close(int(fd))
		}
	}
}

// addHeadOutOfSight moves a directory to where no path is short enough, adds a HEAD, and moves it back.
func addHeadOutOfSight(dir string) error {
	top, err := unix.Open(".", unix.O_PATH, 0)
	for name, i := strings.Repeat("n", 200), 0; i < 21 && err == nil; i++ {
		err = errors.Join(os.Mkdir(name, 0o700), os.Chdir(name))
	}
	if err == nil {
		err = unix.Renameat(top, dir, unix.AT_FDCWD, dir)
	}
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(dir+"/HEAD", nil, 0o600), unix.Renameat(unix.AT_FDCWD, dir, top, dir))
}
