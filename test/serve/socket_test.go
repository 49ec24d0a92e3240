//go:build linux

package serve_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func (s service) socket() string { return strings.TrimPrefix(s.address, "unix://") }

func TestConnect(t *testing.T) {
	t.Parallel()
	s := start(t, "unix", "TMUX_MCP_MAX_CLIENTS=1")
	if info, err := os.Stat(s.socket()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v (%v)", info, err)
	}
	// The agent's container has no tmux.
	bridge := s.env.Start(e2e.Flags("connect", s.socket()), e2e.Vars("PATH=/nonexistent"))
	if r := run(bridge, "echo over the bridge; false"); r.ExitCode != 1 || !strings.Contains(r.Output, "over the bridge") {
		t.Errorf("got %+v", r)
	}
	if refusal := s.env.Spawn(e2e.Flags("connect", s.socket())).Lines().Request("ping", nil).Error; refusal == nil ||
		!strings.Contains(refusal.Message, "TMUX_MCP_MAX_CLIENTS") {
		t.Errorf("a client past the limit got %+v", refusal)
	}
	s.Signal(syscall.SIGTERM)
	if code := bridge.Wait(); code != 1 || !strings.Contains(bridge.Stderr(), "closed the connection") {
		t.Errorf("connect ended with %d: %s", code, bridge.Stderr())
	}
}

func TestOneServiceOwnsTheSocket(t *testing.T) {
	t.Parallel()
	s := start(t, "unix")
	run(s.dial(), "KEPT=yes")
	if second := s.env.Run("serve", "--listen", s.address); second.Code != 1 || !strings.Contains(second.Stderr, "another program listens") {
		t.Errorf("a second service gave %+v", second)
	}
	s.Kill()
	s.Process, _ = s.env.Serve(s.address)
	e2e.Contains(t, run(s.dial(), "echo $KEPT").Output, "yes")
}
