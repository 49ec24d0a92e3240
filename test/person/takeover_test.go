package person_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// forever is a timeout that outlasts the test, so that a wait has to be woken.
const forever = 3600

const login = `read -rs -p 'Password: ' secret; echo "${#secret} characters"`

func TestHandoffInTheMiddleOfACommand(t *testing.T) {
	everywhere(t, true, func(t *testing.T, p *place) {
		asking := p.prompt(login)
		asked := p.OK("handoff", e2e.Args{"message": "please log in", "timeout": 0.05})
		e2e.Contains(t, asked.Text, "waiting", "attach")
		p.Fails("send", e2e.Args{"text": "guess"}, "person", "please log in")

		term := p.attach(100, 30)
		term.sees("Password:", "The agent asks: please log in", "YOUR TURN", "Ctrl-] hand back")
		term.press("hunter2-canary\r")
		e2e.Contains(t, p.finish(asking), "14 characters")
		p.Fails("run", e2e.Args{"command": "true"}, "person")
		p.Fails("handoff", e2e.Args{"message": "never mind", "withdraw": true}, "taken")
		e2e.Equal(t, "wait", p.call("wait", e2e.Args{"handoff": true, "timeout": 0.05}).Status, "waiting")

		returned := p.inBackground("wait", e2e.Args{"handoff": true, "timeout": forever})
		term.press("half a line" + turnKey)
		e2e.Equal(t, "wait", returned().Status, "returned")
		lacks(t, "the screen", term.sees("AGENT'S TURN"), "YOUR TURN")
		e2e.Equal(t, "output", p.run("echo mine again"), "mine again")

		term.detach()
		p.Stop()
		e2e.Contains(t, onlyCast(t, p.casts).printed(), "14 characters")
		dir := p.casts
		if p.env != nil {
			dir = p.env.Dir
		}
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.Type().IsRegular() {
				data, _ := os.ReadFile(path)
				lacks(t, path, string(data), "hunter2")
			}
			return nil
		})
	})
}

func TestTakingAPaneUnasked(t *testing.T) {
	everywhere(t, false, func(t *testing.T, p *place) {
		p.run("true")
		term := p.attach(100, 30)
		term.press("\x1b[200~" + turnKey + "\x1b[201~\x15echo pasted-$((6*7))\r")
		term.sees("pasted-42")
		first := p.call("run", e2e.Args{"command": "until [ -e go ]; do sleep 0.05; done", "timeout": 0})
		queued := p.call("run", e2e.Args{"command": "echo queued-$((6*7))", "timeout": 0})
		term.sees("running until") // or it too would be left in the queue

		term.press(turnKey)
		term.sees("YOUR TURN")
		p.Fails("run", e2e.Args{"command": "true"}, "person", "wait")
		p.OK("create", e2e.Args{"kind": "session", "name": "other"})
		p.OK("run", e2e.Args{"target": "other", "command": "touch go"})
		p.finish(first)
		term.press("echo theirs-$((6*7))\r")
		term.sees("theirs-42")
		e2e.Equal(t, "the queued command", p.call("wait", e2e.Args{"command_id": queued.CommandID, "timeout": 0.2}).Status, "queued")

		term.detach()
		term.sees("The agent cannot use pane %0")
		p.Fails("run", e2e.Args{"command": "true"}, "person")
		p.attach(100, 30).press(turnKey)
		e2e.Equal(t, "the queued command", p.finish(queued), "queued-42")
	})
}

func TestEveryChangeToAHeldPaneIsRefused(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	asking := p.prompt("read -r _")
	beside := p.call("create", e2e.Args{"kind": "pane"}).Pane
	apart := p.call("create", e2e.Args{"kind": "window"}).Pane
	p.OK("create", e2e.Args{"kind": "session", "name": "other"})
	p.OK("buffer", e2e.Args{"action": "set", "name": "b", "text": "x"})
	p.OK("handoff", e2e.Args{"target": "%0", "message": "yours", "timeout": 0})

	type call struct {
		tool string
		args e2e.Args
	}
	for _, c := range []call{
		{"run", e2e.Args{"target": "%0", "command": "true"}},
		{"send", e2e.Args{"target": "%0", "keys": []string{"C-c"}}},
		{"cancel", e2e.Args{"command_id": asking.CommandID}},
		{"buffer", e2e.Args{"action": "paste", "name": "b", "target": "%0"}},
		{"reset", e2e.Args{"action": "clear", "target": "%0"}},
		{"reset", e2e.Args{"action": "respawn", "target": "%0"}},
		{"create", e2e.Args{"kind": "pane", "target": "%0"}},
		{"kill", e2e.Args{"kind": "pane", "target": "%0"}},
		{"kill", e2e.Args{"kind": "window", "target": beside}},
		{"kill", e2e.Args{"kind": "session", "target": apart}},
		{"kill", e2e.Args{"kind": "sandbox"}},
		{"arrange", e2e.Args{"action": "swap", "target": apart, "to": "%0"}},
		{"arrange", e2e.Args{"action": "join", "target": apart, "to": "%0"}},
		{"arrange", e2e.Args{"action": "break", "target": "%0"}},
		{"arrange", e2e.Args{"action": "focus", "target": beside}},
		{"arrange", e2e.Args{"action": "zoom", "target": beside}},
		{"arrange", e2e.Args{"action": "resize", "target": beside, "height": 5}},
		{"arrange", e2e.Args{"action": "layout", "target": beside, "layout": "even-horizontal"}},
		{"arrange", e2e.Args{"action": "synchronize", "target": beside, "enabled": true}},
	} {
		if r := p.Try(c.tool, c.args); !r.IsError || !strings.Contains(r.Text, "person") {
			t.Errorf("%s %v: %s", c.tool, c.args, r.Text)
		}
	}
	for _, c := range []call{
		{"read", e2e.Args{"target": "%0"}},
		{"run", e2e.Args{"target": beside, "command": "tmux set -p -t %0 @tmux-mcp-keys free"}},
		{"kill", e2e.Args{"kind": "window", "target": apart}},
		{"kill", e2e.Args{"kind": "session", "target": "other"}},
	} {
		p.OK(c.tool, c.args)
	}

	p.Kill()
	p.Server = p.env.Start()
	p.Fails("send", e2e.Args{"target": "%0", "enter": true}, "person")
	e2e.Equal(t, "handoff", p.call("handoff", e2e.Args{"target": "%0", "message": "nobody came", "withdraw": true}).Status, "returned")
	p.OK("send", e2e.Args{"target": "%0", "enter": true})
	p.finish(asking)
}

