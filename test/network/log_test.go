//go:build linux

package network_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func TestHostsReachedAndRefusedAreLogged(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	for name, c := range map[string]struct {
		tier              sandbox.Tier
		network, variable string
		want              []string
	}{
		// The name has two addresses, so the resolver probes both before curl connects to one.
		"public":  {sandbox.Namespaces, "public", "X=", []string{"REACH lookup mixed.test", "REACH " + public + ":80", "BLOCK network " + private + ":80"}},
		"a list":  {sandbox.Landlock, "mixed.test", "X=", []string{"REACH mixed.test:80", "BLOCK network mixed.test:80"}},
		"a proxy": {sandbox.Namespaces, "public", "http_proxy=" + proxyURLs["http"], []string{"REACH listed.test:80", "BLOCK network " + private + ":80"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := variant{tier: c.tier}.spec(t, c.network, c.variable)
			spec.EventLog.Path = spec.StateDir + "/events.log"
			host := "mixed.test"
			if strings.HasPrefix(c.variable, "http_proxy") {
				host = "listed.test"
			}
			open(t, spec).sh(`for i in 1 2; do curl -s "$1"; done; for i in 1 2; do curl -s "$2"; done`, host, private)
			entries, err := cmdlog.Files{Events: spec.EventLog}.Read(func(e cmdlog.Entry) bool { return e.Sandbox == "box" && e.Workspace == spec.Workspace })
			must(t, err)
			var got []string
			for _, e := range entries {
				got = append(got, strings.Join(strings.Fields(string(e.Event)+" "+e.Kind+" "+e.Text), " "))
			}
			e2e.Equal(t, "the log", got, c.want)
		})
	}
}
