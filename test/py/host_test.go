package py_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// A host is an sshd on loopback, and the flags with which ssh reaches it.
type host struct {
	*sshtest.Server
	flags []string
	temp  string
}

func newHost(t *testing.T) host {
	t.Helper()
	h := host{Server: sshtest.Start(t, sshtest.Config{}), temp: testenv.ShortDir(t)}
	t.Cleanup(func() {
		sockets, _ := filepath.Glob(filepath.Join(h.Home, "tmux-*", "*"))
		for _, socket := range sockets {
			_ = exec.Command("tmux", "-S", socket, "kill-server").Run()
		}
	})
	h.flags = []string{"--tools=full", "--remote-tmp-dir", h.temp}
	for _, option := range h.Options {
		h.flags = append(h.flags, "--ssh-opt", option)
	}
	return h
}

func (h host) start(t *testing.T, env *e2e.Env, flags ...string) agent {
	t.Helper()
	return start(t, env, slices.Concat(h.flags, flags)...)
}

func TestTheHostTravelsWithTheCall(t *testing.T) {
	t.Parallel()
	h, env := newHost(t), newEnv(t)
	env.StartTmux("default")
	local := h.start(t, env)
	remote := local.on(h.Destination)
	e2e.Equal(t, "running, before any session", get[server](remote, "server_info", nil).Running, false)
	remote.call("create_session", args{"name": "deploy"})
	cmd := get[command](remote, "run_command", args{"target": "deploy:0.0", "command": "seq 100; echo $HOME; (exit 5)"})
	e2e.Equal(t, "the exit code", cmd.ExitCode, 5)
	e2e.Contains(t, cmd.Output, "100\n"+h.Home)
	e2e.Equal(t, "a line of remote history", get[search](remote, "search_pane", args{"target": "deploy:0.0", "pattern": "^1$"}).Total, 1)
	remote.call("send_keys", args{"keys": "echo \"it's $((6*7))\"", "enter": true})
	remote.shows("deploy", "it's 42")
	e2e.Equal(t, "the local session", get[session](local, "get_session", nil).Name, "main")
	e2e.Equal(t, "a local command", local.run("", "echo $HOME"), env.Home)

	e2e.Equal(t, "the command, asked for with no host", get[command](local, "wait_command", args{"command_id": cmd.ID}), cmd)
	e2e.Equal(t, "commands anywhere", len(get[[]command](local, "list_commands", nil)), 2)
	e2e.Equal(t, "commands on the host", get[[]command](remote, "list_commands", nil), []command{cmd})
	if files, _ := os.ReadDir(h.temp); len(files) == 0 {
		t.Error("--remote-tmp-dir was not used")
	}
	remote.call("kill_session", args{"target": "deploy"})
	remote.says("list_sessions", nil, "[]")
	e2e.Equal(t, "ssh connections", h.Connections(), 1)
}

func TestADefaultHost(t *testing.T) {
	t.Parallel()
	h, env := newHost(t), newEnv(t)
	// The port is given as the original's README gives it, which the original refuses.
	a := h.start(t, env, "--remote-host", h.Destination, "--ssh-opt", "-p", "--ssh-opt", strconv.Itoa(h.Port), "--allow-host", "staging-*", "-L", "ops")
	a.call("create_session", args{"name": "far"})
	e2e.Equal(t, "home", a.run("far", "echo $HOME"), h.Home)
	e2e.Equal(t, "the socket", get[server](a, "server_info", nil).Socket, "-L ops")

	env.Vars = append(env.Vars, "TMUX_MCP_REMOTE_HOST="+h.Destination)
	e2e.Equal(t, "the session, by the variable", get[session](h.start(t, env, "-L", "ops", "--ssh-opt=-4"), "get_session", nil).Name, "far")
}

