package tmuxsvc_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func TestParseInvocation(t *testing.T) {
	for line, want := range map[string][3]bool{ // attach, read-only, targeted
		"":                          {true, false, false},
		"-2 -L name":                {true, false, false},
		"a -r":                      {true, true, false},
		"attach -rt work":           {true, true, true},
		"attach -twork":             {true, false, true},
		"attach -t -r":              {true, false, true},
		"-f attach attach-session":  {true, false, false},
		"attach ; set -t work -r x": {true, false, false},
		"-V":                        {},
		"ls":                        {},
		"new -s attach":             {},
	} {
		inv := tmuxsvc.ParseInvocation(strings.Fields(line))
		if got := [3]bool{inv.Attach, inv.ReadOnly, inv.Targeted}; got != want {
			t.Errorf("tmux %s: %v, want %v", line, got, want)
		}
	}
}
