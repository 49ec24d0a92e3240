package native_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/tasks"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestALongBuildCostsLittleAndShowsItsError(t *testing.T) {
	a := start(t)
	cost := tasks.Build(t, a.env, a.Client)
	last := len(cost.Replies) - 1
	if cost.Plain < 80_000 || cost.Text() >= 26_000 || cost.Structured() >= 26_000 {
		t.Errorf("%d bytes cost %d as text, and %d as JSON", cost.Plain, cost.Text(), cost.Structured())
	}
	for _, reply := range cost.Replies[:last] {
		if len(reply.Text) > 2000 {
			t.Errorf("a reply about the running build has %d bytes", len(reply.Text))
		}
	}
	e2e.Contains(t, cost.Replies[last].Text, tasks.BuildError)

	var end command
	if err := cost.Replies[last].Decode(&end); err != nil || len(end.Highlights) != 1 {
		t.Fatalf("%v: %+v", err, end.Highlights)
	}
	at := e2e.Call[page](a, "read", args{"command_id": end.ID, "cursor": end.Highlights[0].Cursor, "lines": 1})
	e2e.Equal(t, "the line at the highlight's cursor", at.Text, tasks.BuildError+"\n")
}

func TestFiveInputsToPythonCostLittle(t *testing.T) {
	a := start(t)
	if cost := tasks.Python(t, a.env, a.Client); cost.Text()+cost.Structured() >= 1000 {
		t.Errorf("they cost %d bytes as text, and %d as JSON", cost.Text(), cost.Structured())
	}
}

func TestAFailureCostsItsSize(t *testing.T) {
	a := start(t)
	cost := tasks.Failure(t, a.env, a.Client)
	if 10*cost.Text() > 11*cost.Plain+1000 {
		t.Errorf("%d bytes cost %d", cost.Plain, cost.Text())
	}
	if silent := a.OK("run", args{"command": "false"}).Text; len(silent) > 100 {
		t.Errorf("a silent failure costs %q", silent)
	}
}

// stages starts a command that prints each stage once the file of its number exists, and returns
// what lets it print the next.
func (a *agent) stages(stages ...string) (id string, next func()) {
	a.t.Helper()
	var script strings.Builder
	for i, stage := range append(stages, ":") {
		fmt.Fprintf(&script, "until [ -e %d ]; do sleep 0.02; done; %s\n", i, stage)
	}
	a.env.Write("stages", script.String())
	step := -1
	return e2e.Call[command](a, "run", args{"command": "sh stages", "timeout": 0}).ID, func() {
		step++
		a.env.Write(fmt.Sprint(step), "")
	}
}

func TestRepliesAboutARunningCommand(t *testing.T) {
	a := start(t)
	id, next := a.stages("echo one; printf 10%%", `printf '\r90%%'`, "echo; seq 5000")
	until := func(who *agent, pattern string) command {
		t.Helper()
		return e2e.Call[command](who, "wait", args{"command_id": id, "pattern": pattern})
	}
	next()
	e2e.Equal(t, "the first reply", until(a, "10%").Output, "one\n10%")
	again := until(a, "10%")
	e2e.Equal(t, "the second", []any{again.Output, again.Truncated, again.Cursor}, []any{"", false, "7"})
	e2e.Equal(t, "another client's first", until(startIn(t, a.env), "10%").Output, "one\n10%")
	next()
	e2e.Equal(t, "a redrawn line", until(a, "90%").Output, "90%")

	next()
	whole, cut := "one\n90%\n"+numbers(5000), until(a, `^5000\n`)
	e2e.Equal(t, "the end of what is new", []any{strings.HasSuffix(whole, "\n"+cut.Output), cut.Truncated}, []any{true, true})
	e2e.Contains(t, lines(cut.Notes), fmt.Sprintf("%d bytes before this are left out; read has them at cursor 7", len(whole)-7-len(cut.Output)))
	now := func(more args) command {
		t.Helper()
		more["command_id"], more["timeout"] = id, 0
		return e2e.Call[command](a, "wait", more)
	}
	e2e.Equal(t, "all of it", now(args{"cursor": 0, "max_bytes": 1 << 20}).Output, whole)
	e2e.Equal(t, "what follows the last cursor", now(args{"cursor": cut.Cursor}).Output, "")
	e2e.Equal(t, "a match before the cursor", e2e.Call[page](a, "wait", args{"command_id": id, "cursor": 4, "pattern": "one", "timeout": 0}).Matched, false)

	next()
	end := a.wait(id, 0)
	e2e.Equal(t, "the finished result's head", end.Output[:10], whole[:10])
	e2e.Equal(t, "a larger one", now(args{"max_bytes": 1 << 20}).Output, whole)
	e2e.Equal(t, "one from a cursor", now(args{"cursor": len(whole) - 5}).Output, "5000\n")
	if small := a.run("seq 5000", 0, args{"max_bytes": 200}); len(small.Output) > 200 || !small.Truncated {
		t.Errorf("max_bytes 200 gave %+v", small)
	}
	a.Fails("wait", args{"cursor": 0, "pattern": "x"}, "command_id")
}

