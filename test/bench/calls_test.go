//go:build linux

package bench_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const paneFormat = "#{pane_id} #{session_name} #{window_id} #{pane_current_command} #{pane_current_path} #{pane_width} #{pane_height}"

func BenchmarkQueries(b *testing.B) {
	ours, tmux, peer := serve(b, sandboxed(b).Command()), newBare(b), startPeer(b, "bash")
	tmux.start("bash")
	ours.run("seq 100")()
	tmux.run("seq 100")
	list := race(40, 25, ours.call("list", args{}, "%0"), tmux.control("list-panes -a -F '"+paneFormat+"'", endsAnswer),
		timed(func() { tmux.do("list-panes", "-a", "-F", paneFormat) }))
	faster("`list`", 8, list[0], list[1], list[2], race(4, 25, peer.list)[0])
	read := race(40, 25, ours.call("read", args{}, "100"), tmux.control("capture-pane -p -t %0", endsAnswer),
		timed(func() { tmux.do("capture-pane", "-p", "-t", "%0") }))
	faster("`read` of a screen", 8, read[0], read[1], read[2], race(4, 25, peer.read)[0])
}

func BenchmarkRun(b *testing.B) {
	for _, c := range []struct {
		shell  string
		factor float64
	}{{"bash", 7}, {"zsh", 7}, {"fish", 3}} {
		b.Run(c.shell, func(b *testing.B) {
			ours, tmux := serve(b, sandboxed(b, "TMUX_MCP_SHELL="+testenv.Need(b, c.shell)).Command()), newBare(b)
			tmux.start(c.shell)
			alone := newBare(b)
			alone.start(c.shell)
			echo := alone.control(`send-keys -t %0 "echo Q''Z" Enter`, func(reply string) bool { return strings.Contains(reply, "QZ") })
			times := race(20, 20, ours.run("true"), echo, timed(func() { tmux.run("true") }))
			var peer step
			if c.shell != "fish" { // not every peer can track a command there
				peer = startPeer(b, c.shell).run
			}
			faster("`run true`, "+c.shell, c.factor, times[0], times[1], times[2], race(2, 20, peer)[0])
		})
	}
}

// Over a link with a long delay, the time that a call takes counts its round trips.
func BenchmarkSSH(b *testing.B) {
	const roundTrip = 100 * time.Millisecond
	sshd := sshtest.Start(b, sshtest.Config{})
	ours := serve(b, e2e.NewEnv(b, "TMUX_MCP_SSH="+sshd.Connection(), "TMUX_MCP_REMOTE_TMP_DIR="+testenv.ShortDir(b)).Command())
	ours.run("true")()
	ours.call("read", args{}, "true")()
	sshd.SetRoundTrip(roundTrip)
	times := race(3, 5, ours.call("read", args{}, "true"), ours.run("true"))
	sshd.SetRoundTrip(0)
	ours.call("kill", args{"kind": "session"}, "ok")()
	atMost("`read` over ssh", float64(times[0]/roundTrip), 1, " round trips")
	atMost("`run true` over ssh", float64(times[1]/roundTrip), 2, " round trips")
}

func BenchmarkStart(b *testing.B) {
	env, tmux := e2e.NewEnv(b), newBare(b)
	empty := e2e.Build(b, "./internal/mcp/mcpserver/testdata/bare")
	initialize := func(options ...e2e.Option) step {
		return func() time.Duration {
			start := time.Now()
			s := serve(b, env.Command(options...))
			took := time.Since(start)
			s.Stop()
			env.Run("stop", "--all")
			return took
		}
	}
	var peer step
	if *peerCommand != "" {
		peer = func() time.Duration {
			start := time.Now()
			defer serve(b, tmux.peerCommand()).Kill()
			return time.Since(start)
		}
	}
	times := race(30, 1, initialize(), initialize(e2e.Program(empty)))
	within("Start to the answer to `initialize`", 1.5, times[0], times[1], race(5, 1, peer)[0])

	times = race(30, 1, func() time.Duration {
		start := time.Now()
		s := serve(b, env.Command())
		s.run("true")()
		took := time.Since(start)
		s.Stop()
		env.Run("stop", "--all")
		return took
	}, func() time.Duration {
		tmux.socket += "x" // the last server may still be on its way out
		took := timed(func() { tmux.start("bash"); tmux.run("true") })()
		tmux.do("kill-server")
		return took
	})
	within("Start to the first exit code, new sandbox", 5, times[0], times[1], 0)
}

func BenchmarkOutput(b *testing.B) {
	env, tmux := sandboxed(b), newBare(b)
	ours := serve(b, env.Command())
	big := env.Write("big", strings.Repeat(strings.Repeat("0123456789", 10)[1:]+"\n", 1_000_000))
	tmux.start("bash")
	tmux.do("pipe-pane", "-t", "main", "cat >"+filepath.Join(tmux.env.Dir, "piped"))
	ours.run("true")()
	times := race(3, 1, ours.call("run", args{"command": "cat big", "timeout": 25}, `"output_bytes":100000000,`),
		timed(func() { tmux.run("cat " + big) }))
	within("100 MB of output", 1.1, times[0], times[1], 0)
	atMost("Our peak memory meanwhile", ours.megabytes("VmHWM"), 50, " MB")
}
