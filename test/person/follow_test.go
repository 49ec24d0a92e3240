package person_test

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestTheViewFollowsTheAgent(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	first := p.call("run", e2e.Args{"command": "true"}).Pane
	window := p.call("create", e2e.Args{"kind": "window"}).Pane
	session := p.call("create", e2e.Args{"kind": "session", "name": "other"}).Pane
	runIn := func(target, word string) string {
		return p.call("run", e2e.Args{"target": target, "command": "echo " + word + " | tr a-z A-Z"}).Pane
	}
	named := func() string { return p.call("read", e2e.Args{"target": "workspace"}).Pane }

	runIn(window, "earlier")
	term := p.attach(120, 30)
	term.sees("EARLIER")
	e2e.Equal(t, "the pane that the session's name stands for", named(), first)
	runIn(session, "elsewhere")
	term.sees("ELSEWHERE")
	p.OK("kill", e2e.Args{"kind": "session", "target": "other"})
	term.sees("EARLIER")
	e2e.Equal(t, "where a command for the session runs", runIn("workspace", "back"), first)
	term.sees("BACK")
	p.OK("send", e2e.Args{"target": window, "text": "echo typed | tr a-z A-Z", "enter": true})
	term.sees("TYPED")

	term.press("echo mine-$((6*7))\r")
	term.sees("mine-42")
	runIn(first, "unseen")
	// The status line shows that attach has refreshed since.
	p.call("create", e2e.Args{"kind": "window"})
	term.sees("3 panes")
	p.call("create", e2e.Args{"kind": "window"})
	term.sees("4 panes", "mine-42")

	term.press("\x1d")
	term.sees("YOUR TURN")
	term.press("\x1d")
	term.sees("UNSEEN")
	runIn(window, "last")
	term.sees("LAST")
	term.detach()
	e2e.Equal(t, "the selected pane after the detach", named(), first)
}

func TestTheAgentCanSelectTheWindowInView(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	p.run("true")
	window := p.call("create", e2e.Args{"kind": "window"}).Pane
	term := p.watch(120, 30)
	p.call("run", e2e.Args{"target": window, "command": "echo seen-$((6*7))"})
	term.sees("seen-42")
	p.OK("arrange", e2e.Args{"action": "focus", "target": window})
	e2e.Equal(t, "the default pane", p.call("run", e2e.Args{"command": "true"}).Pane, window)
}
