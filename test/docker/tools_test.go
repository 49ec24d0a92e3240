//go:build linux

package docker

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestEverydayToolsAndVolumeWarnings(t *testing.T) {
	t.Parallel()
	image := dockertest.Image(t)
	warnsOnce := func(box *dockertest.Container, warning string) {
		t.Helper()
		e2e.Contains(t, box.Session.InitializeResult().Instructions, warning)
		e2e.Contains(t, box.OK("run", e2e.Args{"command": "true"}).Text, warning)
		if second := box.OK("run", e2e.Args{"command": "true"}).Text; strings.Contains(second, warning) {
			t.Errorf("the second result has the warning too: %s", second)
		}
	}
	warnsOnce(start(t, image, filepath.Join(dockertest.Workspace(t), "mistyped")), "Only root can remove")
	box := dockertest.Start(t, "--network=none", image)
	warnsOnce(box, "nothing will be kept")

	run(box, `printf 'all:\n\t@echo made\n' >Makefile && tar czf a.tgz Makefile && zcat a.tgz | tar -t && make && curl -V && ps -o comm= $$`).
		want(t, 0, "Makefile\nmade", "https", "bash")
	run(box, "git init -q && ls .git/hooks && git submodule status").want(t, 0, "pre-commit.sample")
	// Unlike mv, ln has no other way if Landlock refuses to cross directories.
	run(box, "mkdir ~/a ~/b && touch ~/a/file && ln ~/a/file ~/b").want(t, 0)
	// Only git's HTTPS transport gets as far as the closed port.
	run(box, "git ls-remote https://127.0.0.1:1/project").want(t, 128, "unable to access", "port 1")
}