func TestHostSockets(t *testing.T) {
	t.Parallel()
	h, env := newHost(t), newEnv(t)
	env.StartTmux("default")
	theirs := env.StartTmux("theirs")
	theirs.Run("rename-session", "theirs")
	a := h.start(t, env, "--host-socket", "elsewhere=x", "--host-socket", h.Destination[:2]+"*="+theirs.Socket)
	e2e.Equal(t, "the host's session", get[session](a.on(h.Destination), "get_session", nil).Name, "theirs")
	e2e.Equal(t, "its socket", get[server](a.on(h.Destination), "server_info", nil).Socket, "-S "+theirs.Socket)
	e2e.Equal(t, "the local session", get[session](a, "get_session", nil).Name, "main")

	env.Vars = append(env.Vars, "TMUX_MCP_HOST_SOCKETS=elsewhere=x,"+h.Destination+"=named")
	a = h.start(t, env, "--host-socket", h.Destination+"="+theirs.Socket).on(h.Destination)
	a.call("create_session", nil)
	if _, err := os.Stat(filepath.Join(h.Home, fmt.Sprint("tmux-", os.Getuid()), "named")); err != nil {
		t.Errorf("the variable did not win: %v", err)
	}
}

func TestAllowedHosts(t *testing.T) {
	t.Parallel()
	h, env := newHost(t), newEnv(t)
	refused := h.start(t, env, "--allow-host", "prod-*", "--allow-host", "staging-*")
	for _, tool := range refused.ToolNames() {
		if !slices.Contains([]string{"get_command_result", "wait_command", "cancel_command"}, tool) { // a command knows its own host
			in := args{"target": "x", "new_name": "x", "session_name": "x", "message": "x", "pattern": "x", "command": "true"}
			refused.on(h.Destination).hard(tool, in, "Host '"+h.Destination+"' is not in the allowed list:", "prod-*, staging-*")
		}
	}
	refused.says("list_sessions", nil, "[]")
	h.start(t, env).on("-V").hard("list_sessions", nil, "Host '-V'", "option")
	e2e.Equal(t, "ssh connections", h.Connections(), 0)

	env.Vars = append(env.Vars, "TMUX_MCP_ALLOWED_HOSTS=a,"+h.Destination)
	h.start(t, env, "--allow-host", "prod-*").on(h.Destination).says("list_sessions", nil, "[]")
}

func TestAProtectedHost(t *testing.T) {
	t.Parallel()
	h, env := newHost(t), newEnv(t)
	a := h.start(t, env, "--protect", "host:"+h.Destination[:2]+"*").on(h.Destination)
	h.Refuse(true)
	for _, tool := range []string{"run_command", "create_session", "send_keys", "move_window", "switch_client", "kill_pane"} {
		a.hard(tool, args{"target": "x", "session_name": "x", "to_session": "x", "command": "true"}, "Refusing to mutate", "host:"+h.Destination)
	}
	a.hard("list_sessions", nil, "ssh connection to '"+h.Destination+"' failed:")
	h.Refuse(false)
	a.says("list_sessions", nil, "[]")
}

func TestInASandbox(t *testing.T) {
	t.Parallel()
	h, env := newHost(t), newEnv(t, "TMUX_MCP_SANDBOX=auto")
	own := env.StartTmux("default")
	canary := env.Write(filepath.Join(env.Home, "canary"), "secret")
	a := h.start(t, env)
	a.says("list_sessions", nil, "[]")
	a.call("create_session", args{"name": "boxed"})
	e2e.Equal(t, "work in the workspace", a.run("boxed", "echo made > file; cat file"), "made")
	e2e.Equal(t, "the file outside", env.Read("file"), "made\n")
	for _, text := range []string{"cat " + canary, "cat " + filepath.Join(env.Dir, "commands.log"), "tmux -S " + own.Socket + " new-window"} {
		e2e.Equal(t, text, get[command](a, "run_command", args{"command": text}).Status, "failed")
	}
	e2e.Equal(t, "the user's own tmux", own.Run("list-windows", "-a", "-F", "#S"), "main")

	a.on(h.Destination).hard("create_session", nil, "Host '"+h.Destination+"' is not in the allowed list:", "outside the sandbox")
	e2e.Equal(t, "ssh connections", h.Connections(), 0)
	h.start(t, env, "--allow-host", h.Destination).on(h.Destination).says("list_sessions", nil, "[]")
	e2e.Equal(t, "the operator's own socket", get[session](h.start(t, env, "-S", own.Socket), "get_session", nil).Name, "main")
}
