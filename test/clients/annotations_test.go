//go:build linux

package clients

import (
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// Clients decide by the annotations whether to ask before a call. libtmux-mcp is
// not here, since its original fixes all four hints of every tool.
func TestToolsThatCanRunACommandSaySo(t *testing.T) {
	t.Parallel()
	for dialect, names := range map[string]string{
		"native":          "run send create buffer set",
		"tmux-mcp-rs":     "execute-command send-keys send-hex paste-text send-enter",
		"tmux-mcp-server": "run_command send_keys send_special_key",
	} {
		s := e2e.NewEnv(t, "TMUX_MCP_SANDBOX=off", "TMUX_MCP_DIALECT="+dialect).Start()
		listing, err := s.Session.ListTools(e2e.Context(t), nil)
		check(t, err)
		var annotated []string
		for _, tool := range listing.Tools {
			if !tool.Annotations.ReadOnlyHint && *tool.Annotations.DestructiveHint && *tool.Annotations.OpenWorldHint {
				annotated = append(annotated, tool.Name)
			}
		}
		for name := range strings.FieldsSeq(names) {
			if !slices.Contains(annotated, name) {
				t.Errorf("%s of %s is not both destructive and open-world", name, dialect)
			}
		}
	}
}
