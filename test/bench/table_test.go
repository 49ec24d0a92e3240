//go:build linux

// Package bench_test measures the built binary, over stdio and with the sandbox
// on, beside what else could do the same work. scripts/bench runs it.
package bench_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var peerCommand = flag.String("peer", "", "the command line of tmux-mcp-rs, tmux-mcp-server or libtmux-mcp, to measure beside")

// A row is one line of the table. Its cells are ready to print.
type row struct{ work, ours, alone, processes, peer, ratio, target string }

var table []row

func TestMain(m *testing.M) {
	code := m.Run()
	if len(table) > 0 {
		fmt.Print("\n| Work | tmux-mcp | Floor | A process for each step | Peer | Ratio | Target |\n|---|---|---|---|---|---|---|\n")
	}
	for _, r := range table {
		fmt.Println("|", strings.Join([]string{r.work, r.ours, r.alone, r.processes, r.peer, r.ratio, r.target}, " | "), "|")
	}
	if len(workTable) > 0 {
		fmt.Print("\n| Work | Directly | off | namespaces | landlock | bubblewrap | docker exec |\n|---|---|---|---|---|---|---|\n")
	}
	for _, cells := range workTable {
		fmt.Println("|", strings.Join(cells, " | "), "|")
	}
	if len(bytesTable) > 0 {
		fmt.Print("\n| Task | Replies | The output itself | As text | As `structuredContent` |\n|---|---|---|---|---|\n", strings.Join(bytesTable, ""))
	}
	os.Exit(code)
}

// A step is one sample of some work, which returns how long its measured part took.
type step func() time.Duration

func timed(work func()) step {
	return func() time.Duration {
		start := time.Now()
		work()
		return time.Since(start)
	}
}

// race takes samples of each step in turns, so that all meet the same load, and
// returns their medians. A turn is a burst of samples, since an agent's calls
// come one after another. A nil step's median is zero.
func race(turns, burst int, steps ...step) []time.Duration {
	samples := make([][]time.Duration, len(steps))
	for range turns {
		for i, sample := range steps {
			for n := 0; sample != nil && n < burst; n++ {
				samples[i] = append(samples[i], sample())
			}
		}
	}
	medians := make([]time.Duration, len(steps))
	for i, times := range samples {
		if slices.Sort(times); len(times) > 0 {
			medians[i] = times[len(times)/2]
		}
	}
	return medians
}

func show(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func verdict(target string, holds bool) string {
	if holds {
		return target + ": holds"
	}
	return target + ": **missed**"
}

// faster adds a row for work that should beat a process for each step by some factor.
func faster(work string, factor float64, ours, alone, processes, peer time.Duration) {
	got := ratio(processes, ours)
	table = append(table, row{
		work, show(ours), show(alone), show(processes), show(peer),
		fmt.Sprintf("%.1f× faster", got), verdict(fmt.Sprintf("%g×", factor), got >= factor),
	})
}

// within adds a row for work that should cost at most some multiple of its floor.
func within(work string, factor float64, ours, floor, peer time.Duration) {
	got := ratio(ours, floor)
	table = append(table, row{
		work, show(ours), show(floor), "", show(peer),
		fmt.Sprintf("%.2f× the floor", got), verdict(fmt.Sprintf("%g×", factor), got <= factor),
	})
}

// atMost adds a row for a figure with a bound of its own.
func atMost(work string, got, bound float64, unit string) {
	table = append(table, row{work: work, ours: fmt.Sprintf("%.1f%s", got, unit), target: verdict(fmt.Sprintf("%g%s", bound, unit), got <= bound)})
}
