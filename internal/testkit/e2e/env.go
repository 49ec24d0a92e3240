package e2e

import (
	"bytes"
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

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// An Env is one test's home, state directory, workspace and environment variables.
type Env struct {
	Dir       string // holds the others, and is a place for canaries and sockets
	Home      string
	State     string
	Workspace string // also the working directory
	TmuxDir   string // TMUX_TMPDIR

	// Vars is the whole environment of what is started. A later entry wins.
	Vars []string

	t    testing.TB
	user *syscall.Credential
}

// NewEnv returns an environment with the given K=V variables beside the basics.
func NewEnv(t testing.TB, vars ...string) *Env {
	t.Helper()
	dir, err := filepath.EvalSymlinks(testenv.ShortDir(t))
	if err != nil {
		t.Fatal(err)
	}
	e := &Env{t: t, Dir: dir}
	e.Home, e.State, e.Workspace, e.TmuxDir = e.mkdir("home"), e.mkdir("state"), e.mkdir("work"), e.mkdir("tmux")
	e.Vars = append([]string{
		"PATH=" + os.Getenv("PATH"),
		"LANG=C.UTF-8",
		"TERM=xterm-256color",
		"SHELL=" + testenv.Need(t, "bash"),
		"HOME=" + e.Home,
		"TMUX_TMPDIR=" + e.TmuxDir,
		"TMUX_MCP_STATE_DIR=" + e.State,
	}, vars...)
	if coverage := os.Getenv("GOCOVERDIR"); coverage != "" {
		e.Vars = append(e.Vars, "GOCOVERDIR="+coverage)
	}
	t.Cleanup(e.stopEverything)
	return e
}

func (e *Env) mkdir(name string) string {
	e.t.Helper()
	path := filepath.Join(e.Dir, name)
	e.must(os.MkdirAll(path, 0o755))
	return path
}

func (e *Env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

// Unprivileged hands the environment to an ordinary user if the tests run as
// root. Call it after writing the files that the user should own.
func (e *Env) Unprivileged() *Env {
	e.t.Helper()
	if os.Getuid() == 0 {
		const nobody = 65534
		e.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		e.must(filepath.WalkDir(e.Dir, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, nobody, nobody))
		}))
	}
	return e
}

// Write writes a file, by default in the workspace, and returns its path.
func (e *Env) Write(path, content string) string {
	e.t.Helper()
	path = e.path(path)
	e.must(os.MkdirAll(filepath.Dir(path), 0o755))
	e.must(os.WriteFile(path, []byte(content), 0o644))
	return path
}

// WriteProgram writes an executable file, and returns its path. No process is
// forked meanwhile: it would inherit the file open for writing, and until it had
// gone on to exec, running the file would fail with ETXTBSY.
func WriteProgram(t testing.TB, path, content string) string {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
		t.Fatal(err)
	}
	return path
}

// Read reads a file, by default in the workspace.
func (e *Env) Read(path string) string {
	e.t.Helper()
	data, err := os.ReadFile(e.path(path))
	e.must(err)
	return string(data)
}

func (e *Env) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.Workspace, path)
}

// Command returns the binary's command, not yet started.
func (e *Env) Command(options ...Option) *exec.Cmd {
	e.t.Helper()
	o := apply(options)
	if o.binary == "" {
		o.binary = Binary(e.t)
	}
	cmd := e.program(o.binary, o.flags...)
	cmd.Env = append(cmd.Env, o.vars...)
	if o.name != "" {
		cmd.Args[0] = o.name
	}
	return cmd
}

func (e *Env) program(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env = e.Workspace, slices.Clone(e.Vars)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: e.user}
	cmd.WaitDelay = testenv.Patience // a tmux server holds its client's output for a moment after the client exits
	return cmd
}

// An Outcome is what a finished command gave.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Run runs the binary with these arguments to its end.
func (e *Env) Run(args ...string) Outcome {
	e.t.Helper()
	return e.RunCommand(e.Command(Flags(args...)))
}

// RunCommand runs a command to its end.
func (e *Env) RunCommand(cmd *exec.Cmd) Outcome {
	e.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	e.must(cmd.Start())
	watchdog := time.AfterFunc(hangLimit, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	if !watchdog.Stop() {
		e.t.Fatalf("%q did not end; stdout:\n%s\nstderr:\n%s", cmd.Args, &stdout, &stderr)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		e.t.Fatalf("%q: %v", cmd.Args, err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// stopEverything stops the sandboxes, and the tmux servers whose sockets are in
// TmuxDir. The processes of the test itself have ended by now, since their
// cleanups were registered later.
func (e *Env) stopEverything() {
	if sandboxes, _ := os.ReadDir(filepath.Join(e.State, "sandboxes")); len(sandboxes) > 0 {
		stop := e.Command(Flags("stop", "--all", "--force"))
		stop.Dir = e.Dir // the test may have removed the workspace, or made a setting invalid
		stop.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + e.Home, "TMUX_MCP_STATE_DIR=" + e.State, "TMUX_TMPDIR=" + e.TmuxDir}
		if out := e.RunCommand(stop); out.Code != 0 {
			e.t.Errorf("stopping the sandboxes: exit %d: %s", out.Code, out.Stderr)
		}
	}
	_ = filepath.WalkDir(e.TmuxDir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type() == fs.ModeSocket {
			kill := e.program("tmux", "-S", path, "kill-server")
			kill.Dir = e.Dir
			e.RunCommand(kill) // it may have ended by itself
		}
		return nil
	})
}

// A Tmux is an unsandboxed tmux server of the test's own.
type Tmux struct {
	Socket string
	env    *Env
}

// StartTmux starts a server with a session "main" on the socket of this name,
// as tmux -L takes it. "default" is the one that a bare tmux finds.
func (e *Env) StartTmux(name string) *Tmux {
	e.t.Helper()
	tmux := testenv.Need(e.t, "tmux")
	out := e.RunCommand(e.program(tmux, "-u", "-f", os.DevNull, "-L", name,
		"new-session", "-d", "-s", "main", "-x", "120", "-y", "40", "-P", "-F", "#{socket_path}"))
	if out.Code != 0 {
		e.t.Fatalf("starting tmux: %s", out.Stderr)
	}
	return &Tmux{strings.TrimSpace(out.Stdout), e}
}

// Run runs a tmux command, which must succeed, and returns its output without
// the last newline.
func (s *Tmux) Run(args ...string) string {
	s.env.t.Helper()
	out := s.Try(args...)
	if out.Code != 0 {
		s.env.t.Fatalf("tmux %q: %s", args, out.Stderr)
	}
	return strings.TrimSuffix(out.Stdout, "\n")
}

// Await waits until a format has this value for a target.
func (s *Tmux) Await(target, format, want string) {
	s.env.t.Helper()
	testenv.Eventually(s.env.t, fmt.Sprintf("%s of %s to be %q", format, target, want), func() bool {
		return s.Run("display-message", "-p", "-t", target, format) == want
	})
}

// Try runs a tmux command that may fail.
func (s *Tmux) Try(args ...string) Outcome {
	s.env.t.Helper()
	return s.env.RunCommand(s.env.program("tmux", append([]string{"-u", "-S", s.Socket}, args...)...))
}
