// Package native_test drives the native tools through the built binary.
package native_test

import (
	"maps"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

type args = e2e.Args

type command struct {
	ID          string `json:"command_id"`
	Pane        string
	Status      string
	ExitCode    *int `json:"exit_code"`
	Output      string
	Truncated   bool
	OutputBytes int `json:"output_bytes"`
	Cursor      string
	Cwd         string
	Certain     *bool
	Reason      string
	Behind      string
	Notes       []string
	Warnings    []string
	Highlights  []struct{ Text, Cursor string }
}

type page struct {
	Text            string
	NextCursor      string `json:"next_cursor"`
	Truncated       bool
	AlternateScreen bool `json:"alternate_screen"`
	Caret           struct{ X, Y int }
	Matched         bool
	Notes           []string
}

type pane struct {
	ID, Session, Window, Title, Command, Cwd, State string
	WindowName                                      string `json:"window_name"`
	Width, Height                                   int
	Active                                          bool
}

type created struct{ Pane, Window, Session, Server string }

// agent is a client of a server in an environment of its own.
type agent struct {
	*e2e.Server
	t   *testing.T
	env *e2e.Env
}

func start(t *testing.T, vars ...string) *agent {
	t.Helper()
	t.Parallel()
	return startIn(t, e2e.NewEnv(t, vars...))
}

func startIn(t *testing.T, env *e2e.Env, options ...e2e.Option) *agent {
	t.Helper()
	return &agent{env.Start(options...), t, env}
}

// run runs a command to its end, and expects its exit code.
func (a *agent) run(text string, code int, more ...args) command {
	a.t.Helper()
	call := args{"command": text, "timeout": 120}
	for _, extra := range more {
		maps.Copy(call, extra)
	}
	return a.ended(e2e.Call[command](a, "run", call), code)
}

func (a *agent) wait(id string, code int) command {
	a.t.Helper()
	return a.ended(e2e.Call[command](a, "wait", args{"command_id": id, "timeout": 120}), code)
}

func (a *agent) ended(cmd command, code int) command {
	a.t.Helper()
	if cmd.Status != "completed" || cmd.ExitCode == nil || *cmd.ExitCode != code {
		a.t.Fatalf("got %+v, want it completed with exit code %d", cmd, code)
	}
	return cmd
}

// blocked starts a command that runs until release is called. The loop is one
// job, since Ctrl-C can fall between two of the pane's own shell.
func (a *agent) blocked(then string, more ...args) (cmd command, release func()) {
	a.t.Helper()
	call := args{"command": "sh -c 'echo started; until [ -e released ]; do sleep 0.02; done'; " + then, "timeout": 0}
	for _, extra := range more {
		maps.Copy(call, extra)
	}
	cmd = e2e.Call[command](a, "run", call)
	a.see(cmd.Pane, `^started\n`)
	return cmd, func() { a.env.Write("released", "") }
}

func (a *agent) see(target, pattern string) {
	a.t.Helper()
	if got := e2e.Call[page](a, "wait", args{"target": target, "pattern": pattern}); !got.Matched {
		a.t.Fatalf("%s never showed %q, only:\n%s", target, pattern, got.Text)
	}
}

func (a *agent) create(call args) created {
	a.t.Helper()
	return e2e.Call[created](a, "create", call)
}

func (a *agent) panes() map[string]pane {
	a.t.Helper()
	byID := map[string]pane{}
	for _, p := range e2e.Call[struct{ Panes []pane }](a, "list", args{}).Panes {
		byID[p.ID] = p
	}
	return byID
}

func (a *agent) format(target, format string) string {
	a.t.Helper()
	return e2e.Call[page](a, "show", args{"kind": "format", "target": target, "name": format}).Text
}
