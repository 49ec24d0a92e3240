package libtmux_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestToolsList(t *testing.T) {
	t.Parallel()
	listing := e2e.NewEnv(t).SnapshotTools("testdata/tools.json", e2e.Name(program), e2e.Vars(destructive))
	var always []record
	for _, tool := range parse[record](t, string(listing)).list("tools") {
		if tool["title"] == nil || tool["outputSchema"] == nil {
			t.Errorf("%s lacks a title or an output schema", tool["name"])
		}
		if tool["_meta"] != nil {
			always = append(always, tool)
		}
	}
	e2e.Equal(t, "the tools that always load", slices.Sorted(strings.FieldsSeq(column(always, "name"))), lines{"list_panes", "list_windows", "snapshot_pane"})
}

func TestChoosingTheDialect(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	for _, way := range []e2e.Option{e2e.Name("/usr/bin/" + program), e2e.Flags("--dialect", program), e2e.Vars("TMUX_MCP_DIALECT=" + program)} {
		hello := env.Start(way, e2e.Protocol(e2e.Legacy)).Session.InitializeResult()
		e2e.Equal(t, "the server's name", hello.ServerInfo.Name, "tmux")
		e2e.Contains(t, hello.Instructions, "Safety level: mutating", "suppress_history=true")
	}
	for flag, want := range map[string]string{"--version": program + " ", "-h": "Usage:", "--help": "Usage:"} {
		out := env.RunCommand(env.Command(e2e.Name(program), e2e.Flags(flag)))
		e2e.Equal(t, "the exit code of "+flag, out.Code, 0)
		e2e.Contains(t, out.Stdout, want)
	}
}

func TestSafetyTiers(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	readonly := strings.Fields(`call_readonly_tools_batch capture_pane capture_since display_message find_pane_by_position get_pane_info
		get_server_info get_session_info get_window_info list_panes list_servers list_sessions list_windows search_panes show_buffer
		show_environment show_hook show_hooks show_option snapshot_pane wait_for_text`)
	for _, value := range []string{"readonly", "", "all"} {
		a := start(t, env, "LIBTMUX_SAFETY="+value)
		e2e.Equal(t, "the tools of "+value, slices.Sorted(slices.Values(a.ToolNames())), readonly)
		holds(t, "a hidden tool", a.refuses("send_keys", args{"keys": "x"}, "NotFoundError", "Unknown tool: 'send_keys'"), record{"expected": false})
		a.Stop()
		e2e.Equal(t, "a warning for "+value, strings.Contains(a.Stderr(), "using readonly"), value != "readonly")
	}
	mutating := start(t, env)
	offered := mutating.ToolNames()
	e2e.Equal(t, "tools by default", len(offered), 51)
	more := slices.DeleteFunc(start(t, env, destructive).ToolNames(), func(name string) bool { return slices.Contains(offered, name) })
	e2e.Equal(t, "destructive tools", slices.Sorted(slices.Values(more)), lines{"call_destructive_tools_batch", "kill_pane", "kill_server", "kill_session", "kill_window"})

	tmux := env.StartTmux("default")
	mutating.gives("call_mutating_tools_batch", args{"operations": []args{{"tool": "kill_server"}}}, record{"failed": 1})
	mutating.gives("set_option", args{"option": "status-left", "value": "#S"}, record{"status": "set"})
	mutating.refuses("set_option", args{"option": "alert-bell", "value": "kill-server"}, expected, "policy denied")
	e2e.Equal(t, "the sessions", tmux.Run("list-sessions", "-F", "#S"), "main")
}

func TestErrors(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	holds(t, "_meta", r.refuses("get_pane_info", args{"pane_id": "%9"}, "PaneNotFound", "Pane not found: %9\nCall list_panes"),
		record{"expected": true, "suggestion": "Call list_panes to discover valid pane ids."})
	r.refuses("get_pane_info", args{"pane_id": "main"}, "PaneNotFound", "Pane not found: main")
	r.refuses("kill_pane", args{"pane_id": ""}, "PaneNotFound", "Pane not found:")
	r.refuses("kill_window", args{"window_id": ""}, noSuchThing, "Object not found:")
	for _, in := range []args{{"session_name": "mai"}, {"session_name": "main:0"}, {"session_name": "%0"}, {"session_id": "main"}, {"window_id": "%0"}, {"window_index": "4"}} {
		r.refuses("get_window_info", in, noSuchThing, "Object not found:", "list_windows")
	}
	r.refuses("get_window_info", args{"window_index": 0}, invalid, "1 validation error", "window_index")
	r.refuses("send_keys", args{"wait_for_previous": true}, invalid, "2 validation error", "keys\n  is required", "scheduling flag")
	r.gives("get_pane_info", args{"pane_id": nil, "session_name": nil, "socket_name": nil}, record{"pane_id": "%0"})
}

