package native_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestAnEditor(t *testing.T) {
	a := start(t)
	testenv.Need(t, "vim")
	a.run("seq 100", 0)
	editing := e2e.Call[command](a, "run", args{"command": "vim -u NONE -N note.txt"})
	e2e.Equal(t, "the status", editing.Status, "waiting_for_input")
	a.Fails("run", args{"command": "touch typed"}, "vim", "send")

	a.OK("send", args{"text": "ihello", "keys": []string{"Escape"}})
	var screen page
	testenv.Eventually(t, "the text in vim", func() bool {
		screen = e2e.Call[page](a, "read", args{"lines": 500})
		return strings.HasPrefix(screen.Text, "hello\n~") && screen.Caret.X == 4
	})
	e2e.Equal(t, "alternate_screen", screen.AlternateScreen, true)
	e2e.Contains(t, strings.Join(screen.Notes, ""), "no scrollback")

	a.OK("send", args{"text": ":wq", "enter": true})
	a.wait(editing.ID, 0)
	e2e.Equal(t, "the file", a.env.Read("note.txt"), "hello\n")
}

func TestCopyModeIsRefusedUntilItIsLeft(t *testing.T) {
	a := start(t)
	// From another pane, since before 3.2 the mode holds back a pane's own output.
	a.run("tmux copy-mode -t "+a.run("true", 0).Pane, 0, args{"target": a.create(args{"kind": "window"}).Pane})
	a.Fails("run", args{"command": "true"}, "copy-mode", "exit_copy_mode")
	a.Fails("send", args{"text": "q"}, "copy-mode", "exit_copy_mode")
	a.OK("send", args{"exit_copy_mode": true})
	a.run("true", 0)
}

func TestSendDeliversBytesAsGiven(t *testing.T) {
	a := start(t)
	cmd := e2e.Call[command](a, "run", args{"command": "cat >typed"})
	for _, call := range []args{
		{"text": "SELECT 1;", "enter": true},
		{"text": "--help C-c", "keys": []string{"Space", "x", "Enter"}},
		{"text": "one\ntwo\n", "paste": true},
		{"hex": "0x41 42 c3a9 0a"},
	} {
		a.OK("send", call)
	}
	a.OK("send", args{"keys": []string{"C-d"}})
	a.wait(cmd.ID, 0)
	e2e.Equal(t, "what cat read", a.env.Read("typed"), "SELECT 1;\n--help C-c x\none\ntwo\nABé\n")
}

func TestAWaitNeverMatchesTheEcho(t *testing.T) {
	a := start(t)
	for range 2 {
		a.run("rm -f go", 0)
		a.OK("send", args{"text": "until [ -e go ]; do sleep 0.02; done; echo READY", "enter": true})
		e2e.Equal(t, "a match before the output", e2e.Call[page](a, "wait", args{"pattern": "READY", "timeout": 0.3}).Matched, false)
		a.env.Write("go", "")
		a.see("workspace", "READY")
	}
	e2e.Equal(t, "quiet", e2e.Call[page](a, "wait", args{"idle_ms": 50}).Matched, true)
}

func TestReadingAPane(t *testing.T) {
	a := start(t)
	long := strings.Repeat("w", 500)
	a.run("seq 5000; printf '\\033[31mred\\033[m\\n'; printf 'w%.0s' $(seq 500); echo", 0)
	testenv.Eventually(t, "the prompt", func() bool { return !strings.HasSuffix(e2e.Call[page](a, "read", args{}).Text, long) })

	last := strings.Split(e2e.Call[page](a, "read", args{"lines": 4}).Text, "\n")
	e2e.Equal(t, "the last lines before the prompt", last[:len(last)-1], []string{"5000", "red", long})
	e2e.Contains(t, e2e.Call[page](a, "read", args{"lines": 6000, "max_bytes": 1 << 20}).Text, "\n"+numbers(5000))
	e2e.Contains(t, e2e.Call[page](a, "read", args{"format": "ansi"}).Text, "\x1b[31mred")
	e2e.Equal(t, "truncated", e2e.Call[page](a, "read", args{"max_bytes": 10}).Truncated, true)

	cursor := e2e.Call[page](a, "read", args{}).NextCursor
	a.run("echo fre''sh", 0)
	since := e2e.Call[page](a, "read", args{"cursor": cursor})
	e2e.Contains(t, since.Text, "fresh")
	e2e.Equal(t, "old text being there", strings.Contains(since.Text, "5000\n"), false)
	e2e.Equal(t, "the text being repeated", strings.Contains(e2e.Call[page](a, "read", args{"cursor": since.NextCursor}).Text, "fresh"), false)
}
