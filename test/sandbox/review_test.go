//go:build linux

package sandbox_test

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/e2e"
)

func TestReview(t *testing.T) {
	env := newEnv(t)
	for _, name := range []string{"agreed", "mine", "theirs"} {
		env.Write(name, "old\n")
	}
	s := env.Start()
	s.Fails("show", args{"kind": "changes"}, "TMUX_MCP_WORKSPACE_MODE=overlay")
	s.OK("create", args{"kind": "sandbox", "name": "draft", "workspace_mode": "overlay"})
	run(t, s, "draft", "echo new | tee agreed mine theirs")
	equal(t, "outside", env.Read("agreed"), "old\n")
	diff := e2e.Call[struct{ Text string }](s, "show", args{"kind": "changes", "server": "draft"}).Text
	e2e.Contains(t, diff, "--- a/agreed\n+++ b/agreed\n@@ -1,1 +1,1 @@\n-old\n+new\n")
	equal(t, "diff", env.Run("diff", "draft").Stdout, diff)

	s.Fails("kill", args{"kind": "sandbox", "server": "draft"}, "unapplied changes", "tmux-mcp apply draft")
	expect(t, env.Run("stop", "draft"), 1, "tmux-mcp diff draft", "--force")

	env.Write("mine", "the person's\n")
	env.Write("theirs", "the person's\n")
	expect(t, env.Run("apply", "draft"), 1, "mine, theirs", "--skip")
	equal(t, "after a refusal", env.Read("agreed"), "old\n")
	expect(t, env.Run("apply", "draft", "--skip", "./mine", "--overwrite", env.Workspace+"/theirs"), 0, "agreed\ntheirs\n")
	equal(t, "after applying", env.Read("agreed")+env.Read("mine")+env.Read("theirs"), "new\nthe person's\nnew\n")

	expect(t, env.Run("stop", "draft"), 1, "--force")
	expect(t, env.Run("stop", "--force", "draft"), 0, "stopped")
	equal(t, "after dropping the rest", env.Read("mine"), "the person's\n")
}

func TestHooksCanBeMadeWritable(t *testing.T) {
	env := newEnv(t)
	expect(t, env.Run("stop"), 0)
	env.Write(".mcp.json", "{}")
	expect(t, env.Run("exec", "touch", ".mcp.json"), 1, "Read-only")
	expect(t, env.Run("stop"), 0)
	expect(t, env.Run("exec", "--writable-hooks", "touch", ".mcp.json"), 0)
}