func TestTargetsAndFilters(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux.Run("rename-window", "shell")
	r.tmux.Run("new-session", "-d", "-s", "Work", "-n", "edit", "cat")
	r.tmux.Run("new-window", "-t", "Work:", "-n", "Logs", "cat")
	r.tmux.Run("split-window", "-t", "Work:1", "cat")
	r.gives("get_pane_info", args{"session_name": "Work"}, record{"pane_id": "%1"})
	r.gives("get_pane_info", args{"window_id": "@2", "session_name": "ignored"}, record{"pane_id": "%2"})
	e2e.Equal(t, "a session's panes", column(r.list("list_panes", args{"session_name": "Work"}), "pane_id"), "%1 %2 %3")
	e2e.Equal(t, "a window's panes", column(r.list("list_panes", args{"session_id": "$1", "window_index": "1"}), "pane_id"), "%2 %3")

	for filters, want := range map[string]string{
		``: "@1 @2 @0", `{"window_name": "Logs"}`: "@2", `{"window_name__eq": "logs"}`: "", `{"window_name__iexact": "logs"}`: "@2",
		`{"window_name__contains": "l"}`: "@0", `{"window_name__icontains": "l"}`: "@2 @0", `{"window_name__startswith": "e"}`: "@1",
		`{"window_name__istartswith": "E"}`: "@1", `{"window_name__endswith": "s"}`: "@2", `{"window_name__iendswith": "S"}`: "@2",
		`{"window_name__in": "di"}`: "@1", `{"window_name__nin": "di"}`: "@2 @0", `{"window_name__in": ["edit", "shell", "Log"]}`: "@1 @0",
		`{"window_name__nin": ["edit"]}`: "@2 @0", `{"window_name__regex": "^[a-z]+$"}`: "@1 @0", `{"window_name__iregex": "^l"}`: "@2",
		`{"session_name": "Work", "window_active": "1"}`: "@2", `{"window_panes": "2"}`: "@2", `{"pane_count": "2"}`: "@2",
		`{"no_such__nin": "x"}`: "", `{"#{pid}": "x"}`: "",
	} {
		e2e.Equal(t, "windows with "+filters, column(r.list("list_windows", args{"filters": filters}), "window_id"), want)
	}
	e2e.Equal(t, "sessions that no person is on", len(r.list("list_sessions", args{"filters": args{"session_attached": "0"}})), 2)
	e2e.Equal(t, "panes by a variable", column(r.list("list_panes", args{"filters": args{"window_name": "Logs", "pane_active": "1"}}), "pane_id"), "%3")
	r.refuses("list_panes", args{"filters": args{"pane_id__like": "x"}}, expected, "Invalid filter operator")

	r.tmux.Run("link-window", "-s", "@2", "-t", "main:7")
	r.gives("get_pane_info", args{"pane_id": "%2"}, record{"window_id": "@2"})
	r.gives("get_window_info", args{"session_name": "main", "window_index": "7"}, record{"window_id": "@2", "session_name": "main", "window_index": "7"})
	r.gives("rename_window", args{"window_id": "@2", "new_name": "linked"}, record{"window_name": "linked"})
}

func TestVariables(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	env.StartTmux("named").Run("rename-session", "by-name")
	other := env.StartTmux("other")
	other.Run("rename-session", "by-path")
	a := start(t, env, "LIBTMUX_SOCKET=named")
	a.gives("get_session_info", nil, record{"session_name": "by-name"})
	a.gives("get_server_info", nil, record{"socket_name": "named", "socket_path": nil})
	a = start(t, env, "LIBTMUX_SOCKET=named", "LIBTMUX_SOCKET_PATH="+other.Socket)
	a.gives("get_session_info", nil, record{"session_name": "by-path"})
	a.gives("get_server_info", nil, record{"socket_path": other.Socket})
	a.gives("get_session_info", args{"socket_name": "named"}, record{"session_name": "by-name"})

	env.Vars = append(env.Vars, "LIBTMUX_SOCKET=named")
	start(t, env, "PATH="+env.Home, "LIBTMUX_TMUX_BIN="+testenv.Need(t, "tmux")).gives("get_server_info", nil, record{"is_alive": true})
	for _, bad := range []string{"PATH=" + env.Home, "LIBTMUX_TMUX_BIN=/no/tmux", "LIBTMUX_SUPPRESS_HISTORY=true", "LIBTMUX_SUPPRESS_HISTORY="} {
		out := env.RunCommand(env.Command(e2e.Name(program), e2e.Vars(bad)))
		if name, _, _ := strings.Cut(bad, "="); out.Code == 0 || !strings.Contains(out.Stderr, name) {
			t.Errorf("%s: %+v", bad, out)
		}
	}
	for value, ceiling := range map[string]float64{"0": 1, "2.5": 2.5, "999": 120, "inf": 30, "soon": 30} {
		start(t, env, "LIBTMUX_MCP_WAIT_MAX_SECONDS="+value).gives("run_command", args{"command": "true", "timeout": 500}, record{"effective_timeout": ceiling})
	}
	start(t, env, "LIBTMUX_MCP_WAIT_MAX_SECONDS=1").refuses("wait_for_channel", args{"channel": "never"}, expected, "wait-for timeout:", "1.0s")
}

