package py_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestEveryTool(t *testing.T) {
	t.Parallel()
	tours := map[string]func(*testing.T, *rig){
		"sessions": sessions, "windows": windows, "panes": panes, "layout": layout, "reading": reading,
		"input": input, "clients": clients, "options": options, "commands": commands,
	}
	offered := start(t, newEnv(t), "--tools=full").ToolNames()
	e2e.CallsEveryTool(t, offered, tours, func(t *testing.T, tour func(*testing.T, *rig)) e2e.Caller {
		r := newRig(t)
		tour(t, r)
		return r
	})
}

func sessions(t *testing.T, r *rig) {
	dir := filepath.Dir(r.env.Write("sub dir/file", ""))
	made := get[session](r.agent, "create_session", args{"name": "tui", "start_directory": dir, "width": 132, "height": "43"})
	e2e.Equal(t, "the session", made, session{ID: "$1", Name: "tui", Windows: 1, Created: made.Created, Width: 132, Height: 43})
	r.has("tui:", "#{session_created} #{window-size} #{window_width}x#{window_height}", fmt.Sprint(made.Created, " manual 132x43"))
	e2e.Equal(t, "its directory", r.run("tui", "pwd"), dir)
	e2e.Equal(t, "the width of one with no height", get[session](r.agent, "create_session", args{"name": "z", "width": 50}).Width, 80)
	r.hard("create_session", args{"name": "tui"}, "tmux command failed [1]:", "duplicate session")

	e2e.Equal(t, "sessions", len(get[[]session](r.agent, "list_sessions", nil)), 3)
	e2e.Equal(t, "the filtered list", get[[]session](r.agent, "list_sessions", args{"target": "tui"}), []session{made})
	e2e.Equal(t, "the session by id", get[session](r.agent, "get_session", args{"target": "$1"}), made)
	e2e.Equal(t, "the first session", get[session](r.agent, "get_session", nil).Name, "main")
	r.says("get_session", args{"target": "tu"}, "{}")
	r.says("get_session", args{"target": "#{session_name}"}, "{}")

	made.Name = "é #{pid}"
	r.says("rename_session", args{"target": "tui", "new_name": made.Name}, fmt.Sprintf(
		"{\n  \"id\": \"$1\",\n  \"name\": \"\\u00e9 #{pid}\",\n  \"attached\": false,\n  \"windows_count\": 1,\n"+
			"  \"created_ts\": %d,\n  \"width\": 132,\n  \"height\": 43\n}", made.Created))
	r.has("$1", "#{session_name}", made.Name)
	r.says("kill_session", args{"target": "$1"}, `{"status": "killed", "target": "$1"}`)
	e2e.Equal(t, "what is left", r.tmux.Run("list-sessions", "-F", "#S"), "main\nz")
}

func windows(t *testing.T, r *rig) {
	made := get[window](r.agent, "create_window", args{"target": "main", "name": "logs", "start_directory": r.env.Home})
	e2e.Equal(t, "the window", made, window{ID: "@1", Index: 1, Name: "logs", Active: true, Panes: 1, Session: "$0"})
	e2e.Equal(t, "its directory", r.run("main:logs", "pwd"), r.env.Home)
	e2e.Equal(t, "an unselected window is active", get[window](r.agent, "create_window", args{"select": false}).Active, false)
	e2e.Equal(t, "the current session's", get[[]window](r.agent, "list_windows", nil)[1], made)

	r.says("rename_window", args{"target": "main:1", "new_name": `a, "b": c`}, `{"status": "renamed", "new_name": "a, \"b\": c"}`)
	r.has("@1", "#W", `a, "b": c`)
	r.says("select_window", args{"target": "main:2"}, `{"status": "selected", "target": "main:2"}`)
	r.has("main:", "#{window_id}", "@2")
	r.says("move_window", args{"target": "@2", "to_index": 7}, `{"status": "moved", "target": "@2", "destination": "7"}`)
	r.has("@2", "#S:#I", "main:7")

	r.tmux.Run("new-session", "-d", "-s", "other")
	r.says("move_window", args{"target": "@2", "to_session": "other", "to_index": 4}, `{"status": "moved", "target": "@2", "destination": "other:4"}`)
	r.says("move_window", args{"target": "@1", "to_session": "other"}, `{"status": "moved", "target": "@1", "destination": "other"}`)
	e2e.Equal(t, "other's windows", r.tmux.Run("list-windows", "-t", "other", "-F", "#I#{window_id}"), "0@3\n1@1\n4@2")
	e2e.Equal(t, "main's windows", len(get[[]window](r.agent, "list_windows", args{"target": "main"})), 1)
	e2e.Equal(t, "all windows", len(get[[]window](r.agent, "list_windows", args{"target": "main", "all_sessions": true})), 4)
	r.says("list_windows", args{"target": "nowhere"}, "[]")
	r.says("kill_window", args{"target": "other:4"}, `{"status": "killed", "target": "other:4"}`)
	r.has("other:", "#{session_windows}", "2")
}

