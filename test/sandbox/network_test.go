//go:build linux

package sandbox_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func serve(t *testing.T) (address string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestDenialIsExplainedAndLogged(t *testing.T) {
	testenv.Need(t, "curl")
	allowed, other := serve(t), serve(t)
	env := newEnv(t, "TMUX_MCP_NETWORK="+allowed)
	env.Start().Kill() // the policy is not this program's
	s := env.Start()
	// Silent, so that only we can explain.
	const fetch = "curl -fs "
	got := run(t, s, "", fetch+allowed)
	e2e.Equal(t, "output and notes", got.Output+strings.Join(got.Notes, ""), "served")

	got = run(t, s, "", fetch+other)
	e2e.Equal(t, "output", got.Output, "")
	e2e.Contains(t, strings.Join(got.Notes, ""), "blocked "+other, "TMUX_MCP_NETWORK")
	e2e.Contains(t, s.OK("run", args{"command": fetch + other}).JSON(), `"blocked":[{"kind":"network",`, `"what":"`+other+`"}]`)
	e2e.Equal(t, "notes of the next command", len(run(t, s, "", "true").Notes), 0)

	s.OK("create", args{"kind": "sandbox", "name": "offline", "network": "none"})
	e2e.Equal(t, "with no network", run(t, s, "offline", fetch+allowed).ExitCode, 7)
	expect(t, env.Run("stop", "--all"), 0)
	e2e.Contains(t, env.Read(env.State+"/denials.log"), "blocked network", other)
}
