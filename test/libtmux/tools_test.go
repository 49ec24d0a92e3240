package libtmux_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const (
	expected    = "ExpectedToolError"
	invalid     = "ValidationError"
	noSuchThing = "TmuxObjectDoesNotExist"
	fromTmux    = "LibTmuxException"
)

func TestEveryTool(t *testing.T) {
	t.Parallel()
	tours := map[string]func(*testing.T, *rig){
		"servers": servers, "sessions": sessions, "windows": windows, "panes": panes, "pane state": paneState, "pipe": pipe, "input": input,
		"buffers": buffers, "options": options, "channels": channels, "batches": batches,
		"run": run, "capture": capture, "since": since, "search": search, "wait": wait,
	}
	offered := start(t, e2e.NewEnv(t), destructive).ToolNames()
	e2e.CallsEveryTool(t, offered, tours, func(t *testing.T, tour func(*testing.T, *rig)) e2e.Caller {
		r := newRig(t)
		tour(t, r)
		return r
	})
}

func servers(t *testing.T, r *rig) {
	version := r.format("main", "#{version}")
	r.exactly("get_server_info", nil, record{"is_alive": true, "socket_name": nil, "socket_path": nil, "session_count": 1, "version": version})
	r.exactly("get_server_info", args{"socket_name": "b"}, record{"is_alive": false, "socket_name": "b", "socket_path": nil, "session_count": 0, "version": nil})
	e2e.Equal(t, "sessions of no server", r.list("list_sessions", args{"socket_name": "b"}), nil)
	r.OK("create_session", args{"socket_name": "b"})

	extra := filepath.Join(r.env.TmuxDir, "extra")
	if err := os.Rename(r.env.StartTmux("moved").Socket, extra); err != nil {
		t.Fatal(err)
	}
	listed := r.list("list_servers", args{"extra_socket_paths": []string{r.env.Write("no-socket", ""), extra}})
	e2e.Equal(t, "names", column(listed, "socket_name"), "b default <nil>")
	e2e.Equal(t, "paths", column(listed, "socket_path"), "<nil> <nil> "+extra)

	r.says("kill_server", args{"socket_name": "b"}, "Server killed successfully")
	testenv.Eventually(t, "the server's end", func() bool { return column(r.list("list_servers", nil), "socket_name") == "default" })
}

func sessions(t *testing.T, r *rig) {
	dir := filepath.Dir(r.env.Write(filepath.Join(r.env.Home, "sub/file"), ""))
	made := r.exactly("create_session",
		args{"session_name": "work", "window_name": "first", "start_directory": "~/sub", "x": 100, "y": 30, "environment": `{"A": "b c"}`},
		record{"session_id": "$1", "session_name": "work", "window_count": 1, "session_attached": "0", "active_pane_id": "%1"}, "session_created")
	r.has("work:", "#W #{window_width}x#{window_height} #{session_created}", "first 100x30 "+made["session_created"].(string))
	e2e.Equal(t, "its directory and variable", r.run("%1", "echo $PWD $A"), dir+" b c")
	r.refuses("create_session", args{"session_name": "work"}, "TmuxSessionExists", "Session named work exists")
	for _, name := range []string{"", "a.b", "a:b"} {
		r.refuses("create_session", args{"session_name": name}, "BadSessionName", "Bad session name: ")
	}

	e2e.Equal(t, "sessions", column(r.list("list_sessions", nil), "session_name"), "main work")
	r.exactly("get_session_info", args{"session_id": "$1", "session_name": "main"}, made)
	r.gives("get_session_info", nil, record{"session_name": "main"})
	r.gives("rename_session", args{"session_name": "work", "new_name": "play"}, record{"session_id": "$1", "session_name": "play"})
	r.refuses("kill_session", nil, expected, "Refusing to kill")
	r.says("kill_session", args{"session_id": "$1"}, "Session killed: play")
	e2e.Equal(t, "what is left", r.tmux.Run("list-sessions", "-F", "#S"), "main")
}

