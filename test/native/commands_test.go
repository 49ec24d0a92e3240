package native_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func numbers(count int) string {
	var b strings.Builder
	for i := range count {
		fmt.Fprintln(&b, i+1)
	}
	return b.String()
}

func TestEveryShellInTheSandbox(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh", "fish", "dash"} {
		t.Run(shell, func(t *testing.T) {
			a := start(t, "TMUX_MCP_SHELL="+testenv.Need(t, shell))
			e2e.Equal(t, "the output", a.run("echo \"a!b\" # note\nprintf 'é\\tx\\n'; sh -c 'exit 4'", 4).Output, "a!b\né\tx\n")
			a.run("exit 3", 3)
			e2e.Equal(t, "the next output", a.run("echo alive", 0).Output, "alive\n")
		})
	}
}

func TestLongOutputIsCutAndCanBePagedExactly(t *testing.T) {
	a := start(t)
	want := numbers(50_000)
	cmd := a.run("seq 50000", 0)
	if !cmd.Truncated || len(cmd.Output) > 17<<10 || !strings.HasPrefix(cmd.Output, "1\n2\n") || !strings.HasSuffix(cmd.Output, "\n50000\n") {
		t.Errorf("the output is not a head and a tail: %d bytes, truncated %v", len(cmd.Output), cmd.Truncated)
	}
	e2e.Equal(t, "output_bytes", cmd.OutputBytes, len(want))

	var whole strings.Builder
	for p := (page{Truncated: true}); p.Truncated; whole.WriteString(p.Text) {
		p = e2e.Call[page](a, "read", args{"command_id": cmd.ID, "cursor": p.NextCursor, "max_bytes": 50_001})
	}
	e2e.Equal(t, "the pages being the output", whole.String() == want, true)

	rest := e2e.Call[page](a, "read", args{"command_id": cmd.ID, "cursor": cmd.Cursor, "max_bytes": len(want)}).Text
	e2e.Equal(t, "the head and the rest being the output", cmd.Output[:len(want)-len(rest)]+rest == want, true)
}

func TestPastTheOutputLimitTheMiddleIsDroppedAndSaidSo(t *testing.T) {
	a := start(t, "TMUX_MCP_MAX_OUTPUT=256k")
	cmd := a.run("seq 200000", 0)
	e2e.Contains(t, strings.Join(cmd.Notes, ""), "dropped")
	found := e2e.Call[matches](a, "search", args{"command_id": cmd.ID, "mode": "regex", "pattern": "^(7|100000|199999)$"})
	e2e.Equal(t, "the matches", found.texts(), []string{"7", "199999"})
	e2e.Equal(t, "the text at the last", e2e.Call[page](a, "read", args{"command_id": cmd.ID, "cursor": found.Matches[1].Cursor}).Text, "199999\n200000\n")
}

func TestCommandsQueueAndCanBeCancelled(t *testing.T) {
	a := start(t)
	first, _ := a.blocked("true")
	second := e2e.Call[command](a, "run", args{"command": "touch second", "timeout": 0})
	third := e2e.Call[command](a, "run", args{"command": "ls", "timeout": 0})
	e2e.Equal(t, "the second", []string{second.Status, second.Behind}, []string{"queued", first.ID})
	e2e.Contains(t, strings.Join(second.Notes, ""), first.ID, "another pane")

	e2e.Equal(t, "the removed command", e2e.Call[command](a, "cancel", args{"command_id": second.ID}).Status, "cancelled")
	a.OK("cancel", args{"command_id": first.ID})
	interrupted := e2e.Call[command](a, "wait", args{"command_id": first.ID})
	e2e.Equal(t, "the interrupted command", fmt.Sprint(interrupted.Status, *interrupted.ExitCode), "cancelled130")
	e2e.Equal(t, "the workspace", a.wait(third.ID, 0).Output, "")

	listed := e2e.Call[struct{ Commands []command }](a, "list", args{"kind": "commands"}).Commands
	e2e.Equal(t, "the newest listed", []string{listed[0].ID, listed[1].ID, listed[2].ID}, []string{third.ID, second.ID, first.ID})
}

