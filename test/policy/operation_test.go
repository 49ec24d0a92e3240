// Package policy_test shows, through the built binary, that a policy means the
// same in every dialect.
package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

const (
	native  = "native"
	rust    = "tmux-mcp-rs"
	python  = "tmux-mcp-server"
	libtmux = "libtmux-mcp"
)

// A call is a tool, and its arguments as JSON in which N stands for a number.
type call struct{ tool, arguments string }

// An operation is one thing done to window @N of session main, or to its pane %N.
type operation struct {
	name  string
	calls map[string]call
	// done reports whether it took effect, given the text of the call's result.
	done func(w world, n int, result string) bool
}

// A world is the user's own tmux, with session main and three windows in it.
type world struct {
	*e2e.Env
	tmux *e2e.Tmux
}

// shows makes a done that looks for a line among tmux's panes.
func shows(format, line string) func(world, int, string) bool {
	return func(w world, n int, _ string) bool {
		return strings.Contains("\n"+w.tmux.Run("list-panes", "-a", "-F", format)+"\n", "\n"+numbered(line, n)+"\n")
	}
}

func answers(text string) func(world, int, string) bool {
	return func(_ world, n int, result string) bool { return strings.Contains(result, numbered(text, n)) }
}

func makesFile(w world, n int, _ string) bool {
	for _, dir := range []string{w.Workspace, filepath.Join(w.Dir, "tmux-mcp-buffers")} {
		if _, err := os.Stat(filepath.Join(dir, numbered("fileN", n))); err == nil {
			return true
		}
	}
	return false
}

func numbered(text string, n int) string { return strings.ReplaceAll(text, "N", fmt.Sprint(n)) }

var (
	run = operation{"run", map[string]call{
		native:  {"run", `{"target": "%N", "command": "touch fileN"}`},
		rust:    {"execute-command", `{"paneId": "%N", "command": "touch fileN"}`},
		python:  {"run_command", `{"target": "%N", "command": "touch fileN"}`},
		libtmux: {"run_command", `{"pane_id": "%N", "command": "touch fileN"}`},
	}, makesFile}
	typeLine = operation{"type", map[string]call{
		native:  {"send", `{"target": "%N", "text": "touch fileN\n"}`},
		rust:    {"send-keys", `{"paneId": "%N", "keys": "touch fileN", "enter": true}`},
		python:  {"send_keys", `{"target": "%N", "keys": "touch fileN", "enter": true}`},
		libtmux: {"send_keys", `{"pane_id": "%N", "keys": "touch fileN"}`},
	}, makesFile}
	capture = operation{"capture", map[string]call{
		native:  {"read", `{"target": "%N"}`},
		rust:    {"capture-pane", `{"paneId": "%N"}`},
		python:  {"read_pane", `{"target": "%N"}`},
		libtmux: {"capture_pane", `{"pane_id": "%N"}`},
	}, answers("textN")}
	list = operation{"list", map[string]call{
		native:  {"list", `{}`},
		rust:    {"list-windows", `{"sessionId": "main"}`},
		python:  {"list_windows", `{"target": "main"}`},
		libtmux: {"list_windows", `{"session_name": "main"}`},
	}, answers("@N")}
	create = operation{"create", map[string]call{
		native:  {"create", `{"kind": "session", "name": "newN"}`},
		rust:    {"create-session", `{"name": "newN"}`},
		python:  {"create_session", `{"name": "newN"}`},
		libtmux: {"create_session", `{"session_name": "newN"}`},
	}, shows("#{session_name}", "newN")}
	split = operation{"split", map[string]call{
		native:  {"create", `{"kind": "pane", "target": "%N"}`},
		rust:    {"split-pane", `{"paneId": "%N"}`},
		python:  {"split_pane", `{"target": "%N"}`},
		libtmux: {"split_window", `{"pane_id": "%N"}`},
	}, shows("#{window_id} #{window_panes}", "@N 2")}
	rename = operation{"rename", map[string]call{
		native:  {"rename", `{"kind": "window", "target": "@N", "name": "renamed"}`},
		rust:    {"rename-window", `{"windowId": "@N", "name": "renamed"}`},
		python:  {"rename_window", `{"target": "@N", "new_name": "renamed"}`},
		libtmux: {"rename_window", `{"window_id": "@N", "new_name": "renamed"}`},
	}, shows("#{window_id} #{window_name}", "@N renamed")}
	swap = operation{"swap", map[string]call{
		native:  {"arrange", `{"action": "swap", "target": "%0", "to": "%N"}`},
		rust:    {"swap-pane", `{"sourcePaneId": "%0", "targetPaneId": "%N"}`},
		python:  {"swap_panes", `{"target": "%0", "to_pane": "%N"}`},
		libtmux: {"swap_pane", `{"source_pane_id": "%0", "target_pane_id": "%N"}`},
	}, shows("#{window_id} #{pane_id}", "@N %0")}
	kill = operation{"kill", map[string]call{
		native:  {"kill", `{"kind": "window", "target": "@N"}`},
		rust:    {"kill-window", `{"windowId": "@N"}`},
		python:  {"kill_window", `{"target": "@N"}`},
		libtmux: {"kill_window", `{"window_id": "@N"}`},
	}, func(w world, n int, _ string) bool { return !shows("#{window_id}", "@N")(w, n, "") }}
	// tmux-mcp-server has no tool that writes a file.
	writeFile = operation{"write a file", map[string]call{
		native:  {"buffer", `{"action": "save", "name": "b", "path": "fileN"}`},
		rust:    {"save-buffer", `{"name": "b", "path": "fileN"}`},
		libtmux: {"pipe_pane", `{"pane_id": "%N", "output_path": "fileN"}`},
	}, makesFile}
)
