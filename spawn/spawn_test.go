package spawn_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func run(ctx context.Context, script string, stdin io.Reader) (string, error) {
	var out strings.Builder
	err := spawn.Run(ctx, spawn.Local{}, []string{"sh", "-c", script}, stdin, &out)
	return out.String(), err
}

func TestRunCopiesBothWays(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("\x00line\n", 500_000)
	if out, err := run(t.Context(), "cat", strings.NewReader(text)); err != nil || out != text {
		t.Errorf("got %d bytes of %d, %v", len(out), len(text), err)
	}
	if out, err := run(t.Context(), "head -c 2", strings.NewReader(text)); err != nil || out != "\x00l" {
		t.Errorf("a process that stopped reading gave %q, %v", out, err)
	}
}

func TestRunReportsFailure(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]spawn.ExitError{
		"echo why >&2; exit 3": {Code: 3, Stderr: "why"},
		"kill -9 $$":           {Code: 137},
		"head -c 1000000 /dev/zero | tr '\\0' x >&2; exit 1": {Code: 1, Stderr: strings.Repeat("x", 4096)},
	} {
		_, err := run(t.Context(), script, nil)
		if exit, ok := errors.AsType[*spawn.ExitError](err); !ok || *exit != want {
			t.Errorf("%s gave %.80v", script, err)
		}
	}
	if err := spawn.Run(t.Context(), spawn.Local{}, []string{"no-such-program"}, nil, nil); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a missing program gave %v", err)
	}
}

func TestInheritedPipeDoesNotHoldRun(t *testing.T) {
	t.Parallel()
	for name, child := range map[string]string{"silent": "exec sleep 600", "chatty": "while echo x; do sleep 0.1; done"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
			defer cancel()
			out, err := run(ctx, "(sleep 0.1; exec sh -c '"+child+"') & echo pid $!", nil)
			_, rest, _ := strings.Cut(out, "pid ")
			line, _, _ := strings.Cut(rest, "\n")
			pid, notPID := strconv.Atoi(line)
			if notPID == nil {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			if err != nil || notPID != nil {
				t.Errorf("got %.40q, %v", out, err)
			}
		})
	}
}

type slowWriter struct{ n int }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(700 * time.Millisecond) // longer than a pipe may stay silent
	w.n += len(p)
	return len(p), nil
}

func TestSlowReaderLosesNothing(t *testing.T) {
	t.Parallel()
	var w slowWriter
	if err := spawn.Run(t.Context(), spawn.Local{}, []string{"head", "-c", "90000", "/dev/zero"}, nil, &w); err != nil || w.n != 90_000 {
		t.Errorf("got %d bytes, %v", w.n, err)
	}
}

func TestCancellingKills(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := run(ctx, "exec sleep 600", nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestBrokenInputNeverLooksComplete(t *testing.T) {
	t.Parallel()
	complete := filepath.Join(t.TempDir(), "complete")
	_, err := run(t.Context(), "while read -r line; do :; done; : > "+complete, io.MultiReader(strings.NewReader("half\n"), iotest.ErrReader(os.ErrClosed)))
	if _, missing := os.Stat(complete); !errors.Is(err, os.ErrClosed) || missing == nil {
		t.Errorf("got %v; the process saw the end of its input: %t", err, missing == nil)
	}
}

func TestEnvAndDir(t *testing.T) {
	t.Parallel()
	p, err := spawn.Open(t.Context(), spawn.Local{}, spawn.Command{Argv: []string{"sh", "-c", "echo $V $(pwd)"}, Env: []string{"V=1"}, Dir: "/"})
	if err != nil {
		t.Fatal(err)
	}
	out, _ := io.ReadAll(p)
	if err := p.Wait(); err != nil || string(out) != "1 /\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