func windows(t *testing.T, r *rig) {
	made := r.exactly("create_window", args{"session_name": "main", "window_name": "logs", "environment": args{"A": "b"}}, record{
		"window_id": "@1", "window_name": "logs", "window_index": "1", "session_id": "$0", "session_name": "main", "pane_count": 1,
		"window_active": "0", "window_width": "120", "window_height": "40", "active_pane_id": "%1",
	}, "window_layout")
	e2e.Equal(t, "its variable", r.run("%1", "echo $A"), "b")
	r.exactly("get_window_info", args{"window_index": "1"}, made)
	r.gives("create_window", args{"direction": "after", "attach": true}, record{"window_id": "@2", "window_index": "1", "window_active": "1"})
	r.gives("create_window", args{"direction": "before"}, record{"window_id": "@3", "window_index": "1"})
	e2e.Equal(t, "windows", column(r.list("list_windows", nil), "window_id"), "@0 @3 @2 @1")

	r.gives("select_window", args{"window_id": "@0", "direction": "next"}, record{"window_id": "@0", "window_active": "1"})
	for _, step := range [][2]string{{"previous", "@1"}, {"last", "@0"}, {"next", "@3"}} {
		r.gives("select_window", args{"direction": step[0]}, record{"window_id": step[1]})
		r.has("main:", "#{window_id}", step[1])
	}
	r.refuses("select_window", nil, expected, "Provide")
	r.gives("rename_window", args{"window_id": "@1", "new_name": "#S"}, record{"window_name": "#S"})
	r.gives("resize_window", args{"window_id": "@1", "width": 90, "height": 20}, record{"window_width": "90", "window_height": "20"})
	r.tmux.Run("split-window", "-t", "@1")
	r.gives("select_layout", args{"window_id": "@1", "layout": "even-horizontal"}, record{"pane_count": 2})
	r.has("%1", "#{pane_height}", "20")

	r.tmux.Run("new-session", "-d", "-s", "other")
	r.gives("move_window", args{"window_id": "@1", "destination_index": "9"}, record{"session_name": "main", "window_index": "9"})
	r.gives("move_window", args{"window_id": "@1", "destination_session": "other"}, record{"session_name": "other", "window_index": "1"})
	r.says("kill_window", args{"window_id": "@1"}, "Window killed: @1")
	e2e.Equal(t, "other's windows", column(r.list("list_windows", args{"session_name": "other"}), "window_id"), "@4")
}

func panes(t *testing.T, r *rig) {
	made := r.exactly("split_window", args{"direction": "right", "size": "25%"}, record{
		"pane_id": "%1", "pane_index": "1", "pane_width": "30", "pane_height": "40", "pane_left": 90, "pane_top": 0, "pane_right": 119, "pane_bottom": 39,
		"pane_at_left": false, "pane_at_right": true, "pane_at_top": true, "pane_at_bottom": true, "pane_active": "0",
		"window_id": "@0", "session_id": "$0", "is_caller": nil,
	}, "pane_tty", "pane_current_command", "pane_current_path", "pane_pid", "pane_title")
	r.has("%1", "#{pane_tty} #{pane_pid}", made.text("pane_tty")+" "+made["pane_pid"].(string))
	r.gives("split_window", args{"pane_id": "%1", "size": 10, "shell": "echo $A; cat", "environment": args{"A": "given"}}, record{"pane_id": "%2", "pane_height": "10"})
	r.shows("%2", "given")
	for corner, id := range map[string]string{"top-left": "%0", "bottom-left": "%0", "top-right": "%1", "bottom-right": "%2"} {
		r.gives("find_pane_by_position", args{"corner": corner}, record{"pane_id": id})
	}

	r.gives("select_pane", args{"pane_id": "%2", "direction": "up"}, record{"pane_id": "%2", "pane_active": "1"})
	for _, step := range [][2]string{{"up", "%1"}, {"left", "%0"}, {"previous", "%2"}, {"next", "%0"}, {"last", "%2"}} {
		r.gives("select_pane", args{"direction": step[0]}, record{"pane_id": step[1]})
	}
	r.gives("get_pane_info", nil, record{"pane_id": "%0", "pane_active": "0"}) // the first, not the active one
	r.gives("split_window", args{"direction": "above"}, record{"pane_id": "%3", "pane_left": 90, "pane_top": 30})
	r.says("kill_pane", args{"pane_id": "%3"}, "Pane killed: %3")
	e2e.Equal(t, "panes", column(r.list("list_panes", nil), "pane_id"), "%0 %1 %2")

	r.gives("resize_pane", args{"pane_id": "%0", "width": 50}, record{"pane_width": "50"})
	for range 2 {
		r.gives("resize_pane", args{"pane_id": "%0", "zoom": true}, record{"pane_width": "120"})
	}
	r.gives("resize_pane", args{"pane_id": "%0", "zoom": false}, record{"pane_width": "50"})
	r.refuses("resize_pane", args{"zoom": true, "width": 5}, expected, "Cannot combine")
	r.gives("swap_pane", args{"source_pane_id": "%0", "target_pane_id": "%2"}, record{"pane_id": "%0", "pane_index": "2", "pane_active": "1"})
	r.gives("split_window", args{"shell": "true"}, record{"pane_id": "%4"})
}