func TestTheCallersPaneCannotBeKilled(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux.Run("split-window", "-d")
	r.env.StartTmux("other")
	vars := []string{destructive, "TMUX_PANE=%0", "TMUX=" + r.tmux.Socket + ",1,0"}
	a := start(t, r.env, vars...)
	e2e.Equal(t, "is_caller", column(a.list("list_panes", nil), "is_caller"), "true false")
	e2e.Equal(t, "the caller's pane", column(a.list("list_panes", args{"filters": args{"is_caller": "true"}}), "pane_id"), "%0")
	hello := r.env.Start(e2e.Name(program), e2e.Vars(vars...), e2e.Protocol(e2e.Legacy)).Session.InitializeResult().Instructions
	e2e.Contains(t, hello, "pane %0 on socket default", "Safety level: destructive")
	e2e.Equal(t, "the instructions fit", len(hello) <= 2048, true)

	// In doubt, as with no TMUX or a socket seen through a mount, it is the same server.
	for _, a := range []agent{a, start(t, r.env, destructive, "TMUX_PANE=%0"), start(t, r.env, destructive, "TMUX_PANE=%0", "TMUX="+r.env.Dir+"/default,1,0", "LIBTMUX_SOCKET=default")} {
		for tool, in := range map[string]args{"kill_pane": {"pane_id": "%0"}, "kill_window": {"window_id": "@0"}, "kill_session": {"session_name": "main"}, "kill_server": {}} {
			a.refuses(tool, in, expected, "Refusing to kill")
		}
		a.refuses("respawn_pane", args{"pane_id": "%0"}, expected, "Refusing to respawn")
	}
	a.says("kill_pane", args{"pane_id": "%1"}, "Pane killed: %1")
	a.gives("get_pane_info", args{"socket_name": "other"}, record{"pane_id": "%0", "is_caller": false})
	a.says("kill_pane", args{"pane_id": "%0", "socket_name": "other"}, "Pane killed: %0")
	r.has("%0", "#{window_panes}", "1")
}

func TestTheAuditRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, "FASTMCP_LOG_LEVEL=INFO")
	const secret = "sécret-value"
	digest := fmt.Sprintf("{'len': 12, 'sha256_prefix': '%.12s'}", fmt.Sprintf("%x", sha256.Sum256([]byte(secret))))
	r.OK("send_keys", args{"keys": secret, "enter": false, "pane_id": nil})
	r.OK("create_window", args{"environment": args{"TOKEN": secret}, "window_name": "it's"})
	r.OK("call_mutating_tools_batch", args{"operations": []args{{"tool": "paste_text", "arguments": args{"text": secret}}}})
	r.Fails("send_keys_batch", args{"operations": []args{{"keys": secret, "other": secret, "enter": secret}}})
	r.Fails("get_pane_info", args{"pane_id": strings.Repeat("x", 300)})
	r.Fails("no such\ntool", nil)
	// Spellings that only this program accepts must hide as much.
	r.OK("call_mutating_tools_batch", args{"operations": encode([]args{{"tool": "paste_text", "arguments": encode(args{"text": secret})}})})
	r.shows("%0", secret)
	r.Stop()

	log := regexp.MustCompile(`duration_ms=\d+\.\d\d client_id=\w+ request_id=\d+`).ReplaceAllString(r.Stderr(), "…")
	e2e.Contains(t, log, "logger=libtmux_mcp.audit",
		"tool=send_keys outcome=ok … args={'enter': False, 'keys': "+digest+", 'pane_id': None}",
		"args={'environment': {'TOKEN': "+digest+`}, 'window_name': \"it's\"}`,
		"tool=paste_text outcome=ok … args={'text': "+digest+"}",
		"args={'operations': [{'arguments': {'text': "+digest+"}, 'tool': 'paste_text'}]}",
		"error_type=ValidationError … args={'operations': [{'enter': {'type': 'str', 'redacted': True}, 'keys': "+digest+", 'other': {'type': 'str', 'redacted': True}}]}",
		"outcome=error error_type=PaneNotFound … args={'pane_id': '"+strings.Repeat("x", 200)+"...<truncated>'}",
		"tool=no_such_tool outcome=error error_type=NotFoundError")
	e2e.Equal(t, "the secret is in the log", strings.Contains(log, "cret-value"), false)

	quiet := start(t, r.env)
	quiet.OK("list_panes", nil)
	quiet.Stop()
	e2e.Equal(t, "the log by default", quiet.Stderr(), "")
}

