package tmuxsvc_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func TestCapture(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	long := strings.Repeat("é", 30)
	pane := got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Width: 20, Height: 5}, shell(`seq 6; echo `+long+`; printf '\033[31m$red\\'`))).or(r)
	screen := r.awaitScreen(pane, "red")
	same(r, "the screen", screen.Text, "5\n6\n"+long[:40]+"\n"+long[40:]+"\n$red\\\n")
	same(r, "the caret and the history", [3]int{screen.CaretX, screen.CaretY, screen.HistorySize}, [3]int{5, 4, 4})
	capture := func(opts tmuxsvc.CaptureOptions) string {
		return got(r.Capture(r.ctx, pane.ID.Target(), opts)).or(r).Text
	}
	same(r, "a range", capture(tmuxsvc.CaptureOptions{Start: -2, End: new(0)}), "3\n4\n5\n")
	same(r, "up to a wrapped row", capture(tmuxsvc.CaptureOptions{Start: 2, End: new(2), Join: true}), long[:40]+"\n")
	same(r, "all", strings.Join(strings.Fields(capture(tmuxsvc.CaptureOptions{AllHistory: true, Join: true})), " "), "1 2 3 4 5 6 "+long+` $red\`)
	same(r, "colour", strings.Contains(capture(tmuxsvc.CaptureOptions{Escapes: true}), "\x1b[31m$red"), true)

	r.ok(r.EnterCopyMode(r.ctx, pane.ID, 2))
	now := r.view(pane).Pane
	same(r, "in copy-mode", now.InMode && now.Mode == "copy-mode" && now.ScrollPosition == 2, true)
	r.ok(r.ExitMode(r.ctx, pane.ID))
	r.tmux("clock-mode", "-t", pane.ID.String())
	r.ok(r.ExitMode(r.ctx, pane.ID))
	r.ok(r.ExitMode(r.ctx, pane.ID))
	same(r, "in a mode", r.view(pane).Pane.InMode, false)

	r.ok(r.Clear(r.ctx, pane.ID, true))
	same(r, "after a clear", capture(tmuxsvc.CaptureOptions{AllHistory: true}), "\n\n\n\n\n")
}

func TestPipeAndTap(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.script(`stty raw -echo; echo ready; exec cat`)
	r.awaitScreen(pane, "ready")
	const file = "a#S%d#(cd; touch made)"
	r.ok(r.Pipe(r.ctx, pane, "label", "cat > '"+r.path(file)+"'", ""))
	now := r.view(pane).Pane
	same(r, "piped and tagged", now.Piped && now.Tag == "label", true)

	tapped := got(os.Create(r.path("tapped"))).or(r)
	defer tapped.Close()
	stop, done, err := r.Tap(r.ctx, pane, tapped)
	r.ok(err)
	const text = "a\\b\\134\r\n%end\x01é日\\"
	r.ok(r.Deliver(r.ctx, pane.ID, text))
	r.awaitFile(file, text)
	r.awaitFile("tapped", text)
	same(r, "clients", len(got(r.Clients(r.ctx)).or(r)), 0)
	stop()
	<-done
	r.neverMade()
}

func TestOptionsHooksAndEnvironment(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.session("first")
	option := func(scope tmuxsvc.Scope, name string, inherited bool, want ...tmuxsvc.Option) {
		t.Helper()
		have := got(r.Options(r.ctx, pane, scope, name, inherited)).or(r)
		// Releases of tmux quote differently.
		matches := func(have, want tmuxsvc.Option) bool {
			want.Quoted = have.Quoted
			return have == want && strings.Contains(have.Quoted, have.Value)
		}
		if !slices.EqualFunc(have, want, matches) {
			t.Errorf("%s in %v = %v, want %v", name, scope, have, want)
		}
	}
	for _, scope := range []tmuxsvc.Scope{
		{}, {Global: true}, {Level: tmuxsvc.ServerLevel}, {Level: tmuxsvc.WindowLevel}, {Level: tmuxsvc.PaneLevel}, {Level: tmuxsvc.PaneLevel, Global: true},
	} {
		for _, value := range []string{"-x;", "", "#", "~"} {
			r.ok(r.SetOption(r.ctx, pane, scope, "@mine", &value))
			option(scope, "@mine", false, tmuxsvc.Option{Name: "@mine", Index: -1, Value: value})
		}
		r.ok(r.SetOption(r.ctx, pane, scope, "@mine", nil))
		option(scope, "@mine", false)
	}
	option(tmuxsvc.Scope{}, "history-limit", true, tmuxsvc.Option{Name: "history-limit", Index: -1, Value: "2000", Inherited: true})
	r.ok(r.SetOption(r.ctx, pane, tmuxsvc.Scope{}, "update-environment[3]", new("X")))
	option(tmuxsvc.Scope{}, "update-environment", false, tmuxsvc.Option{Name: "update-environment", Index: 3, Value: "X"})
	r.ok(r.Tag(r.ctx, pane, "hidden"))
	option(tmuxsvc.Scope{Level: tmuxsvc.PaneLevel}, "", false)
	r.fails(r.SetOption(r.ctx, pane, tmuxsvc.Scope{}, "nonsense", new("x")), "nonsense")
	r.fails(r.SetOption(r.ctx, pane, tmuxsvc.Scope{}, "@#(x)", new("x")), "not the name")
	r.fails(r.SetOption(r.ctx, pane, tmuxsvc.Scope{}, "@tmux-mcp-test", new("x")), "reserved")

	r.tmux("set-hook", "-g", "session-renamed", "list-keys")
	hooks := got(r.Hooks(r.ctx, pane, tmuxsvc.Scope{Level: tmuxsvc.ServerLevel}, "")).or(r)
	if len(hooks) != 1 || hooks[0].Name != "session-renamed" || strings.TrimSpace(hooks[0].Value) != "list-keys" {
		t.Errorf("hooks = %v", hooks)
	}
	same(r, "a window's hooks", len(got(r.Hooks(r.ctx, pane, tmuxsvc.Scope{Level: tmuxsvc.WindowLevel}, "")).or(r)), 0)

	for _, session := range []tmuxsvc.SessionID{pane.Session, {}} {
		has := func(v tmuxsvc.Variable) bool { return slices.Contains(got(r.Environment(r.ctx, session)).or(r), v) }
		mine := tmuxsvc.Variable{Name: "MINE", Value: "a\nunset B;\n\"$`"}
		r.ok(r.SetEnvironment(r.ctx, session, mine.Name, &mine.Value))
		same(r, "set", has(mine), true)
		r.ok(r.SetEnvironment(r.ctx, session, mine.Name, nil))
		same(r, "set", has(mine), false)
	}
	r.tmux("set-environment", "-gr", "DROPPED")
	same(r, "removed", slices.Contains(got(r.Environment(r.ctx, tmuxsvc.SessionID{})).or(r), tmuxsvc.Variable{Name: "DROPPED", Removed: true}), true)
}