func TestForceEndsWhatIgnoresCtrlC(t *testing.T) {
	a := start(t)
	cmd := e2e.Call[command](a, "run", args{"command": `sh -c 'trap "" INT; echo deaf; sleep 1000'`, "timeout": 0})
	a.see(cmd.Pane, "^deaf$")
	e2e.Contains(t, a.OK("cancel", args{"command_id": cmd.ID}).JSON(), `"running"`, "force")
	a.OK("cancel", args{"command_id": cmd.ID, "force": true})
	e2e.Equal(t, "the status", e2e.Call[command](a, "wait", args{"command_id": cmd.ID}).Status, "cancelled")
}

func TestAKilledPaneLosesItsCommand(t *testing.T) {
	a := start(t)
	window := a.create(args{"kind": "window"})
	cmd, _ := a.blocked("true", args{"target": window.Pane})
	a.OK("kill", args{"kind": "pane", "target": window.Pane})
	lost := e2e.Call[command](a, "wait", args{"command_id": cmd.ID})
	if lost.Status != "lost" || lost.Reason == "" || lost.Output != "started\n" {
		t.Errorf("got %+v", lost)
	}
}

func TestAResultSurvivesSIGKILL(t *testing.T) {
	a := start(t)
	cmd, release := a.blocked("seq 3; touch done; (exit 9)")
	queued := e2e.Call[command](a, "run", args{"command": "echo queued", "timeout": 0})
	a.Kill()
	release()
	testenv.Eventually(t, "the command's end", func() bool {
		_, err := os.Stat(filepath.Join(a.env.Workspace, "done"))
		return err == nil
	})
	again := startIn(t, a.env)
	e2e.Equal(t, "the output", again.wait(cmd.ID, 9).Output, "started\n1\n2\n3\n")
	e2e.Equal(t, "the queued output", again.wait(queued.ID, 0).Output, "queued\n")
}

func TestAnotherWorkspaceReachesNeitherOurSandboxNorItsCommands(t *testing.T) {
	a := start(t)
	cmd := a.run("echo private", 0)
	name := e2e.Call[struct{ Name string }](a, "show", args{}).Name
	elsewhere := filepath.Dir(a.env.Write(filepath.Join(a.env.Dir, "elsewhere", "file"), ""))
	other := startIn(t, a.env, e2e.Vars("TMUX_MCP_WORKSPACE="+elsewhere))
	other.Fails("read", args{"command_id": cmd.ID}, "unknown command")
	other.Fails("run", args{"command": "true", "server": name}, "another workspace")
}

func TestProgressIsReportedAndACancelledRequestEndsOnlyTheWaiting(t *testing.T) {
	a := start(t)
	cmd, release := a.blocked("echo finished")
	ctx, cancel := context.WithCancel(e2e.Context(t))
	params := &mcp.CallToolParams{Name: "wait", Arguments: args{"command_id": cmd.ID, "timeout": 100}}
	params.SetProgressToken("token")
	var waiting sync.WaitGroup
	waiting.Go(func() { _, _ = a.Do(ctx, params) })
	testenv.Eventually(t, "progress", func() bool { return len(a.Seen().Progress) > 0 })
	cancel()
	waiting.Wait()
	release()
	e2e.Equal(t, "the output", a.wait(cmd.ID, 0).Output, "started\nfinished\n")
}

func TestPastTheLimitOfWaitsOnlyWaitingIsRefused(t *testing.T) {
	a := start(t, "TMUX_MCP_MAX_WAITS=2")
	window := a.create(args{"kind": "window"})
	cmd, release := a.blocked("true")
	results := make(chan e2e.Result)
	for range 3 {
		go func() {
			result, _ := a.Do(e2e.Context(t), &mcp.CallToolParams{Name: "wait", Arguments: args{"command_id": cmd.ID, "timeout": 100}})
			results <- result
		}()
	}
	e2e.Contains(t, (<-results).Text, "TMUX_MCP_MAX_WAITS")
	other := e2e.Call[command](a, "run", args{"command": "true", "target": window.Pane})
	release()
	e2e.Contains(t, (<-results).Text+(<-results).Text, "status=completed")
	a.wait(other.ID, 0)
}

