//go:build linux

// Package setup_test follows what doctor and config tell a user of Docker to do.
package setup_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func TestDoctorsFixGivesNamespaces(t *testing.T) {
	t.Parallel()
	doctor := func(flags ...string) string {
		cmd, _ := dockertest.RunCommand(t, append(flags, dockertest.Image(t), "doctor")...)
		return dockertest.Output(t, cmd)
	}
	e2e.Contains(t, doctor(), "warn  namespaces", "seccomp=docker/seccomp.json", "systempaths=unconfined", "ok    shell", "ok    locale", "docker run --memory")
	e2e.Contains(t, doctor(dockertest.Namespaces(t)...), "ok    tier        namespaces")
}

// entry returns the arguments of docker in the entry for a project, in the namespaces tier.
func entry(t *testing.T, env *e2e.Env, project string, flags ...string) []string {
	t.Helper()
	out := env.Run(append([]string{
		"config", "cursor", "--docker=" + dockertest.Image(t), "--workspace", project,
		"--seccomp", filepath.Join(e2e.ModuleRoot(t), "docker", "seccomp.json"),
	}, flags...)...)
	var file struct {
		Servers map[string]clientconfig.Launch `json:"mcpServers"`
	}
	if err := json.Unmarshal([]byte(out.Stdout), &file); err != nil {
		t.Fatal(err, out.Stderr)
	}
	removeVolume := dockertest.Command(t, "volume", "rm", "tmux-mcp-"+sandbox.DefaultName(project))
	t.Cleanup(func() { _ = removeVolume.Run() }) // the engine is removed anyway
	return file.Servers["tmux"].Args
}

func TestEntryStartsTheContainer(t *testing.T) {
	t.Parallel()
	project := dockertest.Workspace(t)
	env := e2e.NewEnv(t)
	env.Write(filepath.Join(project, "marker"), "in the project")
	args := entry(t, env, project, "--network", "none", "--config", env.Write(filepath.Join(env.Dir, "policy.toml"), `tools = "deny:kill"`))
	s := e2e.StartCommand(t, dockertest.Command(t, args...))
	e2e.Contains(t, s.OK("run", e2e.Args{"command": "cat marker"}).Text, "in the project")
	e2e.Contains(t, s.OK("show", nil).Text, "namespaces", "none")
	if tools := strings.Join(s.ToolNames(), " "); strings.Contains(tools, "kill") {
		t.Errorf("the entry lost the policy: %s", tools)
	}

	// A second client of the project has the same volume, and must not take the first one's sandbox.
	s.OK("run", e2e.Args{"command": "echo in-the-home >~/note"})
	second := e2e.StartCommand(t, dockertest.Command(t, args...))
	e2e.Contains(t, second.OK("run", e2e.Args{"command": "cat marker ~/note"}).Text, "in the project", "No such file")
	second.Stop()
	s.Stop()
	later := e2e.StartCommand(t, dockertest.Command(t, args...))
	e2e.Contains(t, later.OK("run", e2e.Args{"command": "cat ~/note"}).Text, "in-the-home")
}

func TestUnappliedChangesOutlastTheContainer(t *testing.T) {
	t.Parallel()
	project := dockertest.Workspace(t)
	env := e2e.NewEnv(t)
	args := entry(t, env, project, "--workspace-mode", "overlay")
	inNewContainer := func(words ...string) string { return dockertest.Docker(t, slices.Concat(args, words)...) }

	inNewContainer("exec", "--", "sh", "-c", "echo work >notes")
	e2e.Contains(t, inNewContainer("diff"), "+work")
	inNewContainer("apply")
	e2e.Contains(t, env.Read(filepath.Join(project, "notes")), "work")
}
