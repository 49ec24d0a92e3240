package native_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func lines(list []string) string { return strings.Join(list, "\n") }

func TestMissingOutputIsNoted(t *testing.T) {
	a := start(t, "TMUX_MCP_MAX_OUTPUT=64k")
	long := a.run("seq 100000", 0)
	found := e2e.Call[page](a, "search", args{"command_id": long.ID, "pattern": "54321"})
	e2e.Contains(t, lines(found.Notes), "Bytes 32768 to 556127", "not searched")

	short := a.run("echo needle", 0)
	if found := e2e.Call[page](a, "search", args{"command_id": short.ID, "pattern": "other"}); found.Notes != nil {
		t.Errorf("a whole output has the notes %q", found.Notes)
	}
	if err := os.Remove(filepath.Join(a.env.State, "commands", short.ID+".out")); err != nil {
		t.Fatal(err)
	}
	for tool, call := range map[string]args{"wait": {}, "read": {}, "search": {"pattern": "needle"}} {
		call["command_id"] = short.ID
		e2e.Contains(t, lines(e2e.Call[page](a, tool, call).Notes), "printed 7 bytes", "deleted")
	}
}

const countedRun = "echo run >>runs; until [ -e released ]; do sleep 0.02; done; echo ended"

// giveUp starts countedRun, and cancels the call. It returns the warnings of the first later result that has any.
func (a *agent) giveUp() (warnings string) {
	a.t.Helper()
	ctx, cancel := context.WithCancel(a.t.Context())
	over := make(chan struct{})
	go func() {
		defer close(over)
		_, _ = a.Do(ctx, &mcp.CallToolParams{Name: "run", Arguments: args{"command": countedRun, "timeout": 120}})
	}()
	testenv.Eventually(a.t, "the command to start", func() bool {
		runs, _ := os.ReadFile(filepath.Join(a.env.Workspace, "runs"))
		return len(runs) > 0
	})
	cancel()
	<-over
	testenv.Eventually(a.t, "a warning", func() bool {
		warnings = lines(e2e.Call[struct{ Warnings []string }](a, "list", args{}).Warnings)
		return warnings != ""
	})
	return warnings
}

func TestACallThatTheClientGaveUpOn(t *testing.T) {
	a := start(t)
	warnings := a.giveUp()
	retry := e2e.Call[command](a, "run", args{"command": countedRun, "timeout": 0})
	e2e.Contains(t, warnings, retry.ID)
	e2e.Contains(t, lines(retry.Warnings), "not started again")
	// This call was answered, so the same text is now meant to run again.
	again := e2e.Call[command](a, "run", args{"command": countedRun, "timeout": 0})
	e2e.Equal(t, "what the third call is behind", again.Behind, retry.ID)
	a.env.Write("released", "")
	e2e.Equal(t, "the output", a.wait(retry.ID, 0).Output, "ended\n")
	a.wait(again.ID, 0)
	e2e.Equal(t, "the runs of three calls", a.env.Read("runs"), "run\nrun\n")
}

func TestASuspendedServerBlocksNobody(t *testing.T) {
	a := start(t)
	running, release := a.blocked("echo ended; (exit 3)")
	queued := e2e.Call[command](a, "run", args{"command": "echo second | tee -a order", "timeout": 0})
	a.Signal(syscall.SIGSTOP)
	defer a.Signal(syscall.SIGCONT)
	release()

	b := startIn(t, a.env)
	e2e.Equal(t, "the output", b.wait(running.ID, 3).Output, "started\nended\n")
	b.run("echo third >>order", 0, args{"target": running.Pane})
	a.Signal(syscall.SIGCONT)
	e2e.Equal(t, "the output, after resuming", a.wait(running.ID, 3).Output, "started\nended\n")
	e2e.Equal(t, "the queued command's output", a.wait(queued.ID, 0).Output, "second\n")
	e2e.Equal(t, "what ran", a.run("cat order", 0).Output, "second\nthird\n")
}

