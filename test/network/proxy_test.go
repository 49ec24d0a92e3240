//go:build linux

package network_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func TestBehindTheUsersProxy(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	for name, c := range map[string]struct {
		tier              sandbox.Tier
		network, variable string
		proxy             string
		// closed is a domain that the sandbox may not reach.
		closed string
	}{
		"public":          {sandbox.Namespaces, "public", "http_proxy", "http", "lan.test"},
		"a list":          {sandbox.Landlock, "*.listed.test,*.unresolved.test", "ALL_PROXY", "http", "unlisted.test"},
		"public by SOCKS": {sandbox.Landlock, "public", "ALL_PROXY", "socks5", "lan.test"},
		"open":            {sandbox.Namespaces, "open", "ALL_PROXY", "http", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := variant{tier: c.tier}.spec(t, c.network, c.variable+"="+proxyURLs[c.proxy], "HTTPS_PROXY="+proxyURLs[c.proxy])
			spec.PassEnv = []string{c.variable}
			box, label := open(t, spec), filepath.Base(spec.Workspace)+"."
			seen := box.sh(`env; cat /proc/*/environ; grep -r "" ~ /.sandbox/etc`).output
			e2e.Contains(t, seen, c.variable+"=http://")
			e2e.Equal(t, "the password is inside", strings.Contains(seen, proxyPassword), false)

			for _, flag := range []string{"--no-proxytunnel", "--proxytunnel"} {
				const fetch = `curl -sS "$1" "http://$2/"`
				for _, domain := range []string{"listed.test", "unresolved.test"} {
					e2e.Equal(t, domain+" with "+flag, box.sh(fetch, flag, label+domain), outcome{output: proxyGreeting})
				}
				if c.closed != "" {
					e2e.Equal(t, "blocked with "+flag, box.sh(fetch, flag, label+c.closed).blocked, label+c.closed+":80")
					e2e.Equal(t, "the proxy was asked", has(&proxied, label+c.closed), false)
				}
			}
			if c.closed != "" {
				box.expect(blocked, proxyHost+":3128", "tcp", proxyHost+":3128")
			}
			own := box.startServer("tcp", "127.0.0.1:0")
			e2e.Equal(t, "its own server", box.sh(`curl -s --http0.9 "$1"`, own).blocked, "")
		})
	}
}
