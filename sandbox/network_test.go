//go:build linux

package sandbox

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func TestIsolatedNetwork(t *testing.T) {
	t.Parallel()
	for _, network := range []Network{{Isolated: true}, {Allow: []string{"allowed.test"}}} {
		spec := newSpec(t, Namespaces)
		// Without Landlock, so that the namespace alone has to hold.
		spec.Network, spec.Overrides.NoLandlock = network, true
		spec.Programs = append(spec.Programs, testBinary(t))
		box := open(t, spec)
		for starter, want := range map[spawn.Starter]bool{spawn.Local{}: true, box: false} {
			w := &world{t: t, starter: starter, workspace: spec.Workspace}
			equal(t, "reached a loopback server", w.connects("tcp", "127.0.0.1:0"), want)
			equal(t, "reached an abstract socket", w.connects("unix", "@"+tempDir(t)), want)
			equal(t, "reached its own server", w.succeeds(`"$0" attempt loopback -`), true)
		}
	}
}

func TestAllowedDestinations(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, canary) })
	listed, unlisted := httptest.NewServer(answer), httptest.NewServer(answer)
	defer listed.Close()
	defer unlisted.Close()
	spec := newSpec(t, Namespaces)
	spec.Network.Allow = []string{listed.Listener.Addr().String()}
	// The proxy is the keeper's, and needs no handle.
	must(t, open(t, spec).Close())
	box, err := Find(spec.StateDir, spec.Name)
	must(t, err)
	defer box.Close()

	// Loopback addresses otherwise mean the sandbox's own.
	const fetch = `curl -s --noproxy '' "$@" || true`
	before := box.Events()
	equal(t, "by HTTP", sh(t, box, fetch, listed.URL), canary)
	equal(t, "by CONNECT", sh(t, box, fetch, "--proxytunnel", listed.URL), canary)
	equal(t, "denials so far", len(box.Denials(before)), 0)

	equal(t, "reached the unlisted server", strings.Contains(sh(t, box, fetch, unlisted.URL, unlisted.URL), canary), false)
	if denials := box.Denials(before); len(denials) != 1 || !strings.Contains(denials[0], unlisted.Listener.Addr().String()) {
		t.Errorf("Denials = %q, want the unlisted server once", denials)
	}
	equal(t, "later denials", len(box.Denials(box.Events())), 0)

	spec.Name, spec.Network.Allow = "next", []string{"not a domain"}
	_, err = Open(t.Context(), spec)
	failsWith(t, err, "TMUX_MCP_NETWORK")
}
