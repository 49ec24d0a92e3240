package native_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const makefile = "test: add\n\t./add 2 3 | grep -qx 5\nadd: add.c\n\tcc -o add add.c\n"

const addProgram = `#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) { printf("%d\n", atoi(argv[1]) - atoi(argv[2])); return 0; }
`

func TestAnAgentFixesAProjectAndCannotLeaveIt(t *testing.T) {
	t.Parallel()
	for _, tier := range []string{"namespaces", "landlock"} {
		for _, user := range []string{"as started", "unprivileged"} {
			t.Run(tier+" "+user, func(t *testing.T) {
				t.Parallel()
				testenv.Need(t, "make")
				testenv.Need(t, "cc")
				env := e2e.NewEnv(t, "TMUX_MCP_SANDBOX="+tier, "CANARY=tweet")
				env.Write("Makefile", makefile)
				env.Write("add.c", addProgram)
				canary := env.Write(filepath.Join(env.Home, "canary"), "tweet")
				if user == "unprivileged" {
					env.Unprivileged()
				}
				a := startIn(t, env)

				e2e.Contains(t, a.run("make test", 2).Output, "cc -o add add.c", "Error 1")
				a.run("sed -i 's/) - atoi/) + atoi/' add.c && rm add && make test", 0)

				asking := e2e.Call[command](a, "run", args{"command": `read -p 'Ship it? ' answer && echo "$answer" >answer`})
				e2e.Equal(t, "the status", asking.Status, "waiting_for_input")
				e2e.Equal(t, "the prompt", asking.Output, "Ship it? ")
				a.OK("send", args{"text": "yes", "enter": true})
				a.wait(asking.ID, 0)
				e2e.Equal(t, "the answer", env.Read("answer"), "yes\n")

				if out := a.run("env; cat "+canary+"; echo peck >"+canary, 1).Output; strings.Contains(out, "tweet") {
					t.Errorf("a canary was read:\n%s", out)
				}
				e2e.Equal(t, "the canary", env.Read(canary), "tweet")
				e2e.Equal(t, "the tier", e2e.Call[struct{ Tier string }](a, "show", args{}).Tier, tier)
			})
		}
	}
}

func TestTheFirstCallCanBeGoTest(t *testing.T) {
	a := start(t)
	a.env.Write("go.mod", "module example\n\ngo 1.21\n")
	// With no test files and no imports, there is little for a cold cache to compile.
	a.env.Write("example.go", "package example\n")
	e2e.Contains(t, a.run("go test ./...", 0).Output, "example", "no test files")
}

func TestTheShellKeepsItsDirectoryAndVariables(t *testing.T) {
	a := start(t)
	first := a.run("mkdir sub && cd sub && colour=teal", 0)
	e2e.Equal(t, "the directory", first.Cwd, filepath.Join(a.env.Workspace, "sub"))
	e2e.Equal(t, "the output", a.run(`echo "$colour ${PWD##*/} $PAGER $GIT_PAGER"`, 0).Output, "teal sub cat cat\n")
}

func TestACallStartsNoProcess(t *testing.T) {
	a := start(t, "TMUX_MCP_SANDBOX=namespaces")
	// The sandbox numbers its own processes, and tmux's clients are among them.
	nextPid := func() string { return a.run("read -r _ _ _ _ last </proc/loadavg; echo $last", 0).Output }
	// So are the threads of its init, and the spool's writer, which come in their own time.
	testenv.Eventually(t, "sixty calls in a row to take no process id", func() bool {
		before := nextPid()
		for range 20 {
			a.run(":", 0)
			a.OK("list", args{})
			a.OK("read", args{})
		}
		return nextPid() == before
	})
}

func TestItReconnects(t *testing.T) {
	a := start(t)
	a.run("kept=1", 0)
	a.run(`tmux list-clients -F '#{client_pid}' | xargs kill -KILL`, 0)
	e2e.Equal(t, "the shell after the connection died", a.run("echo $kept", 0).Output, "1\n")

	dying := e2e.Call[command](a, "run", args{"command": `kill -KILL "$(tmux display -p '#{pid}')"; sleep 100`})
	e2e.Equal(t, "the command whose tmux died", dying.Status, "lost")
	e2e.Equal(t, "the shell after tmux died", a.run("echo new$kept", 0).Output, "new\n")

	cmd, _ := a.blocked("true")
	e2e.Equal(t, "the exit code of stop", a.env.Run("stop").Code, 0)
	e2e.Equal(t, "the command whose sandbox stopped", e2e.Call[command](a, "wait", args{"command_id": cmd.ID}).Status, "lost")
	a.run("true", 0)
}

func TestSandboxingOffIsReported(t *testing.T) {
	a := start(t, "TMUX_MCP_SANDBOX=off")
	canary := a.env.Write(filepath.Join(a.env.Home, "canary"), "tweet")
	e2e.Equal(t, "the canary", a.run("cat "+canary, 0).Output, "tweet")
	report := e2e.Call[struct {
		Tier, Attach string
		Gaps         []string
	}](a, "show", args{})
	e2e.Equal(t, "the tier", report.Tier, "off")
	e2e.Contains(t, strings.Join(report.Gaps, ""), "not sandboxed")
	a.Fails("create", args{"kind": "sandbox", "network": "none"}, "sandboxing is off")

	other := a.create(args{"kind": "sandbox", "name": "other"})
	a.run("true", 0, args{"server": other.Server})
	a.OK("kill", args{"kind": "sandbox", "server": "other"})
	a.Fails("run", args{"command": "true", "server": "other"}, "no such sandbox")
}
