package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// expect checks an exit code, and that stdout and stderr together have the parts.
func expect(t *testing.T, out e2e.Outcome, code int, parts ...string) {
	t.Helper()
	if out.Code != code {
		t.Fatalf("exit code %d, want %d; stdout:\n%s\nstderr:\n%s", out.Code, code, out.Stdout, out.Stderr)
	}
	e2e.Contains(t, out.Stdout+out.Stderr, parts...)
}

func TestHelpVersionAndCompletion(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	expect(t, env.Run("--help"), 0, "\n  exec ", "\n  serve ", "--workspace-mode", "--max-message", "TMUX_MCP_STATE_DIR")
	help := env.Run("stop", "--help")
	if expect(t, help, 0, "--force"); strings.Contains(help.Stdout, "--max-message") {
		t.Errorf("a subcommand's help repeats the settings:\n%s", help.Stdout)
	}
	expect(t, env.Run("--version"), 0, "tmux-mcp ")
	expect(t, env.RunCommand(env.Command(e2e.Name("libtmux-mcp"), e2e.Flags("--version"))), 0, "libtmux-mcp ")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		expect(t, env.Run("completion", shell), 0, "__complete")
	}
}

func TestMistakesAreExplainedOnStderr(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	for _, c := range []struct {
		args string
		code int
		part string
	}{
		{"--nope", 2, "unknown flag: --nope; see `tmux-mcp --help`"},
		{"serv", 2, "did you mean serve?"},
		{"exec", 2, "exec needs a command"},
		{"connect", 2, "tmux-mcp connect --help"},
		{"connect --wait 0 nowhere.sock", 1, "nothing listens on"},
		{"stop --all x", 2, "not both"},
		{"stop x", 1, `no sandbox is named "x"`},
		{"connect --wait 0 a\x1b]0;b\a", 1, `a\x1b]0;b\a`},
		{"diff", 1, "has no sandbox"},
		{"--max-message lots", 1, "--max-message"},
		{"--dialect nope", 1, "--dialect"},
		{"exec --memory=lots -- true", 125, "--memory"},
		{"log --command-log off", 1, "the command log is off"},
		{"serve", 1, "TMUX_MCP_LISTEN"},
		{"serve --listen http://:0", 1, "TMUX_MCP_TOKEN_FILE"},
	} {
		t.Run(c.args, func(t *testing.T) {
			out := env.Run(strings.Fields(c.args)...)
			if expect(t, out, c.code, c.part); out.Stdout != "" {
				t.Errorf("stdout = %q", out.Stdout)
			}
		})
	}
}

func TestStdio(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, "TMUX_MCP_MAX_MESSAGE=64KB", "TMUX_MCP_LOG_LEVEL=debug")
	for name, end := range map[string]func(*e2e.Process){
		"closed stdin": func(p *e2e.Process) { p.Stdin.Close() },
		"SIGTERM":      func(p *e2e.Process) { p.Signal(syscall.SIGTERM) },
		"closed stdout": func(p *e2e.Process) {
			p.Stdout.Close()
			// A child that another test is starting may hold the pipe open for a moment.
			testenv.Eventually(t, "the server to stop reading", func() bool {
				_, err := fmt.Fprintln(p.Stdin, "{")
				return err != nil
			})
		},
	} {
		p := env.Spawn()
		l := p.Lines()
		e2e.Contains(t, string(l.Initialize().Result), `"name":"tmux-mcp"`)
		if m := l.Request("ping", e2e.Args{"padding": strings.Repeat("x", 100_000)}); m.Error == nil || !strings.Contains(m.Error.Message, "TMUX_MCP_MAX_MESSAGE") {
			t.Errorf("an oversized message gave %+v", m.Error)
		}
		if m := l.Request("ping", nil); m.Error != nil {
			t.Errorf("ping: %+v", m.Error)
		}
		end(p)
		if code := p.Wait(); code != 0 {
			t.Errorf("after %s the exit code is %d", name, code)
		}
	}
}

func TestLog(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, "TZ=UTC")
	log := cmdlog.New(cmdlog.Files{Events: cmdlog.File{Path: filepath.Join(env.State, "events.log")}}, cmdlog.Origin{Workspace: env.Workspace})
	entry := cmdlog.Entry{Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Event: cmdlog.Run, CommandID: "c1", Pane: "%12", Dir: "/w", Command: "make <in"}
	log.Record(entry)
	entry.Event, entry.ExitCode, entry.Elapsed = cmdlog.Fail, new(2), 1500*time.Millisecond
	log.Record(entry)

	const table = `TIME                 EVENT   ID                SANDBOX  CLIENT  PANE  EXIT    TOOK  WHAT
2026-01-02 03:04:05  RUN     c1                -        -       %12      -       -  make <in
2026-01-02 03:04:05  FAIL    c1                -        -       %12      2   1.50s  make <in
`
	if got := env.Run("log").Stdout; got != table {
		t.Errorf("log printed\n%s", got)
	}

	follower := env.Spawn(e2e.Flags("log", "-f", "--json"))
	lines := follower.Lines()
	lines.ReadLine()
	e2e.Contains(t, string(lines.ReadLine()), `"exit_code":2`)
	entry.CommandID = "later"
	log.Record(entry)
	if line := lines.ReadLine(); !json.Valid(line) || !strings.Contains(string(line), "later") {
		t.Errorf("followed %q", line)
	}
	follower.Signal(os.Interrupt)
	if code := follower.Wait(); code != 0 {
		t.Errorf("exit code %d after an interrupt", code)
	}
}

// BenchmarkStart times the start of the program up to its answer to initialize,
// in turns with that of an mcp-go server that has no tools.
func BenchmarkStart(b *testing.B) {
	env := e2e.NewEnv(b)
	programs := []string{e2e.Binary(b), e2e.Build(b, "./internal/mcp/mcpserver/testdata/bare")}
	var times [2][]time.Duration
	for b.Loop() {
		for i, program := range programs {
			start := time.Now()
			p := env.Spawn(e2e.Program(program))
			p.Lines().Initialize()
			times[i] = append(times[i], time.Since(start))
			p.Stop()
			p.Stdout.Close()
		}
	}
	e2e.ReportRatio(b, "mcp-go", times[0], times[1])
}
