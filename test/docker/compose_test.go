//go:build full && linux

package docker

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var ciAgent = once(func(t testing.TB) string { return buildDockerfile(t, "--target", "ci-agent") })

// A stack is compose.yaml under a name of its own. The test's cleanup takes it down.
type stack struct {
	t                        *testing.T
	name, project, artifacts string
	env                      []string
}

func newStack(t *testing.T) stack { return newStackOf(t, fromDockerfile(t), ciAgent(t)) }

func newStackOf(t *testing.T, image, agentImage string) stack {
	s := stack{t: t, name: dockertest.UniqueName(), env: dockertest.Command(t).Env, project: project(t), artifacts: dockertest.Workspace(t)}
	testenv.Need(t, "docker-compose")
	s.env = append(s.env, "IMAGE="+image, "AGENT_IMAGE="+agentImage, "PROJECT="+s.project, "ARTIFACTS="+s.artifacts,
		fmt.Sprintf("RUN_AS=%d:%[1]d", dockertest.Owner), "CPUS=1")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(dockertest.Finish(t, s.command("logs")).Stdout)
		}
		dockertest.Output(t, s.command("down", "--volumes", "--remove-orphans"))
	})
	return s
}

func (s stack) command(args ...string) *exec.Cmd {
	cmd := exec.Command("docker-compose", append([]string{"--project-name", s.name}, args...)...)
	cmd.Dir, cmd.Env = e2e.ModuleRoot(s.t), s.env
	return cmd
}

// saved returns the last run's artifacts that match a pattern, joined.
func (s stack) saved(pattern string) string {
	runs, _ := filepath.Glob(filepath.Join(s.artifacts, "*"))
	if len(runs) == 0 {
		s.t.Fatal("there are no artifacts")
	}
	paths, _ := filepath.Glob(filepath.Join(runs[len(runs)-1], pattern))
	var joined []byte
	for _, path := range paths {
		joined = append(joined, read(s.t, path)...)
	}
	return string(joined)
}

func TestCIAgentExitsWithTheTestsCode(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	runAgent := func(code int, verdict string) {
		outcome := dockertest.Finish(t, s.command("run", "--rm", "ci-agent", "make -B test"))
		if outcome.Code != code {
			t.Fatalf("outcome = %+v, want exit code %d", outcome, code)
		}
		e2e.Contains(t, outcome.Stdout, "in the namespaces tier", verdict)
		e2e.Contains(t, s.saved("commands.log"), "make -B test")
		e2e.Contains(t, s.saved("report.html"), fmt.Sprintf("<b>exit %d</b><code>make -B test", code), verdict)
		e2e.Contains(t, s.saved("recordings/*.cast"), verdict)
	}
	runAgent(2, "FAIL: sum(2, 3) = -1")
	source := filepath.Join(s.project, "sum.c")
	check(t, os.WriteFile(source, bytes.Replace(read(t, source), []byte("a - b"), []byte("a + b"), 1), 0o644))
	runAgent(0, "PASS: sum(2, 3) = 5")

	service := dockertest.Output(t, s.command("ps", "--quiet", "service"))
	got := dockertest.Docker(t, "inspect", "--format",
		"{{.State.Health.Status}} {{with .HostConfig}}{{.ReadonlyRootfs}} {{.CapDrop}} {{.Privileged}} {{.Memory}} {{.PidsLimit}}{{end}}", service)
	if want := "healthy true [ALL] false 4294967296 4096"; got != want {
		t.Errorf("the service is %q, want %q", got, want)
	}
	hidden := "! test -e /run/tmux-mcp/mcp.sock && ! test -e /var/log/tmux-mcp/commands.log"
	dockertest.Output(t, s.command("run", "--rm", "ci-agent", hidden))
}

func TestComposeRunIsAnMCPCommand(t *testing.T) {
	t.Parallel()
	server := e2e.StartCommand(t, newStack(t).command("run", "--rm", "-i", "tmux-mcp"))
	run(server, "make test").want(t, 2, "FAIL")
	run(server, "whoami").want(t, 0) // under a read-only root, the sandbox names the user
	wantTier(t, server, "namespaces")
	if code := server.Stop(); code != 0 {
		t.Errorf("exit code = %d", code)
	}
}

func TestComposeTakesSecretFiles(t *testing.T) {
	t.Parallel()
	s, f := newStack(t), newSecretFixture(t)
	override := filepath.Join(f.dir, "compose.override.yaml")
	check(t, os.WriteFile(override, fmt.Appendf(nil, `
services:
  tmux-mcp:
    image: %s
    environment: {TMUX_MCP_SECRETS: "%s", BY_VARIABLE: %s, SSL_CERT_FILE: /etc/mock.pem}
    volumes: ["%[4]s/ca.pem:/etc/mock.pem"]
    secrets: [by_file]
secrets:
  by_file: {file: %[4]s/token}
`, withCurl(t), secretsSetting, f.variable, f.dir), 0o644))
	name := dockertest.UniqueName()
	f.use(t, e2e.StartCommand(t, s.command("-f", "compose.yaml", "-f", override, "run", "--rm", "-i", "--name", name, "tmux-mcp")), name)
}

func TestInstallInTheComposeStack(t *testing.T) {
	t.Parallel()
	client := e2e.Build(t, "./examples/ci-agent", "-ldflags=-s -w -linkmode=external -extldflags=-static")
	s := newStackOf(t, installable(t), extend(t, installable(t), "COPY ci-agent /\nENTRYPOINT [\"/ci-agent\"]", files{"/ci-agent": read(t, client)}))
	s.project = copyGreeter(t, dockertest.Workspace(t), dockertest.Owner)
	s.env = append(s.env, "PROJECT="+s.project)
	dockertest.Output(t, s.command("create", "service"))
	serveRepository(t, s.name+"_default")

	server := e2e.StartCommand(t, s.command("run", "--rm", "-i", "tmux-mcp"))
	a := newAgent(t, server.Client)
	a.greeterJob()
	a.installAndRemove()
	server.Stop()

	runAgent := func(command string) string {
		return dockertest.Output(t, s.command("run", "--rm", "ci-agent", command))
	}
	s.env = append(s.env, "PACKAGES=libgreet-dev")
	e2e.Contains(t, runAgent("make -B test && "+a.install+" hello"), "PASS: greeted")
	dockertest.Output(t, s.command("rm", "--stop", "--force", "service"))
	e2e.Contains(t, runAgent("hello"), "hello runs")
}