func panes(t *testing.T, r *rig) {
	made := get[pane](r.agent, "split_pane", args{"target": "%0", "direction": "horizontal", "size": 25, "start_directory": r.env.Home})
	r.run("%1", "true")
	testenv.Eventually(t, "the prompt", func() bool { return get[pane](r.agent, "get_pane_info", args{"target": "%1"}).Command == "bash" })
	want := pane{
		ID: "%1", Index: 1, Active: true, Width: 30, Height: 40, PID: made.PID, Command: "bash", Path: r.env.Home, Window: "@0", Session: "$0",
	}
	r.has("%1", "#{pane_pid} #{pane_at_right}", fmt.Sprint(made.PID, " 1"))
	for _, target := range []string{"%1", "main:0.1", "main", "@0", ""} { // the active pane, not the first
		e2e.Equal(t, "pane "+target, get[pane](r.agent, "get_pane_info", args{"target": target}), want)
	}
	r.says("get_pane_info", args{"target": "%99"}, "{}")

	r.tmux.Run("new-window", "-d")
	e2e.Equal(t, "the window's second pane", get[[]pane](r.agent, "list_panes", args{"target": "main"})[1:], []pane{want})
	e2e.Equal(t, "all panes", len(get[[]pane](r.agent, "list_panes", args{"all_panes": true})), 3)
	r.says("list_panes", args{"target": "nowhere"}, "[]")
	r.says("kill_pane", args{"target": "%1"}, `{"status": "killed", "target": "%1"}`)
	r.has("@0", "#{window_panes}", "1")
}

func layout(t *testing.T, r *rig) {
	e2e.Equal(t, "the default split's width", get[pane](r.agent, "split_pane", nil).Width, 120)
	r.says("select_pane", args{"target": "%1", "direction": "Upwards"}, `{"status": "selected", "target": "%1", "direction": "Upwards"}`)
	r.has("@0", "#{pane_id}", "%0")
	r.call("select_pane", args{"target": "%1", "direction": "sideways"})
	r.has("@0", "#{pane_id}", "%1")

	r.says("resize_pane", args{"target": "%0", "height": 10, "direction": "down"}, `{"status": "resized", "target": "%0"}`)
	r.has("%0", "#{pane_height}", "10")
	r.call("resize_pane", args{"target": "%0", "direction": "D"})
	r.has("%0", "#{pane_height}", "15")
	for _, zoomed := range []bool{true, false} {
		r.says("zoom_pane", args{"target": "%0"}, `{"status": "zoomed_toggled", "target": "%0"}`)
		e2e.Equal(t, "zoomed", get[pane](r.agent, "get_pane_info", args{"target": "%0"}).Zoomed, zoomed)
	}
	r.says("swap_panes", args{"target": "%0", "to_pane": "%1"}, `{"status": "swapped", "target": "%0", "to_pane": "%1"}`)
	r.has("%0", "#P", "1")
	r.says("set_layout", args{"target": "@0", "layout": "even-horizontal"}, `{"status": "layout_set", "target": "@0", "layout": "even-horizontal"}`)
	r.has("%0", "#{pane_height}", "40")
	r.hard("set_layout", args{"layout": "spiral"}, "", "tiled")

	r.says("break_pane", args{"target": "%1"}, `{"status": "broken", "target": "%1"}`)
	r.has("%1", "#I #{window_active}", "1 0")
	r.says("move_pane", args{"target": "%1", "to_pane": "%0", "direction": "horizontal"}, `{"status": "moved", "target": "%1", "to_pane": "%0"}`)
	r.has("%1", "#{window_id} #{pane_at_left} #{pane_height}", "@0 0 40")
	r.call("break_pane", args{"target": "%1", "select": true})
	r.has("%1", "#{window_panes} #{window_active}", "1 1")
}

