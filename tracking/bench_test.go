package tracking

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// BenchmarkTrue compares a command with one tmux process for each of its steps.
func BenchmarkTrue(b *testing.B) {
	for _, shell := range allShells {
		b.Run(shell, func(b *testing.B) {
			r := newRig(b, shell)
			p, plain := r.launch(), r.foreign()
			p.usable()
			var ours, theirs []time.Duration
			for b.Loop() {
				ours = append(ours, timed(func() { p.expect("true", 0, "") }))
				theirs = append(theirs, timed(func() {
					r.tmux("send-keys", "-t", plain.id.String(), "true; tmux wait-for -S done", "Enter")
					r.tmux("wait-for", "done")
					r.tmux("capture-pane", "-pt", plain.id.String())
				}))
			}
			e2e.ReportRatio(b, "processes", ours, theirs)
		})
	}
}

// BenchmarkCrowded compares a command among 90 waits and 10,000 records with one alone.
func BenchmarkCrowded(b *testing.B) {
	alone, r := newRig(b, "bash").launch(), newRig(b, "bash")
	r.opts.Retention.Count = 10_000
	p := r.launch()
	for range 10_000 {
		_, err := p.srv.Submit(p.ctx, p.info(), Request{Text: "old", Untracked: true})
		must(b, err)
	}
	for range 90 {
		busy := r.launch()
		id := busy.start("echo started; sleep 1000")
		go func() { _, _ = busy.srv.Wait(r.ctx, id, WaitOptions{Timeout: time.Hour, UntilInput: true}) }()
	}
	var ours, theirs []time.Duration
	for b.Loop() {
		ours = append(ours, timed(func() { p.expect("true", 0, "") }))
		theirs = append(theirs, timed(func() { alone.expect("true", 0, "") }))
	}
	e2e.ReportRatio(b, "alone", ours, theirs)
}

// BenchmarkBulk compares 100 MB of output with tmux piping it to a file.
func BenchmarkBulk(b *testing.B) {
	const size = 100_000_000
	r := newRig(b, "bash")
	r.write("bulk", strings.Repeat(wide, size/len(wide)))
	p, plain := r.launch(), r.foreign()
	p.usable()
	file := filepath.Join(r.dir, "piped")
	r.tmux("pipe-pane", "-t", plain.id.String(), "cat >>"+file)
	runtime.GC()
	var ours, theirs []time.Duration
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b.Loop() {
		ours = append(ours, timed(func() {
			cmd, err := p.srv.Wait(p.ctx, p.submit("cat bulk"), WaitOptions{Timeout: 10 * testenv.Patience, UntilInput: true})
			if must(b, err); p.output(cmd.ID).Size() != int64(size/len(wide)*len(wide)) {
				b.Fatalf("%s with %d bytes", cmd.Status, p.output(cmd.ID).Size())
			}
		}))
		theirs = append(theirs, timed(func() {
			r.tmux("send-keys", "-t", plain.id.String(), fmt.Sprint("cat bulk; tmux wait-for -S ", len(ours)), "Enter")
			r.tmux("wait-for", fmt.Sprint(len(ours)))
		}))
		must(b, os.Truncate(file, 0))
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/1e6/float64(len(ours)), "MB-allocated")
	e2e.ReportRatio(b, "tmux", ours, theirs)
}
