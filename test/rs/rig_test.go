// Package rs_test drives the tmux-mcp-rs dialect through the built binary.
package rs_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const dialect = "TMUX_MCP_DIALECT=tmux-mcp-rs"

type args = e2e.Args

// The records, spelt out apart from the dialect's own so that a changed key shows.
type (
	session struct {
		ID       string `json:"id"`
		Name     string `json:"name"`
		Attached bool   `json:"attached"`
		Windows  int    `json:"windows"`
	}
	window struct {
		ID      string `json:"id"`
		Name    string `json:"name"`
		Active  bool   `json:"active"`
		Session string `json:"session_id"`
	}
	pane struct {
		ID     string `json:"id"`
		Window string `json:"window_id"`
		Active bool   `json:"active"`
		Title  string `json:"title"`
	}
	snapshot struct {
		CommandID, ResourceURI, Status, Message string
		Command, PaneID, Socket, Output, Reason string
		ExitCode                                *int
		OutputTruncated, WaitTimedOut           bool
		ElapsedMS, SchemaVersion                int
	}
)

// An agent is a client of the dialect.
type agent struct {
	*e2e.Client
	t *testing.T
	// socket, if set, goes with every call.
	socket string
}

// A rig is an agent on the user's own tmux, which has session main with window @0 and pane %0.
type rig struct {
	agent
	env  *e2e.Env
	tmux *e2e.Tmux
}

func newRig(t *testing.T, options ...e2e.Option) *rig {
	t.Helper()
	env := e2e.NewEnv(t, dialect)
	env.Vars = append(env.Vars, "TMPDIR="+env.Dir)
	r := &rig{env: env, tmux: env.StartTmux("default")}
	r.agent = start(t, env, options...)
	return r
}

func start(t *testing.T, env *e2e.Env, options ...e2e.Option) agent {
	t.Helper()
	return agent{Client: env.Start(options...).Client, t: t}
}

// configured starts another agent, with a TOML file.
func (r *rig) configured(toml string, options ...e2e.Option) agent {
	r.t.Helper()
	return start(r.t, r.env, append(options, e2e.Flags("--config", r.config(toml)))...)
}

func (r *rig) config(toml string) string {
	return r.env.Write(filepath.Join(r.t.TempDir(), "config.toml"), toml)
}

func (a agent) on(socket string) agent {
	a.socket = socket
	return a
}

func (a agent) with(in args) args {
	if in == nil {
		in = args{}
	}
	if a.socket != "" {
		in["socket"] = a.socket
	}
	return in
}

func (a agent) call(tool string, in args) e2e.Result {
	a.t.Helper()
	return a.OK(tool, a.with(in))
}

// says makes a call whose result must be this text alone.
func (a agent) says(tool string, in args, want string) {
	a.t.Helper()
	if got := a.call(tool, in); got.Text != want || got.StructuredContent != nil {
		a.t.Errorf("%s %.200s = %.300q, %v; want %.300q", tool, fmt.Sprint(in), got.Text, got.StructuredContent, want)
	}
}

// get makes a call whose text and structured content must agree.
func get[T any](a agent, tool string, in args) (value T) {
	a.t.Helper()
	result := a.call(tool, in)
	if err := result.Decode(&value); err != nil {
		a.t.Fatalf("%s: %v", tool, err)
	}
	e2e.Equal(a.t, tool+" as text", parse[T](a.t, result.Text), value)
	return value
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.300q", err, text)
	}
	return value
}

func (a agent) sessions() []session {
	a.t.Helper()
	return get[struct{ Sessions []session }](a, "list-sessions", nil).Sessions
}

func (a agent) windows(session string) []window {
	a.t.Helper()
	return get[struct{ Windows []window }](a, "list-windows", args{"sessionId": session}).Windows
}

func (a agent) panes(window string) []pane {
	a.t.Helper()
	return get[struct{ Panes []pane }](a, "list-panes", args{"windowId": window}).Panes
}

// newSession creates a session and finds its pane.
func (a agent) newSession(name string) string {
	a.t.Helper()
	created := get[session](a, "create-session", args{"name": name})
	return a.panes(a.windows(created.ID)[0].ID)[0].ID
}

func (a agent) split(target string) string {
	a.t.Helper()
	return get[pane](a, "split-pane", args{"paneId": target}).ID
}

func (a agent) execute(pane, command string) snapshot {
	a.t.Helper()
	return get[snapshot](a, "execute-command", args{"paneId": pane, "command": command})
}

// await waits for a command's end, whatever that is.
func (a agent) await(id string) snapshot {
	a.t.Helper()
	result := a.Try("get-command-result", a.with(args{"commandId": id, "waitMs": testenv.Patience.Milliseconds()}))
	var s snapshot
	if err := result.Decode(&s); err != nil || s.WaitTimedOut {
		a.t.Fatalf("get-command-result: %v: %s", err, result.Text)
	}
	e2e.Equal(a.t, "isError of "+result.Text, result.IsError, s.Status == "failed" || s.Status == "tracking_error")
	return s
}

// run returns the output of a command that must succeed.
func (a agent) run(pane, command string) string {
	a.t.Helper()
	s := a.await(a.execute(pane, command).CommandID)
	if s.Status != "completed" {
		a.t.Fatalf("%s: %+v", command, s)
	}
	return s.Output
}

// enter types a line.
func (a agent) enter(pane, line string) {
	a.t.Helper()
	a.says("send-keys", args{"paneId": pane, "keys": line, "literal": true, "enter": true}, "Keys sent to pane "+pane)
}

// shows waits until a pane has the text.
func (a agent) shows(pane, text string) {
	a.t.Helper()
	e2e.Shows(a.t, pane, text, func() string { return a.call("capture-pane", args{"paneId": pane, "join": true}).Text })
}

// has checks what tmux itself says of a target.
func (r *rig) has(target, format, want string) {
	r.t.Helper()
	e2e.Equal(r.t, format+" of "+target, r.tmux.Run("display-message", "-p", "-t", target, format), want)
}

// gate returns a command that blocks until open is called.
func (r *rig) gate() (command string, open func()) {
	file := filepath.Join(r.t.TempDir(), "open")
	return fmt.Sprintf("until [ -e '%s' ]; do sleep 0.02; done", file), func() { r.env.Write(file, "") }
}

// recorder starts a pane that asks for bracketed paste and keeps its raw input.
// received waits for that input to have grown by the text.
func (r *rig) recorder() (pane string, received func(text string)) {
	r.t.Helper()
	file := filepath.Join(r.env.Workspace, "input")
	pane = r.tmux.Run("new-window", "-P", "-F", "#{pane_id}", `stty raw -echo; printf '\033[?2004hready'; exec cat >`+file)
	r.shows(pane, "ready")
	r.tmux.Await(pane, "#{pane_current_command}", "cat")
	return pane, e2e.Grows(r.t, file)
}

// attach puts a person's terminal on a session, and returns its tty.
func (r *rig) attach(session string) string {
	r.t.Helper()
	tty := r.env.StartTmux("person-"+session).Run("new-window", "-P", "-F", "#{pane_tty}", "TMUX= "+testenv.Need(r.t, "tmux")+" -S "+r.tmux.Socket+" attach -t "+session)
	testenv.Eventually(r.t, "the person to attach", func() bool { return strings.Contains(r.tmux.Run("list-clients"), tty+":") })
	return tty
}
