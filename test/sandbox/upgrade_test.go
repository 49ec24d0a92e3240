//go:build linux && full

package sandbox_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const firstRelease = "e21ca33"

func buildFirstRelease(t *testing.T) string {
	t.Helper()
	dir := testenv.ShortDir(t)
	const script = `git archive --output "$1/source.tar" "$2" && cd "$1" && tar xf source.tar && go build -buildvcs=false -o tmux-mcp ./cmd/tmux-mcp`
	build := exec.Command("sh", "-c", script, "sh", dir, firstRelease)
	build.Dir = e2e.ModuleRoot(t)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s, which needs the repository's history: %v\n%s", firstRelease, err, output)
	}
	return filepath.Join(dir, "tmux-mcp")
}

func TestASandboxOfTheFirstReleaseIsRestartedOnceIdle(t *testing.T) {
	program := buildFirstRelease(t)
	env := newEnv(t, "TMUX_MCP_WORKSPACE_MODE=overlay")
	expect(t, env.Run("stop"), 0)
	old := env.Start(e2e.Program(program))
	checkUpgrade(t, env, old, func() { old.Stop() })
}
