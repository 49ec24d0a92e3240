package undo_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestEachResultSaysWhatChanged(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, repository)
		for _, c := range []struct{ command, files string }{
			{`true`, ""},
			{`echo x >/tmp/x$$; rm /tmp/x$$; echo x >scratch; rm scratch; mkdir -p src`, ""},
			{`cp src/a.txt "$HOME/a"; cat "$HOME/a" >src/a.txt; touch notes.txt; : >>run.sh`, ""},
			{`touch docs/c.md; git status; git diff --stat | cat`, ""},
			{`echo new >new.txt; sed -i s/one/1/ src/a.txt; rm notes.txt`, "A new.txt, D notes.txt, M src/a.txt"},
			{`mv new.txt docs/; chmod +x src/a.txt; mkdir made`, "A docs/new.txt, A made/, D new.txt, M src/a.txt"},
			{`git add -A; git commit -qm second`, "M .git/"},
			{`mkdir -p out/a; touch out/a/{1..20} node_modules/p/{1..3}`, "M node_modules/ (3 files), A out/ (20 files)"},
			{`mkdir many; touch many/{1..30} top`, "A many/ (30 files), A top"},
			{`touch f{01..12}`, "A f01, A f02, A f03, A f04, A f05, A f06, A f07, A f08, A f09, and 3 more"},
			{`touch $'a\nb\e[31m'`, `A "a\nb\x1b[31m"`},
			{`echo 1 >one & echo 2 >two & wait`, "A one, A two"},
		} {
			e2e.Equal(t, c.command, w.run(c.command).files(), c.files)
		}
		r := w.run(`rm -r many; echo more >>top; touch a b`)
		e2e.Equal(t, "counts", [3]int{r.Changes.Created, r.Changes.Modified, r.Changes.Deleted}, [3]int{2, 1, 30})
		e2e.Contains(t, w.cli("log"), "2 created, 1 modified, 30 deleted")
	})
}

func TestChangesGoToWhoeverMadeThem(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkfifo go1 go2`)
		other := e2e.Call[result](w.agent, "create", e2e.Args{"kind": "window"}).Pane
		slow := e2e.Call[result](w.agent, "run", e2e.Args{"target": other, "timeout": 0, "command": `echo >slow1; read <go1; echo >slow2`})
		w.await("slow1", "\n")
		w.person(`echo >by-person`)
		e2e.Equal(t, "an overlapping command", w.run(`echo >quick; echo >go1`).files(), "A quick")
		e2e.Equal(t, "the other", e2e.Call[result](w.agent, "wait", e2e.Args{"command_id": slow.ID}).files(), "A slow1, A slow2")

		e2e.Equal(t, "a job's start", w.run(`{ read <go2; echo job >by-job; } &`).files(), "")
		e2e.Equal(t, "a command beside a job", w.run(`echo >go2; wait; echo >beside`).files(), "A beside")

		w.agent.OK("send", e2e.Args{"text": "echo typed >by-typing", "enter": true})
		w.await("by-typing", "typed")
		w.agent.OK("buffer", e2e.Args{"action": "set", "name": "b", "text": "saved"})
		w.agent.OK("buffer", e2e.Args{"action": "save", "name": "b", "path": "by-save"})
		e2e.Equal(t, "the next command", w.run(`true`).files(), "")

		// The person's undo goes back through all but the job.
		e2e.Contains(t, w.cli("undo"), "undid direct_", "D by-save")
		e2e.Contains(t, w.cli("undo"), "undid typed_", "D by-typing")
		e2e.Contains(t, w.cli("undo"), "D beside")
		var job string
		testenv.Eventually(t, "the job's changes in the log", func() bool {
			_, rest, found := strings.Cut(w.cli("log"), "background_")
			job = "background_" + rest[:min(len(rest), 12)]
			return found
		})
		e2e.Contains(t, w.cli("undo", job), "D by-job")
	})
}

func TestAnotherServerReportsTheChanges(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[0], `mkfifo go`)
	id := e2e.Call[result](w.agent, "run", e2e.Args{"timeout": 0, "command": `echo >first; read <go; echo >second`}).ID
	w.await("first", "\n")
	w.refused(nil, id, "still running")
	w.agent.Kill()
	w.person(`echo >go`)
	w.agent = w.Start()
	e2e.Equal(t, "files", e2e.Call[result](w.agent, "wait", e2e.Args{"command_id": id}).files(), "A first, A second")
}

func TestAStopLogsTheChangesOfARunningCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[0], `mkfifo never; mkdir made`)
	e2e.Call[result](w.agent, "run", e2e.Args{"timeout": 0, "command": `touch made/{1..999}; echo >made/last; read <never`})
	w.await("made/last", "\n")
	w.cli("stop")
	e2e.Contains(t, w.cli("log"), "1000 created")
}