func TestTheCommandLog(t *testing.T) {
	a := start(t)
	ok := a.run("echo a\tb\necho c", 0)
	failed := a.run("false", 1)
	cancelled, _ := a.blocked("true")
	a.OK("cancel", args{"command_id": cancelled.ID})
	a.OK("wait", args{"command_id": cancelled.ID})

	path := filepath.Join(a.env.State, "commands.log")
	var events []string
	for line := range strings.Lines(a.env.Read(path)) {
		fields := strings.Split(line, "\t")
		e2e.Equal(t, "the number of fields", len(fields), 8)
		events = append(events, fields[1]+" "+fields[2]+" "+fields[4])
	}
	e2e.Equal(t, "the events", events, []string{
		"RUN " + ok.ID + " -", "OK " + ok.ID + " 0", "RUN " + failed.ID + " -", "FAIL " + failed.ID + " 1",
		"RUN " + cancelled.ID + " -", "CANCEL " + cancelled.ID + " 130",
	})
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the log: %v, %v", info, err)
	}
}

func TestARecordingIsWholeOnceItsPaneIsKilled(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	dir := filepath.Join(env.Dir, "recordings")
	env.Vars = append(env.Vars, "TMUX_MCP_RECORD="+dir)
	recorded := func() (all string) {
		files, _ := filepath.Glob(filepath.Join(dir, "*.cast")) // the pattern is sound
		for _, file := range files {
			all += env.Read(file)
		}
		return all
	}
	// A recording that is taken over from another process lags behind.
	first := startIn(t, env)
	job := args{"target": first.create(args{"kind": "session", "name": "job"}).Pane}
	first.run("echo be''gun", 0, job)
	testenv.Eventually(t, "the recording", func() bool { return strings.Contains(recorded(), "begun") })
	second := startIn(t, env)
	second.run("true", 0, job)
	first.Kill()

	second.run("echo ver''dict", 0, job)
	second.OK("kill", args{"kind": "session", "target": "job"})
	e2e.Contains(t, recorded(), "verdict")
}

func TestABrokenCommandLogBreaksNoCommand(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	canary := env.Write(filepath.Join(env.Dir, "canary"), "")
	if err := os.Symlink(canary, filepath.Join(env.State, "commands.log")); err != nil {
		t.Fatal(err)
	}
	startIn(t, env).run("true", 0)
	e2e.Equal(t, "the link's target", env.Read(canary), "")
}

func TestPersistentHistoryIsSuppressedInItsScope(t *testing.T) {
	a := start(t)
	const probe = `echo "$fish_private_mode"`
	session := a.create(args{"kind": "session", "name": "quiet", "suppress_persistent_history": true, "env": []string{"HISTCONTROL=erasedups"}})
	later := a.create(args{"kind": "window", "target": session.Session})
	e2e.Equal(t, "a later pane of the session", a.run(probe, 0, args{"target": later.Pane}).Output, "1\n")
	variables := e2e.Call[struct{ Environment map[string]string }](a, "show", args{"kind": "environment", "target": "quiet"}).Environment
	e2e.Equal(t, "HISTCONTROL", variables["HISTCONTROL"], "erasedups:ignorespace")

	window := a.create(args{"kind": "window", "suppress_persistent_history": true})
	beside := a.create(args{"kind": "pane", "target": window.Pane})
	e2e.Equal(t, "the window", a.run(probe, 0, args{"target": window.Pane}).Output, "1\n")
	e2e.Equal(t, "the pane beside it", a.run(probe, 0, args{"target": beside.Pane}).Output, "\n")

	conflict := a.Fails("create", args{"kind": "window", "suppress_persistent_history": true, "env": []string{"HISTFILE=/s3cret"}}, "HISTFILE")
	e2e.Equal(t, "the value being shown", strings.Contains(conflict, "s3cret"), false)
}

func TestRunStaysOutOfHistoryAndRawInputDoesNot(t *testing.T) {
	a := start(t)
	a.run(": hidden", 0)
	a.run(": asked", 0, args{"suppress_history": false})
	a.OK("send", args{"text": ": typed", "enter": true})
	history := a.run("history", 0).Output
	e2e.Contains(t, history, ": asked", ": typed")
	e2e.Equal(t, "the suppressed command being there", strings.Contains(history, "hidden"), false)
}
