//go:build linux

// Package review_test covers the log, the diff and the report, through the built binary.
package review_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

type args = e2e.Args

type command struct {
	ID       string `json:"command_id"`
	Status   string
	ExitCode *int `json:"exit_code"`
	Output   string
}

// agent is a client of a server in an environment of its own.
type agent struct {
	*e2e.Server
	t   *testing.T
	env *e2e.Env
}

func start(t *testing.T, env *e2e.Env) agent { return agent{env.Start(), t, env} }

// run runs a command to its end, and expects its exit code.
func (a agent) run(text string, code int) command {
	a.t.Helper()
	cmd := e2e.Call[command](a, "run", args{"command": text, "timeout": 120})
	if cmd.ExitCode == nil || *cmd.ExitCode != code {
		a.t.Fatalf("%s: got %+v, want exit code %d", text, cmd, code)
	}
	return cmd
}

// cli runs the binary, which must succeed, and returns its output.
func (a agent) cli(arguments ...string) string {
	a.t.Helper()
	out := a.env.Run(arguments...)
	if out.Code != 0 {
		a.t.Fatalf("%q: %+v", arguments, out)
	}
	return out.Stdout
}

// logged returns the log's entries of one event.
func (a agent) logged(event cmdlog.Event) (entries []cmdlog.Entry) {
	a.t.Helper()
	for line := range strings.Lines(a.cli("log", "--json")) {
		var e cmdlog.Entry
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			a.t.Fatal(err)
		}
		if e.Event == event {
			entries = append(entries, e)
		}
	}
	return entries
}

func (a agent) texts(event cmdlog.Event) (texts []string) {
	a.t.Helper()
	for _, e := range a.logged(event) {
		texts = append(texts, e.Text)
	}
	return texts
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.2000s", part, text)
		}
	}
}
