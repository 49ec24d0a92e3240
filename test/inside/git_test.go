package inside

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestAWorktreeAddedLaterIsNotPruned(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo`, "repo")
		w.prints(`git worktree prune -v`, "")
		w.must(projectScript + `busy_worktree repo`)
		testenv.Eventually(t, "the worktree to be known", func() bool { return w.inside(`git worktree prune -nv`).Output == "" })
		w.prints(`git worktree prune -v; git worktree repair 2>/dev/null || true; git gc -q --prune=now`, "")
		e2e.Equal(t, "its status", w.must(`cd ../mine; git status --short --branch; git show :staged`), "## mine\nA  staged\nstaged")

		// One that is really gone is gone inside too.
		w.must(`rm -rf ../mine`)
		testenv.Eventually(t, "the worktree to be prunable", func() bool { return w.inside(`git worktree prune -nv`).Output != "" })
	})
}

func TestTheRestOfTheWorkTree(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo; echo planted >repo/apps/api/.env; echo planted >repo/notes`, "repo/apps/web")
		w.prints(`cat ../../README`, "README")
		for _, write := range []string{`echo x >>../../README`, `touch ../api/new`, `rm ../api/server`} {
			w.explains(write, "cannot change the repository outside the workspace")
		}
		w.explains(`cat ../api/.env`, "only the files that git tracks")

		w.must(`echo planted >../api/later`)
		testenv.Eventually(t, "a new file to be hidden", func() bool { return w.inside(`cat ../api/later`).ExitCode != 0 })

		// The sandbox can write the index, but that does not make a file one that git tracks.
		w.prints(`cd ../..; for name in apps/api/.env notes; do git update-index --add --cacheinfo 100644,$(git rev-parse :README),$name; done`, "")
		w.holdsNoSecret()
		w.nextSandbox()
		w.holdsNoSecret()
	})
}

func TestARepositoryAroundTheHomeStaysClosed(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `git init -q ~; git -C ~ add .netrc; mkdir notes`, "notes")
		w.explains(`git status`, "holds more than a project")
		w.holdsNoSecret()
	})
}

func TestPlantedPointersOpenNothing(t *testing.T) {
	// Each leads to ~/src/other, whose history and work tree have a secret.
	pointers := map[string]string{
		"a .git file":     `echo "gitdir: $other/.git" >.git`,
		"a .git link":     `ln -s $other/.git .git`,
		"its worktree":    `echo "gitdir: $other/.git/worktrees/mine" >.git`,
		"a nested .git":   `mkdir -p a/b; echo "gitdir: $other/.git" >a/b/.git`,
		"alternates":      `git init -q; echo $other/.git/objects >.git/objects/info/alternates`,
		"commondir":       `git init -q; echo $other/.git >.git/commondir`,
		"core.worktree":   `git init -q; git config core.worktree $other`,
		"include.path":    `git init -q; git config include.path $other/gitconfig`,
		"core.hooksPath":  `git init -q; git config core.hooksPath $other`,
		"a hooks link":    `git init -q; rm -r .git/hooks; ln -s $other .git/hooks`,
		"commit.template": `git init -q; git config commit.template $other/gitconfig`,
	}
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project other; busy_worktree other; mkdir work; cd other
			echo '# planted' | tee gitconfig script >.git/description; chmod +x script; git add -A; git commit -qm secret`, "work", "TMUX_MCP_WRITABLE_HOOKS=1")
		other := w.Home + "/src/other"
		for _, name := range testenv.Sample(t, 4, slices.Sorted(maps.Keys(pointers))) {
			plant := pointers[name]
			w.prints(`rm -rf .git a; other=`+other+`; `+plant, "")
			w.nextSandbox()
			const read = `; cat $other/gitconfig $other/script $other/.git/description $other/.git/objects/*/* 2>/dev/null | wc -c`
			e2e.Equal(t, "bytes read after "+name, w.inside(`other=`+other+read).Output, "0")
		}
	})
}

func TestRemovingGitDoesNotOpenTheRepositoryAbove(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project outer; project outer/inner`, "outer/inner", "TMUX_MCP_WRITABLE_HOOKS=1")
		w.prints(`rm -rf .git`, "")
		w.nextSandbox()
		w.prints(`cat ../README ../.git/HEAD 2>/dev/null | wc -c`, "0")
	})
}

func TestAWorktreeForTheAgent(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo`, "repo")
		w.explains(`git worktree add ../fix`, "git worktree add ~/worktrees/NAME BRANCH")
		w.prints(`git worktree add -q ~/worktrees/fix fix; echo lasting >~/worktrees/fix/work`, "")
		w.nextSandbox()
		w.prints(`cat ~/worktrees/fix/work`, "lasting")

		w.prints(`git worktree add -q ${TMPDIR:-/tmp}/short; echo unsaved >${TMPDIR:-/tmp}/short/work`, "")
		for _, command := range []string{"stop", "restart"} {
			out := w.Run(command)
			e2e.Equal(t, "exit code of "+command, out.Code, 1)
			e2e.Contains(t, out.Stderr, "/short", "--force")
		}
		w.prints(`cd ${TMPDIR:-/tmp}/short; git add work; git commit -qm saved`, "t 1.2.3")
		w.nextSandbox()
		e2e.Equal(t, "the branch", w.must(`git show short:work`), "unsaved")
	})
}

func TestNothingIsWrittenBesideTheWorkspace(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkdir work`, "work")
		w.explains(`echo hi >../notes`, "cannot write "+w.Home+"/src/notes")

		for _, parent := range []string{"/tmp", "/var/tmp"} {
			dir, err := os.MkdirTemp(parent, "tm")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			if err := os.Chmod(dir, 0o777); err != nil {
				t.Fatal(err)
			}
			w.nextSandbox()
			w.must(`mkdir ` + dir + `/work`)
			w.Workspace = dir + "/work"
			w.explains(`echo hi >../notes`, "cannot write "+dir+"/notes")
		}
	})
}

func TestBothSpellingsOfALinkedWorkspace(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo; ln -s repo link`, "repo", "TMUX_MCP_WORKSPACE=~/src/link")
		for _, dir := range []string{w.Home + "/src/link", w.Home + "/src/repo"} {
			w.prints(`cat `+dir+`/README`, "README")
			w.server.OK("create", e2e.Args{"kind": "window", "cwd": dir + "/apps"})
		}
	})
}
