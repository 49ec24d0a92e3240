//go:build linux

package bench_test

import (
	"fmt"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/tasks"
)

var bytesTable []string

// BenchmarkBytes counts what a model reads, which is one of the two forms of each reply.
func BenchmarkBytes(b *testing.B) {
	for _, t := range []struct {
		name string
		task tasks.Task
	}{
		{"`echo hello`", tasks.Echo},
		{"A failing test", tasks.Failure},
		{"Five inputs to Python", tasks.Python},
		{"A long build that fails in its middle", tasks.Build},
	} {
		env := sandboxed(b)
		cost := t.task(b, env, env.Start().Client)
		bytesTable = append(bytesTable, fmt.Sprintf("| %s | %d | %d | %d | %d |\n", t.name, len(cost.Replies), cost.Plain, cost.Text(), cost.Structured()))
	}
}
