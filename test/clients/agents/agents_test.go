//go:build full && linux

package agents

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// An agent is an MCP client with a model behind it.
type agent struct {
	name string // as `tmux-mcp config` takes it
	file string // where the entry goes, in the project
	// toolPrefix is what the client puts before the names of our tools.
	toolPrefix string
	// setUp points the client at the model, takes the step that `config` names, and
	// returns the command that runs one prompt. Its program is in node_modules.
	setUp func(env *e2e.Env, modelURL string) []string
}

const (
	prompt    = "Run the tests."
	madeUpKey = "made-up-key"
)

var npmArch = strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

func TestCodex(t *testing.T) {
	check(t, agent{"codex", ".codex/config.toml", "", func(env *e2e.Env, modelURL string) []string {
		env.Write(filepath.Join(env.Home, ".codex/config.toml"), fmt.Sprintf(`
			model = "mock"
			model_provider = "mock"
			model_providers.mock = { name = "mock", base_url = "%s/v1", env_key = "MOCK_KEY" }
			projects.%q.trust_level = "trusted"`, modelURL, env.Workspace))
		env.Vars = append(env.Vars, "MOCK_KEY="+madeUpKey)
		return []string{".bin/codex", "exec", "--skip-git-repo-check", "-c", `mcp_servers.tmux.default_tools_approval_mode="approve"`, prompt}
	}})
}

func TestClaudeCode(t *testing.T) {
	check(t, agent{"claude-code", ".mcp.json", "mcp__tmux__", func(env *e2e.Env, modelURL string) []string {
		env.Write(".claude/settings.local.json", `{"enabledMcpjsonServers": ["tmux"]}`)
		env.Vars = append(env.Vars, "ANTHROPIC_BASE_URL="+modelURL, "ANTHROPIC_API_KEY="+madeUpKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
		return []string{"@anthropic-ai/claude-code-linux-" + npmArch + "/claude", "--allowedTools=mcp__tmux", "--print", prompt}
	}})
}

func TestGeminiCLI(t *testing.T) {
	check(t, agent{"gemini-cli", ".gemini/settings.json", "mcp_tmux_", func(env *e2e.Env, modelURL string) []string {
		env.Write(filepath.Join(env.Home, ".gemini/settings.json"),
			`{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}`)
		env.Write(filepath.Join(env.Home, ".gemini/trustedFolders.json"), fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, env.Workspace))
		env.Vars = append(env.Vars, "GOOGLE_GEMINI_BASE_URL="+modelURL, "GEMINI_API_KEY="+madeUpKey)
		return []string{".bin/gemini", "--model", "gemini-2.5-pro", "--allowed-tools=mcp_tmux_run,mcp_tmux_read", "--prompt", prompt}
	}})
}

func TestOpencode(t *testing.T) {
	check(t, agent{"opencode", "opencode.json", "tmux_", func(env *e2e.Env, modelURL string) []string {
		env.Write(filepath.Join(env.Home, ".config/opencode/opencode.json"), fmt.Sprintf(`{"provider": {"anthropic": {
			"options": {"baseURL": "%s/v1", "apiKey": %q},
			"models": {"mock": {"modalities": {"input": ["text", "image"], "output": ["text"]}}}}}}`, modelURL, madeUpKey))
		env.Vars = append(env.Vars, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "npm_config_offline=true")
		return []string{"opencode-linux-" + npmArch + "/bin/opencode", "run", "--model", "anthropic/mock", prompt}
	}})
}

func check(t *testing.T, a agent) {
	if !inOwnNetwork(t) {
		return
	}
	env, results := converse(t, a)
	e2e.Contains(t, results[0], "answer-42-passed", "exit_code=73")
	if !isPlain(results[0]) {
		t.Errorf("with the entry from `config`, the model got %s", results[0])
	}
	client, err := clientconfig.Find(a.name)
	_, both := converse(t, a, "--results", "both")
	if err != nil || client.NeedsTextResults() == isPlain(both[0]) {
		t.Errorf("%v: NeedsTextResults is %t, and with both forms the model got %s", err, client.NeedsTextResults(), both[0])
	}
	const pngInBase64 = "iVBORw0KGgo"
	for _, picture := range []string{results[1], both[1]} {
		e2e.Contains(t, picture, "answer-42-passed", "image/png", pngInBase64)
		if strings.Contains(picture, `\"`+pngInBase64) {
			t.Error("the image reached the model as text")
		}
	}

	e2e.Contains(t, env.Run("log").Stdout, "KEPT=kept")
	next := env.Start(e2e.Flags("--pass-env", "CANARY_TOKEN"))
	if !strings.Contains(next.OK("run", e2e.Args{"command": "echo shell-$KEPT"}).Text, "shell-kept") {
		t.Error("the sandbox did not outlive the client")
	}
}

// isPlain reports whether a result, in the JSON of a model's API, has the output once and escaped only by that API.
func isPlain(result string) bool {
	return strings.Count(result, "answer-42") == 1 && strings.Contains(result, `\n\n\"answer-42-passed\"`)
}

// converse has the client call run and read, and returns what its model got from each.
func converse(t *testing.T, a agent, flags ...string) (*e2e.Env, []string) {
	// The state directory is at its default, which a client may hide from the server.
	env := e2e.NewEnv(t, "TMUX_MCP_STATE_DIR=", "CANARY_TOKEN=passed")
	env.Vars = append(env.Vars, "XDG_STATE_HOME="+env.State, "PWD="+env.Workspace)
	env.State = filepath.Join(env.State, "tmux-mcp")
	entry := env.Run(append([]string{"config", a.name, "--pass-env", "CANARY_TOKEN"}, flags...)...)
	e2e.Contains(t, entry.Stderr, a.file)
	env.Write(a.file, entry.Stdout)

	m := startModel(t, []call{
		{tool: a.toolPrefix + "run", args: e2e.Args{"command": `KEPT=kept; echo \"answer-$((6*7))-$CANARY_TOKEN\"; (exit 73)`}},
		{tool: a.toolPrefix + "read", args: e2e.Args{"format": "image"}},
	})
	argv := a.setUp(env, m.url)
	cmd := exec.Command(installed(t, argv[0]), argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = env.Workspace, env.Vars, testenv.Patience
	out := env.RunCommand(cmd)
	results := m.received()
	if out.Code != 0 || len(results) != 2 {
		t.Fatalf("the model got %q, and the client ended with %+v", results, out)
	}
	t.Logf("with %q, the model got:\n%.1000s\n%.1000s", flags, results[0], results[1])
	return env, results
}

// inOwnNetwork reports whether the test runs in a network namespace that has only
// loopback. If not, it runs the test again in a new one.
func inOwnNetwork(t *testing.T) bool {
	const isolated = "AGENTS_TEST_ISOLATED"
	if os.Getenv(isolated) != "" {
		if output, err := exec.Command(testenv.Need(t, "ip"), "link", "set", "lo", "up").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return true
	}
	if os.Geteuid() != 0 {
		testenv.Skip(t, "a network namespace needs root")
	}
	installed(t, ".bin")
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), isolated+"=1", "TMUX_MCP_TEST_BINARY="+e2e.Binary(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("the test did not pass in its namespace: %v", err)
	}
	return false
}

func installed(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("node_modules", name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		testenv.Skip(t, "%v: run npm ci in test/clients/agents", err)
	}
	return path
}
