package network

import (
	"os"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The policy reads the routing tables, which must not be the machine's.
func TestMain(m *testing.M) {
	errNotIsolated = testenv.EnterOwnNetwork()
	os.Exit(m.Run())
}
