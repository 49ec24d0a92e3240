//go:build linux

package docker

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestCallReturnsThoughTmuxsChildKeepsItsPipes(t *testing.T) {
	t.Parallel()
	for _, tier := range []string{"landlock", "off"} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			image, dir := dockertest.Image(t), dockertest.Workspace(t)
			const standIn = "#!/bin/sh\n[ \"$1\" = -V ] && exec echo tmux 3.3a\nsleep 600 &\necho broken stand-in >&2\nexit 1\n"
			e2e.WriteProgram(t, filepath.Join(dir, "tmux"), standIn)
			box := dockertest.Start(t, "--volume", dir+":/opt/stand-in:ro",
				"--env", "TMUX_MCP_TMUX=/opt/stand-in/tmux", "--env", "TMUX_MCP_SANDBOX="+tier, image)
			box.Fails("run", e2e.Args{"command": "true"}, "broken stand-in")
		})
	}
}

// TestSSHEndsWithTheServer needs no engine: a container's end would hide a leak.
func TestSSHEndsWithTheServer(t *testing.T) {
	t.Parallel()
	sshd := sshtest.Start(t, sshtest.Config{})
	socket := filepath.Join(sshd.Home, "tmux.sock")
	t.Cleanup(func() { _ = exec.Command("tmux", "-S", socket, "kill-server").Run() })
	server := e2e.NewEnv(t, "TMUX_MCP_SSH="+sshd.Connection(), "TMUX_MCP_SOCKET="+socket, "TMUX_MCP_REMOTE_TMP_DIR="+sshd.Home).Start()
	run(server, "echo $HOME").want(t, 0, sshd.Home)
	clients := func() (count int) {
		paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range paths {
			if argv, _ := os.ReadFile(path); bytes.Contains(argv, []byte(sshd.Options[1])) {
				count++
			}
		}
		return count
	}
	if clients() == 0 || sshd.Open() == 0 {
		t.Fatal("no ssh runs while the server does")
	}
	if code := server.Stop(); code != 0 {
		t.Errorf("exit code = %d", code)
	}
	testenv.Eventually(t, "every ssh to end", func() bool { return clients() == 0 && sshd.Open() == 0 })
}
