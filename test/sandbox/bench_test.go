//go:build linux

package sandbox_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// BenchmarkFiftySandboxes keeps 50 running. It times each from `create` to its
// first exit code, in turns with the same in the tier off, and then shares out
// the memory (PSS) of their processes and of the program that serves them.
func BenchmarkFiftySandboxes(b *testing.B) {
	const count = 50
	for b.Loop() {
		env := e2e.NewEnv(b, "TMUX_MCP_SANDBOX=namespaces", "TMUX_MCP_PASS_ENV=TMUX_MCP_STATE_DIR")
		confined, unconfined := env.Start(), e2e.NewEnv(b, "TMUX_MCP_SANDBOX=off").Start()
		usable := func(s *e2e.Server, name string) time.Duration {
			start := time.Now()
			s.OK("create", args{"kind": "sandbox", "name": name})
			if r := e2e.Call[result](s, "run", args{"command": "true", "server": name}); r.Status != "completed" {
				b.Fatalf("%+v", r)
			}
			return time.Since(start)
		}
		var ours, theirs []time.Duration
		for i := range count - 1 { // the default sandbox is the first
			name := "box" + strconv.Itoa(i)
			ours, theirs = append(ours, usable(confined, name)), append(theirs, usable(unconfined, name))
		}
		b.ReportMetric(slices.Max(ours).Seconds()*1000, "slowest-ms")
		e2e.ReportRatio(b, "off", ours, theirs)

		// A sandbox's first process has no such variable, and is its keeper's child.
		counted := map[string]bool{}
		for _, dir := range processesWith("TMUX_MCP_STATE_DIR=" + env.State) {
			counted[dir] = true
		}
		kilobytes := 0
		entries, err := os.ReadDir("/proc")
		must(b, err)
		for _, entry := range entries {
			dir := "/proc/" + entry.Name()
			if counted[dir] || counted["/proc/"+strconv.Itoa(field(dir+"/status", "PPid:"))] {
				kilobytes += field(dir+"/smaps_rollup", "Pss:")
			}
		}
		b.ReportMetric(float64(kilobytes)/1024/count, "MB/sandbox")
	}
}

func field(path, name string) (n int) {
	text, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), "\n"+name)
	_, _ = fmt.Sscan(rest, &n)
	return n
}
