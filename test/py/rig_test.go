// Package py_test drives the tmux-mcp-server dialect through the built binary.
package py_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const program = "tmux-mcp-server"

type args = e2e.Args

// The records, spelt out apart from the dialect's own so that a changed key shows.
type (
	session struct {
		ID, Name      string
		Attached      bool
		Windows       int   `json:"windows_count"`
		Created       int64 `json:"created_ts"`
		Width, Height int
	}
	window struct {
		ID      string
		Index   int
		Name    string
		Active  bool
		Panes   int    `json:"panes_count"`
		Session string `json:"session_id"`
	}
	pane struct {
		ID                        string
		Index, Width, Height, PID int
		Active, Dead, Zoomed      bool
		Command                   string `json:"current_command"`
		Path                      string `json:"current_path"`
		History                   int    `json:"history_size"`
		Window                    string `json:"window_id"`
		Session                   string `json:"session_id"`
		Alternate                 bool   `json:"alternate_on"`
		InMode                    bool   `json:"in_mode"`
	}
	command struct {
		ID                               string `json:"command_id"`
		Pane                             string `json:"pane_id"`
		Command, Status, Output, Warning string
		ExitCode                         int `json:"exit_code"`
		Truncated                        bool
		Created                          float64 `json:"created_at"`
	}
	screen struct {
		Pane                 string `json:"pane_id"`
		History              int    `json:"history_size"`
		Lines                int    `json:"lines_returned"`
		Truncated            bool
		Scrollback           bool `json:"scrollback_available"`
		Alternate            bool `json:"alternate_on"`
		Text, Warning, Error string
	}
	search struct {
		Pane       string `json:"pane_id"`
		Total      int    `json:"total_matches"`
		Searched   int    `json:"searched_lines"`
		Scrollback bool   `json:"scrollback_available"`
		Matches    []match
		Warning    string
	}
	match struct {
		Line int `json:"line_no"`
		Text string
	}
	server struct {
		Version, Socket, Prefix string
		Running                 bool
		Sessions                int `json:"session_count"`
		Clients                 int `json:"client_count"`
	}
	softError struct {
		Error   string
		Pane    string `json:"pane_id"`
		Mode    string `json:"pane_mode"`
		Command string `json:"current_command"`
	}
)

// An agent is a client of the dialect.
type agent struct {
	*e2e.Server
	t *testing.T
	// host, if set, goes with every call.
	host string
}

// newEnv keeps the command log out of its default place, which all of this machine's users share.
func newEnv(t *testing.T, vars ...string) *e2e.Env {
	t.Helper()
	env := e2e.NewEnv(t, vars...)
	env.Vars = append(env.Vars, "TMUX_MCP_COMMAND_LOG="+filepath.Join(env.Dir, "commands.log"))
	return env
}

func start(t *testing.T, env *e2e.Env, flags ...string) agent {
	t.Helper()
	return agent{Server: env.Start(e2e.Name(program), e2e.Flags(flags...)), t: t}
}

// A rig is an agent with every tool, on the user's own tmux: session main ($0), window @0, pane %0.
type rig struct {
	agent
	env  *e2e.Env
	tmux *e2e.Tmux
}

func newRig(t *testing.T, flags ...string) *rig {
	t.Helper()
	env := newEnv(t)
	env.Write(filepath.Join(env.Home, ".bash_profile"), "PATH='"+os.Getenv("PATH")+"'\n")
	tmux := env.StartTmux("default")
	return &rig{start(t, env, append([]string{"--tools=full"}, flags...)...), env, tmux}
}

func (a agent) on(host string) agent {
	a.host = host
	return a
}

func (a agent) with(in args) args {
	all := args{"host": a.host}
	maps.Copy(all, in)
	return all
}

// call returns the text of a result, which must also be its structured content.
func (a agent) call(tool string, in args) string {
	a.t.Helper()
	result := a.OK(tool, a.with(in))
	e2e.Equal[any](a.t, tool+"'s structured content", result.StructuredContent, map[string]any{"result": result.Text})
	return result.Text
}

func (a agent) says(tool string, in args, want string) {
	a.t.Helper()
	e2e.Equal(a.t, tool, a.call(tool, in), want)
}

// get decodes a result, which may have no key that T lacks.
func get[T any](a agent, tool string, in args) (value T) {
	a.t.Helper()
	text := a.call(tool, in)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		a.t.Fatalf("%s: %v in %.600s", tool, err, text)
	}
	return value
}

func (a agent) soft(tool string, in args, parts ...string) softError {
	a.t.Helper()
	failure := get[softError](a, tool, in)
	e2e.Contains(a.t, failure.Error, parts...)
	return failure
}

func (a agent) hard(tool string, in args, start string, parts ...string) {
	a.t.Helper()
	a.Fails(tool, a.with(in), append(parts, "Error executing tool "+tool+": "+start)...)
}

// run returns the output of a command that must succeed.
func (a agent) run(target, text string) string {
	a.t.Helper()
	cmd := get[command](a, "run_command", args{"target": target, "command": text})
	if cmd.Status != "completed" || cmd.ExitCode != 0 {
		a.t.Fatalf("%s: %+v", text, cmd)
	}
	return cmd.Output
}

// shows waits until a pane has the text.
func (a agent) shows(target, text string) {
	a.t.Helper()
	e2e.Shows(a.t, target, text, func() string { return get[screen](a, "read_pane", args{"target": target, "join_wrapped": true}).Text })
}

// has checks what tmux itself says of a target.
func (r *rig) has(target, format, want string) {
	r.t.Helper()
	e2e.Equal(r.t, format+" of "+target, r.tmux.Run("display-message", "-p", "-t", target, format), want)
}

// gate returns a command that prints "waiting", and then blocks until open is called.
func (r *rig) gate() (command string, open func()) {
	return "echo wait''ing; until [ -e open ]; do sleep 0.02; done", func() { r.env.Write("open", "") }
}

// recorder starts a pane that keeps its raw input. received waits for that to have grown by the text.
func (r *rig) recorder() (pane string, received func(text string)) {
	r.t.Helper()
	file := filepath.Join(r.env.Workspace, "input")
	pane = r.tmux.Run("new-window", "-P", "-F", "#{pane_id}", "stty raw -echo; printf ready; exec cat >"+file)
	r.shows(pane, "ready")
	return pane, e2e.Grows(r.t, file)
}

// attach puts a person's terminal on session main. screen reads what they see.
func (r *rig) attach(name string) (tty string, screen func() string) {
	r.t.Helper()
	terminal := r.env.StartTmux(name)
	tty = terminal.Run("new-window", "-P", "-F", "#{pane_tty}", "TMUX= tmux -S "+r.tmux.Socket+" attach -t main")
	testenv.Eventually(r.t, "the person to attach", func() bool { return strings.Contains(r.tmux.Run("list-clients"), tty+":") })
	return tty, func() string { return terminal.Run("capture-pane", "-p", "-t", "main:1") }
}
