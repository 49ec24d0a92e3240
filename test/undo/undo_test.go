package undo_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const wreck = `rm -rf src; git reset -q --hard; git clean -qfdx`

func TestAWreckedTreeComesBack(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, repository)
		before, status := w.snapshot(), w.person(`git status --short`)
		w.run(wreck)
		wrecked := w.snapshot()
		w.person(`touch docs/c.md; git status`)

		dry := w.undo(e2e.Args{"dry_run": true})
		w.is(wrecked)
		undone := w.undo(nil)
		w.is(before)
		e2e.Equal(t, "what a dry run says", dry.files(), undone.files())
		e2e.Equal(t, "git status", w.person(`git fsck --no-dangling; git status --short`), status)
		w.refused(nil, "nothing to undo")

		w.undo(e2e.Args{"command_id": undone.ID})
		w.is(wrecked)
		w.cli("restart")
		w.cli("stop")
		e2e.Contains(t, w.cli("undo"), wreck, "A .env", "tmux-mcp undo undo_")
		w.is(before)
		e2e.Contains(t, w.cli("log"), undone.ID)
	})
}

func TestEachKindOfChangeIsUndone(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, repository+`head -c 300000 /dev/urandom >big; head -c 17000000 /dev/zero >huge; ln big src/big; mkfifo pipe`)
		before := w.snapshot()
		for _, command := range testenv.Sample(t, 4, []string{
			`git stash -q; git checkout -qb other; git commit -q --amend -m x; git branch -D main`,
			`git config user.name other; git gc -q --prune=now`,
			`rm -rf .git`,
			`mv src lib; echo x >>lib/a.txt; rm lib/deep/b.txt; mv docs src`,
			`rm -r docs link; echo file >docs; mkdir link; rm run.sh; ln -s docs run.sh; rm pipe`,
			`rm big src/big huge`,
			`mv huge docs/; chmod 600 docs/huge`,
			`printf x | dd of=huge conv=notrunc; touch -r big huge`,
			`ln notes.txt twin; echo x >>twin; truncate -s 1 run.sh`,
			`mv notes.txt src "$HOME"; echo x >>"$HOME/notes.txt"; mv "$HOME/notes.txt" .env; rm -r "$HOME/src"`,
			`mkdir -p a/b; echo x >a/b/c; chmod 0 a/b/c a/b; chmod -R a-w docs; chmod 555 a .; chmod 600 src`,
			`touch $'\xff\n' ./-rf; rm -rf ./*`,
		}) {
			r := w.run(command)
			if r.Changes == nil || r.Changes.Irreversible {
				t.Fatalf("%s: changes are %+v", command, r.Changes)
			}
			undone := w.undo(nil)
			w.is(before)
			w.undo(e2e.Args{"command_id": w.undo(e2e.Args{"command_id": undone.ID}).ID})
			w.is(before)
		}
		w.person(`ln -f big src/big`)
		w.run(`echo x >>big`)
		w.undo(nil)
		w.is(before)
		w.person(`git fsck --no-dangling; test big -ef src/big`)
	})
}

func TestSincePathsAndGoingBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], repository)
	start := w.snapshot()
	idle := w.run(`true`)
	first := w.run(`echo 1 >>notes.txt; mv src lib`)
	middle := w.snapshot()
	w.run(`echo 2 >>notes.txt; echo 2 >>lib/a.txt; rm -r docs`)
	w.refused(e2e.Args{"command_id": first.ID}, "lib/a.txt, notes.txt", "since")
	w.refused(e2e.Args{"command_id": idle.ID}, "changed no file")
	w.refused(e2e.Args{"paths": []string{"../elsewhere"}}, "nothing to undo")
	e2e.Equal(t, "one path", w.undo(e2e.Args{"paths": []string{w.Workspace + "/docs/c.md"}}).files(), "A docs/c.md")
	w.undo(nil)
	w.is(middle)
	w.undo(nil)
	w.is(start)

	w.run(`echo 3 >>notes.txt`)
	w.run(`echo 4 >>notes.txt; mv src lib`)
	second := w.Start()
	second.Fails("undo", nil, "nothing to undo")
	second.OK("run", e2e.Args{"command": `echo >theirs`})
	w.undo(e2e.Args{"command_id": idle.ID, "since": true})
	w.person(`test -e theirs`)
	w.cli("undo", "--since", idle.ID)
	w.is(start)
}

