package ttyprobe

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// start runs a shell command on a new pty, and waits until it prints ready, if
// that is not empty.
func start(t testing.TB, command, ready string) (pid int, terminal *os.File) {
	t.Helper()
	testenv.Need(t, strings.Fields(command)[0])
	cmd := exec.Command("bash", "-c", command)
	cmd.Dir = testenv.ShortDir(t)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir, "TERM=xterm", "LANG=C.UTF-8"}
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = terminal.Close()
		_ = cmd.Wait()
	})
	seen := make(chan bool, 1)
	go func() {
		var text []byte
		for r := bufio.NewReader(terminal); ; {
			b, err := r.ReadByte()
			if text = append(text, b); err != nil || strings.HasSuffix(string(text), ready) {
				select {
				case seen <- err == nil:
				default:
				}
			}
			if err != nil {
				return
			}
		}
	}()
	if ready != "" && !<-seen {
		t.Fatalf("%s ended before it printed %q", command, ready)
	}
	return cmd.Process.Pid, terminal
}

func await(t *testing.T, pid int, want func(Foreground) bool) (fg Foreground) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("last seen: %+v", fg)
		}
	}()
	testenv.Eventually(t, "the foreground to settle", func() bool {
		var err error
		fg, err = Probe("/proc", pid)
		return err == nil && want(fg)
	})
	return fg
}

func runs(fg Foreground, program string) bool {
	return len(fg.Argv) > 0 && strings.HasPrefix(filepath.Base(fg.Argv[0]), program)
}

func TestProgramsThatWait(t *testing.T) {
	const either = Input(-1) // it depends on the program's version
	for _, tt := range []struct {
		command, program string
		input            Input
		raw, echo        bool
	}{
		{`bash -c 'read x'`, "bash", Reading, false, true},
		{`bash -c 'read -t 99 x'`, "bash", either, false, true},
		{`bash -c 'read -n 1 x'`, "bash", Reading, true, true},
		{`bash -c 'read -s x'`, "bash", Reading, false, false},
		{`bash -c 'sleep 99 | cat /dev/tty | wc'`, "cat", Reading, false, true},
		{`python3 -c 'import getpass; getpass.getpass()' </dev/null`, "python", Reading, false, false},
		{`python3 -c 'import sys, threading as t; t.Thread(target=sys.stdin.read).start()'`, "python", Reading, false, true},
		{`python3 -c 'import select; p = select.poll(); p.register(0, select.POLLIN); p.poll()'`, "python", Polling, false, true},
		{`python3 -c 'import select; select.select([0], [], [])'`, "python", Polling, false, true},
		{`less -f <(seq 999)`, "less", either, true, false},
		{`vim -u NONE -i NONE -n`, "vim", Polling, true, false},
		{`node`, "node", Polling, true, false},
		{`bash --norc`, "bash", either, true, false},
		{`zsh -f`, "zsh", either, true, false},
		{`fish --no-config`, "fish", Polling, true, false},
		{`dash`, "dash", Reading, false, true},
		{`busybox ash`, "busybox", either, true, false},
	} {
		t.Run(tt.command, func(t *testing.T) {
			t.Parallel()
			pid, _ := start(t, tt.command, "")
			fg := await(t, pid, func(fg Foreground) bool {
				return (fg.Input == tt.input || tt.input == either && fg.Input >= Polling) &&
					runs(fg, tt.program) && fg.Raw == tt.raw && fg.Echo == tt.echo
			})
			t.Log(fg.Input)
		})
	}
}

