package native_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestCreate(t *testing.T) {
	a := start(t)
	dir := filepath.Dir(a.env.Write("a#(touch made)#{pane_id}/file", ""))
	session := a.create(args{"kind": "session", "name": "app", "width": 91, "height": 33, "cwd": dir, "env": []string{"A=1 2;"}})
	window := a.create(args{"kind": "window", "target": "app", "name": "logs", "env": []string{"B=2"}})
	beside := a.create(args{"kind": "pane", "target": "app:logs", "direction": "right", "width": 30, "name": "side"})
	served := a.create(args{"kind": "window", "target": "app", "command": "echo serving; sleep 1000", "width": 50, "height": 10})

	panes := a.panes()
	size := func(id string) []int { return []int{panes[id].Width, panes[id].Height} }
	e2e.Equal(t, "the sizes", [][]int{size(session.Pane), size(window.Pane), size(beside.Pane), size(served.Pane)},
		[][]int{{91, 33}, {60, 33}, {30, 33}, {50, 10}})
	e2e.Equal(t, "the new pane", []string{panes[beside.Pane].WindowName, panes[beside.Pane].Title}, []string{"logs", "side"})
	e2e.Equal(t, "the session", a.run(`echo "$A|$B|$PWD"`, 0, args{"target": "app"}).Output, "1 2;||"+dir+"\n")
	e2e.Equal(t, "the window", a.run(`echo "$A|$B"`, 0, args{"target": window.Window}).Output, "1 2;|2\n")
	a.see(served.Pane, "serving")
	a.Fails("create", args{"kind": "session", "name": "app"}, "app")
	e2e.Equal(t, "the panes of a window", len(e2e.Call[struct{ Panes []pane }](a, "list", args{"target": window.Window}).Panes), 2)
}

func TestNamesRoundTripOrAreRefused(t *testing.T) {
	a := start(t)
	made := a.create(args{"kind": "session", "name": "names"})
	for _, name := range []string{"app.v1", "a:b", "a\tb", "-n", "#(touch made)", "a#S", "a#[b", "café 🙂", "x;"} {
		for kind, read := range map[string]func(pane) string{
			"session": func(p pane) string { return p.Session },
			"window":  func(p pane) string { return p.WindowName },
			"pane":    func(p pane) string { return p.Title },
		} {
			before := read(a.panes()[made.Pane])
			result := a.Try("rename", args{"kind": kind, "name": name, "target": made.Pane})
			got := read(a.panes()[made.Pane])
			mayRefuse := strings.Contains(name, "\t") || kind == "session" && strings.ContainsAny(name, ".:")
			if result.IsError && (got != before || !mayRefuse) || !result.IsError && got != name {
				t.Errorf("%s %q became %q: %s", kind, name, got, result.Text)
			}
		}
	}
	if _, err := os.Stat(filepath.Join(a.env.Workspace, "made")); err == nil {
		t.Error("a name was run")
	}
}

func TestArrange(t *testing.T) {
	a := start(t)
	first := a.run("true", 0).Pane
	second := a.create(args{"kind": "pane", "direction": "right"}).Pane
	other := a.create(args{"kind": "session", "name": "other"})
	for _, step := range []struct {
		call                 args
		target, format, want string
	}{
		{args{"action": "focus", "target": second}, "workspace", "#{pane_id}", second},
		{args{"action": "focus", "direction": "left"}, "workspace", "#{pane_id}", first},
		{args{"action": "resize", "target": first, "width": 40}, first, "#{pane_width}", "40"},
		{args{"action": "resize", "target": "workspace", "width": 101, "height": 21}, first, "#{window_width}x#{window_height}", "101x21"},
		{args{"action": "zoom", "target": first}, first, "#{window_zoomed_flag}", "1"},
		{args{"action": "zoom", "target": first, "enabled": false}, first, "#{window_zoomed_flag}", "0"},
		{args{"action": "layout", "layout": "even-vertical"}, second, "#{pane_width}x#{pane_height}", "101x10"},
		{args{"action": "swap", "target": first, "to": second}, first, "#{pane_index}", "1"},
		{args{"action": "synchronize"}, first, "#{pane_synchronized}", "1"},
		{args{"action": "synchronize", "enabled": false}, first, "#{pane_synchronized}", "0"},
		{args{"action": "break", "target": second}, second, "#{window_panes} #{session_windows}", "1 2"},
		{args{"action": "swap", "target": "workspace:0", "to": "workspace:1"}, second, "#{window_index}", "0"},
		{args{"action": "move", "target": second, "to": "other:7"}, second, "#{session_name}:#{window_index}", "other:7"},
		{args{"action": "focus", "target": "other:0"}, "other", "#{window_index}", "0"},
		{args{"action": "focus", "target": "other", "direction": "next"}, "other", "#{window_index}", "7"},
		{args{"action": "join", "target": second, "to": other.Pane, "direction": "up"}, second, "#{window_id} #{pane_top}", other.Window + " 0"},
	} {
		a.OK("arrange", step.call)
		if got := a.format(step.target, step.format); got != step.want {
			t.Errorf("after %v, %s of %s = %q, want %q", step.call, step.format, step.target, got, step.want)
		}
	}
	a.run("true", 0, args{"target": second})
	a.Fails("arrange", args{"action": "swap"}, "needs to")
}

