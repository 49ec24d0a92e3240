//go:build linux

package serve_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestEachClientOfAServiceHasItsOwnShell(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s service) {
		output := func(c *e2e.Client, command string) string {
			return e2e.Call[struct{ Output string }](c, "run", e2e.Args{"command": command, "timeout": 120}).Output
		}
		first, second := s.dial(e2e.Protocol(e2e.Legacy)), s.dial(e2e.Protocol(e2e.Legacy))
		output(first, "WHO=first")
		e2e.Equal(t, "what the second client inherits", output(second, "echo $WHO; WHO=second"), "\n")
		if strings.HasPrefix(s.address, "http") {
			e2e.Equal(t, "the shell of a client with no session", output(s.dial(e2e.Protocol(e2e.Newest)), "echo $WHO"), "first\n")
		}
		_ = second.Session.Close()
		e2e.Equal(t, "its shell when it is back", output(s.dial(e2e.Protocol(e2e.Legacy)), "echo $WHO"), "second\n")
	})
}