func paneState(t *testing.T, r *rig) {
	r.run("%0", "seq 100")
	r.gives("set_pane_title", args{"title": "a #T"}, record{"pane_title": "a #T"})
	r.gives("enter_copy_mode", args{"scroll_up": 5}, record{"pane_id": "%0"})
	r.gives("snapshot_pane", nil, record{"pane_in_mode": true, "pane_mode": "copy-mode", "scroll_position": 5, "title": "a #T"})
	for range 2 {
		r.gives("exit_copy_mode", nil, record{"pane_id": "%0"})
		r.has("%0", "#{pane_in_mode}", "0")
	}
	r.says("display_message", args{"format_string": "#{pane_id} #S"}, "%0 main")
	r.refuses("display_message", args{"format_string": "#(touch ran)"}, expected, "", "#(")
	r.says("clear_pane", nil, "Pane cleared: %0")
	r.has("%0", "#{history_size}", "0")

	before := r.format("%0", "#{pane_pid}")
	r.refuses("respawn_pane", args{"pane_id": "%0", "kill": false}, fromTmux, "tmux error:")
	after := r.gives("respawn_pane", args{"pane_id": "%0", "shell": "pwd; cat", "start_directory": "~"}, record{"pane_id": "%0"})
	e2e.Equal(t, "a new process", after["pane_pid"] != before, true)
	r.shows("%0", r.env.Home)
}

func pipe(t *testing.T, r *rig) {
	file := r.env.Write(filepath.Join(r.env.Dir, "a #{pid} %d $HOME'.log"), "old\n")
	r.says("pipe_pane", args{"output_path": file}, "Piping pane %0 to "+file)
	e2e.Equal(t, "a command, while piped", r.run("%0", "echo $((6*7))"), "42")
	r.says("pipe_pane", nil, "Piping stopped for pane %0")
	r.run("%0", "echo later")
	got := r.env.Read(file)
	e2e.Equal(t, "the file "+got, strings.HasPrefix(got, "old\n") && strings.Contains(got, "42\r\n") && !strings.Contains(got, "later"), true)

	r.env.Write("new.log", "old\n")
	r.OK("pipe_pane", args{"output_path": "new.log", "append": false})
	r.run("%0", "echo $((7*7))")
	testenv.Eventually(t, "the output in the file", func() bool { return strings.Contains(r.env.Read("new.log"), "49") })
	e2e.Equal(t, "the old content is kept", strings.Contains(r.env.Read("new.log"), "old"), false)
	r.refuses("pipe_pane", args{"output_path": " "}, expected, "output_path")
}

