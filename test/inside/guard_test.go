package inside

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// guardedBranches has a guarded file that differs on each branch, and hooks under core.hooksPath.
var guardedBranches = layout{workspace: "repo", script: `project lib; project repo; git clone -q --bare repo origin.git; cd repo
	git config core.hooksPath .githooks; mkdir .githooks .vscode
	printf '#!/bin/sh\necho checked\n' >.githooks/pre-commit; chmod +x .githooks/pre-commit
	seq 9 >.mcp.json; echo {} >.vscode/tasks.json; git add -A; git commit -qm settings
	git checkout -qb side; seq 10 >.mcp.json; git commit -qam one; seq 11 >.mcp.json; echo 'echo twice' >>.githooks/pre-commit; git commit -qam two
	git checkout -qb without trunk; git rm -qr .mcp.json .vscode; git commit -qm without
	git checkout -q trunk; echo more >>README; git commit -qam readme
	mv ../origin.git ../lib .; printf '/origin.git\n/lib\n' >.git/info/exclude; seq 12 >.mcp.json`}

func TestOrdinaryGitIsNeverInTheWay(t *testing.T) {
	day := []string{
		`git stash; cat .mcp.json | wc -l; git checkout side; wc -l <.mcp.json; git status --short; git checkout without; git checkout trunk`,
		`git rebase -q trunk side; git log --format=%s; git checkout trunk; git merge --no-ff -m merge side; git reset --hard HEAD~; git stash pop`,
		`cp .mcp.json copy; cp copy .mcp.json; cat copy >.mcp.json; mv copy .mcp.json; sed -i s/x/y/ .mcp.json; git commit -am same`,
		`git remote add origin $PWD/origin.git; git push -qu origin side; git branch -D side; git checkout --track origin/side; git branch -m renamed`,
		`git config user.name Other; git config pull.rebase false; git remote set-url origin https://example.invalid/a; git remote remove origin; cat .git/config`,
		`git init -q new; git init -q --bare bare.git; git clone -q . deep/er/clone; git -C deep/er/clone checkout -q origin/trunk; mv deep moved; rm -rf new bare.git moved`,
		`git submodule -q add $PWD/lib sub/lib; git config -f .gitmodules submodule.sub/lib.url ./lib; git add .gitmodules; git commit -qm sub; git submodule -q deinit sub/lib; git submodule -q update --init; git mv sub/lib sub/moved; git -C sub/moved status -s`,
		`git reset -q --hard; rm -rf sub; git worktree add -q .worktrees/a trunk; git -C .worktrees/a commit --allow-empty -qm a; git worktree move .worktrees/a .worktrees/b; git worktree remove .worktrees/b`,
		`git clone -q --bare lib outer.git; git clone -q outer.git outer; cd outer; git submodule -q add ../lib; git commit -qm sub; git push -q; cd ..
			for i in 1 2; do git clone -q --recurse-submodules outer.git new; rm -rf outer; mv new outer; git -C outer status -s; done; ls outer/lib; rm -rf outer outer.git`,
		`one=$(git rev-parse 'renamed^{/^one}'); two=$(git rev-parse 'renamed^{/^two}'); git checkout -q --detach without~; git cherry-pick $one $two >/dev/null; wc -l <.mcp.json
			git bisect start HEAD without~ >/dev/null; git bisect run sh -c '[ $(wc -l <.mcp.json) = 9 ]' >/dev/null; git bisect reset >/dev/null 2>&1
			git revert --no-edit HEAD >/dev/null; wc -l <.mcp.json
			git rm -q --cached .mcp.json; git commit -qm untrack; git stash -qu; ls -A; git stash pop -q; git checkout -qf renamed`,
		`mkdir -p modules/commondir modules/new; mv modules/commondir modules/old; mv modules/new modules/commondir; ln -s ../commondir modules/old; : >modules/.git; rm -r modules`,
		`git sparse-checkout set apps/web; ls -A; git sparse-checkout disable; git gc -q; git status --short`,
	}
	eachSetup(t, func(t *testing.T, s setup) { compare(t, s, guardedBranches, day) })
}

