package rs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestToolsList(t *testing.T) {
	t.Parallel()
	e2e.NewEnv(t, dialect).SnapshotTools("testdata/tools.json")
}

func TestEveryTool(t *testing.T) {
	t.Parallel()
	families := map[string]func(*rig){
		"sockets": sockets, "sessions": sessions, "windows": windows, "panes": panes, "layout": layout, "clients": clients,
		"capture": capture, "watch": watch, "commands": commands, "buffers": pasteBuffers, "search": search, "input": input, "special keys": specialKeys,
	}
	tools := start(t, e2e.NewEnv(t, dialect)).ToolNames()
	e2e.Equal(t, "the number of tools", len(tools), 58)
	e2e.CallsEveryTool(t, tools, families, func(t *testing.T, tour func(*rig)) e2e.Caller {
		r := newRig(t)
		tour(r)
		return r
	})
}

func sockets(r *rig) {
	for _, path := range []string{"/home/user/project", " /home/user/project//\n"} {
		r.says("socket-for-path", args{"path": path}, "/tmp/f8a71a04e8340307.sock")
	}
	r.says("socket-for-path", args{"path": "//"}, r.call("socket-for-path", args{"path": "/"}).Text)
	e2e.Equal(r.t, "a blank path", r.Fails("socket-for-path", args{"path": " "}), "path is required")
}

func sessions(r *rig) {
	e2e.Equal(r.t, "the current session", get[session](r.agent, "get-current-session", nil), session{"$0", "main", false, 1})
	work := get[session](r.agent, "create-session", args{"name": "work"})
	e2e.Equal(r.t, "the new session", work, session{"$1", "work", false, 1})
	r.has("$1", "#{session_name}", "work")
	r.Fails("create-session", args{"name": "work"}, "Error creating session: tmux error: ")
	r.Fails("create-session", args{"name": "x", "socket": r.env.Dir + "/none/socket"}, "must exist and be writable")
	e2e.Equal(r.t, "the sessions", r.sessions(), []session{{"$0", "main", false, 1}, work})
	e2e.Equal(r.t, "the found session", get[session](r.agent, "find-session", args{"name": "work"}), work)
	for pane, name := range map[string]string{"%0": "main", "%1": "work"} {
		inside := start(r.t, r.env, e2e.Vars("TMUX="+r.tmux.Socket+",1,0", "TMUX_PANE="+pane))
		e2e.Equal(r.t, "the session around the program", get[session](inside, "get-current-session", nil).Name, name)
		inside.Fails("kill-pane", args{"paneId": pane}, "tmux-mcp itself runs in pane "+pane)
	}
	r.says("find-session", args{"name": "wor"}, "Session not found: wor")
	r.says("find-session", args{"name": "$1"}, "Session not found: $1")

	r.says("rename-session", args{"sessionId": "work", "name": "-n #(id);"}, "Session work renamed to -n #(id);")
	r.has("$1", "#{session_name}", "-n #(id);")
	r.says("kill-session", args{"sessionId": "$1"}, "Session $1 has been killed")
	e2e.Equal(r.t, "what is left", r.tmux.Run("list-sessions", "-F", "#{session_id}"), "$0")
	r.Fails("kill-session", args{"sessionId": "mai"}, "Error killing session: tmux error: ")
	r.Fails("kill-session", args{"sessionId": ""}, "failed to deserialize parameters: ", "sessionId")
	r.Fails("kill-session", nil, "failed to deserialize parameters: ", "sessionId")
	r.FitsSchema("list-sessions", args{"socket": nil, "unknown": 1})
	r.call("list-sessions", args{"socket": nil, "unknown": 1})
	r.call("list-sessions", args{"socket": ""})
}

func windows(r *rig) {
	build := get[window](r.agent, "create-window", args{"sessionId": "main", "name": "build"})
	e2e.Equal(r.t, "the new window", build, window{"@1", "build", true, "$0"})
	r.has("main", "#{window_name}", "build")
	r.says("rename-window", args{"windowId": "@0", "name": "first"}, "Window @0 renamed to first")
	r.says("select-window", args{"windowId": "@0"}, "Window @0 selected")
	r.has("main", "#{window_name}", "first")
	r.tmux.Run("new-session", "-d", "-s", "other")
	e2e.Equal(r.t, "the windows", r.windows("main"), []window{{"@0", "first", true, "$0"}, {"@1", "build", false, "$0"}})

	r.says("move-window", args{"windowId": "@1", "targetSessionId": "other", "targetIndex": 7}, "Window @1 moved to session other")
	r.has("@1", "#{session_name}:#{window_index}", "other:7")
	r.says("move-window", args{"windowId": "@1", "targetSessionId": "$0"}, "Window @1 moved to session $0")
	r.has("@1", "#{session_name}:#{window_index}", "main:1")
	r.says("kill-window", args{"windowId": "@1"}, "Window @1 has been killed")
	r.has("main", "#{session_windows}", "1")
	r.Fails("list-windows", args{"sessionId": "$9"}, "Error listing windows: tmux error: ")
}

