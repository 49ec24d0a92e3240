package native_test

import (
	"io"
	"testing"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestListShowsWhichPanesAreHeld(t *testing.T) {
	a := start(t)
	theirs := a.run("true", 0).Pane
	ours := a.create(args{"kind": "session", "name": "other"}).Pane
	held := func(call args) map[string]string {
		byID := map[string]string{}
		for _, p := range e2e.Call[struct{ Panes []struct{ ID, Held string } }](a, "list", call).Panes {
			byID[p.ID] = p.Held
		}
		return byID
	}
	e2e.Equal(t, "at first", held(args{}), map[string]string{theirs: "", ours: ""})

	a.OK("handoff", args{"target": theirs, "message": "please log in", "timeout": 0})
	e2e.Equal(t, "once asked", held(args{}), map[string]string{theirs: "for_person", ours: ""})
	e2e.Equal(t, "with a target", held(args{"target": theirs}), map[string]string{theirs: "for_person"})
	a.OK("handoff", args{"target": theirs, "message": "never mind", "withdraw": true})
	e2e.Equal(t, "once withdrawn", held(args{})[theirs], "")

	person := a.env.Command(e2e.Flags("attach"))
	terminal, err := pty.StartWithSize(person, &pty.Winsize{Rows: 30, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = person.Process.Kill()
		_ = person.Wait()
		_ = terminal.Close()
	}()
	go func() { _, _ = io.Copy(io.Discard, terminal) }()
	a.OK("handoff", args{"target": theirs, "message": "please log in after all", "timeout": 0})
	testenv.Eventually(t, "the person's typing to take the pane", func() bool {
		_, _ = terminal.WriteString(" ")
		return held(args{})[theirs] == "by_person"
	})
	e2e.Equal(t, "the other pane", held(args{})[ours], "")
}
