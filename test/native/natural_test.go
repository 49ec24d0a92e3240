package native_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// These tests call the tools as an agent might that has not read their schemas closely.

func TestKillEndsWhatWasNamedAndNeverTheDefault(t *testing.T) {
	a := start(t)
	kept := a.run("kept=yes", 0).Pane
	for _, key := range []string{"name", "session"} {
		a.create(args{"kind": "session", "name": "build"})
		a.OK("kill", args{"kind": "session", key: "build"})
	}
	a.create(args{"kind": "window", "name": "logs"})
	a.OK("kill", args{"kind": "window", "name": "logs"})
	beside := a.create(args{"kind": "pane"}).Pane
	e2e.Equal(t, "the pane of a run", a.run("true", 0, args{"pane": beside}).Pane, beside)
	a.OK("kill", args{"kind": "pane", "pane": beside})
	a.Fails("kill", args{"kind": "session", "name": "a", "target": "workspace"}, "not both")

	e2e.Equal(t, "the sandbox", a.create(args{"kind": "sandbox", "server": "other"}).Server, "other")
	a.Fails("kill", args{"kind": "sandbox", "name": "default", "server": "other"}, "once")
	a.OK("kill", args{"kind": "sandbox", "name": "other"})
	a.Fails("list", args{"server": "other"}, "no such sandbox")

	e2e.Equal(t, "the panes", len(a.panes()), 1)
	e2e.Equal(t, "the default shell", a.run("echo $kept", 0, args{"target": kept}).Output, "yes\n")
}

func TestWaitForAPatternInACommandsOutput(t *testing.T) {
	a := start(t)
	type result struct {
		command
		Matched bool
		Text    string
	}
	wait := func(id string, call args) result {
		return e2e.Call[result](a, "wait", with(args{"command_id": id}, call))
	}
	cmd, release := a.blocked("printf 'port %d: ready' 80; until [ -e stop ]; do sleep 0.02; done")
	got := wait(cmd.ID, args{"pattern": "ready", "timeout": 0.2})
	e2e.Equal(t, "a wait that only the command's text would meet", []any{got.Matched, got.Status}, []any{false, "running"})
	e2e.Equal(t, "a wait for quiet", wait(cmd.ID, args{"idle_ms": 50}).Matched, true)
	release()
	got = wait(cmd.ID, args{"pattern": `^port \d+`})
	e2e.Equal(t, "the match", []any{got.Matched, got.Text, got.Status}, []any{true, "port 80: ready", "running"})
	a.env.Write("stop", "")
	got = wait(cmd.ID, args{"pattern": "never", "timeout": 120})
	e2e.Equal(t, "a match once it has ended", []any{got.Matched, a.ended(got.command, 0).Pane}, []any{false, cmd.Pane})
	e2e.Equal(t, "a match in old output", wait(cmd.ID, args{"pattern": "^started$"}).Matched, true)
}

func TestBuffersNeedNoName(t *testing.T) {
	a := start(t)
	a.Fails("buffer", args{"action": "paste"}, "no buffer")
	a.OK("buffer", args{"action": "set", "name": "older", "text": "old"})
	name := e2e.Call[buffer](a, "buffer", args{"action": "set", "text": "new"}).Name
	e2e.Equal(t, "the newest", e2e.Call[buffer](a, "buffer", args{"action": "append", "text": "est "}), buffer{name, 7})
	a.Fails("buffer", args{"action": "delete"}, "needs name")

	cmd := e2e.Call[command](a, "run", args{"command": "head -n 1 >typed"})
	a.OK("buffer", args{"action": "paste"})
	a.OK("buffer", args{"action": "paste", "text": "text "})
	a.Fails("send", args{"hex": "a d"}, "two hex digits")
	a.OK("send", args{"hex": `0x41, 4243 \x44`})
	a.OK("send", args{"text": "450a", "hex": true})
	a.wait(cmd.ID, 0)
	e2e.Equal(t, "the input", a.env.Read("typed"), "newest text ABCDE\n")
}

