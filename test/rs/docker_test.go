//go:build linux

package rs_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestDockerWithSessionsInside(t *testing.T) {
	t.Parallel()
	image, workspace := dockertest.Image(t), dockertest.Workspace(t)
	e2e.Contains(t, dockertest.Docker(t, "run", "--rm", "-e", dialect, image, "--version"), "tmux-mcp")

	container := dockertest.Start(t, "-e", dialect, "-v", workspace+":/workspace", image)
	a := agent{Client: container.Client, t: t}
	id, dir := a.firstTask()
	e2e.Equal(t, "pwd", dir, "/workspace")
	e2e.Contains(t, a.Resource("tmux://server/info"), `"sandbox": "`)
	a.run(id, "echo made >file")
	made, _ := os.ReadFile(filepath.Join(workspace, "file"))
	e2e.Equal(t, "the file on the host", string(made), "made\n")

	person := dockertest.Command(t, "exec", "-it", container.Name, "tmux", "attach", "-t", "workspace")
	terminal, err := pty.StartWithSize(person, &pty.Winsize{Rows: 30, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = person.Process.Kill()
		_ = person.Wait()
		_ = terminal.Close()
	})
	var seen strings.Builder
	a.run(id, "echo for the per''son")
	deadline := time.AfterFunc(testenv.Patience, func() { _ = person.Process.Kill() })
	defer deadline.Stop()
	for !strings.Contains(seen.String(), "for the person") {
		if _, err := io.CopyN(&seen, terminal, 1); err != nil {
			t.Fatalf("the person saw %q: %v", seen.String(), err)
		}
	}
	e2e.Equal(t, "attached", a.sessions()[0].Attached, true)
}

func TestDockerWithTheHostsSocket(t *testing.T) {
	t.Parallel()
	image := dockertest.Image(t)
	env := e2e.NewEnv(t).Unprivileged()
	tmux := env.StartTmux("agent")
	info, err := os.Stat(tmux.Socket)
	if err != nil {
		t.Fatal(err)
	}
	owner := info.Sys().(*syscall.Stat_t)
	container := dockertest.Start(t, "-e", dialect, "-v", tmux.Socket+":"+tmux.Socket, "--user", fmt.Sprint(owner.Uid, ":", owner.Gid),
		image, "--socket", tmux.Socket)
	a := agent{Client: container.Client, t: t}
	e2e.Equal(t, "the host's sessions", a.sessions(), []session{{"$0", "main", false, 1}})

	onHost := env.Write("only-here", "on the host")
	for _, id := range []string{"%0", a.split("%0"), a.newSession("new")} {
		e2e.Equal(t, "a file that the container lacks", a.run(id, "cat "+onHost), "on the host")
		s := a.await(a.execute(id, "seq 3000\n(exit 5)").CommandID)
		e2e.Equal(t, "the result", []any{s.Output, s.ExitCode}, []any{numbers(1, 3000), new(5)})
	}
	e2e.Equal(t, "the sessions on the host", tmux.Run("list-sessions", "-F", "#S"), "main\nnew")

	large := strings.Repeat("0123456789", 20000)
	a.setBuffer("b", large)
	e2e.Equal(t, "the host's buffer", tmux.Run("show-buffer", "-b", "b"), large)
	a.says("show-buffer", args{"name": "b", "offsetBytes": len(large) - 3}, "789")
}
