//go:build linux

package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testenv"
)

type commandResult struct {
	CommandID string `json:"command_id"`
	Pane      string
	Output    string
	ExitCode  int `json:"exit_code"`
}

func run(c e2e.Caller, command string) commandResult {
	return e2e.Call[commandResult](c, "run", e2e.Args{"command": command})
}

func socketIn(dir string) string { return "unix://" + filepath.Join(dir, "mcp.sock") }

func TestFiftyClientsOnASocket(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	_, address := env.Serve(socketIn(env.Dir))
	expect(t, env.Run("serve", "--listen", address, "--check"), 0)
	var clients sync.WaitGroup
	for i := range 50 {
		c := e2e.Dial(t, e2e.Socket(t, address))
		pane := "workspace" // half of them share a pane, and so a queue
		if i%2 == 1 {
			pane = e2e.Call[commandResult](c, "create", e2e.Args{"kind": "session", "name": fmt.Sprint("s", i)}).Pane
		}
		clients.Go(func() {
			for j := range 3 {
				args := e2e.Args{"command": fmt.Sprintf("echo %d/%d; (exit %d)", i, j, i+j)}
				if pane != "workspace" {
					args["target"] = pane
				}
				var got commandResult
				result, err := c.Do(t.Context(), &mcp.CallToolParams{Name: "run", Arguments: args})
				if err != nil || result.Decode(&got) != nil || strings.TrimSpace(got.Output) != fmt.Sprint(i, "/", j) || got.ExitCode != i+j {
					t.Errorf("client %d, command %d: %s, %v", i, j, result.Text, err)
				}
			}
		})
	}
	clients.Wait()
}

func TestConnectAndDrain(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, "TMUX_MCP_DRAIN=60s")
	service, address := env.Serve(socketIn(env.Dir))
	bridge := env.Start(e2e.Flags("connect", strings.TrimPrefix(address, "unix://")))
	answer := make(chan string, 1)
	go func() {
		const command = "touch started; until [ -e go ]; do sleep 0.01; done; echo fin''ished"
		result, err := bridge.Do(t.Context(), &mcp.CallToolParams{Name: "run", Arguments: e2e.Args{"command": command}})
		answer <- fmt.Sprint(result.Text, err)
	}()
	testenv.Eventually(t, "the command to start", func() bool {
		_, err := os.Stat(filepath.Join(env.Workspace, "started"))
		return err == nil
	})
	service.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "the health check to fail", func() bool { return env.Run("serve", "--listen", address, "--check").Code == 1 })
	env.Write("go", "")
	e2e.Contains(t, <-answer, "finished")
	if code := service.Wait(); code != 0 {
		t.Errorf("the service's exit code is %d", code)
	}
	if code := bridge.Wait(); code != 1 || !strings.Contains(bridge.Stderr(), "closed the connection") {
		t.Errorf("connect ended with %d: %s", code, bridge.Stderr())
	}
}

func TestSandboxCannotReadTheToken(t *testing.T) {
	t.Parallel()
	env := namespacesEnv(t)
	token := env.Write("token", "canary-token\r\n") // in the workspace, the worst place for it
	service, address := env.Serve("http://:0", e2e.Flags("--token-file", token))
	expect(t, env.Run("serve", "--listen", address, "--check"), 0)
	for _, version := range []string{e2e.Legacy, e2e.Newest} {
		c := e2e.Dial(t, e2e.HTTP(t, address, "canary-token"), e2e.Protocol(version))
		if got := run(c, "cat token; echo tried").Output; strings.Contains(got, "canary") || !strings.Contains(got, "tried") {
			t.Errorf("output = %q", got)
		}
	}
	if strings.Contains(service.Stderr(), "warning") {
		t.Errorf("stderr = %s", service.Stderr())
	}
}

func TestServeSaysWhatItCannotKeepApart(t *testing.T) {
	t.Parallel()
	env := namespacesEnv(t)
	expect(t, env.Run("serve", "--listen", socketIn(env.Workspace)), 1, "could reach the service's socket")
	for _, tier := range []string{"landlock", "off"} {
		expect(t, env.Run("serve", "--listen", socketIn(env.Dir), "--sandbox", tier, "--sandbox-per-client"), 1, "needs the namespaces tier", tier)
	}
	service, _ := env.Serve(socketIn(env.Dir), e2e.Flags("--sandbox", "off"))
	e2e.Contains(t, service.Stderr(), "warning: the tier is off")
}

func TestSandboxPerClient(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"unix", "http"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			env := namespacesEnv(t, "TMUX_MCP_SANDBOX_PER_CLIENT=1")
			listen := map[string]string{"unix": socketIn(env.Dir), "http": "http://:0"}[scheme]
			_, address := env.Serve(listen, e2e.Flags("--token-file", env.Write(filepath.Join(env.Dir, "token"), "t0ken")))
			dial := func() *e2e.Client {
				if scheme == "http" {
					return e2e.Dial(t, e2e.HTTP(t, address, "t0ken"))
				}
				return e2e.Dial(t, e2e.Socket(t, address))
			}
			first, second := dial(), dial()
			secret := run(first, "echo canary > /tmp/mine; MINE=canary; echo canary")
			theirs := sandboxes(t, env)
			if got := run(second, `cat /tmp/mine; echo "$MINE"`).Output; len(theirs) != 1 || strings.Contains(got, "canary") {
				t.Fatalf("the second client saw %q, after sandboxes %+v", got, theirs)
			}
			if got := second.Try("run", e2e.Args{"command": "cat /tmp/mine", "server": theirs[0].Name}); strings.Contains(got.Text, "canary") {
				t.Errorf("naming the other's sandbox gave %s", got.Text)
			}
			second.Fails("read", e2e.Args{"command_id": secret.CommandID})
			for kind, hidden := range map[string]string{"commands": secret.CommandID, "servers": `"` + theirs[0].Name + `"`} {
				if got := second.OK("list", e2e.Args{"kind": kind}).Text; strings.Contains(got, hidden) {
					t.Errorf("the second client's %s: %s", kind, got)
				}
			}
			e2e.Contains(t, run(first, "cat /tmp/mine").Output, "canary")

			_ = first.Session.Close()
			testenv.Eventually(t, "the first client's sandbox to stop", func() bool {
				for _, box := range sandboxes(t, env) {
					if box.Name == theirs[0].Name {
						return false
					}
				}
				return true
			})
			e2e.Contains(t, run(second, "echo alive").Output, "alive")
		})
	}
}