func TestLinesLimitAReadFromAPanesCursor(t *testing.T) {
	a := start(t)
	cmd, release := a.blocked("seq 100")
	cursor := e2e.Call[page](a, "read", args{}).NextCursor
	release()
	a.wait(cmd.ID, 0)
	for _, want := range []string{"1\n2\n3\n", "4\n5\n6\n"} {
		got := e2e.Call[page](a, "read", args{"cursor": cursor, "lines": 3})
		e2e.Equal(t, "a page", []any{got.Text, got.Truncated}, []any{want, true})
		cursor = got.NextCursor
	}
	e2e.Contains(t, strings.Join(e2e.Call[page](a, "read", args{"lines": 90, "max_bytes": 20}).Notes, ""), "raise max_bytes")
}

func TestMovingAPaneToAWindowMovesOnlyThePane(t *testing.T) {
	a := start(t)
	first := a.run("true", 0).Pane
	moved := a.create(args{"kind": "pane"}).Pane
	other := a.create(args{"kind": "session", "name": "client-app", "env": []string{"PAGER=more"}})
	a.OK("arrange", args{"action": "move", "target": moved, "to": other.Window})
	panes := a.panes()
	e2e.Equal(t, "the places", []string{panes[first].Session, panes[moved].Window}, []string{"workspace", other.Window})
	a.Fails("arrange", args{"action": "detach", "target": "client-app"}, "nobody is attached")
	e2e.Equal(t, "the pagers", a.run("echo $PAGER $GIT_PAGER", 0, args{"target": other.Pane}).Output, "more cat\n")
}

func TestHugeArgumentsGetShortAnswers(t *testing.T) {
	a := start(t)
	huge := strings.Repeat("x", 1<<20)
	for tool, call := range map[string]args{
		"wait":   {"pattern": huge},
		"read":   {"target": huge},
		"search": {"pattern": "x", "buffer": huge},
		"create": {"kind": "window", "cwd": huge},
		"show":   {"kind": "options", "name": huge + "#"},
	} {
		if text := a.Fails(tool, call); len(text) > 5000 {
			t.Errorf("%s answered with %d bytes", tool, len(text))
		}
	}
	a.run("true", 0)
}

func TestOtherSpellingsOfValues(t *testing.T) {
	a := start(t)
	cmd := e2e.Call[command](a, "run", args{"command": "head -n 1 >typed"})
	a.OK("send", args{"text": "wrong", "keys": []string{"Ctrl+U", "o", "k", "x", "Backspace", "Return"}})
	a.wait(cmd.ID, 0)
	e2e.Equal(t, "the line", a.env.Read("typed"), "ok\n")

	a.OK("set", args{"kind": "option", "name": "mouse", "value": true})
	a.OK("set", args{"kind": "option", "name": "status-left", "value": true})
	e2e.Equal(t, "the options", a.format("", "#{mouse} #{status-left}"), "1 true")

	below := a.create(args{"kind": "pane"}).Pane
	a.OK("arrange", args{"action": "layout", "layout": " Even-Vertical"})
	a.OK("arrange", args{"action": "focus", "to": below})
	before := a.panes()[below].Height
	a.OK("arrange", args{"action": "resize", "direction": "up"})
	e2e.Equal(t, "the pane's growth", a.panes()[below].Height-before, 5)
	e2e.Equal(t, "the window", a.format("workspace", "#{pane_id} #{window_height}"), below+" 40")
}

func TestErrorsLeadToTheRightStep(t *testing.T) {
	a := start(t)
	e2e.Equal(t, "a bad entry's error", a.Fails("create", args{"kind": "window", "env": []string{"A=1", "hunter2"}}),
		"environment entry 2 is not of the form NAME=value")
	a.Fails("search", args{"pattern": "x", "cursor": e2e.Call[page](a, "read", args{}).NextCursor}, "from reading a pane")
	a.Fails("arrange", args{"action": "detach"}, "show gives the command")
	a.Fails("show", args{"kind": "format", "name": "#{p-20000:session_name}"}, "9999 columns")
	long := e2e.Call[page](a, "show", args{"kind": "format", "name": strings.Repeat("#{p9999:session_name}", 8)})
	e2e.Equal(t, "a long format", []any{len(long.Text), long.Truncated}, []any{64 << 10, true})

	a.OK("set", args{"kind": "option", "name": "remain-on-exit", "value": "on", "global": true})
	dead := a.create(args{"kind": "window", "command": "true"}).Pane
	testenv.Eventually(t, "the pane to die", func() bool { return a.panes()[dead].State == "dead" })
	a.Fails("send", args{"target": dead, "text": "x"}, "respawn")
}