// blocks checks that a script is stopped at a path in the workspace, and that the file stays as it is.
func (w *world) blocks(script, name string) result {
	w.t.Helper()
	const state = `ls -l --time-style=+ %q && cat %[1]q || true`
	before := w.must(fmt.Sprintf(state, name))
	r := w.inside(script)
	e2e.Equal(w.t, script+": blocked", fmt.Sprint(r.Blocked), fmt.Sprintf("[{file %s/%s}]", w.Workspace, name))
	e2e.Contains(w.t, strings.Join(r.Notes, " "), name, "TMUX_MCP_WRITABLE_HOOKS")
	e2e.Equal(w.t, script+": the file", w.must(fmt.Sprintf(state, name)), before)
	return r
}

func TestARefusalIsInTheResult(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, guardedBranches.script, "repo")
		for script, name := range map[string]string{
			`git config core.fsmonitor x`:                        ".git/config",
			`git config alias.st '!x'`:                           ".git/config",
			`git remote add evil 'ext::sh -c x'`:                 ".git/config",
			`echo x >opencode.json || echo x >opencode.json`:     "opencode.json",
			`echo x >>.mcp.json`:                                 ".mcp.json",
			`cp README .mcp.json`:                                ".mcp.json",
			`rm .mcp.json; cp README .mcp.json`:                  ".mcp.json",
			`node -e 'fs.writeFileSync(".mcp.json", "changed")'`: ".mcp.json",
		} {
			e2e.Equal(t, script+": failed", w.blocks(script, name).ExitCode != 0, true)
		}
		w.blocks(`echo "gitdir: $HOME" >apps/.git`, "apps/.git")
		w.blocks(`echo x >.mcp.json`, ".mcp.json") // a shell does not see its close fail
		e2e.Equal(t, "the project", w.must(`git status --short; ls -A .git | grep -e lock -e tmux || true`), "M .mcp.json")

		e2e.Equal(t, "a write outside", fmt.Sprint(w.inside(`touch ../beside`).Blocked), "[{file "+w.Home+"/src/beside}]")
		e2e.Equal(t, "the next command", w.inside(`true`).Blocked, nil)
	})
}

// hookInstaller does what husky does at each `npm install`.
const hookInstaller = `project repo; cd repo; echo '{"scripts":{"prepare":"node install.js"}}' >package.json; echo true >runner
	echo 'const fs = require("fs")
	if (require("child_process").spawnSync("git", ["config", "core.hooksPath", ".husky/_"]).status) process.exit(0)
	fs.rmSync(".husky/_/old.sh", {force: true}); fs.mkdirSync(".husky/_", {recursive: true}); fs.copyFileSync("runner", ".husky/_/h")
	for (const name of ["pre-commit", "old.sh"]) fs.writeFileSync(".husky/_/" + name, "#!/bin/sh", {mode: 0o755})' >install.js`

func TestInstallingHooksDoesNotFail(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, hookInstaller, "repo")
		w.blocks(`node install.js`, ".git/config")
		w.must(`node install.js`)
		w.prints(`node install.js && ls .husky/_ | cat`, "h\nold.sh\npre-commit")
		e2e.Equal(t, "a new version's exit code", w.blocks(`echo newer >runner; node install.js`, ".husky/_/h").ExitCode, 0)
	})
}

func TestWhatTheSandboxCommittedIsNotThePersons(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, guardedBranches.script+`; git checkout -q .`, "repo")
		w.prints(`git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.mcp.json
			git branch evil $(git commit-tree -p HEAD -m evil $(git write-tree)); git reset -q`, "")
		w.nextSandbox()
		w.blocks(`git checkout evil -- .mcp.json`, ".mcp.json")

		// A version that the person makes while it runs is theirs.
		w.must(`git reset -q; echo theirs >.mcp.json; git commit -qam theirs`)
		w.prints(`git checkout -q side; git checkout -q trunk; cat .mcp.json`, "theirs")
	})
}

