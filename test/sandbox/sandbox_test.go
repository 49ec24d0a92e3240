//go:build linux

// Package sandbox_test drives sandboxes through the built binary. What they
// confine is the subject of the suite in package sandbox.
package sandbox_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type args = e2e.Args

type result struct {
	CommandID             string `json:"command_id"`
	ExitCode              int    `json:"exit_code"`
	Status, Output, Limit string
	Notes                 []string
}

type report struct {
	Name, Tier, Network, Image string
	Mode                       string `json:"workspace_mode"`
	Gaps                       []string
	Limits                     limits
}

type limits struct {
	Memory, Pids int64
	CPUs         float64
	By           string
}

// newEnv skips the test on a machine that cannot give these settings.
func newEnv(t *testing.T, vars ...string) *e2e.Env {
	t.Helper()
	t.Parallel()
	env := e2e.NewEnv(t, append([]string{"TMUX_MCP_SANDBOX=namespaces"}, vars...)...)
	if out := env.Run("exec", "true"); strings.Contains(out.Stderr, "tier is unavailable") || strings.Contains(out.Stderr, "need a cgroup") {
		testenv.Skip(t, "%s", out.Stderr)
	}
	return env
}

// run runs a command to its end. An empty server is the default one.
func run(t *testing.T, s e2e.Caller, server, command string) result {
	t.Helper()
	call := args{"command": command, "timeout": testenv.Patience.Seconds()}
	if server != "" {
		call["server"] = server
	}
	r := e2e.Call[result](s, "run", call)
	if r.Output = strings.TrimSpace(r.Output); r.Status != "completed" {
		t.Fatalf("%s: %+v", command, r)
	}
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, out e2e.Outcome, code int, parts ...string) {
	t.Helper()
	if out.Code != code {
		t.Errorf("exit code %d, want %d: %+v", out.Code, code, out)
	}
	e2e.Contains(t, out.Stdout+out.Stderr, parts...)
}

// listed returns the names that `tmux-mcp ls` gives, but for the default sandbox's.
func listed(t *testing.T, env *e2e.Env) string {
	t.Helper()
	var names []string
	for line := range strings.Lines(env.Run("ls", "--json").Stdout) {
		var box report
		must(t, json.Unmarshal([]byte(line), &box))
		if !strings.HasPrefix(box.Name, filepath.Base(env.Workspace)+"-") {
			names = append(names, box.Name)
		}
	}
	return strings.Join(names, " ")
}

// processesWith returns the /proc directories of the processes with this in their environment.
func processesWith(variable string) []string {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	return slices.DeleteFunc(dirs, func(dir string) bool {
		environ, _ := os.ReadFile(dir + "/environ")
		return !strings.Contains(string(environ), variable+"\x00")
	})
}