func input(t *testing.T, r *rig) {
	id, received := r.recorder()
	for want, in := range map[string]args{
		"-n é;\r": {"keys": "-n é;"}, "\x03": {"keys": "C-c", "enter": false}, "C-c\r": {"keys": "C-c", "literal": true}, ";\r": {"keys": ";"},
		"\r": {"keys": ""}, " C-c\r": {"keys": "C-c", "suppress_history": true}, "Up Up\r": {"keys": "Up Up"},
	} {
		in["pane_id"] = id
		r.says("send_keys", in, "Keys sent to pane "+id)
		received(want)
	}
	r.says("paste_text", args{"pane_id": id, "text": "a\nb"}, "Text pasted to pane "+id)
	received("\x1b[200~a\rb\x1b[201~")
	r.OK("paste_text", args{"pane_id": id, "text": "c", "bracket": false})
	received("c")
	e2e.Equal(t, "buffers left behind", r.tmux.Run("list-buffers"), "")

	operations := []args{{"pane_id": id, "keys": "a", "suppress_history": true}, {"pane_id": "%99", "keys": "b"}, {"pane_id": id, "keys": "Up", "enter": false}}
	results := r.exactly("send_keys_batch", args{"operations": operations}, record{"succeeded": 1, "failed": 1, "stopped_at": 1}, "results").list("results")
	holds(t, "the first", results[0], record{"index": 0, "pane_id": id, "success": true, "error": nil})
	e2e.Contains(t, results[1].text("error"), "Pane not found: %99")
	received(" a\r")
	r.gives("send_keys_batch", args{"operations": operations, "on_error": "continue"}, record{"succeeded": 2, "failed": 1, "stopped_at": nil})
	received(" a\r\x1b[A")
	late := r.gives("send_keys_batch", args{"operations": operations, "timeout": 0}, record{"succeeded": 0, "stopped_at": 0})
	e2e.Contains(t, late.list("results")[0].text("error"), "timeout")
	r.refuses("send_keys_batch", args{"operations": []args{{"keys": "a", "other": 1}}}, invalid, "1 validation error")
}

func buffers(t *testing.T, r *rig) {
	id, received := r.recorder()
	name := r.exactly("load_buffer", args{"content": "one\ntwo\nthree", "logical_name": "my.list"}, record{"logical_name": "my.list"}, "buffer_name").text("buffer_name")
	e2e.Equal(t, "the name "+name, regexp.MustCompile(`^libtmux_mcp_[0-9a-f]{32}_my\.list$`).MatchString(name), true)
	r.says("paste_buffer", args{"buffer_name": name, "pane_id": id}, "Buffer '"+name+"' pasted to pane "+id)
	received("\x1b[200~one\rtwo\rthree\x1b[201~")
	r.exactly("show_buffer", args{"buffer_name": name, "max_lines": 2},
		record{"buffer_name": name, "content": "two\nthree", "content_truncated": true, "content_truncated_lines": 1})
	r.says("delete_buffer", args{"buffer_name": name}, "Buffer '"+name+"' deleted")
	r.refuses("show_buffer", args{"buffer_name": name}, expected, "show-buffer failed for '"+name)
	ended := r.get("load_buffer", args{"content": "one\n\n"})
	r.gives("show_buffer", args{"buffer_name": ended["buffer_name"]}, record{"content": "one\n\n", "content_truncated": false})

	big := r.gives("load_buffer", args{"content": strings.Repeat("123456789\n", 150_000)}, record{"logical_name": nil}).text("buffer_name")
	r.gives("show_buffer", args{"buffer_name": big, "max_lines": nil}, record{"content_truncated": true, "content_truncated_lines": 50_000})
	r.tmux.Run("set-buffer", "-b", "clipboard", "secret")
	for _, tool := range []string{"show_buffer", "delete_buffer", "paste_buffer"} {
		r.refuses(tool, args{"buffer_name": "clipboard"}, expected, "Invalid buffer name")
	}
	r.refuses("load_buffer", args{"content": "x", "logical_name": "a b"}, expected, "Invalid logical")
	r.refuses("load_buffer", args{"content": ""}, expected, "", "empty")

	others := start(t, r.env).get("load_buffer", args{"content": "x"}).text("buffer_name")
	r.Stop()
	e2e.Equal(t, "buffers after the end", r.tmux.Run("list-buffers", "-F", "#{buffer_name}"), others+"\nclipboard")
}

