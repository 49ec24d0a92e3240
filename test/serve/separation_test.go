//go:build linux

package serve_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestSandboxCannotReadTheToken(t *testing.T) {
	t.Parallel()
	s := start(t, "http")
	c := s.dial()
	s.env.Write("ordinary", "readable")
	if got := run(c, "cat token ordinary; env").Output; strings.Contains(got, token) || !strings.Contains(got, "readable") {
		t.Errorf("output = %q", got)
	}
	c.Try("buffer", e2e.Args{"action": "load", "name": "b", "path": "token"})
	if got := c.Try("read", e2e.Args{"buffer": "b"}).Text; strings.Contains(got, token) {
		t.Errorf("a buffer holds %s", got)
	}
	if strings.Contains(s.Stderr(), "warning") {
		t.Errorf("stderr = %s", s.Stderr())
	}
}

func TestSandboxCannotUseTheSocket(t *testing.T) {
	t.Parallel()
	s := start(t, "unix", "TMUX_MCP_MOUNTS="+filepath.Dir(e2e.Binary(t))+":ro")
	if !s.healthy() {
		t.Fatal("the socket does not answer outside")
	}
	c := s.dial()
	if r := run(c, e2e.Binary(t)+" connect --wait 0 "+s.socket()+" </dev/null"); r.ExitCode != 1 || !strings.Contains(r.Output, "nothing listens") {
		t.Errorf("connecting from inside gave %+v", r)
	}
	c.Fails("list", e2e.Args{"server": s.address})
}

func TestServeSaysWhatItCannotKeepApart(t *testing.T) {
	t.Parallel()
	env := namespacesEnv(t)
	refused := func(part string, args ...string) {
		t.Helper()
		if out := env.Run(append([]string{"serve", "--listen"}, args...)...); out.Code != 1 || !strings.Contains(out.Stderr, part) {
			t.Errorf("%q gave %+v", args, out)
		}
	}
	refused("could reach the service's socket", socketIn(env.Workspace))
	link := filepath.Join(env.Workspace, "link")
	if err := os.Symlink(env.Dir, link); err != nil {
		t.Fatal(err)
	}
	refused("a link that the sandbox could point elsewhere", socketIn(link))
	refused("needs the namespaces tier", socketIn(env.Dir), "--sandbox=landlock", "--sandbox-per-client")
	refused("sandboxing is off", socketIn(env.Dir), "--sandbox=off", "--sandbox-per-client")
	refused("needs a bearer token", "http://:0")
	refused("must hold a token", "http://:0", "--token-file", env.Write(filepath.Join(env.Dir, "blank"), "\n"))
	service, _ := env.Serve(socketIn(env.Dir), e2e.Flags("--sandbox=off"))
	e2e.Contains(t, service.Stderr(), "warning: the tier is off")
}

func (s service) sandboxes() (names []string) {
	s.t.Helper()
	for line := range strings.Lines(s.env.Run("ls", "--json").Stdout) {
		var box struct{ Name string }
		if err := json.Unmarshal([]byte(line), &box); err != nil {
			s.t.Fatal(err)
		}
		names = append(names, box.Name)
	}
	return names
}

func TestEachClientHasASandboxThatNoOtherCanName(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s service) {
		first, second := s.dial(), s.dial()
		secret := run(first, "echo canary > /tmp/mine; MINE=canary; echo canary")
		first.OK("buffer", e2e.Args{"action": "set", "name": "b", "text": "canary"})
		first.OK("create", e2e.Args{"kind": "sandbox", "name": "extra"})
		first.OK("run", e2e.Args{"command": "echo canary > /tmp/mine", "server": "extra"})
		theirs := s.sandboxes()
		if len(theirs) != 2 {
			t.Fatalf("sandboxes = %q", theirs)
		}

		hidden := func(what, seen string) {
			t.Helper()
			if strings.Contains(seen, "canary") {
				t.Errorf("%s gave the second client %s", what, seen)
			}
		}
		hidden("its own shell", run(second, `cat /tmp/mine; echo "$MINE"`).Output)
		hidden("a buffer", second.Fails("read", e2e.Args{"buffer": "b"}))
		for _, name := range append(theirs, "extra") {
			second.Fails("run", e2e.Args{"command": "cat /tmp/mine", "server": name})
			second.Fails("kill", e2e.Args{"kind": "sandbox", "server": name})
		}
		for _, tool := range []string{"read", "wait", "cancel"} {
			hidden(tool, second.Fails(tool, e2e.Args{"command_id": secret.CommandID}))
		}
		second.Fails("search", e2e.Args{"command_id": secret.CommandID, "pattern": "c"})
		hidden("the commands", second.OK("list", e2e.Args{"kind": "commands"}).Text)
		if servers := second.OK("list", e2e.Args{"kind": "servers"}).Text; strings.Contains(servers, theirs[0]) || strings.Contains(servers, "extra") {
			t.Errorf("the second client's servers: %s", servers)
		}
		for resource, err := range second.Session.Resources(t.Context(), nil) {
			if err != nil || strings.Contains(resource.URI, secret.CommandID) {
				t.Fatalf("the second client's resources: %+v, %v", resource, err)
			}
		}
		uri := "tmux://command/" + secret.CommandID + "/result"
		e2e.Contains(t, first.Resource(uri), "canary")
		answer, _ := second.Session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})
		encoded, _ := json.Marshal(answer)
		hidden("a resource", string(encoded))
		e2e.Contains(t, run(first, "cat /tmp/mine").Output, "canary")

		_ = first.Session.Close()
		testenv.Eventually(t, "the first client's sandboxes to stop", func() bool { return len(s.sandboxes()) == 1 })
		e2e.Contains(t, run(second, "echo alive").Output, "alive")

		s.Signal(syscall.SIGTERM)
		if code := s.Wait(); code != 0 || len(s.sandboxes()) > 0 {
			t.Errorf("the service ended with %d, and left %q", code, s.sandboxes())
		}
	}, "TMUX_MCP_SANDBOX_PER_CLIENT=1")
}

func TestTheNextServiceClearsTheSandboxesOfAKilledOne(t *testing.T) {
	t.Parallel()
	s := start(t, "unix", "TMUX_MCP_SANDBOX_PER_CLIENT=1")
	run(s.dial(), "true")
	s.Signal(syscall.SIGKILL)
	s.Wait()
	if left := s.sandboxes(); len(left) != 1 {
		t.Fatalf("sandboxes = %q", left)
	}
	testenv.Eventually(t, "a service to stop the idle sandbox", func() bool {
		next, _ := s.env.Serve(s.address, e2e.Vars("TMUX_MCP_SANDBOX_IDLE=1s"))
		next.Signal(syscall.SIGTERM)
		next.Wait()
		return len(s.sandboxes()) == 0
	})
}
