package tmuxsvc_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// idle is a program that prints nothing and stays.
var idle = tmuxsvc.Process{Argv: []string{"sleep", "600"}}

// A rig is a server of the test's own, run by the first tmux on PATH. Its
// clients have no locale, as under many MCP clients.
type rig struct {
	*tmuxsvc.Server
	t   testing.TB
	ctx context.Context
	dir string
	cfg tmuxsvc.Config

	mu      sync.Mutex
	control []spawn.Process
}

func newRig(t testing.TB) *rig {
	t.Helper()
	dir, err := filepath.EvalSymlinks(testenv.ShortDir(t))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, ctx: t.Context(), dir: dir}
	r.cfg = tmuxsvc.Config{
		Starter: r, Program: testenv.Need(t, "tmux"), Socket: r.path("socket"), ConfigFile: os.DevNull, Dir: dir, Owner: "test",
	}
	r.Server = tmuxsvc.New(r.cfg)
	t.Cleanup(func() {
		r.Close()
		_ = r.plain("kill-server").Run() // the test may have ended it
	})
	return r
}

func (r *rig) environ() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "SHELL=/bin/sh", "TERM=xterm"}
}

// Start implements [spawn.Starter], and keeps the control clients.
func (r *rig) Start(ctx context.Context, cmd spawn.Command) (spawn.Process, error) {
	cmd.Argv = slices.Concat([]string{"env", "-i"}, r.environ(), cmd.Argv)
	proc, err := spawn.Local{}.Start(ctx, cmd)
	if err == nil && slices.Contains(cmd.Argv, "-C") {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.control = append(r.control, proc)
	}
	return proc, err
}

func (r *rig) controlClients() []spawn.Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.control)
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// plain is tmux as a person would run it.
func (r *rig) plain(args ...string) *exec.Cmd {
	cmd := exec.Command(r.cfg.Program, append([]string{"-u", "-f", os.DevNull, "-S", r.cfg.Socket}, args...)...)
	cmd.Env = r.environ()
	return cmd
}

func (r *rig) tmux(args ...string) string {
	r.t.Helper()
	out, err := r.plain(args...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// attach attaches a person with a terminal of 50 by 15.
func (r *rig) attach(args ...string) tmuxsvc.Client {
	r.t.Helper()
	cmd := r.plain(append([]string{"attach"}, args...)...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 50, Rows: 15})
	r.ok(err)
	screen, err := os.Create(r.path("person"))
	r.ok(err)
	go func() { _, _ = screen.ReadFrom(terminal) }()
	r.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = errors.Join(terminal.Close(), screen.Close())
	})
	var clients []tmuxsvc.Client
	testenv.Eventually(r.t, "the person to attach", func() bool {
		clients = got(r.Clients(r.ctx)).or(r)
		return len(clients) == 1 && !clients[0].Session.IsZero()
	})
	return clients[0]
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// fails checks that err says part.
func (r *rig) fails(err error, part string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		r.t.Errorf("got error %v, want one that says %q", err, part)
	}
}

func (r *rig) is(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Errorf("got error %v, want %v", err, want)
	}
}

type outcome[T any] struct {
	value T
	err   error
}

// got(f()).or(r) is the value of a call that must succeed.
func got[T any](value T, err error) outcome[T] { return outcome[T]{value, err} }

func (o outcome[T]) or(r *rig) T {
	r.t.Helper()
	r.ok(o.err)
	return o.value
}

func same[T comparable](r *rig, what string, have, want T) {
	r.t.Helper()
	if have != want {
		r.t.Errorf("%s = %#v, want %#v", what, have, want)
	}
}

func (r *rig) session(name string) tmuxsvc.Pane {
	r.t.Helper()
	return got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: name}, idle)).or(r)
}

func (r *rig) window(beside tmuxsvc.Pane, name string) tmuxsvc.Pane {
	r.t.Helper()
	return got(r.NewWindow(r.ctx, beside, tmuxsvc.WindowSpec{Name: name}, idle)).or(r)
}

func (r *rig) split(beside tmuxsvc.Pane, side tmuxsvc.Direction) tmuxsvc.Pane {
	r.t.Helper()
	return got(r.Split(r.ctx, beside, tmuxsvc.SplitSpec{Side: side}, idle)).or(r)
}

func (r *rig) view(pane tmuxsvc.Pane) tmuxsvc.View {
	r.t.Helper()
	return got(r.Describe(r.ctx, pane)).or(r)
}

// script starts a session that runs shell text and then stays.
func (r *rig) script(text string) tmuxsvc.Pane {
	r.t.Helper()
	return got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{}, shell(text))).or(r)
}

func shell(text string) tmuxsvc.Process {
	return tmuxsvc.Process{Argv: []string{"sh", "-c", text + "\nexec sleep 600"}}
}

// recorder starts a pane that copies its input to a file, byte for byte.
func (r *rig) recorder(file string) tmuxsvc.Pane {
	r.t.Helper()
	pane := r.script(`stty raw -echo; printf '\033[?2004hready'; exec cat > ` + file)
	r.awaitScreen(pane, "ready")
	return pane
}

func (r *rig) awaitScreen(pane tmuxsvc.Pane, part string) (screen tmuxsvc.Screen) {
	r.t.Helper()
	testenv.Eventually(r.t, "the screen to show "+part, func() bool {
		screen = got(r.Capture(r.ctx, pane.ID.Target(), tmuxsvc.CaptureOptions{})).or(r)
		return strings.Contains(screen.Text, part)
	})
	return screen
}

// awaitFile waits until a file is long enough, or ends as want does, and compares the two.
func (r *rig) awaitFile(name, want string) {
	r.t.Helper()
	var content []byte
	testenv.Eventually(r.t, name+" to be written", func() bool {
		content, _ = os.ReadFile(r.path(name))
		return len(content) >= len(want) || strings.HasSuffix(string(content), want[max(len(want)-12, 0):])
	})
	if string(content) != want {
		at := 0
		for at < min(len(content), len(want)) && content[at] == want[at] {
			at++
		}
		r.t.Errorf("%s differs at byte %d: %.60q, want %.60q", name, at, content[at:], want[at:])
	}
}

func (r *rig) neverMade() {
	r.t.Helper()
	if _, err := os.Stat(r.path("made")); err == nil {
		r.t.Error("text was run as a command")
	}
}