func panes(r *rig) {
	r.tmux.Run("resize-window", "-t", "@0", "-x", "120", "-y", "40")
	right := get[pane](r.agent, "split-pane", args{"paneId": "%0", "direction": "horizontal", "size": 25})
	e2e.Equal(r.t, "the new pane", right, pane{"%1", "@0", true, right.Title})
	r.has("%1", "#{pane_width}x#{pane_height} #{pane_at_right} #{pane_active}", "30x40 1 1")
	r.call("split-pane", args{"paneId": "%0", "direction": "sideways", "size": 100})
	r.has("%2", "#{pane_width} #{pane_at_top}", "89 0")
	r.says("kill-pane", args{"paneId": "%2"}, "Pane %2 has been killed")

	r.says("rename-pane", args{"paneId": "%0", "title": "left é"}, "Pane %0 title set to left é")
	r.has("%0", "#{pane_title}", "left é")
	r.says("select-pane", args{"paneId": "%1"}, "Pane %1 selected")
	e2e.Equal(r.t, "the panes", r.panes("@0"), []pane{{"%0", "@0", false, "left é"}, right})

	for _, step := range []struct {
		in    args
		width string
	}{
		{args{"width": 50, "direction": "left"}, "50"},
		{args{"direction": "right"}, "51"},
		{args{"direction": "L", "amount": 11}, "40"},
	} {
		step.in["paneId"] = "%0"
		r.says("resize-pane", step.in, "Pane %0 resized")
		r.has("%0", "#{pane_width}", step.width)
	}
	r.Fails("resize-pane", args{"paneId": "%0", "direction": "in"}, "invalid argument: unknown resize direction: in")
	r.Fails("resize-pane", args{"paneId": "%0"}, "Error resizing pane: invalid argument: ")
	for _, zoomed := range []string{"1", "0"} {
		r.says("zoom-pane", args{"paneId": "%0"}, "Pane %0 zoom toggled")
		r.has("%0", "#{window_zoomed_flag}", zoomed)
	}
}

func layout(r *rig) {
	r.split("%0")
	r.says("select-layout", args{"windowId": "@0", "layout": "even-horizontal"}, "Window @0 layout set to even-horizontal")
	r.has("%1", "#{pane_at_top}#{pane_at_left}", "10")
	r.Fails("select-layout", args{"windowId": "@0", "layout": "round"}, "Error selecting layout: ")
	r.says("swap-pane", args{"sourcePaneId": "%0", "targetPaneId": "%1"}, "Pane %0 swapped with %1")
	r.has("%1", "#{pane_at_left} #{pane_active}", "1 1")
	e2e.Equal(r.t, "the broken pane's window", get[window](r.agent, "break-pane", args{"paneId": "%1", "name": "alone"}), window{"@1", "alone", true, "$0"})
	r.has("%1", "#{window_name}", "alone")
	r.says("join-pane", args{"sourcePaneId": "%1", "targetPaneId": "%0"}, "Pane %1 joined into %0")
	r.has("%1", "#{window_id} #{pane_at_top}", "@0 0")
	for _, step := range []struct {
		enabled bool
		flag    string
	}{{true, "1"}, {false, "0"}} {
		r.says("set-synchronize-panes", args{"windowId": "@0", "enabled": step.enabled}, fmt.Sprint("Window @0 synchronize-panes set to ", step.enabled))
		r.has("%0", "#{pane_synchronized}", step.flag)
	}
}

type client struct {
	TTY, Name   string
	SessionName string `json:"session_name"`
	PID         int
	Attached    bool
}

func clients(r *rig) {
	e2e.Equal(r.t, "nobody", r.call("list-clients", nil).Text, `{"clients":[]}`)
	tty := r.attach("main")
	all := get[struct{ Clients []client }](r.agent, "list-clients", nil).Clients
	if len(all) != 1 || all[0].PID == 0 {
		r.t.Fatalf("clients = %+v", all)
	}
	e2e.Equal(r.t, "the client", all[0], client{tty, tty, "main", all[0].PID, true})
	e2e.Equal(r.t, "the resource", parse[[]client](r.t, r.Resource("tmux://clients")), all)
	e2e.Equal(r.t, "attached", r.sessions()[0].Attached, true)
	r.Fails("detach-client", args{"clientTty": ""}, "clientTty")
	r.says("detach-client", args{"clientTty": tty}, "Client "+tty+" detached")
	testenv.Eventually(r.t, "the client to go", func() bool { return !strings.Contains(r.tmux.Run("list-clients"), tty+":") })
}

func numbers(from, to int) string {
	var lines []string
	for n := from; n <= to; n++ {
		lines = append(lines, fmt.Sprint(n))
	}
	return strings.Join(lines, "\n")
}

// printed starts a session of 40 by 10 cells whose pane runs a command and then rests.
func (r *rig) printed(command string) string {
	id := r.tmux.Run("new-session", "-d", "-P", "-F", "#{pane_id}")
	r.tmux.Run("resize-window", "-t", id, "-x", "40", "-y", "10")
	r.tmux.Run("respawn-pane", "-k", "-t", id, command+"; exec cat")
	r.tmux.Run("clear-history", "-t", id)
	return id
}

