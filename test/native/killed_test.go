package native_test

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// tmux keeps a control client until its output is written, even if nobody can read it,
// and a server that is told to exit waits for that client and refuses all others.
func TestBeingKilledBeforeTmuxAnswersLeavesNoClient(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"sandbox", "local", "ssh"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			env := e2e.NewEnv(t)
			socket, hungUp := "", func() bool { return true }
			if host != "sandbox" {
				socket = env.StartTmux("own").Socket
				env.Vars = append(env.Vars, "TMUX_MCP_SOCKET="+socket)
			}
			if host == "ssh" {
				sshd := sshtest.Start(t, sshtest.Config{})
				env.Vars = append(env.Vars, "TMUX_MCP_SSH="+sshd.Connection(), "TMUX_MCP_REMOTE_TMP_DIR="+testenv.ShortDir(t))
				hungUp = func() bool { return sshd.Open() == 0 }
			}
			s := env.Start()
			s.OK("run", e2e.Args{"command": "true"})
			server, client := tmuxProcess(t, env, socket, "tmux: server"), tmuxProcess(t, env, socket, "tmux: client")

			_ = syscall.Kill(server, syscall.SIGSTOP)
			defer func() { _ = syscall.Kill(server, syscall.SIGCONT) }()
			env.Write(fmt.Sprintf("/proc/%d/fd/0", client), "display-message -p unread\n")
			s.Kill()
			testenv.Eventually(t, "the connection to end", hungUp)
			_ = syscall.Kill(server, syscall.SIGCONT)

			testenv.Eventually(t, "the control client to end", func() bool {
				p, found := procfs.Find(client)
				return !found || p.State == 'Z'
			})
			env.Start().OK("run", e2e.Args{"command": "true"})
			e2e.Equal(t, "the server", tmuxProcess(t, env, socket, "tmux: server"), server)
		})
	}
}

// tmuxProcess returns the test's only process of this name.
func tmuxProcess(t *testing.T, env *e2e.Env, socket, name string) int {
	t.Helper()
	var found procfs.Table
	testenv.Eventually(t, "one "+name, func() bool {
		found = slices.DeleteFunc(procfs.All(), func(p procfs.Process) bool {
			if p.Name != name {
				return true
			}
			dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.PID))
			return dir != env.Workspace && (socket == "" || !slices.Contains(p.Args(), socket))
		})
		return len(found) == 1
	})
	return found[0].PID
}
