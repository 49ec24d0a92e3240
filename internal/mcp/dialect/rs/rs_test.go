package rs

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
)

func TestDeclarationsCanBeServed(t *testing.T) {
	definition := Definition()
	if err := definition.Declare(core.New(&config.Settings{}, definition.Conventions)).Check(); err != nil {
		t.Error(err)
	}
}
