package undo_test

import (
	"path/filepath"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// Only in the landlock tier are the workspace and the home on one mount.
func TestNoFileIsWrittenFromOutsideTheWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `mkdir d; echo mine | tee a b >c; head -c 200000 /dev/urandom >d/big`)
	before := w.snapshot()
	w.run(`ln a ~/a; echo x >>~/a; ln b twin; mv twin ~/b; echo x >>~/b; rm c`)
	w.undo(nil)
	w.is(before)

	w.run(`exec 3<d/big; rm d/big; mv d ~/d; echo x >/proc/self/fd/3; exec 3<&-`)
	w.undo(nil)
	w.is(before)
}

func TestAWriteThatKeepsSizeAndTimeIsUndone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `truncate -s 17000000 huge; touch -r huge stamp`)
	before := w.snapshot()
	for _, first := range []string{`f=moved; mv huge $f`, `f=huge; chmod 600 $f`} {
		w.run(first + `; printf x | dd of=$f conv=notrunc; touch -r stamp $f`)
		w.undo(nil)
		w.is(before)
	}
}

func TestWhatWasWrittenUnderAnAllowanceIsNotThePersons(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `echo mine >.mcp.json`)
	path := filepath.Join(w.Workspace, ".mcp.json")
	w.run(`echo first >.mcp.json; touch other`)
	w.cli("allow", path)
	first := w.run(`echo first >.mcp.json; rm other`).ID

	// A sandbox that is not allowed the file sees that version.
	w.agent.OK("create", e2e.Args{"kind": "sandbox", "name": "second"})
	w.agent.OK("run", e2e.Args{"server": "second", "command": `echo x >.mcp.json; touch seen`})
	e2e.Equal(t, "after the second sandbox's write", w.Read(path), "first\n")

	w.run(`echo second >.mcp.json; touch other`)
	w.undo(e2e.Args{"dry_run": true})
	w.cli("deny", path)
	w.refused(nil, ".mcp.json", "run or obey")
	w.run(`echo first >.mcp.json; touch later`)
	e2e.Equal(t, "after the denial", w.Read(path), "second\n")
	w.undo(e2e.Args{"command_id": first, "since": true})
	e2e.Equal(t, "the person's version", w.Read(path), "mine\n")
}

func TestARenamedFileKeepsOneOfItsNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `mkdir node_modules; for f in a b c; do echo $f >node_modules/$f; done; ln -s a node_modules/link; echo old >f
		head -c 200000 /dev/zero | tee big >node_modules/big2`,
		"TMUX_MCP_MAX_UNDO=0")
	w.run(`mv node_modules/{a,b,big2,link} .; mv b twice; echo x >>big2; rm -r node_modules; touch new`)
	e2e.Equal(t, "files", w.undo(nil).files(), "D new")

	w.run(`mv f g; mv big large`)
	w.person(`echo mine >edited; mv edited large`)
	mine := w.snapshot()
	w.cli("undo", "--force")
	w.is(mine)
}

func TestSourcesAreNotTakenForBuildOutput(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `mkdir -p cmd/build target/debug; echo x | tee cmd/build/main.go >target/debug/app`, "TMUX_MCP_MAX_UNDO=0")
	w.run(`rm cmd/build/main.go; touch new`)
	w.refused(nil, "no earlier version", "cmd/build/main.go")
	w.run(`rm -r target/debug new`)
	e2e.Equal(t, "files", w.undo(nil).files(), "A new")
}
