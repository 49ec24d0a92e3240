package native_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// The first appends also race to create the default session.
func TestAppendsFromTwoServersAreAllKept(t *testing.T) {
	a := start(t)
	ctx := e2e.Context(t)
	var want []string
	var calls sync.WaitGroup
	for name, server := range map[string]*agent{"a": a, "b": startIn(t, a.env)} {
		var lines []string
		for i := range 50 {
			lines = append(lines, fmt.Sprint(name, i))
		}
		want = append(want, lines...)
		calls.Go(func() {
			for _, line := range lines {
				result, err := server.Do(ctx, &mcp.CallToolParams{Name: "buffer", Arguments: args{"action": "append", "name": "log", "text": line + "\n"}})
				if err != nil || result.IsError {
					t.Errorf("appending %s: %s %v", line, result.Text, err)
				}
			}
		})
	}
	calls.Wait()
	got := strings.Fields(e2e.Call[page](a, "read", args{"buffer": "log"}).Text)
	e2e.Equal(t, "the lines", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	e2e.Equal(t, "the number of panes", len(a.panes()), 1)
}

func TestTheFilterFollowsALineAcrossServers(t *testing.T) {
	a := start(t, "TMUX_MCP_COMMAND_FILTER=denylist", "TMUX_MCP_COMMAND_PATTERNS=^touch")
	b := startIn(t, a.env)
	pane := a.run("true", 0).Pane
	a.OK("send", args{"text": "tou"})
	b.Fails("send", args{"target": pane, "text": "ch made", "enter": true}, "send C-c")
	a.Kill()
	b.Fails("run", args{"target": pane, "command": "ch made"}, "send C-c")
	b.OK("send", args{"target": pane, "keys": []string{"C-c"}})

	a = startIn(t, a.env)
	a.OK("send", args{"text": "echo "})
	b.OK("send", args{"target": pane, "keys": []string{"C-c"}})
	a.Fails("send", args{"text": "touch made", "enter": true}, "denylist")
	e2e.Equal(t, "the files", b.run("ls", 0, args{"target": pane}).Output, "")
}
