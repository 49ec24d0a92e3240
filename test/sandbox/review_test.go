//go:build linux

package sandbox_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestReview(t *testing.T) {
	env := newEnv(t)
	for _, name := range []string{"agreed", "mine", "theirs"} {
		env.Write(name, "old\n")
	}
	s := env.Start()
	s.OK("create", args{"kind": "sandbox", "name": "draft", "workspace_mode": "overlay"})
	run(t, s, "draft", "echo new | tee agreed mine theirs")
	e2e.Equal(t, "outside", env.Read("agreed"), "old\n")
	diff := e2e.Call[struct{ Text string }](s, "show", args{"kind": "changes", "server": "draft"}).Text
	e2e.Contains(t, diff, "--- a/agreed\n+++ b/agreed\n@@ -1,1 +1,1 @@\n-old\n+new\n")
	e2e.Equal(t, "diff", env.Run("diff", "draft").Stdout, diff)

	s.Fails("kill", args{"kind": "sandbox", "server": "draft"}, "unapplied changes", "tmux-mcp apply draft")
	expect(t, env.Run("stop", "draft"), 1, "tmux-mcp diff draft", "--force")

	env.Write("mine", "the person's\n")
	env.Write("theirs", "the person's\n")
	expect(t, env.Run("apply", "draft"), 1, "mine, theirs", "--skip")
	e2e.Equal(t, "after a refusal", env.Read("agreed"), "old\n")
	expect(t, env.Run("apply", "draft", "--skip", "./mine", "--overwrite", env.Workspace+"/theirs"), 0, "agreed\ntheirs\n")
	e2e.Equal(t, "after applying", env.Read("agreed")+env.Read("mine")+env.Read("theirs"), "new\nthe person's\nnew\n")

	expect(t, env.Run("stop", "draft"), 1, "--force")
	expect(t, env.Run("stop", "--force", "draft"), 0, "stopped")
	e2e.Equal(t, "after dropping the rest", env.Read("mine"), "the person's\n")
}

func TestEveryFileThatConfigNamesIsGuarded(t *testing.T) {
	env := newEnv(t)
	expect(t, env.Run("stop"), 0)
	var files []string
	for _, client := range clientconfig.Clients() {
		if file, _, ok := strings.Cut(client.File, " in the project"); ok {
			env.Write(filepath.Join(filepath.Dir(file), "other"), "")
			files = append(files, file)
		}
	}
	out := env.Run(append([]string{"exec", "touch"}, files...)...)
	e2e.Equal(t, "refusals in "+out.Stdout, strings.Count(out.Stdout, "Permission denied"), max(len(files), 1))
}

// The sandbox could repoint such a link, and so choose what is mounted or written next time.
func TestNoSettingLeadsThroughALinkInTheWorkspace(t *testing.T) {
	env := newEnv(t)
	expect(t, env.Run("stop"), 0)
	outside := filepath.Dir(env.Write(filepath.Join(env.Dir, "outside", "empty.toml"), ""))
	must(t, os.Symlink(outside, filepath.Join(env.Workspace, "link")))
	for _, flag := range []string{"--mounts=link:ro", "--record=link", "--command-log=link/log", "--state-dir=link/state", "--config=link/empty.toml"} {
		expect(t, env.Run("exec", flag, "true"), 125, "a link that the sandbox could point elsewhere")
	}
	elsewhere := filepath.Join(env.Dir, "link")
	must(t, os.Symlink(outside, elsewhere))
	expect(t, env.Run("exec", "--mounts", elsewhere, "ls", outside), 0, "empty.toml")
}