func capture(r *rig) {
	counted := r.printed("read _; seq 300")
	r.enter(counted, "")
	r.shows(counted, "300")
	r.tmux.Await(counted, "#{cursor_x}", "0")
	// The screen holds 292 to 300, and the caret's row.
	r.says("capture-pane", args{"paneId": counted}, numbers(92, 300))
	r.says("capture-pane", args{"paneId": counted, "lines": uint32(1<<32 - 1)}, numbers(1, 300))
	r.says("capture-pane", args{"paneId": counted, "lines": 2}, numbers(290, 300))
	r.says("capture-pane", args{"paneId": counted, "lines": 50, "start": -1, "end": 1}, numbers(291, 293))
	r.says("capture-pane", args{"paneId": counted, "end": 0}, "292")
	r.says("capture-pane", args{"paneId": counted, "start": 7}, "299\n300")
	r.says("capture-pane", args{"paneId": counted, "start": 9}, "No content captured")

	long := strings.Repeat("x", 50)
	styled := r.printed(`printf '\033[31m` + long + `\033[0m\n'`)
	r.shows(styled, long)
	r.says("capture-pane", args{"paneId": styled}, long[:40]+"\n"+long[40:])
	e2e.Contains(r.t, r.call("capture-pane", args{"paneId": styled, "colors": true}).Text, "\x1b[31mxxx")
	r.Fails("capture-pane", args{"paneId": "%99"}, "Error capturing pane: tmux error: ")
	r.Fails("capture-pane", args{"paneId": counted, "lines": -1}, "failed to deserialize parameters: ")
}

func input(r *rig) {
	id, received := r.recorder()
	for _, step := range []struct {
		in   args
		want string
	}{
		{args{"keys": "-l a b;"}, "-l a b;"},
		{args{"keys": "C-a"}, "\x01"},
		{args{"keys": "Enter", "literal": true}, "Enter"},
		{args{"keys": "é", "repeat": 0, "enter": true}, "é\r"},
		{args{"keys": "ab", "repeat": 2, "enter": true}, "ab\rab\r"},
		{args{"keys": "", "enter": true}, "\r"},
	} {
		step.in["paneId"] = id
		r.says("send-keys", step.in, "Keys sent to pane "+id)
		received(step.want)
	}
	began := time.Now()
	r.call("send-keys", args{"paneId": id, "keys": "a€c", "literal": true, "delayMs": 40})
	e2e.Equal(r.t, "two pauses have passed", time.Since(began) >= 80*time.Millisecond, true)
	received("a€c")
	r.Fails("send-keys", args{"paneId": id, "keys": strings.Repeat("x", 1000), "repeat": 10000}, "TMUX_MCP_MAX_COMMAND")

	r.Fails("send-hex", args{"paneId": id, "hex": "41 zz"}, "invalid hex")
	r.Fails("send-hex", args{"paneId": id, "hex": " "}, "invalid hex")
	r.Fails("send-hex", args{"paneId": id, "hex": "41 08"}, "send-hex rejects line-editing control byte 0x08")
	r.says("send-hex", args{"paneId": id, "hex": "1b 5B\n41 00 ff"}, "Hex bytes sent to pane "+id)
	received("\x1b[A\x00\xff")

	r.says("paste-text", args{"paneId": id, "content": "one\n\ttwo"}, "Pasted text into pane "+id)
	received("\x1b[200~one\r\ttwo\x1b[201~")
	e2e.Equal(r.t, "the buffers after a paste", r.tmux.Run("list-buffers"), "")
}

func TestKeysGoToCopyMode(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux.Run("set-option", "-g", "mode-keys", "vi", ";", "copy-mode", "-t", "%0")
	for range 2 { // this key asks what to search for, and nobody is there to answer
		r.call("send-keys", args{"paneId": "%0", "keys": "/"})
	}
	r.call("send-keys", args{"paneId": "%0", "keys": "q"})
	r.has("%0", "#{pane_in_mode}", "0")
}

func specialKeys(r *rig) {
	id, received := r.recorder()
	for _, key := range []struct{ tool, name, bytes string }{
		{"cancel", "C-c", "\x03"},
		{"eof", "C-d", "\x04"},
		{"escape", "Escape", "\x1b"},
		{"enter", "Enter", "\r"},
		{"tab", "Tab", "\t"},
		{"backspace", "BSpace", "\x7f"},
		{"up", "Up", "\x1b[A"},
		{"down", "Down", "\x1b[B"},
		{"left", "Left", "\x1b[D"},
		{"right", "Right", "\x1b[C"},
		{"page-up", "PPage", "\x1b[5~"},
		{"page-down", "NPage", "\x1b[6~"},
		{"home", "Home", "\x1b[1~"},
		{"end", "End", "\x1b[4~"},
	} {
		r.says("send-"+key.tool, args{"paneId": id}, key.name+" sent to pane "+id)
		received(key.bytes)
	}
	r.Fails("send-up", args{"paneId": "%99"}, "Error sending Up: tmux error: ")
}