func TestUndoNeverTakesWhatThePersonWrote(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkfifo go`)
		// during runs a command that stops twice, while the person does something.
		during := func(command, edit string) {
			t.Helper()
			w.person(`rm -rf d f; echo old >f`)
			id := e2e.Call[result](w.agent, "run", e2e.Args{"timeout": 0, "command": `stop() { echo >go; read <go; }; ` + command}).ID
			w.person(`read <go; ` + edit + `; echo >go`)
			w.agent.OK("wait", e2e.Args{"command_id": id})
		}
		for _, c := range [][2]string{
			{`echo a >>f; stop`, `echo mine >>f`},
			{`echo a >>f; stop; echo b >>f`, `echo mine >>f`},
			{`{ echo a; stop; echo b; } >>f`, `echo mine >>f`},
			{`{ echo a; stop; } >>f`, `echo mine >new; mv new f`},
			{`rm f; stop`, `echo mine >f`},
			{`mkdir d; stop`, `echo mine >d/f`},
		} {
			during(c[0], c[1])
			w.refused(nil, "also changed", "f;")
		}
		mine := w.snapshot()
		w.cli("undo", "--force")
		w.is(mine)

		during(`echo a >>f; stop; rm f`, `echo mine >>f`)
		w.refused(nil, "f;")
		w.run(`echo new >f`)
		w.person(`echo mine >>f`)
		mine = w.snapshot()
		forced := strings.Fields(w.cli("undo", "--force"))
		e2e.Absent(t, filepath.Join(w.Workspace, "f"))
		w.cli("undo", forced[len(forced)-1])
		w.is(mine)
	})
}

func TestFilesThatStayOpen(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `echo old >log; head -c 200000 /dev/zero | tee big >open; echo 12345 >mapped`)
		before := w.snapshot()
		opened := w.run(`exec 3>>log; echo first >&3`)
		e2e.Equal(t, "files", opened.files(), "M log")
		w.refused(nil, "log")
		w.run(`echo later >&3; exec 3>&-`)
		w.refused(e2e.Args{"command_id": opened.ID}, "log")
		w.undo(e2e.Args{"command_id": opened.ID, "since": true})
		w.is(before)

		// Nothing that is written to a removed file reaches its earlier version.
		w.run(`exec 3<big 4<>open; rm big open; echo x >&4; echo x >/proc/self/fd/3; ln -L /proc/self/fd/3 back; exec 3<&- 4>&-; test ! -e back`)
		w.undo(nil)
		w.is(before)

		testenv.Need(t, "python3")
		w.run(`PATH=/usr/bin:$PATH python3 -c 'import mmap, os, time
fd = os.open("mapped", os.O_RDWR); m = mmap.mmap(fd, 0); os.close(fd); time.sleep(0.05); m[0:1] = b"x"'`)
		w.undo(nil)
		w.is(before)
	})
}

func TestNoLinkIsFollowed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[0], `mkdir d ../outside; echo one >d/f; echo one >d/g; echo canary >../outside/g`)
	outside := snapshotOf(t, w.Dir+"/outside")
	id := w.run(`rm d/f; echo canary >d/g`).ID
	w.run(`rm -r d; ln -s ../outside d`)
	w.refused(e2e.Args{"command_id": id}, "d")
	e2e.Equal(t, "exit code when forced", w.Run("undo", "--force", id).Code, 1)
	e2e.Equal(t, "outside", snapshotOf(t, w.Dir+"/outside").describe(outside), "")
	w.run(`! mkdir .tmux-mcp-undo && ! ls ` + w.State + `/journals/*/`)
}

func TestUndoBringsInNoGuardedFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[0], repository+`git config core.hooksPath hooks; git config alias.st '!git status'; echo {} >.mcp.json`)
	before := w.snapshot()
	w.run(`rm .mcp.json .git/config`)
	w.undo(nil)
	w.is(before)

	// A harmful file is written and removed while git would not read it.
	w.run(`mkdir r; printf '[core]\nfsmonitor = ./run\n' >r/config`)
	removal := w.run(`rm r/config`).ID
	w.run(`mkdir r/objects r/refs; echo 'ref: refs/heads/main' >r/HEAD`)
	w.refused(e2e.Args{"command_id": removal}, "r/config", "run or obey")

	// A hook is written while no setting leads to it.
	removal = w.run(`rm .git/config`).ID
	w.cli("restart")
	w.run(`mkdir hooks; echo true >hooks/pre-commit; chmod +x hooks/pre-commit`)
	w.refused(e2e.Args{"command_id": removal}, ".git/config", "run or obey")
}

func TestTheLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `mkdir node_modules; for f in a b c node_modules/{a,b}; do head -c 400000 /dev/urandom >$f; done; head -c 2000000 /dev/zero >big`,
		"TMUX_MCP_MAX_UNDO=1MB")
	oldest := w.run(`rm a`)
	both := w.run(`rm -r node_modules b`)
	e2e.Equal(t, "irreversible", [2]bool{oldest.Changes.Irreversible, both.Changes.Irreversible}, [2]bool{false, true})
	e2e.Contains(t, strings.Join(both.Notes, " "), "cannot be fully undone")
	tooBig := w.run(`rm big`)
	e2e.Equal(t, "irreversible", tooBig.Changes.Irreversible, true)
	w.refused(nil, "big", "TMUX_MCP_MAX_UNDO")

	// The rebuildable directory went before anything older did.
	w.undo(e2e.Args{"command_id": oldest.ID, "dry_run": true})
	e2e.Equal(t, "irreversible", w.run(`rm c`).Changes.Irreversible, false)
	w.refused(e2e.Args{"command_id": oldest.ID}, "no earlier version")
	undone := w.undo(e2e.Args{"command_id": both.ID})
	e2e.Equal(t, "files", undone.files(), "A b")
	e2e.Contains(t, strings.Join(undone.Notes, " "), "node_modules/")
	e2e.Equal(t, "within the limit", w.person(`test $(cat `+w.State+`/journals/*/* | wc -c) -le 1048576; echo yes`), "yes")
}

func TestALimitOfZeroKeepsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `echo private >f`, "TMUX_MCP_MAX_UNDO=0")
	e2e.Equal(t, "changes", *w.run(`echo new >f`).Changes, changes{Modified: 1, Files: []string{"M f"}, Irreversible: true})
	w.refused(nil, "no earlier version")
	w.person(`! grep -r private ` + w.State + `/journals`)
}

func TestUndoInAnOverlay(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[0], repository, "TMUX_MCP_WORKSPACE_MODE=overlay")
	outside := w.snapshot()
	const look = `find . -name .git -prune -o -printf '%p %M %l\n' | sort; cat src/a.txt notes.txt .env; git status --short`
	w.run(`echo mine >>notes.txt`)
	before := w.run(look).Output
	e2e.Contains(t, w.run(wreck+`; mv docs manual`).files(), "D notes.txt", "M .git/")
	w.undo(nil)
	e2e.Equal(t, "inside", w.run(look).Output, before)

	w.run(`rm -r src`)
	w.crash()
	w.cli("undo")
	e2e.Equal(t, "inside after a crash", w.run(look).Output, before)
	w.is(outside)
}

func TestUndoInAWorktree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[0], `git init -q ../main; git -C ../main commit -q --allow-empty -m first; git -C ../main worktree add -q -b topic "$PWD"
		echo work >f; git add f; git commit -qm work`)
	head := w.person(`git rev-parse HEAD`)
	e2e.Equal(t, "files", w.run(`git reset -q --hard HEAD~`).files(), "M .git/, D f")
	e2e.Contains(t, w.cli("diff", "--", ".git"), "refs/heads/topic")
	w.undo(nil)
	e2e.Equal(t, "state", w.person(`git rev-parse HEAD; git status --short; cat f`), head+"\nwork")
}

func TestACommitThatThePersonKeptSurvives(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], repository)
	w.run(`git commit -qam second`)
	w.person(`git branch kept`)
	w.undo(nil)
	e2e.Equal(t, "commits", w.person(`git fsck --no-dangling; git log -1 --format=%s; git log -1 --format=%s kept`), "first\nsecond")
}
