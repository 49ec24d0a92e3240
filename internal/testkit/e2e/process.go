package e2e

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// A Process is a running program with pipes for its input and output.
type Process struct {
	Stdin, Stdout *os.File

	t      testing.TB
	cmd    *exec.Cmd
	stderr string // a file, since a pipe would stay open in whatever outlives the process
	ended  chan struct{}
}

// Spawn starts the binary and leaves it running, as `serve` and `log -f` need.
func (e *Env) Spawn(options ...Option) *Process {
	e.t.Helper()
	return Spawn(e.t, e.Command(options...))
}

// Spawn starts any command. The test's cleanup ends it, and shows its stderr if
// the test failed.
func Spawn(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	open := func(f *os.File, err error) *os.File {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = f.Close() })
		return f
	}
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		return open(r, err), open(w, err)
	}
	stderr := open(os.CreateTemp(testenv.ShortDir(t), "stderr"))
	theirIn, stdin := pipe()
	stdout, theirOut := pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirIn, theirOut, stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &Process{Stdin: stdin, Stdout: stdout, t: t, cmd: cmd, stderr: stderr.Name(), ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Wait reports the exit code
		close(p.ended)
	}()
	t.Cleanup(func() {
		_ = stdin.Close()
		p.Signal(syscall.SIGTERM)
		if !p.await() {
			t.Errorf("%q outlived SIGTERM", cmd.Args)
			p.Kill()
		}
		if text := p.Stderr(); t.Failed() && text != "" {
			t.Logf("stderr of %q:\n%s", cmd.Args, text)
		}
	})
	return p
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string {
	data, _ := os.ReadFile(p.stderr) // it exists until the test ends
	return string(data)
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Stop closes the process's input, as a client that quits does, and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	_ = p.Stdin.Close()
	return p.Wait()
}

// Wait waits for the end and returns the exit code, or -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	if !p.await() {
		p.t.Fatalf("%q did not end", p.cmd.Args)
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *Process) await() bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(hangLimit):
		return false
	}
}
