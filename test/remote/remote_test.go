// Package remote_test drives a tmux behind a real sshd, through the built binary.
package remote_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type args = e2e.Args

type command struct {
	ID       string `json:"command_id"`
	Status   string
	ExitCode int `json:"exit_code"`
	Output   string
	Certain  bool
}

type text struct {
	Text    string
	Matched bool
}

// host is an sshd, and an environment whose ssh can reach it.
type host struct {
	*sshtest.Server
	env *e2e.Env
}

func newHost(t *testing.T) host {
	t.Helper()
	t.Parallel()
	sshd := sshtest.Start(t, sshtest.Config{})
	t.Cleanup(func() {
		sockets, _ := filepath.Glob(filepath.Join(sshd.Home, "tmux-*", "*"))
		for _, socket := range sockets {
			_ = exec.Command("tmux", "-S", socket, "kill-server").Run() //nolint:noctx // the test's context has ended
		}
	})
	env := e2e.NewEnv(t, "TMUX_MCP_SSH_OPTIONS="+strings.Join(sshd.Options, " "), "TMUX_MCP_REMOTE_TMP_DIR="+testenv.ShortDir(t))
	return host{sshd, env}
}

func (h host) startAsDefault() *e2e.Server {
	return h.env.Start(e2e.Vars("TMUX_MCP_SSH=" + h.Destination))
}

func expect(t *testing.T, got command, code int, output string) {
	t.Helper()
	if got.Status != "completed" || got.ExitCode != code || got.Output != output {
		t.Errorf("got %+v, want exit code %d and output %q", got, code, output)
	}
}

func TestEverythingWorksOverOneConnection(t *testing.T) {
	h := newHost(t)
	s := h.startAsDefault()
	expect(t, e2e.Call[command](s, "run", args{"command": "echo \"a!b\" $HOME\n(exit 3)"}), 3, "a!b "+h.Home+"\n")
	e2e.Contains(t, s.OK("show", args{}).JSON(), `"kind":"host"`, `"tier":"off"`, "not sandboxed", "ssh -t")

	asking := e2e.Call[command](s, "run", args{"command": "read -p 'Name? ' name; echo hello $name"})
	if asking.Status != "waiting_for_input" || asking.Certain {
		t.Errorf("got %+v, want the weaker signal of waiting", asking)
	}
	s.OK("send", args{"text": "Ada", "enter": true})
	expect(t, e2e.Call[command](s, "wait", args{"command_id": asking.ID}), 0, "Name? Ada\nhello Ada\n")

	long := e2e.Call[command](s, "run", args{"command": "seq 100000"})
	e2e.Contains(t, s.OK("search", args{"command_id": long.ID, "pattern": "54321"}).JSON(), `"text":"54321"`)
	e2e.Contains(t, e2e.Call[text](s, "read", args{}).Text, "100000")

	window := e2e.Call[struct{ Pane string }](s, "create", args{"kind": "window", "name": "it's #(x)"})
	e2e.Contains(t, s.OK("list", args{}).JSON(), `"window_name":"it's #(x)"`)
	sleeping := e2e.Call[command](s, "run", args{"command": "sh -c 'echo asleep; exec sleep 1000'", "target": window.Pane, "timeout": 0})
	s.OK("wait", args{"target": window.Pane, "pattern": "^asleep"})
	s.OK("cancel", args{"command_id": sleeping.ID})
	if got := e2e.Call[command](s, "wait", args{"command_id": sleeping.ID}); got.Status != "cancelled" || got.ExitCode != 130 {
		t.Errorf("got %+v, want it cancelled", got)
	}
	if h.Connections() != 1 {
		t.Errorf("%d connections were made", h.Connections())
	}

	s.Stop()
	testenv.Eventually(t, "the end of ssh", func() bool { return h.Open() == 0 })
}

