package policy_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// A rule refuses some operations on window @1, and says why.
type rule struct {
	// setting is a variable, as K=V, or a line of the [security] table. TOOL
	// stands for the operation's tool.
	setting string
	refuses []operation
	reason  string
	remote  bool
}

// switchedOff is how a tool, or one of its uses, is refused.
const switchedOff = `tool not found|Unknown tool|are not allowed by`

const protected = `is protected|Refusing to mutate`

var rules = []rule{
	{setting: "TMUX_MCP_READ_ONLY=1", refuses: []operation{run, rename}, reason: switchedOff},
	{setting: "TMUX_MCP_TOOLS=read", refuses: []operation{typeLine}, reason: switchedOff},
	{setting: "TMUX_MCP_TOOLS=standard", refuses: []operation{kill}, reason: switchedOff},
	{setting: "TMUX_MCP_TOOLS=deny:TOOL", refuses: []operation{run}, reason: switchedOff},
	{setting: "TMUX_MCP_TOOLS=allow:@read,@create", refuses: []operation{split}, reason: switchedOff},
	{setting: `tools.items = ["@kill"]`, refuses: []operation{kill}, reason: switchedOff},
	{setting: `tools.items = ["@raw-input"]`, refuses: []operation{typeLine}, reason: switchedOff},

	{setting: "allow_execute_command = false", refuses: []operation{run}, reason: switchedOff},
	{setting: "allow_send_keys = false", refuses: []operation{typeLine}, reason: switchedOff},
	{setting: "allow_kill = false", refuses: []operation{kill}, reason: switchedOff},
	{setting: "allow_create = false", refuses: []operation{create}, reason: switchedOff},
	{setting: "allow_split = false", refuses: []operation{split}, reason: switchedOff},
	{setting: "allow_rename = false", refuses: []operation{rename}, reason: switchedOff},
	{setting: "allow_move = false", refuses: []operation{swap}, reason: switchedOff},
	{setting: "allow_capture = false", refuses: []operation{capture}, reason: switchedOff},
	{setting: "allow_list = false", refuses: []operation{list}, reason: switchedOff},

	{setting: "allowed_sockets = []", refuses: []operation{list, run}, reason: "not in allowed sockets list"},
	{setting: `allowed_sessions = ["other"]`, refuses: []operation{capture, create, kill}, reason: "not in allowed sessions list"},
	{setting: `allowed_panes = ["%0"]`, refuses: []operation{capture, typeLine, swap}, reason: "not in allowed panes list"},
	{setting: "allowed_buffer_paths = []", refuses: []operation{writeFile}, reason: "not under allowed buffer paths"},

	{setting: `command_filter = { mode = "denylist", patterns = ["^touch "] }`, refuses: []operation{run, typeLine}, reason: "is in the denylist"},
	{setting: `command_filter = { mode = "allowlist", patterns = ["^ls"] }`, refuses: []operation{run}, reason: "is not in the allowlist"},

	{setting: "TMUX_MCP_PROTECTED_TARGETS=main:one", refuses: []operation{run, typeLine, rename}, reason: protected},
	{setting: "TMUX_MCP_PROTECTED_TARGETS=%1", refuses: []operation{kill, swap}, reason: protected},
	{setting: "TMUX_MCP_PROTECTED_TARGETS=host:*", refuses: []operation{rename}, reason: protected, remote: true},
}

func TestEachPolicyHoldsInEveryDialect(t *testing.T) {
	t.Parallel()
	for _, rule := range rules {
		for _, op := range rule.refuses {
			t.Run(rule.setting+"/"+op.name, func(t *testing.T) {
				t.Parallel()
				for _, dialect := range testenv.Sample(t, 1, slices.Sorted(maps.Keys(op.calls))) {
					t.Run(dialect, func(t *testing.T) { rule.check(t, op, dialect) })
				}
			})
		}
	}
}

// check tries an operation on window 1 under the rule, and on window 2 without it.
func (r rule) check(t *testing.T, op operation, dialect string) {
	w, c := newWorld(t, dialect), op.calls[dialect]
	if r.remote {
		sshd := sshtest.Start(t, sshtest.Config{})
		w.Vars = append(w.Vars, "TMUX_MCP_SSH="+sshd.Connection(), "TMUX_MCP_SOCKET="+w.tmux.Socket, "TMUX_MCP_REMOTE_TMP_DIR="+sshd.Home)
	} else if dialect == native {
		c.arguments = strings.Replace(strings.TrimSuffix(c.arguments, "}")+`, "server": "unix://SOCKET"}`, "{,", "{", 1)
	}
	setting := strings.Replace(r.setting, ":TOOL", ":"+c.tool, 1)
	if !strings.HasPrefix(setting, "TMUX_MCP_") {
		setting = "TMUX_MCP_CONFIG=" + w.Write(w.Dir+"/config.toml", "[security]\n"+setting)
	}

	refusal, failed := w.try(t, w.Start(e2e.Vars(setting)), c, 1)
	if !failed || !regexp.MustCompile(r.reason).MatchString(refusal) {
		t.Errorf("under the policy: failed = %t, %s; want %s", failed, refusal, r.reason)
	}
	if op.done(w, 1, refusal) {
		t.Error("it took effect under the policy")
	}
	result, failed := w.try(t, w.Start(), c, 2)
	if failed {
		t.Fatalf("without the policy: %s", result)
	}
	testenv.Eventually(t, "its effect without the policy", func() bool { return op.done(w, 2, result) })
	if op.done(w, 1, refusal) {
		t.Error("it took effect under the policy, late")
	}
}

func newWorld(t *testing.T, dialect string) world {
	env := e2e.NewEnv(t, "TMUX_MCP_DIALECT="+dialect, "TMUX_MCP_SANDBOX=off", "TMUX_MCP_TOOLS=full", "TMUX_MCP_COMMAND_LOG=off")
	env.Vars = append(env.Vars, "TMPDIR="+env.Dir)
	w := world{env, env.StartTmux("default")}
	w.tmux.Run("set-buffer", "-b", "b", "text", ";",
		"new-window", "-n", "one", "echo text1; exec sh", ";", "new-window", "-n", "two", "echo text2; exec sh")
	testenv.Eventually(t, "the panes to print", func() bool {
		return strings.Count(w.tmux.Run("capture-pane", "-p", "-t", "%1", ";", "capture-pane", "-p", "-t", "%2"), "text") == 2
	})
	return w
}

// try makes a call. tmux-mcp-server reports some failures inside a result.
func (w world) try(t *testing.T, s *e2e.Server, c call, n int) (text string, failed bool) {
	t.Helper()
	arguments := strings.Replace(numbered(c.arguments, n), "SOCKET", w.tmux.Socket, 1)
	result, err := s.Do(e2e.Context(t), &mcp.CallToolParams{Name: c.tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		text, failed = err.Error(), true
	} else {
		text, failed = result.Text, result.IsError || strings.Contains(result.Text, `"error":`)
	}
	if unknown := regexp.MustCompile("tool not found|Unknown tool").MatchString(text); unknown && slices.Contains(s.ToolNames(), c.tool) {
		t.Errorf("%s is listed, and yet: %s", c.tool, text)
	}
	return text, failed
}
