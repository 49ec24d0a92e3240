package cli_test

import (
	"bufio"
	"context"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestExecFollowsTheTerminalsSize(t *testing.T) {
	t.Parallel()
	const script = `for size; do until [ "$(stty size)" = "$size" ]; do sleep 0.05; done; echo "now $size!"; done`
	cmd := e2e.NewEnv(t).Command(e2e.Flags("exec", "--", "sh", "-c", script, "sh", "17 71", "50 203", "9 40"))
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 17, Cols: 71})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	context.AfterFunc(e2e.Context(t), func() { _ = cmd.Process.Kill() })
	screen := bufio.NewReader(terminal)
	see := func(want string) {
		t.Helper()
		if got, err := screen.ReadString('!'); !strings.HasSuffix(got, want) {
			t.Fatalf("got %q (%v), want %q", got, err, want)
		}
	}
	resize := func(rows, cols uint16) {
		t.Helper()
		if err := pty.Setsize(terminal, &pty.Winsize{Rows: rows, Cols: cols}); err != nil {
			t.Fatal(err)
		}
	}

	see("now 17 71!")
	resize(50, 203)
	see("now 50 203!")
	for rows := uint16(49); rows >= 9; rows-- { // a window's corner being dragged
		resize(rows, 40)
	}
	see("now 9 40!")
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}
