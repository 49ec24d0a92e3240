//go:build linux && full

package credentials

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestWithAnImageAsRoot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{tier: "namespaces", transport: "ssh"},
		sshSigning+"git config --global user.signingKey ~/.ssh/key; git remote add web $HTTPS_URL/app.git", "TMUX_MCP_GIT=push")
	image := w.Dir + "/image.tar"
	if out := w.RunCommand(w.Command(e2e.Program(dockertest.Binary(t)), e2e.Flags("image", "--output", image))); out.Code != 0 {
		t.Fatal(out.Stderr)
	}
	w.Vars = append(w.Vars, "TMUX_MCP_IMAGE="+image)
	head := w.works("test -e /usr/libexec/tmux-mcp/image; git fetch -q --all; git submodule status; " +
		commit + "ssh; git push -q origin; " + commit + "https; git push -q web; git rev-parse HEAD")
	e2e.Equal(t, "main", w.mainOnForge(), head)
	w.outside("git verify-commit HEAD")
}

func TestASubmoduleOfTheUsersOwnBranch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{tier: "landlock", transport: "https"},
		"git config -f .gitmodules submodule.a.path a; git config -f .gitmodules submodule.a.url ../secret.git; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),a")
	e2e.Equal(t, "the submodule's file", w.works("git submodule -q update --init; cat a/file"), "first")
	w.fails("git -C a push origin HEAD:refs/heads/new", "is not set to push there")
}

func TestARemoteAppliedFromAnOverlay(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{tier: "namespaces", transport: "https"}, "", "TMUX_MCP_WORKSPACE_MODE=overlay")
	w.works("git remote add mine ${URL}secret.git; git fetch -q origin")
	if out := w.Run("apply"); out.Code != 0 {
		t.Fatalf("apply: %s", out.Stderr)
	}
	e2e.Contains(t, w.Read(".git/config"), "secret.git")
	w.isOutOfReach("mine")
}
