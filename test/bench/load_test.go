//go:build linux

package bench_test

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func BenchmarkPendingWaits(b *testing.B) {
	busy, idle := serve(b, sandboxed(b).Command()), serve(b, sandboxed(b).Command())
	for i := range 90 {
		pane := busy.result("create", args{"kind": "window"}, "pane")
		id := busy.result("run", args{"command": "sleep 1000", "target": pane, "timeout": 0}, "command_id")
		busy.lines.Send(request(i+1, "wait", args{"command_id": id, "timeout": 1000}))
		idle.result("create", args{"kind": "window"}, "pane")
	}
	run := race(20, 20, busy.run("true"), idle.run("true"))
	within("`run true` during 90 pending waits", 2, run[0], run[1], 0)
	read := race(20, 20, busy.call("read", args{}, "true"), idle.call("read", args{}, "true"))
	within("`read` during 90 pending waits", 2, read[0], read[1], 0)
}

// The floor is a server a tenth of the size. A call whose result is the same
// should cost the same, and a list of all panes ten times as much.
func BenchmarkScale(b *testing.B) {
	grown := func(panes, records int) *server {
		s := serve(b, sandboxed(b).Command())
		for range panes - 1 {
			pane := s.result("create", args{"kind": "window"}, "pane")
			s.call("run", args{"command": "true", "target": pane}, `"exit_code":0`)()
		}
		race(records, 1, s.run("true"))
		return s
	}
	large, small := grown(200, 10_000), grown(20, 1000)
	for _, c := range []struct {
		work, tool string
		arguments  args
		factor     float64
	}{
		{"`run true`", "run", args{"command": "true"}, 2},
		{"`read`", "read", args{}, 2},
		{"`list` of the latest commands", "list", args{"kind": "commands"}, 2},
		{"`list` of all panes", "list", args{}, 10},
	} {
		times := race(10, 20, large.call(c.tool, c.arguments, "%0"), small.call(c.tool, c.arguments, "%0"))
		within(c.work+" at 200 panes and 10,000 records", c.factor, times[0], times[1], 0)
	}
	atMost("Our memory then, over that at a tenth", large.megabytes("VmRSS")/small.megabytes("VmRSS"), 10, "×")
}

// The floor has a tenth of the commands behind it. While their pane lives, a new
// server reads its spool; once it is gone, only their records are left.
func BenchmarkStartWithRecords(b *testing.B) {
	after := func(commands int) (start, killPane step) {
		env := sandboxed(b, "TMUX_MCP_MAX_RECORDS=unlimited")
		first := serve(b, env.Command())
		first.result("create", args{"kind": "session", "name": "keeps-tmux-alive"}, "pane")
		race(commands, 1, first.run("true"))
		return func() time.Duration {
			began := time.Now()
			s := serve(b, env.Command())
			s.run("true")()
			s.Stop()
			return time.Since(began)
		}, first.call("kill", args{"kind": "session", "name": "workspace"}, "ok")
	}
	large, killLarge := after(12_000)
	small, killSmall := after(1200)
	times := race(30, 1, large, small)
	within("Start, `run true` and exit, in a pane that has run 12,000 commands", 1.5, times[0], times[1], 0)
	killLarge()
	killSmall()
	times = race(30, 1, large, small)
	within("Start, `run true` and exit, in a new pane, with 12,000 records", 1.5, times[0], times[1], 0)
}

func BenchmarkIdle(b *testing.B) {
	const settle, watch = 5 * time.Second, 10 * time.Second
	ours := serve(b, sandboxed(b).Command())
	ours.run("true")()
	time.Sleep(settle)
	before := ours.status("voluntary_ctxt_switches", true)
	time.Sleep(watch)
	atMost("Idle: wake-ups of all our threads", (ours.status("voluntary_ctxt_switches", true)-before)/watch.Seconds(), 1, " a second")
	atMost("Idle: our memory", ours.megabytes("VmRSS"), 30, " MB")
}

// The floor is a buffer a tenth of the size, so the same number of bytes should cost the same.
func BenchmarkBufferPaging(b *testing.B) {
	const page, usual = 64 << 10, 2 << 20
	env := sandboxed(b)
	s := serve(b, env.Command())
	pageThrough := func(size, times int) step {
		name := strconv.Itoa(size)
		s.call("buffer", args{"action": "load", "name": name, "path": env.Write(name, strings.Repeat("fifteen bytes..\n", size/16))}, name)()
		return func() (took time.Duration) {
			for range times {
				for at := 0; at < size; at += page {
					took += s.call("read", args{"buffer": name, "cursor": strconv.Itoa(at), "max_bytes": page}, "fifteen")()
				}
			}
			return took
		}
	}
	times := race(3, 1, pageThrough(10*usual, 1), pageThrough(usual, 10))
	within("Paging through a buffer of 20 MB, against ten times 2 MB", 1.5, times[0], times[1], 0)
}
