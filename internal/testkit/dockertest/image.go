package dockertest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// Binary returns a static build of the program. It leaves out the tags of
// scripts/build, which would compile most packages a second time.
func Binary(t testing.TB) string {
	t.Helper()
	return e2e.Build(t, "./cmd/tmux-mcp", "-ldflags=-s -w -linkmode=external -extldflags=-static")
}

// Image returns the tag of what "tmux-mcp image" makes on scratch. The test
// binaries of all packages share it.
func Image(t testing.TB) string {
	t.Helper()
	Command(t) // skips before the build, not after
	binary := Binary(t)
	content, err := os.ReadFile(binary)
	if err != nil {
		t.Fatal(err)
	}
	build := sha256.Sum256(content)
	tag := fmt.Sprintf("tmux-mcp-test:%x", build[:6])
	lock := flock.New(filepath.Join(filepath.Dir(binary), "image.lock"))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if Docker(t, "images", "--quiet", tag) == "" {
		Assemble(t, "--tag", tag)
	}
	return tag
}

// Assemble runs "tmux-mcp image" with flags, and loads the result into the engine.
func Assemble(t testing.TB, flags ...string) {
	t.Helper()
	testenv.Need(t, "tmux")
	dir := testenv.ShortDir(t)
	archive := filepath.Join(dir, "image.tar")
	cmd := exec.Command(Binary(t), append([]string{"image", "--output", archive}, flags...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, "home")}
	Output(t, cmd)
	Docker(t, "load", "--quiet", "--input", archive)
}
