package cli_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func TestConfigFormats(t *testing.T) {
	t.Parallel()
	launch := clientconfig.Launch{Command: "/opt/my tools/tmux-mcp", Args: []string{`a"b`}, Env: map[string]string{"K": "a: #b&"}}
	launch.PassEnv, launch.ServerEnv = []string{"API_KEY"}, []string{"HTTPS_PROXY"}
	var all strings.Builder
	for _, client := range clientconfig.Clients() {
		entry, err := client.Entry(launch)
		if err != nil {
			t.Fatal(err)
		}
		all.WriteString("## " + client.Name + ": " + client.File + "\n## then " + client.NextStep + "\n" + string(entry))
	}
	e2e.Snapshot(t, filepath.Join("testdata", "clients.txt"), all.String())
}

// A client starts us in another directory, with little of the user's environment.
func TestConfigEntryStartsTheServer(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	env.Write("marker", "in the project")
	out := env.Run("config", "Claude", "Desktop", "--tools", "deny:kill", "--record", "../casts")
	expect(t, out, 0, "claude_desktop_config.json")
	var file struct {
		Servers map[string]clientconfig.Launch `json:"mcpServers"`
	}
	if err := json.Unmarshal([]byte(out.Stdout), &file); err != nil {
		t.Fatal(err)
	}
	launch := file.Servers["tmux"]
	if want := filepath.Join(filepath.Dir(env.Workspace), "casts"); launch.Env["TMUX_MCP_RECORD"] != want {
		t.Errorf("the entry has %v, want the recordings in %s", launch.Env, want)
	}
	cmd := exec.Command(launch.Command, launch.Args...)
	cmd.Dir, cmd.Env = "/", []string{"HOME=" + env.Home, "PATH=/usr/bin:/bin", "TMUX_TMPDIR=" + env.TmuxDir}
	for name, value := range launch.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	s := e2e.StartCommand(t, cmd)
	e2e.Contains(t, s.OK("run", e2e.Args{"command": "cat marker"}).Text, "in the project")
	if tools := strings.Join(s.ToolNames(), " "); strings.Contains(tools, "kill") {
		t.Errorf("the entry lost the tool filter: %s", tools)
	}
}

func TestConfigForCodexNamesItsVariables(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, "TMUX_MCP_STATE_DIR=", "XDG_STATE_HOME=/elsewhere", "HTTPS_PROXY=http://me:canary@proxy.example", "API_KEY=canary", "OTHER=1")
	out := env.Run("config", "codex", "--pass-env", "API_KEY")
	expect(t, out, 0, "trust it", "must have API_KEY")
	var file struct {
		Servers map[string]clientconfig.Launch `toml:"mcp_servers"`
	}
	if err := toml.Unmarshal([]byte(out.Stdout), &file); err != nil || strings.Contains(out.Stdout, "canary") {
		t.Fatalf("%v in %s", err, out.Stdout)
	}
	launch := file.Servers["tmux"]
	e2e.Equal(t, "the state directory", launch.Env["TMUX_MCP_STATE_DIR"], "/elsewhere/tmux-mcp")
	e2e.Equal(t, "env_vars", launch.PassEnv, []string{"API_KEY", "HTTPS_PROXY", "TMUX_TMPDIR", "XDG_STATE_HOME"})
}

func TestConfigChoosesTheFormOfResults(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	for arguments, want := range map[string]bool{"claude-code": true, "claude-code --results both": false, "claude-code --dialect tmux-mcp-rs": false, "gemini-cli": false} {
		out := env.Run(strings.Fields("config " + arguments)...)
		expect(t, out, 0)
		e2e.Equal(t, "text for "+arguments, strings.Contains(out.Stdout, `"TMUX_MCP_RESULTS": "text"`), want)
	}
}

func TestConfigForDocker(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	policy := env.Write(filepath.Join(env.Dir, "policy.toml"), "")
	out := env.Run("config", "opencode", "--docker=mine:1", "--seccomp", "seccomp.json", "--network", "none", "--config", policy,
		"--pass-env", "API_KEY", "--image", "/images/go.tar")
	var file struct {
		MCP map[string]struct{ Command []string }
	}
	if err := json.Unmarshal([]byte(out.Stdout), &file); err != nil {
		t.Fatal(err, out.Stderr)
	}
	want := "docker run -i --rm --security-opt seccomp=" + env.Workspace + "/seccomp.json --security-opt systempaths=unconfined" +
		" --security-opt apparmor=unconfined -v " + env.Workspace + ":/workspace" +
		" -v tmux-mcp-" + sandbox.DefaultName(env.Workspace) + ":/var/lib/tmux-mcp -v " + policy + ":" + policy + ":ro" +
		" -v /images/go.tar:/images/go.tar:ro -e TMUX_MCP_CONFIG=" + policy + " -e TMUX_MCP_IMAGE=/images/go.tar" +
		" -e TMUX_MCP_NETWORK=none -e TMUX_MCP_PASS_ENV=API_KEY -e API_KEY mine:1"
	if have := strings.Join(file.MCP["tmux"].Command, " "); !strings.HasSuffix(have, want) {
		t.Errorf("the command is\n%s, want\n%s", have, want)
	}
	expect(t, env.Run("config", "zed", "--project", "/a:b"), 1, "holds a colon")
	expect(t, env.Run("config", "emacs"), 2, `unknown client "emacs"`, "gemini-cli")
	expect(t, env.Run("config"), 2, "claude-code")
}

func TestCompletionInAShell(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	script := `set PATH (dirname $argv[1]) $PATH; tmux-mcp completion fish | source
		complete -C 'tmux-mcp doc'; complete -C 'tmux-mcp config cur'; complete -C 'tmux-mcp --workspace-mode ov'`
	cmd := exec.Command(testenv.Need(t, "fish"), "--no-config", "-c", script, e2e.Binary(t))
	cmd.Env = env.Vars
	expect(t, env.RunCommand(cmd), 0, "doctor\t", "cursor", "overlay")
}
