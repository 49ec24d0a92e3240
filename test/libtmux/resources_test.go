package libtmux_test

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestResources(t *testing.T) {
	t.Parallel()
	r := newRig(t, "LIBTMUX_SAFETY=readonly")
	r.tmux.Run("new-session", "-d", "-s", "a b", "-n", "named", "cat")
	for range 9 {
		r.tmux.Run("new-window", "-d", "-t", "main:", "echo $TMUX_PANE; cat")
	}
	r.env.StartTmux("other").Run("rename-session", "elsewhere")

	templates, err := r.Session.ListResourceTemplates(e2e.Context(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, template := range templates.ResourceTemplates {
		names = append(names, template.Name)
	}
	e2e.Equal(t, "the templates", strings.Join(names, " "), "get_sessions get_session get_session_windows get_window get_pane get_pane_content")

	e2e.Equal(t, "the sessions", parse[[]record](t, r.Resource("tmux://sessions")), r.list("list_sessions", nil))
	e2e.Contains(t, r.Resource("tmux://sessions?socket_name=other"), "[\n  {\n", `"session_name": "elsewhere"`)
	e2e.Equal(t, "no server's sessions", r.Resource("tmux://sessions?socket_name=none"), "[]")
	session := parse[record](t, r.Resource("tmux://sessions/a%20b"))
	holds(t, "a session", session, r.get("get_session_info", args{"session_name": "a b"}))
	e2e.Equal(t, "its windows", parse[[]record](t, r.Resource("tmux://sessions/a%20b/windows")), session.list("windows"))
	window := parse[record](t, r.Resource("tmux://sessions/a%20b/windows/0"))
	holds(t, "a window", window, session.list("windows")[0])
	e2e.Equal(t, "its panes", column(window.list("panes"), "pane_id"), "%1")
	holds(t, "a pane", parse[record](t, r.Resource("tmux://panes/%1")), record{"pane_id": "%1", "session_id": "$1"})
	testenv.Eventually(t, "the screen", func() bool { return r.Resource("tmux://panes/%2510/content") == "%10" })

	for uri, want := range map[string]string{
		"tmux://sessions/none": "Session not found", "tmux://sessions/none/windows": "Session not found",
		"tmux://sessions/main/windows/77": "Window not found", "tmux://panes/%2599/content": "Pane not found",
	} {
		if _, err := r.Session.ReadResource(e2e.Context(t), &mcp.ReadResourceParams{URI: uri}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", uri, err, want)
		}
	}
}

func (a agent) prompt(name string, in map[string]string) string {
	a.t.Helper()
	result, err := a.Session.GetPrompt(e2e.Context(a.t), &mcp.GetPromptParams{Name: name, Arguments: in})
	if err != nil || len(result.Messages) != 1 || result.Messages[0].Role != "user" {
		a.t.Fatalf("%s: %+v, %v", name, result, err)
	}
	return result.Messages[0].Content.(*mcp.TextContent).Text
}

// Each prompt is read, and then followed.
func TestPrompts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	e2e.Contains(t, r.prompt("run_and_wait", map[string]string{"command": "ls 'no such'", "pane_id": "%0"}),
		`run_command(pane_id='%0', command="ls 'no such'", timeout=60.0, max_lines=100)`)
	e2e.Contains(t, r.prompt("run_and_wait", map[string]string{"command": "a\nb", "pane_id": "%0", "timeout": "5"}),
		`command='a\nb', timeout=5.0, max_lines=100, suppress_history=False)`)
	r.gives("run_command", args{"pane_id": "%0", "command": "ls 'no such'", "timeout": 60, "max_lines": 100}, record{"exit_status": 2})

	e2e.Contains(t, r.prompt("diagnose_failing_pane", map[string]string{"pane_id": "%0"}), "snapshot_pane(pane_id='%0')", "capture_since")
	e2e.Contains(t, r.get("snapshot_pane", args{"pane_id": "%0"}).text("content"), "No such file")

	e2e.Contains(t, r.prompt("build_dev_workspace", map[string]string{"session_name": "dev"}), "session_name='dev'", "keys='watch -n 1 date'")
	editor := r.get("create_session", args{"session_name": "dev"}).text("active_pane_id")
	shell := r.get("split_window", args{"pane_id": editor, "direction": "below"}).text("pane_id")
	log := r.get("split_window", args{"pane_id": shell, "direction": "right"}).text("pane_id")
	r.OK("send_keys", args{"pane_id": editor, "keys": testenv.Need(t, "vim")})
	r.OK("send_keys", args{"pane_id": log, "keys": "tail -f " + r.env.Write("log", "logged\n")})
	for corner, id := range map[string]string{"top-right": editor, "bottom-left": shell, "bottom-right": log} {
		r.gives("find_pane_by_position", args{"session_name": "dev", "corner": corner}, record{"pane_id": id})
	}
	r.shows(editor, "\n~")
	r.shows(log, "logged")

	e2e.Contains(t, r.prompt("interrupt_gracefully", map[string]string{"pane_id": log}), "keys='C-c', enter=False", "patterns=['[$#%>] ?$']")
	r.gives("get_pane_info", args{"pane_id": log}, record{"pane_current_command": "tail"})
	r.OK("send_keys", args{"pane_id": log, "keys": "C-c", "enter": false})
	testenv.Eventually(t, "a prompt", func() bool {
		waited := r.get("wait_for_text", args{"pane_id": log, "patterns": lines{`[$#%>] ?$`}, "regex": true, "timeout": 0.5})
		return waited["found"] == true || waited["matched_at_entry"] == true
	})
	r.gives("get_pane_info", args{"pane_id": log}, record{"pane_current_command": "bash"})
}

func TestPromptsAsTools(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	start(t, env, "LIBTMUX_MCP_PROMPTS_AS_TOOLS=true").refuses("list_prompts", nil, "NotFoundError", "Unknown tool")
	a := start(t, env, "LIBTMUX_MCP_PROMPTS_AS_TOOLS=1", "LIBTMUX_SAFETY=readonly")
	listed := parse[[]record](t, a.text("list_prompts", nil))
	e2e.Equal(t, "the prompts", column(listed, "name"), "run_and_wait diagnose_failing_pane build_dev_workspace interrupt_gracefully")
	e2e.Equal(t, "which arguments are required", column(listed[0].list("arguments"), "required"), "true true false")
	holds(t, "a prompt", parse[record](t, a.text("get_prompt", args{"name": "interrupt_gracefully", "arguments": args{"pane_id": "%1"}})),
		record{"messages": []record{{"role": "user", "content": a.prompt("interrupt_gracefully", map[string]string{"pane_id": "%1"})}}})
	a.refuses("get_prompt", args{"name": "none"}, expected, "Unknown prompt")
}
