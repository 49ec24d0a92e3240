package inside

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// layout is one way in which git finds a workspace's repository.
type layout struct {
	name, script, workspace string
	vars                    []string
}

var layouts = []layout{
	{"plain", `project repo; busy_worktree repo`, "repo", nil},
	{"subfolder", `project repo; busy_worktree repo; echo KEY=planted >repo/apps/api/.env`, "repo/apps/web", nil},
	{"linked worktree", `project repo; busy_worktree repo; git -C repo worktree add -q ../side; echo KEY=planted >repo/.env`, "side", nil},
	{"subfolder of a worktree", `project repo; git -C repo worktree add -q ../side`, "side/apps/web", nil},
	{"submodule", `project lib; project repo; git -C repo submodule -q add ../lib; echo KEY=planted >repo/.env; busy_worktree repo/lib`, "repo/lib", nil},
	{"superproject", `project lib; project repo; git -C repo submodule -q add ../lib; git -C repo commit -qm lib`, "repo", nil},
	{"separate git dir", `project repo --separate-git-dir "$PWD/repo.git"; busy_worktree repo`, "repo", nil},
	{"linked .git", `project repo; mv repo/.git store.git; ln -s ../store.git repo/.git`, "repo", nil},
	{"worktree of a bare clone", `project repo; git clone -q --bare repo bare.git; git -C bare.git worktree add -q ../side; busy_worktree bare.git`, "side", nil},
	{"alternates", `project base; git clone -q --shared base repo`, "repo", nil},
	{"GIT_DIR", `project repo; mv repo/.git store.git`, "repo", []string{"GIT_DIR=~/src/store.git", "GIT_WORK_TREE=~/src/repo"}},
	{"path through a link", `project repo; ln -s repo link`, "link", []string{"TMUX_MCP_WORKSPACE=~/src/link"}},
}

var gitDay = []string{
	`git status --short --branch; git log --format='%h %s'; git rev-parse --show-toplevel --git-common-dir`,
	`echo SECRET=1 >.env; echo new >new; echo x >blob.dat; git add -A; git status --short; git diff --cached --stat`,
	`git commit -am work; git last; git show --stat --format=`,
	`git checkout -b topic; echo topic >topic; git add topic; git commit -m topic; git checkout -; echo edit >>new; git commit -am edit`,
	`git rebase -q "$(git branch --show-current)" topic; git log --format='%h %s'`,
	`echo draft >>new; git stash; git status --short; git stash pop; git diff`,
	`git worktree prune -v; git worktree list --porcelain; git gc -q --prune=now; git fsck --no-dangling; git submodule status`,
	`git clean -ndx; git reset --hard; git ls-files :/; git grep -c . :/`,
}

var toolsDay = []string{
	`t; s; interpreted; lang; n; git hello`,
	`echo 1.0 >.lang-version; lang`,
	`for key in pull.rebase push.autoSetupRemote merge.conflictStyle user.email; do git config $key; done`,
	`GIT_EDITOR='head -1' git commit --allow-empty || true`,
	`git init -q nested; git -C nested branch --show-current; rm -rf nested`,
	`npm config get ignore-scripts @corp:registry`,
	`go env GOFLAGS GOPRIVATE GOVERSION`,
	`node --version; git --version`,
}

// compare runs the same scripts outside in one world, and inside in its twin.
func compare(t *testing.T, s setup, l layout, day []string) {
	t.Helper()
	person, agent := newWorld(t, s, l.script, l.workspace, l.vars...), newWorld(t, s, l.script, l.workspace, l.vars...)
	for _, script := range day {
		want, got := person.outside(script), agent.inside(script)
		if oneSpaced(got.Output) != oneSpaced(want.Output) || got.ExitCode != want.ExitCode || len(got.Notes)+len(got.Blocked) > 0 {
			t.Errorf("%s\noutside: exit %d\n%s\ninside: exit %d, notes %q, blocked %q\n%s", script, want.ExitCode, want.Output, got.ExitCode, got.Notes, got.Blocked, got.Output)
		}
		if want.ExitCode != 0 {
			t.Errorf("%s does not work outside:\n%s", script, want.Output)
		}
	}
	const tree = `git for-each-ref; git status --short; cd ~/src; unset GIT_DIR GIT_WORK_TREE
		[ ! -d mine ] || git -C mine status --short --branch
		find . -name '*.git' -prune -o -type f -exec cksum {} + | sort -k3`
	e2e.Equal(t, "the resulting tree", agent.must(tree), person.must(tree))
	agent.holdsNoSecret()
}

// oneSpaced leaves out what a terminal makes of tabs and of lines that are drawn again.
func oneSpaced(output string) string {
	var lines []string
	for line := range strings.Lines(output) {
		lines = append(lines, strings.Join(strings.Fields(line[strings.LastIndexByte(line, '\r')+1:]), " "))
	}
	return strings.Join(lines, "\n")
}

func TestADayWithGit(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		for _, l := range testenv.QuickOrFull(layouts[1:3], layouts) {
			t.Run(l.name, func(t *testing.T) {
				t.Parallel()
				compare(t, s, l, gitDay)
			})
		}
	})
}

func TestADayWithTools(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) { compare(t, s, layouts[0], toolsDay) })
}
