// Package asking_test plays an agent that asks for what the sandbox stopped, and the person who answers.
package asking_test

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// world is a repository with an agent in it.
type world struct {
	*e2e.Env
	t     *testing.T
	agent *e2e.Client
	// server is nil if the agent is a service's client.
	server *e2e.Server
}

func newWorld(t *testing.T, vars ...string) *world {
	t.Helper()
	return &world{Env: e2e.NewEnv(t, vars...), t: t}
}

func (w *world) start(options ...e2e.Option) *world {
	w.t.Helper()
	if w.server != nil {
		w.server.Stop()
	}
	w.server = w.Start(options...)
	w.agent = w.server.Client
	return w
}

type setup struct {
	tier     string
	ordinary bool
}

// eachSetup runs a test in both tiers and as both users, or in a quick run as an ordinary user
// in some of the tiers. The agent has not started yet.
func eachSetup(t *testing.T, quickTiers int, test func(t *testing.T, w *world, tier string)) {
	t.Helper()
	t.Parallel()
	all := []setup{{"namespaces", true}, {"landlock", true}, {"namespaces", false}, {"landlock", false}}
	for _, s := range testenv.QuickOrFull(testenv.Sample(t, quickTiers, all[:2]), all) {
		t.Run(fmt.Sprint(s), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "TMUX_MCP_SANDBOX="+s.tier)
			if s.ordinary {
				w.Unprivileged()
			}
			test(t, w, s.tier)
		})
	}
}

// outside runs a script in the workspace, as the person.
func (w *world) outside(script string) {
	w.t.Helper()
	if out := w.RunCommand(w.Command(e2e.Program("/bin/sh"), e2e.Flags("-ec", script))); out.Code != 0 {
		w.t.Fatalf("%s: %+v", script, out)
	}
}

// person runs tmux-mcp, which has to succeed.
func (w *world) person(args ...string) string {
	w.t.Helper()
	out := w.Run(args...)
	if out.Code != 0 {
		w.t.Fatalf("tmux-mcp %s: %+v", args, out)
	}
	return out.Stdout
}

// personFails runs tmux-mcp, which has to fail with some words.
func (w *world) personFails(words string, args ...string) {
	w.t.Helper()
	if out := w.Run(args...); out.Code == 0 || !strings.Contains(out.Stderr, words) {
		w.t.Errorf("tmux-mcp %s: want a failure with %q, got %+v", args, words, out)
	}
}

// result has the fields of run's and of ask's.
type result struct {
	Status    string   `json:"status"`
	Output    string   `json:"output"`
	ExitCode  int      `json:"exit_code"`
	CommandID string   `json:"command_id"`
	RequestID string   `json:"request_id"`
	Notes     []string `json:"notes"`
	Blocked   []struct {
		Kind      string `json:"kind"`
		What      string `json:"what"`
		RequestID string `json:"request_id"`
	} `json:"blocked"`
}

func (r result) notes() string { return strings.Join(r.Notes, "\n") }

func (w *world) run(command string) result {
	w.t.Helper()
	return e2e.Call[result](w.agent, "run", e2e.Args{"command": command, "timeout": 120})
}

func (w *world) works(command string) string {
	w.t.Helper()
	r := w.run(command)
	if r.Status != "completed" || r.ExitCode != 0 || len(r.Blocked) > 0 {
		w.t.Fatalf("%s: %+v", command, r)
	}
	return strings.TrimSpace(r.Output)
}

func (w *world) fails(command string) result {
	w.t.Helper()
	r := w.run(command)
	if r.ExitCode == 0 {
		w.t.Fatalf("%s did not fail: %+v", command, r)
	}
	return r
}

// stopped runs a command that the sandbox has to stop, and returns the request's id.
func (w *world) stopped(command string) string {
	w.t.Helper()
	r := w.run(command)
	if len(r.Blocked) != 1 || r.Blocked[0].RequestID == "" {
		w.t.Fatalf("%s made no request: %+v", command, r)
	}
	e2e.Contains(w.t, r.notes(), r.Blocked[0].RequestID)
	return r.Blocked[0].RequestID
}

func (w *world) ask(args e2e.Args, status string) result {
	w.t.Helper()
	if args["reason"] == nil {
		args["reason"] = "the tests need it"
	}
	r := e2e.Call[result](w.agent, "ask", args)
	if r.Status != status {
		w.t.Fatalf("ask %v: want %s, got %+v", args, status, r)
	}
	return r
}

// database starts a server on this machine's loopback. It returns its entry, and a command that connects to it.
func database(t *testing.T) (entry, connect string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	port := listener.Addr().(*net.TCPAddr).Port
	return fmt.Sprintf("localhost:%d", port), fmt.Sprintf("(: </dev/tcp/127.0.0.1/%d)", port)
}

// directory makes one beside the workspace, with a file named hello.
func (w *world) directory(name string) string {
	w.t.Helper()
	w.outside(fmt.Sprintf("mkdir -p ~/%s; echo hello >~/%[1]s/hello", name))
	return filepath.Join(w.Home, name)
}
