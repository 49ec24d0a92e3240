package native_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestEachLiveClientHasItsOwnShell(t *testing.T) {
	a := start(t)
	b := startIn(t, a.env)
	first := a.run("mkdir a; cd a; WHO=a", 0)
	e2e.Equal(t, "what the second client inherits", b.run(`echo "$WHO${PWD##*/a}"; WHO=b`, 0).Output, a.env.Workspace+"\n")
	e2e.Equal(t, "the second client's session", b.format("", "#S"), "workspace-2")
	e2e.Equal(t, "a shell that is named", b.run("echo $WHO; cd ..", 0, args{"target": first.Pane}).Output, "a\n")

	server, release := a.blocked("true")
	b.OK("send", args{"keys": []string{"C-c"}})
	e2e.Contains(t, e2e.Call[page](startIn(t, a.env, e2e.Vars("TMUX_MCP_TOOLS=read")), "read", args{}).Text, "started")
	release()
	a.wait(server.ID, 0)

	b.create(args{"kind": "window", "name": "extra"})
	b.OK("kill", args{"kind": "window", "name": "extra"})
	b.Kill()
	e2e.Equal(t, "the second client's shell after a restart", startIn(t, a.env).run("echo $WHO", 0).Output, "b\n")
	a.Kill()
	e2e.Equal(t, "the first client's", startIn(t, a.env).run("echo $WHO", 0).Output, "a\n")
}

func TestClientsShareAShellIfThePolicyAllowsNoOther(t *testing.T) {
	a := start(t, "TMUX_MCP_ALLOWED_SESSIONS=workspace")
	first, second := a.run("true", 0), startIn(t, a.env).run("true", 0)
	e2e.Equal(t, "the second client's pane", second.Pane, first.Pane)
	e2e.Contains(t, lines(second.Warnings), "Another client", "allowed sessions")
}

func TestARunBehindAServerReturnsAtOnce(t *testing.T) {
	a := start(t)
	testenv.Need(t, "python3")
	a.env.Write("serve.py", `import os, socket, time
while not os.path.exists("listen"): time.sleep(0.02)
s = socket.create_server(("127.0.0.1", 0))
print("port", s.getsockname()[1], flush=True)
time.sleep(1000)`)
	server := e2e.Call[command](a, "run", args{"command": "sh -c 'python3 serve.py; true'", "timeout": 0})
	// The server starts to listen while the call waits.
	go func() {
		testenv.Eventually(t, "a queued command", func() bool { return strings.Contains(a.OK("list", args{"kind": "commands"}).Text, "echo behind") })
		a.env.Write("listen", "")
	}()
	queued := e2e.Call[command](a, "run", args{"command": "echo behind", "timeout": 3600})
	port := strings.TrimSpace(e2e.Call[page](a, "wait", args{"command_id": server.ID, "pattern": `port \d+\n`}).Text)
	e2e.Equal(t, "its status", []string{queued.Status, queued.Behind}, []string{"queued", server.ID})
	e2e.Contains(t, lines(queued.Notes), "listens on "+port, "create a window")
	a.OK("cancel", args{"command_id": server.ID})
	a.wait(queued.ID, 0)
}

func TestAServerInTheBackgroundEndsNoWait(t *testing.T) {
	a := start(t)
	testenv.Need(t, "python3")
	a.run(`python3 -c 'import socket, time; s = socket.create_server(("127.0.0.1", 0)); time.sleep(1000)' &`, 0)
	testenv.Eventually(t, "the port", func() bool { return strings.Contains(a.OK("list", args{"kind": "ports"}).Text, "port=") })
	a.blocked("true")
	queued := e2e.Call[command](a, "run", args{"command": "true", "timeout": 0.5})
	e2e.Equal(t, "its status, and a note on a port", []any{queued.Status, strings.Contains(lines(queued.Notes), "port")}, []any{"queued", false})
}

func TestALoneClientKeepsTheUsualSession(t *testing.T) {
	a := start(t)
	a.run("true", 0)
	a.OK("kill", args{"kind": "sandbox"})
	e2e.Equal(t, "its session in a new sandbox", a.run("tmux display -p '#S'", 0).Output, "workspace\n")
	e2e.Equal(t, "the code of restart", a.env.Run("restart").Code, 0)
	e2e.Equal(t, "its session after a restart", a.run("tmux display -p '#S'", 0).Output, "workspace\n")
}
