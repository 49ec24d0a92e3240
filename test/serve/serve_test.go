//go:build linux

// Package serve_test drives the shared service through the built binary.
package serve_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const token = "canary-token"

// A service is `tmux-mcp serve` in an environment of its own.
type service struct {
	*e2e.Process
	t       *testing.T
	env     *e2e.Env
	address string
}

// onEachTransport runs a test against a socket and against HTTP.
func onEachTransport(t *testing.T, test func(t *testing.T, s service), vars ...string) {
	t.Parallel()
	for _, scheme := range []string{"unix", "http"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			test(t, start(t, scheme, vars...))
		})
	}
}

func start(t *testing.T, scheme string, vars ...string) service {
	t.Helper()
	s := service{t: t, env: namespacesEnv(t, vars...)}
	if scheme == "unix" {
		s.Process, s.address = s.env.Serve(socketIn(s.env.Dir))
	} else {
		// In the workspace, the worst place for it.
		s.Process, s.address = s.env.Serve("http://:0", e2e.Flags("--token-file", s.env.Write("token", token+"\r\n")))
	}
	return s
}

func socketIn(dir string) string { return "unix://" + filepath.Join(dir, "mcp.sock") }

func (s service) dial(options ...e2e.Option) *e2e.Client {
	s.t.Helper()
	if strings.HasPrefix(s.address, "http") {
		return e2e.Dial(s.t, e2e.HTTP(s.t, s.address, token), options...)
	}
	return e2e.Dial(s.t, e2e.Socket(s.t, s.address), options...)
}

func (s service) healthy() bool {
	return s.env.Run("serve", "--listen", s.address, "--check").Code == 0
}

func (s service) awaitFile(name string) {
	s.t.Helper()
	testenv.Eventually(s.t, "the file "+name, func() bool {
		_, err := os.Stat(filepath.Join(s.env.Workspace, name))
		return err == nil
	})
}

var namespaces struct {
	once    sync.Once
	outcome e2e.Outcome
}

// namespacesEnv skips the test on a machine without the namespaces tier.
func namespacesEnv(t *testing.T, vars ...string) *e2e.Env {
	t.Helper()
	namespaces.once.Do(func() { namespaces.outcome = e2e.NewEnv(t, "TMUX_MCP_SANDBOX=namespaces").Run("exec", "true") })
	if namespaces.outcome.Code != 0 {
		testenv.Skip(t, "no namespaces tier: %s", namespaces.outcome.Stderr)
	}
	return e2e.NewEnv(t, vars...)
}

type result struct {
	CommandID string `json:"command_id"`
	Pane      string
	Status    string
	Output    string
	ExitCode  int `json:"exit_code"`
}

func run(c e2e.Caller, command string) result {
	return e2e.Call[result](c, "run", e2e.Args{"command": command})
}

// runLater starts a command, and returns a channel for its result's text.
func runLater(t *testing.T, c *e2e.Client, command string) <-chan string {
	answer := make(chan string, 1)
	go func() {
		r, err := c.Do(t.Context(), &mcp.CallToolParams{Name: "run", Arguments: e2e.Args{"command": command, "timeout": 600}})
		answer <- fmt.Sprint(r.Text, err)
	}()
	return answer
}

func TestFiftyClientsGetTheirOwnResults(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s service) {
		var clients sync.WaitGroup
		begin := make(chan struct{})
		for i := range 50 {
			c := s.dial(e2e.Protocol([]string{e2e.Newest, e2e.Legacy, e2e.Oldest}[i%3]))
			clients.Go(func() {
				<-begin
				if err := work(t, c, i); err != nil {
					t.Errorf("client %d: %v", i, err)
				}
			})
		}
		close(begin)
		clients.Wait()
		if logged := strings.Count(s.env.Run("log").Stdout, " RUN "); logged != 50*rounds {
			t.Errorf("the log has %d commands", logged)
		}
	})
}

const rounds = 4

// work runs commands that no other client does. Half of the clients share a pane, and so a queue.
func work(t *testing.T, c *e2e.Client, client int) error {
	call := func(tool string, args e2e.Args) (r result, err error) {
		answer, err := c.Do(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
		if err != nil || answer.IsError {
			return r, fmt.Errorf("%s: %s (%w)", tool, answer.Text, err)
		}
		return r, answer.Decode(&r)
	}
	var own result
	var err error
	if client%2 == 1 {
		own, err = call("create", e2e.Args{"kind": "session", "name": fmt.Sprint("s", client)})
	}
	for round := 0; round < rounds && err == nil; round++ {
		var r result
		r, err = call("run", e2e.Args{"command": fmt.Sprintf("echo %d/%d; (exit %d)", client, round, client+round), "target": own.Pane, "timeout": 120})
		right := r.Status == "completed" && strings.TrimSpace(r.Output) == fmt.Sprint(client, "/", round) && r.ExitCode == client+round
		if err == nil && !right {
			err = fmt.Errorf("round %d gave %+v", round, r)
		}
	}
	return err
}

func TestSIGTERMLetsCallsFinish(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s service) {
		answer := runLater(t, s.dial(), "touch started; until [ -e go ]; do sleep 0.01; done; echo fin''ished")
		s.awaitFile("started")
		if !s.healthy() {
			t.Error("the health check fails")
		}
		s.Signal(syscall.SIGTERM)
		testenv.Eventually(t, "the health check to fail", func() bool { return !s.healthy() })
		s.env.Write("go", "")
		e2e.Contains(t, <-answer, "finished")
		if code := s.Wait(); code != 0 {
			t.Errorf("the exit code is %d", code)
		}
	}, "TMUX_MCP_DRAIN=60s")
}

func TestCommandOutlivesTheDrain(t *testing.T) {
	t.Parallel()
	s := start(t, "unix", "TMUX_MCP_DRAIN=100ms")
	answer := runLater(t, s.dial(), "touch started; until [ -e go ]; do sleep 0.01; done; echo fin''ished")
	s.awaitFile("started")
	s.Signal(syscall.SIGTERM)
	if code := s.Wait(); code != 0 {
		t.Errorf("the exit code is %d", code)
	}
	<-answer
	s.env.Write("go", "")
	s.Process, _ = s.env.Serve(s.address)
	c := s.dial()
	listed := e2e.Call[struct{ Commands []result }](c, "list", e2e.Args{"kind": "commands"}).Commands
	if len(listed) != 1 {
		t.Fatalf("commands = %+v", listed)
	}
	e2e.Contains(t, e2e.Call[result](c, "wait", e2e.Args{"command_id": listed[0].CommandID}).Output, "finished")
}
