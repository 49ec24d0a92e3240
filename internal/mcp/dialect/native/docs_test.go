package native

import (
	"os"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestTheManualListsTheToolsAsDeclared(t *testing.T) {
	const (
		path   = "../../../../docs/tools.md"
		marker = "<!-- The rest is generated: UPDATE_SNAPSHOTS=1 go test ./internal/mcp/dialect/native -->\n\n"
	)
	d := declare(core.New(&config.Settings{General: config.General{SuppressHistory: true}}, Definition().Conventions))
	if err := d.Check(); err != nil {
		t.Fatal(err)
	}
	reference, err := d.Reference()
	page, readErr := os.ReadFile(path)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	written, _, _ := strings.Cut(string(page), marker)
	e2e.Snapshot(t, path, written+marker+reference)
}
