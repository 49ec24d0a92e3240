package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/cli/doctor"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestDoctorTriesEverythingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, "TMUX_MCP_TOOLS=read")
	out := env.Run("doctor", "--json")
	expect(t, out, 0)
	findings := map[string]doctor.Finding{}
	for line := range strings.Lines(out.Stdout) {
		var f doctor.Finding
		if err := json.Unmarshal([]byte(line), &f); err != nil {
			t.Fatal(err)
		}
		findings[f.Check] = f
	}
	for _, check := range []string{"settings", "tmux", "workspace", "state", "tier", "shell", "locale"} {
		if findings[check].Verdict != doctor.OK {
			t.Errorf("%s: %+v", check, findings[check])
		}
	}
	for _, check := range []string{"namespaces", "landlock", "cgroups"} {
		if findings[check].Detail == "" {
			t.Errorf("nothing is said of %s", check)
		}
	}
	if left, _ := os.ReadDir(env.Workspace); len(left) > 0 || env.Run("ls", "--json").Stdout+env.Run("log", "--json").Stdout != "" {
		t.Errorf("it left files %v, a sandbox or a log", left)
	}
	e2e.Contains(t, env.Start().OK("show", nil).Text, findings["tier"].Detail)
}

func TestDoctorNamesTheFix(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	program := func(name, script string) string {
		return e2e.WriteProgram(t, filepath.Join(env.Dir, name), "#!/bin/sh\n"+script+"\n")
	}
	for _, c := range []struct {
		variable string
		code     int
		parts    []string
	}{
		{"TMUX_MCP_MEMORY=lots", 1, []string{"fail  settings", "TMUX_MCP_MEMORY", "512m"}},
		{"TMUX_MCP_TOOLS=deny:kil", 1, []string{"fail  settings", "kil"}},
		{"TMUX_MCP_NETWORKS=none", 0, []string{"warn  settings", "TMUX_MCP_NETWORKS"}},
		{"TMUX_MCP_TMUX=" + program("old-tmux", "echo tmux 2.9a"), 1, []string{"fail  tmux", "2.9a is too old", "fix: "}},
		{"TMUX_MCP_STATE_DIR=" + env.Write(filepath.Join(env.Dir, "file"), "") + "/state", 1, []string{"fail  state", "fix: set TMUX_MCP_STATE_DIR"}},
		{"TMUX_MCP_RECORD=" + filepath.Join(env.Dir, "file", "casts"), 1, []string{"fail  recordings", "fix: set TMUX_MCP_RECORD"}},
		{"TMUX_MCP_SANDBOX=container", 1, []string{"fail  tier", "fix: run the image"}},
		{"TMUX_MCP_SANDBOX=off", 0, []string{"warn  tier", "unconfined", "ok    shell"}},
		{"TMUX_MCP_SHELL=" + program("quits", "exit 1"), 1, []string{"fail  "}},
		{"LC_ALL=C", 0, []string{"warn  locale", "LANG=C.UTF-8"}},
		{"TMUX_MCP_SOCKET=" + env.StartTmux("mine").Socket, 0, []string{"has 1 sessions, and is not sandboxed"}},
	} {
		name, _, _ := strings.Cut(c.variable, "=")
		t.Run(name, func(t *testing.T) {
			expect(t, env.RunCommand(env.Command(e2e.Flags("doctor"), e2e.Vars(c.variable))), c.code, c.parts...)
		})
	}
}
