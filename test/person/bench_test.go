package person_test

import (
	"io"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// BenchmarkRun times `run true` while it is watched or recorded, in turns with
// the same call in a sandbox that is neither.
func BenchmarkRun(b *testing.B) {
	compare := func(b *testing.B, ours *e2e.Server) {
		plain := e2e.NewEnv(b).Start()
		run := func(s *e2e.Server) time.Duration {
			start := time.Now()
			s.OK("run", e2e.Args{"command": "true"})
			return time.Since(start)
		}
		var with, without []time.Duration
		for b.Loop() {
			with, without = append(with, run(ours)), append(without, run(plain))
		}
		e2e.ReportRatio(b, "plain", with, without)
	}
	b.Run("watched", func(b *testing.B) {
		env := e2e.NewEnv(b)
		s, person := env.Start(), env.Command(e2e.Flags("attach"))
		screen, err := pty.StartWithSize(person, &pty.Winsize{Cols: 120, Rows: 42})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _, _, _ = person.Process.Kill(), person.Wait(), screen.Close() })
		go func() { _, _ = io.Copy(io.Discard, screen) }()
		testenv.Eventually(b, "the person", func() bool {
			return len(e2e.Call[struct{ Clients []struct{} }](s, "list", e2e.Args{"kind": "clients"}).Clients) > 0
		})
		compare(b, s)
	})
	b.Run("recorded", func(b *testing.B) {
		compare(b, e2e.NewEnv(b, "TMUX_MCP_RECORD="+b.TempDir()).Start())
	})
}