func options(t *testing.T, r *rig) {
	for _, c := range []struct {
		scope         args
		option, value string
		want          any
	}{
		{args{"scope": "server"}, "escape-time", "7", 7},
		{args{"global_": true}, "mouse", "on", true},
		{args{"scope": "session", "target": "main"}, "status-left", "a b", "a b"},
		{args{"scope": "window", "target": "@0"}, "automatic-rename", "off", false},
		{args{"scope": "pane", "target": "%0"}, "@mine", "007", "007"},
		{args{}, "base-index", "1", 1},
	} {
		c.scope["option"], c.scope["value"] = c.option, c.value
		r.exactly("set_option", c.scope, record{"option": c.option, "value": c.value, "status": "set"})
		delete(c.scope, "value")
		r.exactly("show_option", c.scope, record{"option": c.option, "value": c.want})
	}
	r.has("%0", "#{escape-time} #{mouse} #{status-left} #{automatic-rename} #{@mine} #{base-index}", "7 1 a b 0 007 1")
	r.gives("show_option", args{"option": "mouse", "scope": "session", "target": "main"}, record{"value": nil})
	e2e.Contains(t, encode(r.get("show_option", args{"option": "update-environment", "global_": true})), `"0":"DISPLAY"`)
	r.refuses("show_option", args{"option": "no-such"}, fromTmux, "tmux error:")
	r.refuses("show_option", args{"option": "mouse", "target": "main"}, expected, "scope is required")

	r.tmux.Run("set-hook", "-g", "session-renamed[3]", "display-message global")
	r.tmux.Run("set-hook", "-t", "main", "alert-bell", "display-message session")
	r.tmux.Run("set-hook", "-w", "-t", "@0", "pane-died", "display-message window")
	entry := func(name string, index int, text string) record {
		return record{"entries": []record{{"hook_name": name, "index": index, "command": "display-message " + text}}}
	}
	r.exactly("show_hooks", args{"scope": "server"}, entry("session-renamed", 3, "global"))
	r.exactly("show_hooks", args{"scope": "window", "target": "@0"}, entry("pane-died", 0, "window"))
	r.exactly("show_hook", args{"hook_name": "alert-bell"}, entry("alert-bell", 0, "session"))
	r.exactly("show_hook", args{"hook_name": "alert-silence", "global_": true}, record{"entries": []record{}})

	r.exactly("set_environment", args{"name": "A", "value": "x\ny"}, record{"name": "A", "value": "x\ny", "status": "set"})
	r.OK("set_environment", args{"name": "B", "value": "local", "session_name": "main"})
	r.tmux.Run("set-environment", "-r", "-t", "main", "GONE")
	holds(t, "global variables", r.get("show_environment", nil)["variables"].(map[string]any), record{"A": "x\ny"})
	holds(t, "the session's", r.get("show_environment", args{"session_id": "$0"})["variables"].(map[string]any), record{"B": "local", "-GONE": true})
}

func channels(t *testing.T, r *rig) {
	r.says("signal_channel", args{"channel": "-early"}, "Channel '-early' signalled")
	r.says("wait_for_channel", args{"channel": "-early", "timeout": 500}, "Channel '-early' was signalled (timeout 30.0s)")
	r.OK("send_keys", args{"keys": "tmux wait-for -S built"})
	r.says("wait_for_channel", args{"channel": "built", "timeout": 29.5}, "Channel 'built' was signalled (timeout 29.5s)")
	r.refuses("wait_for_channel", args{"channel": "late", "timeout": 0.2}, expected, "wait-for timeout:")
	r.tmux.Run("wait-for", "-S", "late")
	r.OK("wait_for_channel", args{"channel": "late"})
	r.refuses("wait_for_channel", args{"channel": "late", "timeout": 0.1}, expected, "wait-for timeout:")
	r.refuses("signal_channel", args{"channel": "a b"}, expected, "Invalid channel name")
	ended := r.during("wait_for_channel", args{"channel": "lost"}, func() {}, func() { r.tmux.Run("kill-server") })
	e2e.Equal(t, "a wait on a server that ends fails", ended.IsError, true)
}

