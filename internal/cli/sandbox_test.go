//go:build linux

package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type listedSandbox struct{ Name, State, Tier, Workspace string }

func sandboxes(t *testing.T, env *e2e.Env) (boxes []listedSandbox) {
	t.Helper()
	out := env.Run("ls", "--json")
	expect(t, out, 0)
	for line := range strings.Lines(out.Stdout) {
		var box listedSandbox
		if err := json.Unmarshal([]byte(line), &box); err != nil {
			t.Fatal(err)
		}
		boxes = append(boxes, box)
	}
	return boxes
}

// namespacesEnv skips the test on a machine without the namespaces tier.
func namespacesEnv(t *testing.T, vars ...string) *e2e.Env {
	t.Helper()
	probe := e2e.NewEnv(t, "TMUX_MCP_SANDBOX=namespaces")
	if out := probe.Run("exec", "true"); out.Code != 0 {
		testenv.Skip(t, "no namespaces tier: %s", out.Stderr)
	}
	return e2e.NewEnv(t, vars...)
}

func TestExecLsAndStop(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	out := env.Run("exec", "printf", `[%s]\n`, "a b", "$HOME", "-h", "", "it's!")
	if want := "[a b]\n[$HOME]\n[-h]\n[]\n[it's!]\n"; out.Stdout != want || out.Code != 0 {
		t.Errorf("exec gave %+v", out)
	}
	expect(t, env.Run("exec", "--", "sh", "-c", "pwd; exit 7"), 7, env.Workspace)
	expect(t, env.Run("exec", "no-such-program"), 127, "no-such-program")
	expect(t, env.Run("log"), 0, "FAIL", "exit 7")

	boxes := sandboxes(t, env)
	if len(boxes) != 1 || boxes[0].State != "running" || boxes[0].Workspace != env.Workspace {
		t.Fatalf("sandboxes = %+v", boxes)
	}
	expect(t, env.Run("ls"), 0, "NAME", boxes[0].Name, boxes[0].Tier)
	expect(t, env.Run("__complete", "stop", ""), 0, boxes[0].Name)
	expect(t, env.Run("stop"), 0, "stopped "+boxes[0].Name)
	if boxes := sandboxes(t, env); len(boxes) > 0 {
		t.Errorf("after stop: %+v", boxes)
	}
}

func TestExecStreamsAndIsInterrupted(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	p := env.Spawn(e2e.Flags("exec", "sh", "-c", `trap 'echo > interrupted; exit 130' INT; sh -c 'echo early; exec sleep 600'`))
	if line := p.Lines().ReadLine(); string(line) != "early\n" {
		t.Errorf("first line = %q", line)
	}
	p.Signal(os.Interrupt)
	if code := p.Wait(); code != 130 {
		t.Errorf("exit code = %d", code)
	}
	testenv.Eventually(t, "the command to be interrupted", func() bool {
		_, err := os.Stat(filepath.Join(env.Workspace, "interrupted"))
		return err == nil
	})
}

func TestDiffAndApply(t *testing.T) {
	t.Parallel()
	env := namespacesEnv(t, "TMUX_MCP_WORKSPACE_MODE=overlay")
	env.Write("notes", "old\n")
	expect(t, env.Run("exec", "sh", "-c", `printf 'new\033[2K\n' > notes`), 0)
	expect(t, env.Run("diff"), 0, "-old\n", "+new\x1b[2K\n")

	terminal, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	onTerminal := env.Command(e2e.Flags("diff"))
	onTerminal.Stdout = tty
	if err := onTerminal.Run(); err != nil {
		t.Fatal(err)
	}
	tty.Close()
	var shown strings.Builder
	_, _ = terminal.WriteTo(&shown) // a closed pty ends with EIO
	e2e.Contains(t, shown.String(), `+new\x1b[2K`)

	expect(t, env.Run("stop", "--all"), 1, "--force")
	if got := env.Read("notes"); got != "old\n" {
		t.Errorf("before apply the file holds %q", got)
	}
	expect(t, env.Run("apply"), 0, "notes")
	if got := env.Read("notes"); got != "new\x1b[2K\n" {
		t.Errorf("after apply the file holds %q", got)
	}
	expect(t, env.Run("apply"), 0, "no changes")
	expect(t, env.Run("stop", "--all"), 0, "stopped")
}