func TestBufferFilesAreGuardedToo(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo`, "repo")
		server := w.Start()
		server.OK("buffer", e2e.Args{"action": "set", "name": "b", "text": "[core]\nfsmonitor = x\n"})
		server.OK("buffer", e2e.Args{"action": "save", "name": "b", "path": "plain"})
		before := w.Read(".git/config")
		for _, path := range []string{".mcp.json", ".git/config", ".git/hooks/post-commit"} {
			server.Fails("buffer", e2e.Args{"action": "save", "name": "b", "path": path}, "TMUX_MCP_WRITABLE_HOOKS")
		}
		e2e.Equal(t, "the project", w.must(`git status --short; ls .git/hooks | grep -v sample`)+w.Read(".git/config"), "?? plain\npre-commit"+before)
	})
}

func TestWritableHooksLiftsTheGuard(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo`, "repo", "TMUX_MCP_WRITABLE_HOOKS=1")
		w.prints(`echo a >.mcp.json; echo b >.git/hooks/post-merge; git config core.pager c; cat .mcp.json .git/hooks/post-merge; git config core.pager`, "a\nb\nc")
	})
}

func TestApplyHoldsGuardedFilesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[0], guardedBranches.script, "repo", "TMUX_MCP_WORKSPACE_MODE=overlay")
	apply := func(args ...string) (held string) {
		out := w.Run(append([]string{"apply"}, args...)...)
		e2e.Equal(t, "exit code, after "+out.Stderr, out.Code, 0)
		for line := range strings.Lines(out.Stderr) {
			_, rest, _ := strings.Cut(line, "held back ")
			name, _, _ := strings.Cut(rest, ",")
			held += " " + name
		}
		return held
	}
	w.prints(`git checkout -qf side; git remote add origin https://example.invalid; git init -q nested; mkdir later; printf '[core]\nfsmonitor=x\n' >later/config`, "")
	e2e.Equal(t, "held of ordinary work", apply(), "")
	w.prints(`echo x >opencode.json; echo x >.githooks/post-merge; git -C nested config core.pager x; mkdir d; ln -s d .claude; echo new >plain
		mkdir later/objects later/refs; cp .git/HEAD later`, "")
	const held = " .githooks/post-merge later/HEAD later/objects later/refs nested/.git/config opencode.json .claude"
	e2e.Equal(t, "held", apply("--overwrite", "."), held)
	e2e.Equal(t, "the rest", w.Read("plain"), "new\n")
	e2e.Absent(t, w.Workspace+"/opencode.json")
	e2e.Equal(t, "held once one is named", apply("--overwrite", "opencode.json"), strings.Replace(held, " opencode.json", "", 1))
	e2e.Equal(t, "that one", w.Read("opencode.json"), "x\n")
}

func TestARefusalGoesToItsOwnPane(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[0], `mkdir work; mkfifo work/go`, "work")
	server := w.Start()
	pane := e2e.Call[struct{ Pane string }](server, "create", e2e.Args{"kind": "window"}).Pane
	waiting := e2e.Call[struct {
		ID string `json:"command_id"`
	}](server, "run", e2e.Args{"command": "cat go", "target": pane, "timeout": 0})
	w.server = server
	w.blocks(`exec 3>go; touch .mcp.json`, ".mcp.json")
	r := e2e.Call[result](server, "wait", e2e.Args{"command_id": waiting.ID})
	e2e.Equal(t, "the other pane's result", fmt.Sprint(r.Status, r.Blocked), "completed[]")
}

func TestWhenTheBrokerDiesTheSandboxEndsAndSaysWhy(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkdir work`, "work")
		w.prints(`true`, "")
		running := e2e.Call[struct {
			ID string `json:"command_id"`
		}](w.server, "run", e2e.Args{"command": "touch started; sleep 1000", "timeout": 0})
		testenv.Eventually(t, "the command to start", func() bool { return w.outside(`test -e started`).ExitCode == 0 })
		w.must(`kill -KILL $(grep -o '"spawner_pid":[0-9]*' $TMUX_MCP_STATE_DIR/sandboxes/*/sandbox.json | cut -d: -f2)`)

		r := e2e.Call[result](w.server, "wait", e2e.Args{"command_id": running.ID})
		e2e.Contains(t, r.Status+strings.Join(r.Notes, " "), "lost", "which runs the broker, was killed")
		w.blocks(`touch .mcp.json`, ".mcp.json")
	})
}
