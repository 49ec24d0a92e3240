// Package person_test plays the person who watches an agent, takes over from it
// and replays what it did.
package person_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// What the person's keys send.
const (
	turnKey   = "\x1d"
	detachKey = "\x02d"
	wheelUp   = "\x1b[<64;5;5M"
	wheelDown = "\x1b[<65;5;5M"
)

// A terminal is the person's: a real pty, emulated by a tmux server that has
// nothing to do with the one under test.
type terminal struct {
	t    *testing.T
	tmux *tmuxsvc.Server
	pane tmuxsvc.Pane
	dir  string
}

// openTerminal runs cmd in a new terminal, which stays open after cmd has ended.
func openTerminal(t *testing.T, width, height int, cmd *exec.Cmd) *terminal {
	t.Helper()
	env := e2e.NewEnv(t)
	emulator := env.StartTmux("terminal")
	term := &terminal{t: t, dir: env.Dir, tmux: tmuxsvc.New(tmuxsvc.Config{Starter: spawn.Local{}, Socket: emulator.Socket, Dir: env.Dir})}
	t.Cleanup(term.tmux.Close)

	const script = `read -r go; clear; before=$(stty -g); sh -c 'echo $$ >"$0/pid"; exec "$@"' "$0" "$@"; code=$?
		[ "$(stty -g)" = "$before" ] && echo "ended with $code." || echo "ended, and broke the terminal"; exec cat`
	var err error
	term.pane, err = term.tmux.NewSession(t.Context(), tmuxsvc.SessionSpec{Width: width, Height: height}, tmuxsvc.Process{
		Argv: slices.Concat([]string{"sh", "-c", script, env.Dir, "env", "-i"}, cmd.Env, []string{cmd.Path}, cmd.Args[1:]), Dir: cmd.Dir,
	})
	term.must(err)
	emulator.Run("pipe-pane", "-t", term.pane.ID.String(), "cat >"+filepath.Join(env.Dir, "raw"))
	term.press("\n")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the person's screen:\n%s", emulator.Run("capture-pane", "-p", "-t", term.pane.ID.String()))
		}
	})
	return term
}

func (term *terminal) must(err error) {
	term.t.Helper()
	if err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	term.must(term.tmux.Deliver(term.t.Context(), term.pane.ID, keys))
}

func (term *terminal) resize(width, height int) {
	term.t.Helper()
	term.must(term.tmux.ResizeWindow(term.t.Context(), term.pane.Window, tmuxsvc.Resize{Width: width, Height: height}))
}

func (term *terminal) capture(opts tmuxsvc.CaptureOptions) tmuxsvc.Screen {
	term.t.Helper()
	screen, err := term.tmux.Capture(term.t.Context(), term.pane.ID.Target(), opts)
	term.must(err)
	return screen
}

func (term *terminal) screen() string {
	term.t.Helper()
	return term.capture(tmuxsvc.CaptureOptions{}).Text
}

// sees waits until the screen shows all the texts at once, and returns it.
func (term *terminal) sees(texts ...string) (screen string) {
	term.t.Helper()
	testenv.Eventually(term.t, fmt.Sprintf("%q on the screen", texts), func() bool {
		screen = term.screen()
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) })
	})
	return screen
}

// received waits until the terminal has been sent a text, and returns every byte so far.
func (term *terminal) received(text string) (raw string) {
	term.t.Helper()
	testenv.Eventually(term.t, fmt.Sprintf("%q to reach the terminal", text), func() bool {
		raw = term.file("raw")
		return strings.Contains(raw, text)
	})
	return raw
}

func (term *terminal) file(name string) string {
	data, _ := os.ReadFile(filepath.Join(term.dir, name)) // callers wait for it
	return string(data)
}

// signal is for the command, once it has shown something.
func (term *terminal) signal(sig syscall.Signal) {
	term.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(term.file("pid")))
	term.must(err)
	term.must(syscall.Kill(pid, sig))
}

func (term *terminal) detach() {
	term.t.Helper()
	term.press(detachKey)
	term.sees("ended with 0.")
}
