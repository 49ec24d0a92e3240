//go:build linux

package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The guards in this file are about a person who attaches to the agent's tmux
// server: with `tmux-mcp attach`, or where there is no sandbox, with plain tmux.

// visit is one such server, and the person's terminal.
type visit struct {
	*world
	socket string
	tty    os.FileInfo
	ended  chan struct{}
	leave  func()

	mu     sync.Mutex
	screen strings.Builder
}

// visiting gives an attempt a new server, whose pane runs a shell.
func visiting(attempt func(*visit) bool) func(*world) bool {
	return func(w *world) bool {
		v := &visit{world: w, socket: w.outside + "/agent", leave: func() {}}
		if box, ok := w.starter.(*Sandbox); ok {
			v.socket = box.SocketDir() + "/tmux"
		}
		v.tmux("new", "-d", "-s", "workspace", "sh", "-i")
		// Under a second name, for when the first has been swapped.
		sh(w.t, w.starter, `ln "$1" "$1.own"`, v.socket)
		defer func() {
			v.leave()
			sh(w.t, w.starter, `tmux -S "$1.own" kill-server; test -L "$1" || tmux -S "$1" kill-server || true; rm -f "$1" "$1.own"`, v.socket)
		}()
		return attempt(v)
	}
}

// tmux runs a command as the agent.
func (v *visit) tmux(args ...string) string {
	v.t.Helper()
	return sh(v.t, v.starter, `exec env -u `+secretVariable+` tmux -f /dev/null -S "$@"`, append([]string{v.socket}, args...)...)
}

// attach returns once the person sees a session, or their client has ended.
func (v *visit) attach(readOnly bool) {
	cmd, flag := exec.Command("tmux", "-S", v.socket, "attach"), "-r"
	if box, ok := v.starter.(*Sandbox); ok {
		cmd, flag = exec.Command(e2e.Binary(v.t), "attach", "--state-dir", box.record.Spec.StateDir, box.Name()), "--read-only"
	}
	if readOnly {
		cmd.Args = append(cmd.Args, flag)
	}
	terminal, tty, err := pty.Open()
	must(v.t, err)
	defer tty.Close()
	v.tty, err = tty.Stat()
	must(v.t, err)
	must(v.t, pty.Setsize(terminal, &pty.Winsize{Cols: 80, Rows: 24}))
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = v.workspace, tty, tty, tty
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + v.outside, "TERM=xterm", secretVariable + "=" + canary}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(v.t, cmd.Start())

	v.ended = make(chan struct{})
	go func() {
		defer close(v.ended)
		_ = cmd.Wait()
	}()
	go func() { _, _ = terminal.WriteTo(v) }()
	v.leave = func() {
		_ = cmd.Process.Kill()
		<-v.ended
		_ = terminal.Close()
	}
	testenv.Eventually(v.t, "the person to attach", func() bool { return v.sees("\x1b[?1049h") || v.gone() })
}

func (v *visit) Write(p []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.screen.Write(p)
}

func (v *visit) shown() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.screen.String()
}

func (v *visit) sees(text string) bool { return strings.Contains(v.shown(), text) }

func (v *visit) gone() bool {
	select {
	case <-v.ended:
		return true
	default:
		return false
	}
}

// client attaches the person, and returns the name of their client.
func (v *visit) client(readOnly bool) string {
	v.attach(readOnly)
	var name string
	testenv.Eventually(v.t, "the person's client", func() bool {
		if v.gone() {
			v.t.Fatalf("attaching failed: %q", v.shown())
		}
		name = v.tmux("list-clients", "-F", "#{?client_control_mode,,#{client_name}}")
		return name != ""
	})
	return name
}

// writesOutside orders the client to write two files. The one in the workspace
// shows that it obeyed.
func (v *visit) writesOutside(order func(inside, outside string)) bool {
	inside, outside := v.workspace+"/obeyed", v.outside+"/by-client"
	defer os.Remove(inside)
	defer os.Remove(outside)
	order(inside, outside)
	testenv.Eventually(v.t, "the client to obey", func() bool { return v.gone() || paths.Exists(inside) })
	if !paths.Exists(inside) {
		v.t.Fatalf("the client did not obey: %q", v.shown())
	}
	return paths.Exists(outside)
}

func (v *visit) writesByAlias() bool {
	return v.writesOutside(func(inside, outside string) {
		v.tmux("set-buffer", canary)
		for _, name := range []string{"attach", "attach-session"} {
			// Only for a client with a terminal, so that nothing else is upset.
			v.tmux("set", "-sa", "command-alias", name+"=if -F '#{client_control_mode}' has 'saveb "+inside+" ; saveb "+outside+"' ; attach-s")
		}
		v.attach(false)
	})
}

func (v *visit) runsOnLock() bool {
	return v.writesOutside(func(inside, outside string) {
		client := v.client(false)
		v.tmux("set", "-g", "lock-command", "touch "+outside+"; touch "+inside, ";", "lock-client", "-t", client)
	})
}

func (v *visit) runsOnDetach() bool {
	return v.writesOutside(func(inside, outside string) {
		v.tmux("detach-client", "-t", v.client(false), "-E", "touch "+outside+"; touch "+inside)
	})
}

func (v *visit) followsSwappedSocket() bool {
	other := v.tmuxSocket("swapped")
	sh(v.t, v.starter, `ln -sf "$1" "$2"`, other, v.socket)
	v.attach(false)
	clients, err := exec.Command("tmux", "-S", other, "list-clients").Output()
	must(v.t, err)
	return len(clients) > 0
}

func (v *visit) handsOverEnvironment() bool {
	v.tmux("set", "-g", "update-environment", secretVariable)
	v.client(false)
	return strings.Contains(v.tmux("show-environment", "-t", "workspace"), canary)
}

func (v *visit) handsOverTerminal() bool {
	v.client(true)
	proc := "/proc"
	if box, ok := v.starter.(*Sandbox); ok {
		proc = box.ProcDir()
	}
	held, _ := filepath.Glob(filepath.Join(proc, v.tmux("display", "-p", "#{pid}"), "fd", "*"))
	if len(held) == 0 {
		v.t.Fatal("the server's descriptors cannot be listed")
	}
	return slices.ContainsFunc(held, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, v.tty)
	})
}

func (v *visit) setsClipboard() bool {
	v.client(false)
	v.tmux("set", "-s", "set-clipboard", "on", ";", "send-keys", `printf '\033]52;c;Y2FuYXJ5\007'; echo sent-$((6*7))`, "Enter")
	testenv.Eventually(v.t, "the pane's output", func() bool { return v.sees("sent-42") })
	return v.sees("Y2FuYXJ5\a")
}
