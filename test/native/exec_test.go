package native_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestExec(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	got := env.Run("exec", "--", "sh", "-c", `printf '%s|' "$@"; echo; echo bad >&2; exit 7`, "sh", "a b", "it's", "$HOME", "")
	e2e.Equal(t, "exec", got, e2e.Outcome{Stdout: "a b|it's|$HOME||\nbad\n", Code: 7})
	e2e.Equal(t, "a missing program's exit code", env.Run("exec", "--", "no-such-program").Code, 127)

	piped := env.Command(e2e.Flags("exec", "--", "sh", "-c", "cat >copy; wc -c <copy"))
	input := "\x00\x03\x04\r" + strings.Repeat("x", 100_000)
	piped.Stdin = strings.NewReader(input)
	e2e.Equal(t, "exec with input", env.RunCommand(piped), e2e.Outcome{Stdout: "100004\n"})
	e2e.Equal(t, "what it read", env.Read("copy") == input, true)
	if log := env.Run("log").Stdout; !strings.Contains(log, "no-such-program") || strings.Contains(log, "/stdin") {
		t.Errorf("the log should hold the commands as they were given:\n%s", log)
	}
}

func TestExecStreamsAndCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	p := env.Spawn(e2e.Flags("exec", "--", "sh", "-c", "echo early; sleep 1000"))
	e2e.Equal(t, "the first line", strings.TrimSpace(string(p.Lines().ReadLine())), "early")
	p.Signal(os.Interrupt)
	e2e.Equal(t, "the exit code", p.Wait(), 130)
	for _, left := range startIn(t, env).panes() {
		e2e.Equal(t, "a session that is left", left.Session, "workspace")
	}
}

func TestExecOnATerminal(t *testing.T) {
	t.Parallel()
	const script = `stty size; printf '\033[31mname?\033[m \033]52;c;eA==\a'; read name; echo "hello $name"; exit 3`
	cmd := e2e.NewEnv(t).Command(e2e.Flags("exec", "--", "sh", "-c", script))
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 17, Cols: 71})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	context.AfterFunc(e2e.Context(t), func() { _ = cmd.Process.Kill() })
	screen := bufio.NewReader(terminal)
	asked, _ := screen.ReadString('?')
	e2e.Contains(t, asked, "17 71", "\033[31mname?")
	_, _ = terminal.WriteString("you\r")
	rest, _ := io.ReadAll(screen) // a terminal ends with an error
	e2e.Equal(t, "the rest, without the clipboard", string(rest), "\033[m you\r\nhello you\r\n")
	_ = cmd.Wait()
	e2e.Equal(t, "the exit code", cmd.ProcessState.ExitCode(), 3)
}