func TestAStoppedTmuxDoesNotOutlastTheTimeout(t *testing.T) {
	a := start(t, "TMUX_MCP_SANDBOX=off")
	running, release := a.blocked("true")
	tmux, _ := strconv.Atoi(a.format(running.Pane, "#{pid}"))
	if tmux <= 1 || syscall.Kill(tmux, syscall.SIGSTOP) != nil {
		t.Fatalf("cannot stop process %d", tmux)
	}
	defer syscall.Kill(tmux, syscall.SIGCONT) //nolint:errcheck // it is only for a failed test
	a.Fails("run", args{"command": "echo never >ran", "timeout": 1}, "did not answer in 1s")
	a.Fails("wait", args{"pattern": "never", "timeout": 1}, "did not answer in 1s")
	e2e.Equal(t, "the status", e2e.Call[command](a, "wait", args{"command_id": running.ID, "timeout": 1}).Status, "running")
	_ = syscall.Kill(tmux, syscall.SIGCONT)
	release()
	a.wait(running.ID, 0)
	a.run("test ! -e ran", 0)
}

func TestAKilledExecLeavesNoCommand(t *testing.T) {
	a := start(t)
	p := a.env.Spawn(e2e.Flags("exec", "--", "sh", "-c", "trap '' HUP INT TERM; echo $$; sleep 1000"))
	pid := strings.TrimSpace(string(p.Lines().ReadLine()))
	a.run("kill -0 "+pid, 0)
	p.Kill()
	a.run("while kill -0 "+pid+" 2>/dev/null; do sleep 0.02; done", 0)
	testenv.Eventually(t, "its pane to close", func() bool { return len(a.panes()) == 1 })
}

func TestAShellThatCannotStartIsNamed(t *testing.T) {
	a := start(t, "TMUX_MCP_SHELL=/bin/false")
	// It is refused or lost, as the shell ends before or after the command is queued.
	e2e.Contains(t, a.Try("run", args{"command": "true"}).Text, "/bin/false", "exited with code 1 as it started")
}

func TestALinkToBusyboxIsAShell(t *testing.T) {
	t.Parallel()
	link := filepath.Join(testenv.ShortDir(t), "ash")
	if err := os.Symlink(testenv.Need(t, "busybox"), link); err != nil {
		t.Fatal(err)
	}
	a := startIn(t, e2e.NewEnv(t, "TMUX_MCP_SHELL="+link))
	e2e.Contains(t, a.run("readlink /proc/$$/exe", 0).Output, "/busybox\n")
}

func TestAHugeVariableIsNamed(t *testing.T) {
	a := start(t)
	a.run("true", 0)
	a.Fails("set", args{"kind": "environment", "name": "HUGE", "value": strings.Repeat("x", 1<<20)}, "HUGE", "no process could start")
	// Each of these fits, and all together do not.
	variable := func(n int) args {
		return args{"kind": "environment", "name": "V" + strconv.Itoa(n), "value": strings.Repeat("x", 120_000)}
	}
	for n := range 8 {
		a.OK("set", variable(n))
	}
	a.Fails("set", variable(8), "environment is too large")
	e2e.Equal(t, "a new pane's", a.run("echo ${#V7}", 0, args{"target": a.create(args{"kind": "window"}).Pane}).Output, "120000\n")
}

func TestSHELLIsThePanesShell(t *testing.T) {
	t.Parallel()
	for _, tier := range []string{"auto", "off"} {
		t.Run(tier, func(t *testing.T) {
			a := start(t, "TMUX_MCP_SANDBOX="+tier, "SHELL=/bin/sh")
			e2e.Equal(t, "$SHELL", a.run(`"$SHELL" -c 'echo ${BASH_VERSION:+bash}'`, 0).Output, "bash\n")
			raw := strings.TrimSpace(a.run(`tmux new-window -dPF '#{pane_id}'`, 0).Output)
			e2e.Equal(t, "a raw window's shell", a.run(`echo ${BASH_VERSION:+bash}`, 0, args{"target": raw}).Output, "bash\n")
		})
	}
}
