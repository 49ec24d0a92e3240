package host

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func TestAPaneIsComparedWithTheVariablesThatItStartedWith(t *testing.T) {
	record := variablesRecord{Global: checksumsOf([]string{"A=1", "B=1"})}
	panes := []tmuxsvc.Pane{{PID: 1}, {PID: 2}}
	// The second pane starts after the first step.
	for i, step := range []struct{ now, changed, first, second string }{
		{"A=2 C=", "A B C", "A B C", ""},
		{"A=2 B=1", "B C", "A", "B C"},
		{"A=1 B=1", "A", "", "A B C"},
	} {
		changed := record.advance(checksumsOf(strings.Fields(step.now)), panes[:min(i+1, 2)])
		outdated := func(pid int) string { return strings.Join(slices.Sorted(maps.Keys(record.Outdated[pid])), " ") }
		got := []string{strings.Join(changed, " "), outdated(1), outdated(2)}
		if want := []string{step.changed, step.first, step.second}; !slices.Equal(got, want) {
			t.Errorf("with %s: got %q, want %q", step.now, got, want)
		}
	}
}