func TestProgramsThatDoNotWait(t *testing.T) {
	const listen = `import socket, select; s = socket.create_server(("127.0.0.1", 0)); c = socket.create_connection(s.getsockname()); print("ready"); `
	for _, command := range []string{
		`bash -c 'echo ready; sleep 99'`,
		`bash -c 'echo ready; while :; do :; done'`,
		`bash -c 'sleep 99 | { echo ready; cat; }'`,
		`bash -c 'sleep 99 | { echo ready; read -t 99 x; }'`,
		`python3 -c '` + listen + `c.recv(1)'`,
		`python3 -c '` + listen + `select.select([c], [], [0])'`,
		`python3 -c 'import os; _, other = os.openpty(); print("ready"); os.read(other, 1)'`,
		`node -e 'console.log("ready"); process.stdin.isTTY; setTimeout(() => {}, 99000)'`,
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			pid, _ := start(t, command, "ready")
			for range 20 {
				if fg, err := Probe("/proc", pid); err != nil || fg.Input != Busy {
					t.Fatalf("got %+v, %v", fg, err)
				}
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
}

func TestFollowsTheForegroundJob(t *testing.T) {
	pid, terminal := start(t, "bash -c 'PS1=ready exec dash -i'", "ready")
	await(t, pid, func(fg Foreground) bool { return fg.Leader == pid && fg.Input == Reading })

	fmt.Fprintln(terminal, "cat & sleep 99")
	fg := await(t, pid, func(fg Foreground) bool { return slices.Equal(fg.Argv, []string{"sleep", "99"}) })
	if fg.Input != Busy || fg.Leader == pid || fg.Leader != fg.PID {
		t.Errorf("got %+v", fg)
	}
	fmt.Fprint(terminal, "\x03")
	await(t, pid, func(fg Foreground) bool { return fg.Leader == pid && fg.Input == Reading })

	// The leader of this job ends at once.
	fmt.Fprintln(terminal, "true | head /dev/tty")
	await(t, pid, func(fg Foreground) bool { return fg.PID != fg.Leader && runs(fg, "head") && fg.Input == Reading })
}

func TestPollIsSeenAfterAStop(t *testing.T) {
	t.Parallel()
	pid, _ := start(t, `python3 -c 'import select; p = select.poll(); p.register(0, select.POLLIN); p.poll()'`, "")
	waiter := await(t, pid, func(fg Foreground) bool { return fg.Input == Polling }).PID
	_ = syscall.Kill(waiter, syscall.SIGSTOP)
	testenv.Eventually(t, "the stop", func() bool {
		status, _ := process("/proc", waiter).read("stat")
		return strings.Contains(string(status), ") T ")
	})
	_ = syscall.Kill(waiter, syscall.SIGCONT)
	await(t, pid, func(fg Foreground) bool { return fg.Input == Polling })
}

func TestEndedPane(t *testing.T) {
	if _, err := Probe(t.TempDir(), 7); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestClosedOrForgedProcfs(t *testing.T) {
	proc := t.TempDir()
	const stat = "7 (a) b) S 1 7 7 34816 7 0 0 0 0 0 0 0 0 0 20 0 1 0"
	err := errors.Join(
		os.MkdirAll(proc+"/7/task/7", 0o700), os.Mkdir(proc+"/7/fd", 0o700),
		os.WriteFile(proc+"/7/stat", []byte(stat), 0o600),
		os.WriteFile(proc+"/7/task/7/stat", []byte(stat), 0o600),
		os.WriteFile(proc+"/7/task/7/children", []byte("7 "), 0o600),
		syscall.Mkfifo(proc+"/7/cmdline", 0o600), syscall.Mkfifo(proc+"/7/fd/0", 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	if fg, err := Probe(proc, 7); err != nil || fg.Leader != 7 || fg.Input != Unknown {
		t.Errorf("got %+v, %v", fg, err)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte("0 0x0 0x7ffd 0x1"))
	f.Add([]byte("tfd: 5 events: 19 data: 5\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, ok := parseCall(data); !ok && c != (call{}) {
			t.Errorf("a failure left %+v", c)
		}
		if fds := parseEpoll(data); len(fds) > maxWatched {
			t.Errorf("%d descriptors", len(fds))
		}
	})
}

func BenchmarkProbe(b *testing.B) {
	pid, _ := start(b, `bash -c 'echo ready; read x'`, "ready")
	for b.Loop() {
		_, _ = Probe("/proc", pid)
	}
}