func TestInputDoesNotReachAHeldPaneThroughSynchronizing(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	p.run("true")
	beside := p.call("create", e2e.Args{"kind": "pane"}).Pane
	p.OK("arrange", e2e.Args{"action": "synchronize", "target": beside, "enabled": true})
	p.OK("handoff", e2e.Args{"target": "%0", "message": "yours", "timeout": 0})
	p.Fails("send", e2e.Args{"target": beside, "text": "x"}, "person")
}

func TestTheKeyLeadsToThePaneThatAsks(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	p.run("true")
	term := p.attach(80, 24)
	other := p.call("create", e2e.Args{"kind": "window"}).Pane
	message := strings.Repeat("Open the page and enter the code. ", 4) + "WXYZ-1234"
	returned := p.inBackground("handoff", e2e.Args{"target": other, "message": message, "timeout": forever})
	term.sees("in pane "+other, "WXYZ-1234", "Ctrl-] go to "+other)

	term.press(turnKey)
	term.sees("workspace "+other, "YOUR TURN")
	term.press("\x1b[24~")
	e2e.Equal(t, "handoff", returned().Status, "returned")
	term.sees("workspace %0", "Ctrl-] take over")
	r := p.call("run", e2e.Args{"target": "workspace", "command": "true"})
	e2e.Equal(t, "a command for the session", r.Pane+" "+r.Status, "%0 completed")
}

func TestAHoldEndsWithItsPane(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	p.run("true")
	p.OK("create", e2e.Args{"kind": "session", "name": "other"})
	p.OK("handoff", e2e.Args{"message": "yours", "timeout": 0})
	waiting := make(chan string, 1)
	go func() {
		r, err := p.Do(e2e.Context(t), &mcp.CallToolParams{Name: "wait", Arguments: e2e.Args{"target": "%0", "handoff": true, "timeout": forever}})
		if err != nil || !r.IsError {
			t.Errorf("waiting for a pane that closes: %v, %+v", err, r)
		}
		waiting <- r.Text
	}()
	p.Try("run", e2e.Args{"target": "other", "command": "sleep 0.2; tmux kill-server"})
	<-waiting
	e2e.Equal(t, "the new server's pane", p.call("run", e2e.Args{"command": "true"}).Pane, "%0")

	p.OK("handoff", e2e.Args{"message": "yours", "timeout": 0})
	p.env.Run("stop")
	e2e.Equal(t, "the new sandbox's pane", p.call("run", e2e.Args{"command": "true"}).Pane, "%0")
}

func TestARestartedServerHandsNothingBack(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, "TMUX_MCP_SANDBOX=off")
	tmux := env.StartTmux("own")
	agent := env.Start(e2e.Vars("TMUX_MCP_SOCKET=" + tmux.Socket))
	agent.OK("handoff", e2e.Args{"target": "%0", "message": "yours", "timeout": 0})
	answer := make(chan e2e.Result, 1)
	go func() {
		r, _ := agent.Do(e2e.Context(t), &mcp.CallToolParams{Name: "wait", Arguments: e2e.Args{"target": "%0", "handoff": true, "timeout": forever}})
		answer <- r
	}()
	tmux.Await("%0", "#{pane_pipe}", "1") // the wait follows the pane

	// The agent sees no moment without a server.
	agent.Signal(syscall.SIGSTOP)
	tmux.Run("kill-server")
	testenv.Eventually(t, "a new server", func() bool { return tmux.Try("new-session", "-d", "cat").Code == 0 })
	agent.Signal(syscall.SIGCONT)
	if r := <-answer; !r.IsError || !strings.Contains(r.Text, "closed during the person's turn") {
		t.Errorf("got %+v", r)
	}
}

func TestHandoffChecksItsMessage(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	p.Fails("handoff", e2e.Args{"message": " \n"}, "message")
	p.Fails("handoff", e2e.Args{"message": strings.Repeat("x", 5000)}, "2000")
	p.run("true")
	p.awaitReturn(e2e.Args{})
}
