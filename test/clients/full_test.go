//go:build full && linux

package clients

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/e2e"
)

func TestInspectorCallsEveryToolEverywhere(t *testing.T) {
	visitEach(t, inspector, e2e.Legacy, forInspector, tour)
}
