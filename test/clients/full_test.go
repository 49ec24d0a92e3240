//go:build full && linux

package clients

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestInspectorCallsEveryTool(t *testing.T) {
	visitEach(t, inspector, e2e.Legacy, map[string]launcher{"binary": binary, "container": lastingContainer}, tour)
}

// lastingContainer keeps its terminals from one connection to the next.
func lastingContainer(t *testing.T) server {
	box := dockertest.Start(t, dockertest.Image(t))
	return server{command: dockertest.Command(t, "exec", "-i", box.Name, "tmux-mcp")}
}
