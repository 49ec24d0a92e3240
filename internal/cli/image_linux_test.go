package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestImageGoesToAFileOrToStdout(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	for _, name := range []string{"sh", "tmux", "make"} {
		if err := os.Symlink(testenv.Need(t, name), filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	env := e2e.NewEnv(t, "PATH="+bin)
	toFile, toStdout := env.Run("image", "--tag", "mine:1", "--output", "image.tar"), env.Run("image", "--tag", "mine:1")
	if toFile.Code != 0 || !strings.HasPrefix(toFile.Stdout, "mine:1@sha256:") {
		t.Fatalf("outcome = %+v", toFile)
	}
	e2e.Contains(t, toFile.Stderr, "lacks these tools, since this machine does: bash, git, git-lfs, ssh, ssh-keygen, curl")
	if toStdout.Stdout != env.Read("image.tar") || toStdout.Stderr != toFile.Stderr+toFile.Stdout {
		t.Errorf("on stdout the image differs, with %q on stderr", toStdout.Stderr)
	}
}

func TestFailedImageKeepsTheEarlierFile(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	env.Write("image.tar", "earlier")
	for flags, want := range map[string]string{
		"--base ./absent.tar": "absent.tar: no such file",
		"--label novalue":     "KEY=VALUE",
		"--push":              "needs a --tag",
		"--output .":          "not a regular file",
	} {
		outcome := env.Run(strings.Fields("image --output image.tar " + flags)...)
		if outcome.Code == 0 || !strings.Contains(outcome.Stderr, want) {
			t.Errorf("%s: outcome = %+v, want %q", flags, outcome, want)
		}
	}
	if left, _ := os.ReadDir(env.Workspace); len(left) != 1 || env.Read("image.tar") != "earlier" {
		t.Errorf("the workspace holds %v", left)
	}
}