func TestInASandbox(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, "TMUX_MCP_SANDBOX=auto")
	own, named := env.StartTmux("default"), env.StartTmux("named")
	canary := env.Write(filepath.Join(env.Home, "canary"), "secret")
	if err := os.Symlink(canary, filepath.Join(env.Workspace, "link")); err != nil {
		t.Fatal(err)
	}
	a := start(t, env, destructive)
	e2e.Equal(t, "servers", a.list("list_servers", args{"extra_socket_paths": lines{own.Socket}}), nil)
	a.OK("create_session", args{"session_name": "boxed"})
	for _, command := range []string{"cat " + canary, "tmux -S " + own.Socket + " new-window"} {
		a.gives("run_command", args{"command": command}, record{"exit_status": 1})
	}
	for _, path := range []string{canary, "link", "../home/canary"} {
		a.refuses("pipe_pane", args{"output_path": path, "append": false}, expected, "", "not under allowed")
	}
	e2e.Equal(t, "the canary", env.Read(canary), "secret")
	a.OK("pipe_pane", args{"output_path": "pane.log"})
	a.run("%0", "echo $((6*7)); tmux wait-for -S inside")
	a.OK("wait_for_channel", args{"channel": "inside"})
	a.OK("pipe_pane", nil)
	e2e.Contains(t, env.Read("pane.log"), "42")

	a.OK("create_session", args{"socket_name": "named", "session_name": "apart"})
	e2e.Equal(t, "an unlisted socket's sessions", column(a.list("list_sessions", args{"socket_name": "named"}), "session_name"), "apart")
	e2e.Equal(t, "servers", column(a.list("list_servers", nil), "socket_name"), "default named")
	a.OK("kill_server", args{"socket_name": "named"})
	a.OK("kill_server", nil)
	e2e.Equal(t, "the user's own servers", own.Run("list-windows", "-a", "-F", "#S")+named.Run("list-windows", "-a", "-F", "#S"), "mainmain")
	start(t, env, "TMUX_MCP_ALLOWED_SOCKETS="+named.Socket).gives("get_session_info", args{"socket_name": "named"}, record{"session_name": "main"})
}

func TestSchemasTakeWhatTheOriginalsDo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for tool, in := range map[string]args{
		"split_window":   {"size": 10, "direction": nil, "environment": `{"A": "b"}`},
		"create_window":  {"environment": args{"A": "b"}, "window_name": nil},
		"list_panes":     {"filters": `{"pane_index": "0"}`},
		"list_sessions":  {"filters": nil, "socket_name": nil},
		"capture_pane":   {"max_lines": nil, "start": nil},
		"search_panes":   {"pattern": "x", "limit": nil, "offset": -1},
		"run_command":    {"command": "true", "pane_id": "%0", "max_lines": nil},
		"get_pane_info":  {"pane_id": nil},
		"resize_window":  {"width": nil, "height": 30},
		"exit_copy_mode": {"session_id": nil},
	} {
		r.FitsSchema(tool, in)
		r.OK(tool, in)
	}
	r.refuses("list_panes", args{"filters": "{"}, expected, "Invalid filters JSON")
	r.refuses("create_session", args{"environment": "[1]"}, expected, "environment must be a JSON object, got list")
	r.refuses("resize_window", args{"width": 0}, expected, "a width or a height must be")
	steps := r.get("send_keys_batch", args{"operations": []args{{"keys": "x", "pane_id": "%99"}}}).list("results")
	holds(t, "a step whose pane was not found", steps[0], record{"success": false, "pane_id": nil})
}