func reading(t *testing.T, r *rig) {
	long := strings.Repeat("x", 150)
	id := r.tmux.Run("new-window", "-P", "-F", "#{pane_id}", `seq 300; printf '\033[31mred\033[m\n`+long+`\nend\n'; cat`)
	r.shows(id, "end")
	r.tmux.Await(id, "#{cursor_x}", "0")
	read := func(in args) screen {
		in["target"] = id
		return get[screen](r.agent, "read_pane", in)
	}
	got := read(args{})
	e2e.Equal(t, "the default read", got, screen{Pane: id, History: 265, Lines: 240, Truncated: true, Scrollback: true, Text: got.Text})
	e2e.Equal(t, "its ends", strings.HasPrefix(got.Text, "66\n") && strings.HasSuffix(got.Text, "\nend\n\n"), true)
	e2e.Equal(t, "the screen's rows", read(args{"lines": 0}).Lines, 40)
	e2e.Equal(t, "a range", read(args{"start": -3, "end": -2}).Text, "263\n264\n")
	all := read(args{"full_history": true})
	e2e.Equal(t, "all of it", fmt.Sprint(all.Lines, all.Truncated, strings.Contains(all.Text, long)), "305 false false")
	e2e.Contains(t, read(args{"join_wrapped": true, "include_colors": true}).Text, long, "\x1b[31mred")
	missing := get[screen](r.agent, "read_pane", args{"target": "%99"})
	e2e.Equal(t, "a failed read", missing, screen{Pane: "%99", Scrollback: true, Error: "tmux command failed [1]: can't find pane: %99"})

	e2e.Equal(t, "a search", get[search](r.agent, "search_pane", args{"target": id, "pattern": `^\d00$`, "max_results": 2}),
		search{Pane: id, Total: 2, Searched: 305, Scrollback: true, Matches: []match{{100, "100"}, {200, "200"}}, Warning: "3 lines match; raise max_results for the later ones."})
	e2e.Equal(t, "matches in another case", get[search](r.agent, "search_pane", args{"target": id, "pattern": "RED"}).Matches, []match{})
	r.says("search_pane", args{"target": id}, `{"pane_id": "`+id+`", "total_matches": 0, "matches": []}`)
	r.hard("search_pane", args{"target": id, "pattern": "("}, "pattern:")

	r.call("clear_pane", args{"target": id, "clear_history": false})
	e2e.Equal(t, "history is kept", read(args{}).History >= 265, true)
	r.says("clear_pane", args{"target": id}, `{"status": "cleared", "target": "`+id+`", "clear_history": true}`)
	e2e.Equal(t, "a cleared pane", strings.TrimSpace(read(args{"full_history": true}).Text), "")
}

func input(_ *testing.T, r *rig) {
	id, received := r.recorder()
	r.says("send_keys", args{"target": id, "keys": "-n C-c 😀;", "enter": true},
		`{"status": "sent", "target": "`+id+`", "keys": "-n C-c \ud83d\ude00;", "enter": true}`)
	received("-n C-c 😀;\r")
	r.says("send_keys", args{"target": id}, `{"status": "no_op"}`)
	r.call("send_keys", args{"target": id, "keys": "Enter"})
	received("Enter")

	r.says("send_special_key", args{"target": id}, `{"status": "sent_special", "target": "`+id+`", "key": "Enter", "repeat": 1}`)
	received("\r")
	for key, bytes := range map[string]string{"up": "\x1b[A", "c-c": "\x03", "M-x": "\x1bx", "F5": "\x1b[15~", "-": "-", ";": ";", "PageDown": "\x1b[6~"} {
		r.call("send_special_key", args{"target": id, "key": key, "repeat": 2})
		received(bytes + bytes)
	}
	r.hard("send_special_key", args{"target": id, "key": "rm -rf"}, "", "not a key")
	r.tmux.Run("set-option", "-g", "prefix", "C-a")
	r.says("send_special_key", args{"target": id, "key": "prefix"}, `{"status": "sent_special", "target": "`+id+`", "key": "C-a", "repeat": 1}`)
	r.call("send_special_key", args{"target": id, "key": "Prefix", "prefix_override": "C-b"})
	received("\x01\x02")
}

func clients(t *testing.T, r *rig) {
	type client struct {
		TTY           string
		Session       string `json:"session_name"`
		Width, Height int
		Activity      int64 `json:"activity_ts"`
	}
	r.says("list_clients", nil, "[]")
	r.says("display_message", args{"message": "alone"}, `{"status": "displayed", "target": "", "message": "alone"}`)
	r.soft("switch_client", args{"session_name": "main"}, "nobody is attached")

	pinned := get[session](r.agent, "create_session", args{"name": "other", "width": 70, "height": 20})
	tty, sees := r.attach("first")
	listed := get[[]client](r.agent, "list_clients", nil)
	e2e.Equal(t, "the clients", listed, []client{{tty, "main", 120, 40, listed[0].Activity}})
	e2e.Equal(t, "recent activity", time.Since(time.Unix(listed[0].Activity, 0)) < time.Hour, true)
	r.tmux.Run("set-option", "-g", "display-time", "60000")
	r.call("display_message", args{"target": "main", "message": "look #{pid}"})
	testenv.Eventually(t, "the message", func() bool { return strings.Contains(sees(), "look #{pid}") })

	r.attach("second")
	e2e.Equal(t, "attached, with two clients", get[session](r.agent, "get_session", args{"target": "main"}).Attached, true)
	r.says("switch_client", args{"target": tty, "session_name": "other"}, `{"status": "switched", "target_session": "other"}`)
	e2e.Contains(t, r.tmux.Run("list-clients", "-F", "#{client_tty} #S"), tty+" other")
	pinned.Attached = true
	e2e.Equal(t, "a pinned session under a larger client", get[session](r.agent, "get_session", args{"target": "other"}), pinned)
	r.soft("switch_client", args{"target": tty, "session_name": "nowhere"}, "tmux command failed")

	version := r.tmux.Run("display-message", "-p", "#{version}")
	e2e.Equal(t, "the server", get[server](r.agent, "server_info", nil), server{version, "default", "C-b", true, 2, 2})
}

