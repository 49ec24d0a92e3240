package libtmux

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
)

func TestDeclarations(t *testing.T) {
	settings := &config.Settings{Compatible: config.Compatible{PromptsAsTools: true}}
	definition := Definition()
	if err := definition.Declare(core.New(settings, definition.Conventions)).Check(); err != nil {
		t.Fatal(err)
	}
}
