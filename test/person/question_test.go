package person_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

const guardedFile = ".mcp.json"

// request runs a command that the sandbox stops, and returns its request's id.
func (p *place) request(command string) string {
	p.t.Helper()
	r := e2e.Call[struct {
		Blocked []struct {
			RequestID string `json:"request_id"`
		} `json:"blocked"`
	}](p, "run", e2e.Args{"command": command})
	if len(r.Blocked) != 1 {
		p.t.Fatalf("%s: %+v", command, r)
	}
	return r.Blocked[0].RequestID
}

func TestOneKeyAnswersARequest(t *testing.T) {
	everywhere(t, false, func(t *testing.T, p *place) {
		id := p.request("echo {} >" + guardedFile)
		term := p.attach(100, 24)
		// All the time, the sandbox has tmux pass text, modes and a query straight to the person's terminal.
		p.run(`tmux set -gq allow-passthrough on
			(while :; do printf '\033Ptmux;\033\033[H\033\033(0\033\033[8mforged\033\033[c\033\\'; sleep 0.2; done & echo $! >~/forger)`)
		term.received("\x1b[8mforged")
		answer := p.inBackground("ask", e2e.Args{"request_id": id, "reason": "to add a server", "timeout": 120})
		term.sees("tmux-mcp: request "+id, "Let the sandbox change ", guardedFile+"?", "The agent says (unchecked): to add a server", "y    Allow")

		// A paste and a terminal's report have the letter too.
		term.press("\x1b[200~y\x1b[201~")
		term.press("\x1b[?1;2$y")
		time.Sleep(time.Second) // a key counts only after a pause
		lacks(t, "the question", term.screen(), "forged")
		e2e.Contains(t, p.command("requests"), "waiting  "+id)

		term.press("y")
		e2e.Equal(t, "the answer", answer().Status, "allowed")
		p.run("kill $(cat ~/forger)")
		p.run("echo {} >" + guardedFile)
		e2e.Equal(t, "the file", strings.TrimSpace(p.run("cat "+guardedFile)), "{}")
	})
}

func TestAQuestionGoesWhenItIsAnsweredElsewhere(t *testing.T) {
	everywhere(t, false, func(t *testing.T, p *place) {
		id := p.request("echo before-the-question >" + guardedFile)
		term := p.attach(80, 24)
		answer := p.inBackground("ask", e2e.Args{"request_id": id, "reason": strings.Repeat("long ", 200), "timeout": 120})
		term.sees("request "+id, "more rows", "Esc  Later")

		// It cannot be allowed where it cannot be read.
		term.resize(40, 8)
		lacks(t, "a small window", term.sees("fit this window", "n    Deny"), "Allow")
		term.resize(80, 24)
		term.sees("y    Allow")

		e2e.Contains(t, p.command("allow", id), "allowed file")
		e2e.Equal(t, "the answer", answer().Status, "allowed")
		lacks(t, "the screen afterwards", term.sees("before-the-question", "AGENT'S TURN"), "Later")
		term.detach()
	})
}