func options(t *testing.T, r *rig) {
	r.tmux.Run("set-option", "-t", "main", "@note", "two words")
	r.tmux.Run("set-option", "-s", "escape-time", "7")
	e2e.Equal(t, "the session's options", get[map[string]string](r.agent, "show_options", args{"target": "main"}), map[string]string{"@note": "two words", "default-size": "120x40"})
	global := get[map[string]string](r.agent, "show_options", args{"global_options": true})
	e2e.Equal(t, "global options", global["prefix"]+global["update-environment[0]"]+global["escape-time"], "C-bDISPLAY")
	e2e.Equal(t, "a server option", get[map[string]string](r.agent, "show_options", args{"global_options": true, "server_options": true})["escape-time"], "7")
	r.soft("show_options", args{"target": "nowhere"}, "tmux command failed")
}

func commands(t *testing.T, r *rig) {
	first := get[command](r.agent, "run_command", args{"target": "main:0.0", "command": `cd ~; export KEPT=yes; printf '\033[1ma\033[m\r\nb\n\n'; (exit 3)`})
	e2e.Equal(t, "a failed command", first, command{
		ID: first.ID, Pane: "main:0.0", Command: first.Command, Status: "failed", ExitCode: 3, Output: "a\nb", Created: first.Created,
	})
	if _, err := strconv.ParseUint(strings.TrimPrefix(first.ID, "cmd_"), 16, 48); err != nil || len(first.ID) != len("cmd_")+12 {
		t.Errorf("the id is %q", first.ID)
	}
	e2e.Equal(t, "created just now", time.Since(time.Unix(int64(first.Created), 0)) < time.Hour, true)
	e2e.Equal(t, "the shell's state", r.run("", "echo $PWD $KEPT; cd - >/dev/null"), r.env.Home+" yes")

	text, open := r.gate()
	slow := get[command](r.agent, "run_command", args{"command": text + "; echo done", "wait": false})
	e2e.Equal(t, "a command not waited for", fmt.Sprint(slow.Pane, slow.Status, slow.ExitCode), "%0running-1")
	testenv.Eventually(t, "partial output", func() bool {
		return get[command](r.agent, "get_command_result", args{"command_id": slow.ID}).Output == "waiting"
	})
	e2e.Equal(t, "after a timeout", get[command](r.agent, "wait_command", args{"command_id": slow.ID, "timeout": 0.05}).Status, "running")
	behind := get[command](r.agent, "run_command", args{"target": "%0", "command": "echo next", "timeout": 0})
	e2e.Contains(t, behind.Status+behind.Warning, "running", slow.ID)
	open()
	e2e.Equal(t, "after the wait", get[command](r.agent, "wait_command", args{"command_id": slow.ID}).Output, "waiting\ndone")
	e2e.Equal(t, "the queued command", get[command](r.agent, "wait_command", args{"command_id": behind.ID}).Output, "next")

	endless := get[command](r.agent, "run_command", args{"target": "%0", "command": "sh -c 'echo sleep\"\"ing; exec sleep 600'", "wait": false})
	r.shows("%0", "sleeping")
	e2e.Equal(t, "cancelling what has ended", get[command](r.agent, "cancel_command", args{"command_id": first.ID}), first)
	e2e.Equal(t, "the other command", get[command](r.agent, "get_command_result", args{"command_id": endless.ID}).Status, "running")
	r.tmux.Run("copy-mode", "-t", "%0")
	cancelled := get[command](r.agent, "cancel_command", args{"command_id": endless.ID})
	if cancelled.Status == "running" { // it waits only a moment
		cancelled = get[command](r.agent, "wait_command", args{"command_id": endless.ID})
	}
	e2e.Equal(t, "after cancelling", cancelled.Status, "cancelled")

	listed := get[[]command](r.agent, "list_commands", nil)
	e2e.Equal(t, "the list's ends", fmt.Sprint(len(listed), listed[0], listed[4].ID), fmt.Sprint(5, first, endless.ID))
	e2e.Equal(t, "the list for a target", get[[]command](r.agent, "list_commands", args{"target": "main:0.0"}), []command{first})
	for _, tool := range []string{"get_command_result", "wait_command", "cancel_command"} {
		r.says(tool, args{"command_id": "cmd_0"}, `{"error": "command cmd_0 not found"}`)
	}
}
