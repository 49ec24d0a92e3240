// Package dockertest runs the project's image in tests.
//
//	workspace := dockertest.Workspace(t)
//	c := dockertest.Start(t, "--volume", workspace+":/workspace", dockertest.Image(t))
//	c.OK("run", e2e.Args{"command": "true"})
//	c.Exec("tmux-mcp", "ls")
//
// It uses the engine that TEST_DOCKER_HOST names, as .ci/with-engine sets
// it, and never the machine's default one. Without that, a test is skipped.
package dockertest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// Owner is the uid and gid of a [Workspace]. No image knows it.
const Owner = 4000

// Command returns a docker command for the tests' engine, not yet started.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	engine := os.Getenv("TEST_DOCKER_HOST")
	if engine == "" {
		testenv.Skip(t, "there is no Docker engine for tests: run them as root under .ci/with-engine")
	}
	cmd := exec.Command(testenv.Need(t, "docker"), args...)
	// An empty configuration keeps the user's contexts, proxies and credentials out.
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "DOCKER_HOST=" + engine, "DOCKER_CONFIG=" + testenv.ShortDir(t),
		"DOCKER_BUILDKIT=0", "TERM=xterm-256color",
	}
	return cmd
}

// Finish runs a command to its end, whatever its exit code.
func Finish(t testing.TB, cmd *exec.Cmd) e2e.Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return e2e.Outcome{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Output runs a command that must succeed, and returns its trimmed output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	outcome := Finish(t, cmd)
	if outcome.Code != 0 {
		t.Fatalf("%q exited with %d:\n%s%s", cmd.Args, outcome.Code, outcome.Stdout, outcome.Stderr)
	}
	return strings.TrimSpace(outcome.Stdout)
}

// Docker is [Output] for a docker command.
func Docker(t testing.TB, args ...string) string {
	t.Helper()
	return Output(t, Command(t, args...))
}

// Namespaces returns the flags of "docker run" that give the namespaces tier.
func Namespaces(t testing.TB) []string {
	return []string{
		"--security-opt", "seccomp=" + filepath.Join(e2e.ModuleRoot(t), "docker", "seccomp.json"),
		"--security-opt", "systempaths=unconfined",
		"--security-opt", "apparmor=unconfined",
	}
}

// Workspace returns an empty directory that belongs to [Owner].
func Workspace(t testing.TB) string {
	t.Helper()
	dir := testenv.ShortDir(t)
	if err := errors.Join(os.Chmod(dir, 0o755), os.Chown(dir, Owner, Owner)); err != nil {
		testenv.Skip(t, "only root can give a workspace away: %v", err)
	}
	return dir
}

// UniqueName returns a name for a container, an image or a volume.
func UniqueName() string { return "tmux-mcp-test-" + strings.ToLower(rand.Text()[:12]) }

// RunCommand returns "docker run --rm -i" with more arguments, and the name of
// the container, which the test's cleanup removes.
func RunCommand(t testing.TB, args ...string) (cmd *exec.Cmd, name string) {
	t.Helper()
	name = UniqueName()
	remove := Command(t, "rm", "--force", "--volumes", name)
	t.Cleanup(func() { _ = remove.Run() }) // it may be gone
	return Command(t, slices.Concat([]string{"run", "--rm", "-i", "--pull=never", "--name", name}, args)...), name
}

// A Container serves MCP through "docker run -i". Its process is the docker client.
type Container struct {
	*e2e.Server
	Name string

	t testing.TB
}

// Start starts a container and connects to it. args are what follows
// "docker run --rm -i": flags, the image, and the program's own arguments.
func Start(t testing.TB, args ...string) *Container {
	t.Helper()
	cmd, name := RunCommand(t, args...)
	return &Container{e2e.StartCommand(t, cmd), name, t}
}

// Exec runs a command in the container, which must succeed, and returns its
// trimmed output.
func (c *Container) Exec(argv ...string) string {
	c.t.Helper()
	return Docker(c.t, append([]string{"exec", c.Name}, argv...)...)
}

// Exists reports whether the engine still has the container.
func (c *Container) Exists() bool {
	c.t.Helper()
	return Docker(c.t, "ps", "--all", "--quiet", "--filter", "name="+c.Name) != ""
}
