package undo_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestUndoGoesPastWhatIsAlreadyTakenBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `mkdir src; echo 0 | tee src/f >g`)
	start := w.snapshot()
	w.run(`echo 1 >src/f`)
	w.run(`echo 2 >src/f`)
	reverted := w.run(`echo 3 >src/f`)
	w.person(`echo 2 >src/f`)
	e2e.Contains(t, strings.Join(w.undo(nil).Notes, " "), reverted.ID)
	e2e.Equal(t, "after one undo", w.person(`cat src/f`), "1")
	w.undo(nil)
	w.is(start)

	w.run(`echo 1 | tee src/f >g`)
	w.run(`rm src/f; echo 2 >g`)
	w.run(`echo 1 >src/f; echo 3 >g`)
	w.run(`echo 4 >src/f`)
	w.person(`echo 1 >src/f`)
	src := e2e.Args{"paths": []string{"src"}}
	for _, want := range []string{"D src/f", "A src/f", "M src/f"} {
		e2e.Equal(t, "files", w.undo(src).files(), want)
	}
	w.refused(src, "nothing to undo")
	for range 3 {
		e2e.Equal(t, "files", w.undo(nil).files(), "M g")
	}
	w.is(start)
}

func TestWhatCannotBeUndoneTakesAnUndoOfItsOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `mkdir node_modules; echo p >node_modules/p`, "TMUX_MCP_MAX_UNDO=0")
	w.run(`touch older`)
	w.run(`rm -r node_modules`)
	before := w.snapshot()
	w.undo(e2e.Args{"dry_run": true})
	e2e.Contains(t, strings.Join(w.undo(nil).Notes, " "), "node_modules/", "further back")
	w.is(before)
	e2e.Equal(t, "files", w.undo(nil).files(), "D older")
}

func TestSinceLeavesAnotherClientsWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `true`)
	other := w.Start()
	named := e2e.Call[result](other, "run", e2e.Args{"command": `touch named`})
	unnamed := e2e.Call[result](other, "run", e2e.Args{"command": `touch unnamed`})
	other.OK("run", e2e.Args{"command": `touch undone`})
	other.OK("undo", nil)
	undone := w.undo(e2e.Args{"command_id": named.ID, "since": true})
	e2e.Equal(t, "files", undone.files(), "D named")
	e2e.Contains(t, strings.Join(undone.Notes, " "), "other clients", unnamed.ID)
}

func TestUndoGoesOnFromAnOverlayToTheWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[0], `true`)
	w.run(`touch direct`)
	w.agent.OK("create", e2e.Args{"kind": "sandbox", "name": "second", "workspace_mode": "overlay"})
	w.agent.OK("run", e2e.Args{"server": "second", "command": `touch layered`})
	w.run(`touch reverted`)
	w.person(`rm reverted`)
	e2e.Contains(t, w.cli("undo"), "D layered")
	e2e.Contains(t, w.cli("undo"), "D direct")
}