func batches(t *testing.T, r *rig) {
	op := func(tool string, in args) args { return args{"tool": tool, "arguments": in} }
	got := r.exactly("call_readonly_tools_batch", args{"operations": []args{{"tool": "get_pane_info"}, op("display_message", args{"format_string": "#S"})}},
		record{"succeeded": 2, "failed": 0, "stopped_at": nil, "response_truncated": false, "response_truncated_bytes": 0}, "results").list("results")
	holds(t, "the first result", got[0]["structured_content"].(map[string]any), record{"pane_id": "%0"})
	holds(t, "the second", got[1], record{
		"index": 1, "tool": "display_message", "success": true, "error": nil, "content": []record{{"type": "text", "text": "main"}},
		"structured_content": record{"result": "main"}, "meta": record{"fastmcp": record{"wrap_result": true}},
	})

	rename, kill := op("rename_window", args{"new_name": "renamed"}), op("kill_window", args{"window_id": "@1"})
	r.tmux.Run("new-window", "-d")
	r.gives("call_readonly_tools_batch", args{"operations": []args{rename, rename}}, record{"failed": 1, "stopped_at": 0})
	refused := r.gives("call_mutating_tools_batch", args{"on_error": "continue", "operations": []args{
		kill, {"tool": "nothing"}, {"tool": "call_readonly_tools_batch"}, op("run_command", args{"command": "true"}), {"tool": "wait_for_text"}, rename,
	}}, record{"succeeded": 1, "failed": 5, "stopped_at": nil})
	e2e.Contains(t, column(refused.list("results"), "error"), "exceeds batch tier", "Unknown tool: 'nothing'", "recursively", "cannot be batched")
	r.has("@0", "#W #{session_windows}", "renamed 2")
	r.gives("call_destructive_tools_batch", args{"operations": []args{kill}}, record{"succeeded": 1})
	r.has("@0", "#{session_windows}", "1")

	show := op("show_buffer", args{"buffer_name": r.get("load_buffer", args{"content": strings.Repeat("x", 200_000)})["buffer_name"]})
	big := r.gives("call_readonly_tools_batch", args{"operations": []args{show, show, show}}, record{"succeeded": 3, "response_truncated": true})
	holds(t, "the oldest result", big.list("results")[0], record{
		"structured_content": nil, "content": []record{{"type": "text", "text": "[... batch truncated nested content ...]"}},
	})
	e2e.Equal(t, "the size fits, with the rest kept", len(encode(big)) > 800_000 && len(encode(big)) < 1_000_000, true)
	r.refuses("call_readonly_tools_batch", args{"operations": []args{}}, expected, "operations must contain at least one")
}

func TestSelectPaneStepsInAWindowThatIsNotCurrent(t *testing.T) {
	t.Parallel()
	r := newRig(t, "TMUX_MCP_PROTECTED_TARGETS=%4")
	r.tmux.Run("split-window", "-d", "cat", ";", "new-window", "-d", "cat", ";", "split-window", "-d", "-t", "%2", "cat")
	r.gives("select_pane", args{"window_id": "@1", "direction": "next"}, record{"pane_id": "%3"})
	r.gives("select_pane", args{"window_id": "@1", "direction": "previous"}, record{"pane_id": "%2"})
	r.has("main", "#{pane_id}", "%0")

	r.tmux.Run("split-window", "-d", "-t", "%2", "cat")
	for _, direction := range []string{"next", "down"} {
		r.Fails("select_pane", args{"window_id": "@1", "direction": direction}, "'%4' is protected")
	}
}

func TestInputThatTmuxWouldDropIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux.Run("set-option", "-g", "remain-on-exit", "on", ";", "new-window", "-d", "true", ";", "select-pane", "-d", "-t", "%0")
	r.tmux.Await("%1", "#{pane_dead}", "1")
	r.Fails("send_keys", args{"pane_id": "%0", "keys": "ls"}, "takes no input", "select-pane -e")
	r.Fails("send_keys", args{"pane_id": "%1", "keys": "ls"}, "takes no input", "exited")
}

func TestTwoServersSharePipesAndSignals(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := start(t, r.env)
	r.Fails("wait_for_channel", args{"channel": "done", "timeout": 0.01}, "wait-for timeout")
	r.OK("signal_channel", args{"channel": "done"})
	other.OK("wait_for_channel", args{"channel": "done"})

	pane, emit := r.printer()
	grew := e2e.Grows(t, filepath.Join(r.env.Workspace, "log"))
	r.OK("pipe_pane", args{"pane_id": pane, "output_path": "log"})
	emit("one")
	grew("one")
	other.OK("pipe_pane", args{"pane_id": pane})
	emit("two")
	r.shows(pane, "two")
	r.OK("pipe_pane", args{"pane_id": pane}) // it would catch up first
	grew("")
}