func TestReadingTheEnd(t *testing.T) {
	a := start(t)
	text := numbers(3000) + "né"
	a.OK("buffer", args{"action": "set", "name": "b", "text": text})
	for source, name := range map[string]string{"command_id": a.run("seq 3000; printf né", 0).ID, "buffer": "b"} {
		for want, call := range map[string]args{
			"3000\nné": {"lines": 2}, "0\nné": {"max_bytes": 5}, "é": {"max_bytes": 1}, "né": {"cursor": len(text) - 3, "lines": 9}, text: {},
		} {
			call[source], call["tail"] = name, true
			got := e2e.Call[page](a, "read", call)
			e2e.Equal(t, fmt.Sprint(call), []any{got.Text, got.NextCursor}, []any{want, fmt.Sprint(len(text))})
			e2e.Equal(t, fmt.Sprint(call, " being truncated"), got.Truncated, want != text && call["cursor"] == nil)
		}
	}
}

func TestSendReturnsWhatIsNew(t *testing.T) {
	a := start(t)
	a.run("seq 100", 0)
	a.env.Write("repl", `while printf '> '; read -r line; do eval "$line"; done`)
	repl := e2e.Call[command](a, "run", args{"command": "sh repl"})
	// enter also returns what comes late, on a busy machine.
	enter := func(text, last string) string {
		t.Helper()
		got := e2e.Call[page](a, "send", args{"text": text, "enter": true}).Text
		testenv.Eventually(t, last, func() bool {
			if !strings.HasSuffix(got, last) {
				got += "\n" + e2e.Call[page](a, "send", args{"exit_copy_mode": true}).Text
				got = strings.TrimSuffix(got, "\n")
			}
			return strings.HasSuffix(got, last)
		})
		return got
	}
	e2e.Equal(t, "an answer", enter("echo hi", "hi\n>"), "> echo hi\nhi\n>")
	e2e.Equal(t, "more than a screen", enter("seq 200", "200\n>"), "> seq 200\n"+numbers(200)+">")
	e2e.Contains(t, enter("printf '%0300d\\n' 0", "0\n>"), "\n"+strings.Repeat("0", 300)+"\n")

	enter("(until [ -e go ]; do sleep 0.02; done; echo la''te) &", "&\n>")
	a.env.Write("go", "")
	testenv.Eventually(t, "the late answer", func() bool { return a.format(repl.Pane, "#{C:late}") != "0" })
	e2e.Contains(t, enter(":", ":\n>"), "> late\n")

	e2e.Contains(t, e2e.Call[page](a, "send", args{"keys": []string{"Enter"}, "screen": true}).Text, "\n199\n200\n")
	enter(`printf '\033[?1049h\033[Htop\n'`, "top\n>")
	e2e.Equal(t, "a full-screen program's screen", enter("x=1", "x=1\n>"), "top\n> x=1\n>")
}
