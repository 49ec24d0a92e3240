package py_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestToolsList(t *testing.T) {
	t.Parallel()
	listing := string(newEnv(t).SnapshotTools("testdata/tools.json", e2e.Name(program), e2e.Flags("--tools=full")))
	e2e.Equal(t, "tools with a host", strings.Count(listing, `"host":{`), 37)
	for _, unwanted := range []string{"$ref", "$defs", "anyOf"} {
		e2e.Equal(t, "mentions of "+unwanted, strings.Count(listing, unwanted), 0)
	}
	e2e.Equal(t, "lists of required keys, which only results have", strings.Count(listing, `"required":`), strings.Count(listing, `"required":["result"]`))
}

func TestChoosingTheDialect(t *testing.T) {
	t.Parallel()
	env := newEnv(t)
	for _, way := range []e2e.Option{e2e.Name("/usr/bin/" + program), e2e.Flags("--dialect", program), e2e.Vars("TMUX_MCP_DIALECT=" + program)} {
		s := env.Start(way, e2e.Protocol(e2e.Legacy))
		info := s.Session.InitializeResult().ServerInfo
		e2e.Equal(t, "the server", info.Name+", "+info.Title, "tmux-mcp, tmux MCP Server")
		e2e.Equal(t, "tools", len(s.ToolNames()), 22)
	}
}

func TestProfiles(t *testing.T) {
	t.Parallel()
	const reads = "list_sessions get_session list_windows list_panes get_pane_info read_pane search_pane get_command_result wait_command " +
		"list_commands server_info list_clients "
	const standard = reads + "create_session create_window select_window send_keys send_special_key split_pane select_pane resize_pane zoom_pane run_command "
	const full = standard + "show_options rename_session switch_client kill_session rename_window move_window kill_window clear_pane swap_panes " +
		"move_pane break_pane set_layout kill_pane cancel_command display_message"
	env := newEnv(t)
	for flags, tools := range map[string]string{
		"": standard, "--tools=standard": standard, "--tools=FULL": full, "--tools=": full, "--tools read": reads + "show_options",
		"--read-only --tools=full": reads + "show_options", "--read-only": reads,
		"--tools=list_sessions,read_pane,run_command": "list_sessions read_pane run_command", "--tools=read_pane,kill_pane --read-only": "read_pane",
	} {
		got := start(t, env, strings.Fields(flags)...).ToolNames()
		e2e.Equal(t, "the tools with "+flags, slices.Sorted(slices.Values(got)), slices.Sorted(strings.FieldsSeq(tools)))
	}
	e2e.Equal(t, "a hidden tool", start(t, env).Fails("kill_pane", args{"target": "%0"}), "Unknown tool: kill_pane")

	env.StartTmux("default")
	e2e.Equal(t, "a command under a custom list", start(t, env, "--tools=run_command").run("", "echo ok"), "ok")
}

func TestBadFlagsStopTheStart(t *testing.T) {
	t.Parallel()
	env := newEnv(t)
	for flags, cause := range map[string]string{
		"--tools=read_pain": "read_pain", "--host-socket prod": "host-socket", "--shell-type csh": "shell-type",
		"--log-level LOUD": "log-level", "--default-capture-lines many": "default-capture-lines",
	} {
		out := env.RunCommand(env.Command(e2e.Name(program), e2e.Flags(strings.Fields(flags)...)))
		if out.Code == 0 || out.Stdout != "" || !strings.Contains(out.Stderr, cause) {
			t.Errorf("%s: %+v", flags, out)
		}
	}
}

func TestSocketFlags(t *testing.T) {
	t.Parallel()
	env := newEnv(t)
	env.StartTmux("named").Run("rename-session", "by-name")
	other := env.StartTmux("other")
	other.Run("rename-session", "by-path")
	for flags, want := range map[string]string{
		"-L named": "by-name -L named", "--socket-name named --log-level DEBUG": "by-name -L named", "-L named -S " + other.Socket: "by-name -L named",
		"-S " + other.Socket: "by-path -S " + other.Socket, "--socket-path " + other.Socket: "by-path -S " + other.Socket,
	} {
		a := start(t, env, strings.Fields(flags)...)
		e2e.Equal(t, flags, get[session](a, "get_session", nil).Name+" "+get[server](a, "server_info", nil).Socket, want)
	}
}

func TestLogLevel(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--log-level", "ERROR", "--commands-history-file", "/dev/null/log")
	r.run("", "true")
	r.Stop()
	e2e.Equal(t, "stderr, with a log that cannot be written", r.Stderr(), "")
}

func TestSuppressingHistory(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run("", "echo kept")
	r.run("", "HISTCONTROL=ignorespace")
	start(t, r.env, "--suppress-history").run("", "echo hidden")
	history := r.run("", "history")
	e2e.Equal(t, "in the history", [2]bool{strings.Contains(history, "echo kept"), strings.Contains(history, "echo hidden")}, [2]bool{true, false})
}

func TestDefaultCaptureLines(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--default-capture-lines", "7")
	r.run("", "seq 100")
	e2e.Equal(t, "rows", get[screen](r.agent, "read_pane", nil).Lines, 47)
}

func TestProtectedTargets(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux.Run("new-session", "-d", "-s", "skinstrading")
	guarded := r.tmux.Run("new-window", "-d", "-t", "skinstrading:3", "-n", "skinner-server", "-P", "-F", "#{pane_id}")
	running := get[command](r.agent, "run_command", args{"target": guarded, "command": "sleep 600", "wait": false})
	r.tmux.Run("new-session", "-d", "-s", "prod-1")

	for _, pattern := range []string{"skinstrading", "skinstrading:3", "skinstrading:skinner-server", "skinstrading:3.0", guarded, "@2", "$1"} {
		start(t, r.env, "--protect", pattern).hard("send_keys", args{"target": guarded, "keys": "x"}, "Refusing to mutate '"+guarded+"':", pattern)
	}
	r.env.Vars = append(r.env.Vars, "TMUX_MCP_PROTECTED_TARGETS=prod-*,unused")
	a := start(t, r.env, "--tools=full", "--protect", "other,skinstrading:3*")
	for tool, in := range map[string]args{
		"run_command": {"command": "touch ran"}, // the current session is prod-1
		"swap_panes":  {"target": "%0", "to_pane": guarded}, "move_window": {"target": "@0", "to_session": "prod-1"},
		"kill_session": {"target": "skinstrading"}, "create_session": {"name": "prod-2"}, "cancel_command": {"command_id": running.ID},
		"switch_client": {"session_name": "prod-1"}, "rename_session": {"target": "main", "new_name": "prod-3"},
	} {
		a.hard(tool, in, "Refusing to mutate")
	}
	e2e.Absent(t, filepath.Join(r.env.Workspace, "ran"))
	e2e.Equal(t, "the panes", r.tmux.Run("list-panes", "-a", "-F", "#S#{pane_id}"), "main%0\nprod-1%3\nskinstrading%1\nskinstrading%2")
	a.shows(guarded, "sleep 600")
	e2e.Equal(t, "a protected pane's record", get[pane](a, "get_pane_info", args{"target": "prod-1"}).ID, "%3")
	e2e.Equal(t, "a command beside it", a.run("skinstrading:0", "echo free"), "free")
}
