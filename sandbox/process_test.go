//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func exitCode(err error) int {
	if exit, ok := errors.AsType[*spawn.ExitError](err); ok {
		return exit.Code
	}
	if err != nil {
		return -1
	}
	return 0
}

func TestProcesses(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) {
		spec := newSpec(t, tier)
		box := open(t, spec)
		equal(t, "tier", box.Info().Tier, tier)
		equal(t, "directory, home and uid", sh(t, box, `echo "$(pwd) $HOME $(id -u)"`),
			fmt.Sprintf("%s %s %d", spec.Workspace, box.dir.Home(), os.Geteuid()))
		equal(t, "an argument that is not UTF-8", sh(t, box, `printf %s "$1"`, "a\xffb"), "a\xffb")
		equal(t, "descriptors", sh(t, box, `cd /proc/$$/fd; echo *`), "0 1 2 3") // the last lists them
		equal(t, "capabilities and signals", sh(t, box, `grep -E '^(CapPrm|CapEff|SigIgn|SigBlk)' /proc/self/status | cut -f2 | sort -u`), "0000000000000000")
		sh(t, box, `touch f ~/f "$1/f" "$2/f" "$(mktemp)"`, box.SharedDir(), box.SocketDir())
		equal(t, "shared file is seen outside", paths.Exists(filepath.Join(box.SharedDir(), "f")), true)

		_, err := try(t, box, "sh", "-c", "kill -TERM $$")
		equal(t, "code after a signal", exitCode(err), 143)
		_, err = try(t, box, "no-such-program")
		failsWith(t, err, "no-such-program is not on the PATH")
		_, err = box.Start(t.Context(), spawn.Command{Argv: []string{"true"}, Dir: "/no/such"})
		failsWith(t, err, "/no/such does not exist")

		p, err := box.Start(t.Context(), spawn.Command{Argv: []string{"sleep", "100"}})
		must(t, err)
		p.Kill()
		equal(t, "code after Kill", exitCode(p.Wait()), 137)

		// As a careless kill by name would.
		sh(t, box, `for signal in TERM INT QUIT HUP; do kill -$signal $PPID || true; done`)
		sh(t, box, "true")
	})
}

func TestKillEndsTheWaitThoughTheSpawnerIsStopped(t *testing.T) {
	t.Parallel()
	box := open(t, newSpec(t, Auto))
	p, err := box.Start(t.Context(), spawn.Command{Argv: []string{"sleep", "100"}})
	must(t, err)
	must(t, unix.Kill(box.record.SpawnerPID, unix.SIGSTOP))
	p.Kill()
	equal(t, "code", exitCode(p.Wait()), 137)
	must(t, box.Stop(t.Context(), false))
}

func TestExitCodesSurviveOrphans(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) {
		box := open(t, newSpec(t, tier))
		var all sync.WaitGroup
		for code := range 40 {
			all.Go(func() {
				_, err := try(t, box, "sh", "-c", "(true &); exit "+strconv.Itoa(code))
				equal(t, "exit code", exitCode(err), code)
			})
		}
		all.Wait()
		testenv.Eventually(t, "the orphans to be reaped", func() bool { return len(members(box)) == 0 })
	})
}

// members returns the processes below the spawner.
func members(box *Sandbox) procfs.Table { return procfs.All().Descendants(box.record.SpawnerPID) }

func tmuxIn(t testing.TB, box *Sandbox, args ...string) string {
	t.Helper()
	out, err := try(t, box, append([]string{box.Program("tmux"), "-u", "-f", "/dev/null", "-S", box.SocketDir() + "/tmux"}, args...)...)
	if err != nil {
		t.Fatalf("tmux %v: %v", args, err)
	}
	return out
}

func TestTmuxAndTerminals(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) {
		spec := newSpec(t, tier)
		spec.StateDir = filepath.Join(spec.StateDir, strings.Repeat("long, odd ", 15))
		box := open(t, spec)
		if len(box.SocketDir()) >= 80 {
			t.Errorf("SocketDir = %s, too long for a socket", box.SocketDir())
		}
		pid := tmuxIn(t, box, "new", "-dP", "-F", "#{pane_pid}", "echo via-$((6*7)) >/dev/tty; exec cat")
		testenv.Eventually(t, "the pane's process in ProcDir", func() bool {
			return readFile(filepath.Join(box.ProcDir(), pid, "cmdline")) == "cat\x00"
		})
		_, err := os.ReadFile(filepath.Join(box.ProcDir(), pid, "syscall"))
		if err != nil && !paths.Exists("/proc/sys/kernel/yama") {
			t.Errorf("read what the pane waits for: %v", err)
		}

		ours, theirs, err := pty.Open()
		must(t, err)
		defer ours.Close()
		client, err := box.Start(t.Context(), spawn.Command{
			Argv: []string{"tmux", "-S", box.SocketDir() + "/tmux", "attach"}, Env: []string{"TERM=xterm"},
			Stdin: theirs, Stdout: theirs, Stderr: theirs, Terminal: true,
		})
		must(t, errors.Join(err, theirs.Close()))
		var screen []byte
		for chunk := make([]byte, 4096); !strings.Contains(string(screen), "via-42"); {
			n, err := ours.Read(chunk)
			if screen = append(screen, chunk[:n]...); err != nil {
				t.Fatalf("the client ended after %q", screen)
			}
		}
		go func() { _, _ = io.Copy(io.Discard, ours) }()
		must(t, pty.Setsize(ours, &pty.Winsize{Cols: 111, Rows: 33}))
		testenv.Eventually(t, "the new size", func() bool { return tmuxIn(t, box, "list-clients", "-F", "#{client_width}") == "111" })
		_, err = ours.WriteString("\x02d")
		must(t, errors.Join(err, client.Wait()))

		must(t, box.Stop(t.Context(), false))
		equal(t, "a borrowed socket directory is left", tier != Namespaces && paths.Exists(box.SocketDir()), false)
	})
}

func BenchmarkStart(b *testing.B) {
	run := func(s spawn.Starter) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				p, err := s.Start(b.Context(), spawn.Command{Argv: []string{"/bin/true"}})
				must(b, err)
				must(b, p.Wait())
			}
		}
	}
	b.Run("unconfined", run(spawn.Local{}))
	for _, tier := range confiningTiers {
		b.Run(string(tier), run(open(b, newSpec(b, tier))))
	}
}

// BenchmarkOpen times a new sandbox up to its first exit code.
func BenchmarkOpen(b *testing.B) {
	for _, tier := range confiningTiers {
		b.Run(string(tier), func(b *testing.B) {
			spec := newSpec(b, tier)
			spec.Limits = Limits{Pids: 4096, PidsOptional: true}
			for b.Loop() {
				box := open(b, spec)
				sh(b, box, "true")
				b.StopTimer()
				must(b, box.Stop(b.Context(), false))
				b.StartTimer()
			}
		})
	}
}

func keeperPID(t testing.TB, box *Sandbox) int {
	t.Helper()
	spawner, ok := procfs.Find(box.record.SpawnerPID)
	if !ok {
		t.Fatal("the spawner is gone")
	}
	return spawner.Parent
}