func TestBufferFilesAreConfinedThere(t *testing.T) {
	h := newHost(t)
	canary := h.env.Write(filepath.Join(h.env.Dir, "canary"), "tweet")
	h.env.Write("it's.bin", "a\x00\xff\n")
	if os.Symlink(canary, filepath.Join(h.env.Workspace, "link")) != nil || syscall.Mkfifo(filepath.Join(h.env.Workspace, "fifo"), 0o600) != nil {
		t.Fatal("cannot lay out the workspace")
	}
	s := h.startAsDefault()
	s.OK("buffer", args{"action": "load", "name": "b", "path": "it's.bin"})
	s.OK("buffer", args{"action": "save", "name": "b", "path": "$(copy)"})
	for _, path := range []string{canary, "../canary", "link", "fifo"} {
		s.Fails("buffer", args{"action": "load", "name": "b", "path": path}, path)
		s.Fails("buffer", args{"action": "save", "name": "b", "path": path}, path)
	}
	if copied, left := h.env.Read("$(copy)"), h.env.Read(canary); copied != "a\x00\xff\n" || left != "tweet" {
		t.Errorf("the copy is %q, and the canary %q", copied, left)
	}
}

func TestAResultOutlivesTheConnectionAndThisProgram(t *testing.T) {
	h := newHost(t)
	s := h.startAsDefault()
	gated := func(gate string) string {
		cmd := e2e.Call[command](s, "run", args{"command": "echo before; until [ -e " + gate + " ]; do sleep 0.02; done; echo after; (exit 5)", "timeout": 0})
		s.OK("wait", args{"pattern": "^before"})
		return cmd.ID
	}
	finish := func(id string) {
		got := command{Status: "running"}
		testenv.Eventually(t, "the result", func() bool {
			got = e2e.Call[command](s, "wait", args{"command_id": id})
			return got.Status != "running" && got.Status != "waiting_for_input"
		})
		expect(t, got, 5, "before\nafter\n")
	}

	id := gated("first")
	h.Drop()
	h.env.Write("first", "")
	finish(id)

	id = gated("second")
	s.Kill()
	h.env.Write("second", "")
	s = h.startAsDefault()
	finish(id)
}

func TestAHostForOneCall(t *testing.T) {
	h := newHost(t)
	there := "ssh://" + h.Destination
	h.env.Start().Fails("list", args{"server": there}, "policy denied", "TMUX_MCP_ALLOWED_HOSTS")

	guarded := h.env.Start(e2e.Vars("TMUX_MCP_ALLOWED_HOSTS=*", "TMUX_MCP_PROTECTED_TARGETS=host:"+h.Destination))
	guarded.Fails("run", args{"server": there, "command": "true"}, "protected")
	guarded.Fails("list", args{"server": "ssh://-V"}, "begins with '-'")
	if h.Connections() != 0 {
		t.Errorf("%d connections were made for refused calls", h.Connections())
	}

	s := h.env.Start(e2e.Vars("TMUX_MCP_ALLOWED_HOSTS="+h.Destination, "TMUX_MCP_HOST_SOCKETS="+h.Destination+"=chosen"))
	got := e2e.Call[command](s, "run", args{"server": there, "command": `socket=${TMUX%%,*}; echo "${socket##*/}"`})
	expect(t, got, 0, "chosen\n")
	expect(t, e2e.Call[command](s, "wait", args{"command_id": got.ID}), 0, "chosen\n")
	e2e.Contains(t, guarded.OK("list", args{"server": there + "#chosen"}).JSON(), `"session":"workspace"`)
}

func TestADeadHostFailsWithTheReasonAndIsTriedAgain(t *testing.T) {
	h := newHost(t)
	h.Refuse(true)
	s := h.startAsDefault()
	s.Fails("run", args{"command": "true"}, h.Destination, "onnection")
	h.Refuse(false)
	expect(t, e2e.Call[command](s, "run", args{"command": "true"}), 0, "")
}

func TestTheAttachCommandHasTheOperatorsOptions(t *testing.T) {
	h := newHost(t)
	s := h.env.Start(e2e.Vars("TMUX_MCP_SSH=-o ServerAliveInterval=77 " + h.Destination))
	attach := e2e.Call[struct{ Attach string }](s, "show", args{}).Attach
	e2e.Contains(t, attach, append([]string{"ssh -t ", "ServerAliveInterval=77"}, h.Options...)...)
}