func TestClients(t *testing.T) {
	a := start(t)
	a.run("true", 0)
	sessions := func() (names []string) {
		for _, client := range e2e.Call[struct{ Clients []struct{ Session string } }](a, "list", args{"kind": "clients"}).Clients {
			names = append(names, client.Session)
		}
		return names
	}
	e2e.Equal(t, "the clients, with only our connection", sessions(), nil)
	a.Fails("arrange", args{"action": "detach"}, "nobody is attached")

	person := a.env.Command(e2e.Flags("attach"))
	terminal, err := pty.Start(person)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	go func() { _, _ = terminal.WriteTo(new(strings.Builder)) }()
	testenv.Eventually(t, "the person", func() bool { return len(sessions()) == 1 })
	a.create(args{"kind": "session", "name": "other"})
	a.OK("arrange", args{"action": "switch", "to": "other"})
	e2e.Equal(t, "the clients", sessions(), []string{"other"})
	a.OK("arrange", args{"action": "detach", "target": "other"})
	e2e.Equal(t, "the end of attach", person.Wait(), nil)
}

func TestResetAndKill(t *testing.T) {
	a := start(t)
	first := a.run("old=1; seq 200", 0).Pane
	a.OK("reset", args{"action": "clear"})
	e2e.Equal(t, "the scrollback", a.format(first, "#{history_size}"), "0")
	a.OK("reset", args{"action": "respawn"})
	fresh := a.run("echo new$old", 0)
	e2e.Equal(t, "the respawned pane", []string{fresh.Pane, fresh.Output}, []string{first, "new\n"})

	for kind, made := range map[string]args{"pane": {}, "window": {}, "session": {"name": "doomed"}} {
		doomed := a.create(with(args{"kind": kind}, made))
		a.OK("kill", args{"kind": kind, "target": doomed.Pane})
		e2e.Equal(t, "the panes after killing a "+kind, len(a.panes()), 1)
	}
	a.OK("kill", args{"kind": "session"})
	e2e.Equal(t, "the panes at the end", len(a.panes()), 0)
	a.run("true", 0)
}

func TestSetAndShow(t *testing.T) {
	a := start(t)
	type shown struct{ Options, Environment, Hooks map[string]string }
	show := func(kind, name string) shown { return e2e.Call[shown](a, "show", args{"kind": kind, "name": name}) }

	a.OK("set", args{"kind": "option", "name": "@note", "value": `a "b" #(c);`})
	e2e.Equal(t, "the option", show("options", "@note").Options, map[string]string{"@note": `a "b" #(c);`})
	a.OK("set", args{"kind": "option", "name": "@note"})
	e2e.Equal(t, "the unset option", show("options", "@note").Options, map[string]string{})
	e2e.Equal(t, "an inherited option", show("options", "history-limit").Options, map[string]string{"history-limit": "50000"})
	a.Fails("set", args{"kind": "option", "name": "no-such", "value": "1"}, "no-such")

	a.OK("set", args{"kind": "environment", "name": "COLOUR", "value": "teal"})
	e2e.Equal(t, "the variable", show("environment", "COLOUR").Environment, map[string]string{"COLOUR": "teal"})
	e2e.Equal(t, "a new pane", a.run("echo $COLOUR", 0, args{"target": a.create(args{"kind": "window"}).Pane}).Output, "teal\n")

	a.run("tmux set-hook session-renamed 'set @renamed 1'", 0)
	e2e.Contains(t, show("hooks", "").Hooks["session-renamed[0]"], "@renamed")
	a.run("tmux set-hook -g session-closed 'set @closed 1'", 0)
	e2e.Contains(t, show("hooks", "").Hooks["session-closed[0]"], "@closed")
	a.Fails("show", args{"kind": "format", "name": "#(touch made)"}, "policy denied")
}

func TestTheAgentCannotEndThePaneThatWeRunIn(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	own := env.StartTmux("own")
	a := startIn(t, env, e2e.Vars("TMUX_MCP_SOCKET="+own.Socket, "TMUX="+own.Socket+",1,0", "TMUX_PANE=%0"))
	for _, kind := range []string{"pane", "window", "session"} {
		a.Fails("kill", args{"kind": kind, "target": "main"}, "tmux-mcp itself")
	}
	a.Fails("reset", args{"action": "respawn", "target": "%0"}, "tmux-mcp itself")
	a.OK("kill", args{"kind": "pane", "target": a.create(args{"kind": "pane", "target": "%0"}).Pane})
}

func TestFocusStepsInAWindowThatIsNotCurrent(t *testing.T) {
	a := start(t)
	a.create(args{"kind": "pane"})
	first := a.create(args{"kind": "window"})
	second := a.create(args{"kind": "pane", "target": first.Pane}).Pane
	a.OK("arrange", args{"action": "focus", "target": first.Pane})
	for _, step := range []struct{ target, direction, want string }{
		{first.Pane, "next", second}, {first.Pane, "previous", first.Pane}, {first.Pane, "last", second}, {first.Window + ".+", "", first.Pane},
	} {
		a.OK("arrange", args{"action": "focus", "target": "%0"})
		got := e2e.Call[created](a, "arrange", args{"action": "focus", "target": step.target, "direction": step.direction})
		e2e.Equal(t, "the pane after "+step.target+" "+step.direction, got.Pane+" "+a.format("workspace", "#{pane_id}"), step.want+" "+step.want)
	}
}
