package tmuxsvc_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func TestTargets(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.session("build-2")
	r.ok(r.RenameWindow(r.ctx, first.Window, "editor"))
	below := r.split(first, tmuxsvc.Down)
	logs := r.window(first, "logs")
	r.window(first, "1")
	r.window(first, "twin")
	r.window(first, "twin")
	other := r.session("other")
	for target, want := range map[tmuxsvc.Target]tmuxsvc.Pane{
		"build-2": first, "build-2:": first, "build-2:0": first, "build-2:editor": first, "build-2:0.1": below,
		"build-2:editor.1": below, "build-2:.1": below, "build-2:logs": logs, "build-2:1": logs, "other": other,
		"$0": first, "$0:1": logs, "$1": other, "@0": first, "@0.1": below, "@1": logs, "%1": below, "build-2:@1": logs, "build-2:0.%1": below,
	} {
		pane, err := r.Resolve(r.ctx, target)
		if err != nil || pane.ID != want.ID {
			t.Errorf("%s is %s (%v), want %s", target, pane.ID, err, want.ID)
		}
	}
	for _, target := range []tmuxsvc.Target{
		"build", "build*", "=build-2", "build-2:log", "build-2:l*", "build-2:9", "build-2:0.9", "build-2:+1", "build-2:+.+.+", "build-2:0.top",
		"logs", "0", "", ":", ":0", ".", "%99", "@99", "$99", "%", "~", "{mouse}", "other:@1",
	} {
		_, err := r.Resolve(r.ctx, target)
		r.is(err, tmuxsvc.ErrNotFound)
		_, err = r.Capture(r.ctx, target, tmuxsvc.CaptureOptions{})
		r.is(err, tmuxsvc.ErrNotFound)
	}
	_, err := r.Resolve(r.ctx, "build-2:twin")
	r.fails(err, "ambiguous")
}

// To tmux, a missing or empty target often means the current pane.
func TestWhatIsGoneIsNeverAnotherPane(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	kept := r.session("kept")
	killed := r.session("gone")
	r.ok(r.KillSession(r.ctx, killed.Session))
	before := r.view(kept)
	for _, gone := range []tmuxsvc.Pane{killed, {}} {
		for name, err := range map[string]error{
			"KillPane": r.KillPane(r.ctx, gone.ID), "KillWindow": r.KillWindow(r.ctx, gone.Window), "KillSession": r.KillSession(r.ctx, gone.Session),
			"RenameSession": r.RenameSession(r.ctx, gone.Session, "x"), "RenameWindow": r.RenameWindow(r.ctx, gone.Window, "x"),
			"SetTitle": r.SetTitle(r.ctx, gone.ID, "x"), "Tag": r.Tag(r.ctx, gone, "x"), "Pipe": r.Pipe(r.ctx, gone, "x", "cat", ""),
			"Send": r.Send(r.ctx, gone.ID, tmuxsvc.Stroke{Text: "x"}), "Clear": r.Clear(r.ctx, gone.ID, true),
			"Synchronize": r.Synchronize(r.ctx, gone.Window, true), "SetZoom": r.SetZoom(r.ctx, gone.ID, true),
			"SetOption": r.SetOption(r.ctx, gone, tmuxsvc.Scope{}, "@x", new("x")), "Break": r.Break(r.ctx, gone, tmuxsvc.WindowSpec{}),
			"Options":  got(r.Options(r.ctx, gone, tmuxsvc.Scope{}, "@x", false)).err,
			"Expand":   got(r.Expand(r.ctx, gone.ID, "#S")).err,
			"Describe": got(r.Describe(r.ctx, gone)).err, "Split": got(r.Split(r.ctx, gone, tmuxsvc.SplitSpec{}, idle)).err,
			"NewWindow": got(r.NewWindow(r.ctx, gone, tmuxsvc.WindowSpec{}, idle)).err, "Respawn": got(r.Respawn(r.ctx, gone, true, idle)).err,
		} {
			r.is(fmt.Errorf("%s of %q: %w", name, gone.ID, err), tmuxsvc.ErrNotFound)
		}
	}
	after := r.view(kept)
	same(r, "the other pane", fmt.Sprint(after.Pane.Title, after.Pane.Tag, after.Pane.PID, after.Pane.Synchronized, after.Session.Name, after.Session.Windows, after.Window.Panes),
		fmt.Sprint(before.Pane.Title, "", before.Pane.PID, false, "kept", 1, 1))
}

func TestSessionKeepsItsSize(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: "wide", Width: 200, Height: 50}, shell("read go; stty size"))).or(r)
	r.ok(r.Deliver(r.ctx, first.ID, "\n"))
	r.awaitScreen(first, "50 200")
	r.attach()
	second := got(r.NewWindow(r.ctx, first, tmuxsvc.WindowSpec{Select: true}, idle)).or(r)
	broken := r.split(second, tmuxsvc.Down)
	r.ok(r.Break(r.ctx, broken, tmuxsvc.WindowSpec{Select: true}))
	later := got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Width: 200, Height: 50}, idle)).or(r)
	for i, pane := range []tmuxsvc.Pane{first, second, broken, later} {
		now := r.view(pane).Pane
		same(r, fmt.Sprint("the size of pane ", i), [2]int{now.Width, now.Height}, [2]int{200, 50})
	}
	_, err := r.NewSession(r.ctx, tmuxsvc.SessionSpec{Width: 100_000}, idle)
	r.fails(err, "width")
	same(r, "sessions", len(got(r.Sessions(r.ctx)).or(r)), 2)
}

func TestProcessesGetTheirEnvironment(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	show := func(env ...string) tmuxsvc.Process {
		p := shell(`echo "<$ALL,$OWN,$BOTH,$PWD>"`)
		p.Env = env
		return p
	}
	first := got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Env: []string{"ALL=a", "BOTH=session"}}, show("OWN=1", "BOTH=own"))).or(r)
	same(r, "the first pane's", strings.TrimSpace(r.awaitScreen(first, ">").Text), "<a,1,own,"+r.dir+">")
	r.awaitScreen(got(r.NewWindow(r.ctx, first, tmuxsvc.WindowSpec{}, show())).or(r), "<a,,session,"+r.dir+">")
	r.awaitScreen(got(r.Split(r.ctx, first, tmuxsvc.SplitSpec{}, show("OWN=2"))).or(r), "<a,2,session,"+r.dir+">")
	r.fails(got(r.Respawn(r.ctx, first, false, idle)).err, "still active")
	again := got(r.Respawn(r.ctx, first, true, show("OWN=3"))).or(r)
	r.awaitScreen(again, "<a,3,session,"+r.dir+">")
	same(r, "the pane after a respawn", again.ID == first.ID && again.PID != first.PID, true)
	r.fails(got(r.Split(r.ctx, first, tmuxsvc.SplitSpec{}, show("secret"))).err, "entry 1 is not of the form")

	long := shell("echo " + strings.Repeat("x", 20_000) + " | wc -c")
	r.awaitScreen(got(r.NewWindow(r.ctx, first, tmuxsvc.WindowSpec{}, long)).or(r), "20001")
	fresh := newRig(t)
	fresh.awaitScreen(got(fresh.NewSession(r.ctx, tmuxsvc.SessionSpec{}, long)).or(r), "20001")
	same(r, "sessions", len(got(fresh.Sessions(r.ctx)).or(r)), 1)
}

func TestPanes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Width: 100, Height: 40}, idle)).or(r)
	b := got(r.Split(r.ctx, a, tmuxsvc.SplitSpec{Side: tmuxsvc.Left, Size: 30, Percent: true}, idle)).or(r)
	same(r, "a split's width", b.Width, 30)
	same(r, "its side", r.view(b).Pane.AtLeft && !r.view(a).Pane.AtLeft, true)
	active := func(what string, want tmuxsvc.Pane) {
		t.Helper()
		same(r, "the active pane after "+what, r.view(a).Window.ActivePane, want.ID)
	}
	active("a split", a)
	r.ok(r.SelectPane(r.ctx, b))
	active("selecting it", b)
	r.ok(r.SelectBeside(r.ctx, b, tmuxsvc.Right))
	active("going right", a)
	r.ok(r.ResizePane(r.ctx, b.ID, tmuxsvc.Resize{Width: 20}))
	r.ok(r.ResizePane(r.ctx, b.ID, tmuxsvc.Resize{Toward: tmuxsvc.Right, Cells: 5}))
	same(r, "the width after resizing", r.view(b).Pane.Width, 25)
	r.fails(r.ResizePane(r.ctx, b.ID, tmuxsvc.Resize{}), "needs a width")

	layout := r.view(a).Window.Layout
	r.ok(r.SetLayout(r.ctx, a.Window, "even-vertical"))
	same(r, "the width in a vertical layout", r.view(b).Pane.Width, 100)
	for _, bad := range []string{"", "nonsense", "-E", "abcd,", "0000,1x1,0,0"} {
		r.fails(r.SetLayout(r.ctx, a.Window, bad), "layout")
	}
	r.ok(r.SetLayout(r.ctx, a.Window, layout))
	same(r, "the layout", r.view(a).Window.Layout, layout)

	for _, pane := range []tmuxsvc.Pane{a, a, b} {
		r.ok(r.SetZoom(r.ctx, pane.ID, true))
		same(r, "a zoomed pane's width", r.view(pane).Pane.Width, 100)
	}
	r.ok(r.SetZoom(r.ctx, a.ID, false))
	same(r, "zoomed", r.view(a).Window.Zoomed, false)
	r.ok(r.ToggleZoom(r.ctx, a.ID))
	same(r, "zoomed", r.view(a).Window.Zoomed, true)

	r.ok(r.SwapPanes(r.ctx, a.ID, b.ID, false))
	same(r, "the side after a swap", r.view(a).Pane.AtLeft && !r.view(b).Pane.AtLeft, true)
	r.ok(r.Join(r.ctx, b.ID, a, tmuxsvc.SplitSpec{Side: tmuxsvc.Up, Size: 10}))
	same(r, "the place after a join", r.view(a).Pane.Top, 11)
	r.ok(r.Synchronize(r.ctx, a.Window, true))
	same(r, "synchronized", r.view(b).Pane.Synchronized, true)
	r.ok(r.Break(r.ctx, b, tmuxsvc.WindowSpec{Name: "#S"}))
	same(r, "the window after a break", r.view(b).Window.Name, "#S")
	r.ok(r.Join(r.ctx, b.ID, a, tmuxsvc.SplitSpec{}))
	same(r, "panes", len(got(r.PaneDetails(r.ctx)).or(r)), 2)
	r.ok(r.KillPane(r.ctx, b.ID))
	same(r, "panes", len(got(r.Panes(r.ctx)).or(r)), 1)
}

func TestWindows(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: "main", WindowName: "a"}, idle)).or(r)
	c := r.window(a, "c")
	b := got(r.NewWindow(r.ctx, a, tmuxsvc.WindowSpec{Name: "b", Side: tmuxsvc.Right}, idle)).or(r)
	order := func(want string) {
		t.Helper()
		var names []string
		for _, w := range got(r.Windows(r.ctx, "window_flags")).or(r) {
			names = append(names, fmt.Sprint(w.SessionName, w.Index, w.Name, strings.Trim(w.Variables["window_flags"], "-")))
		}
		same(r, "windows", strings.Join(names, " "), want)
	}
	order("main0a* main1b main2c")
	r.ok(r.SwapWindows(r.ctx, b, c))
	order("main0a* main1c main2b")
	other := got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: "other", WindowName: "d"}, idle)).or(r)
	r.ok(r.MoveWindow(r.ctx, b, other.Session, 5))
	r.ok(r.MoveWindow(r.ctx, c, other.Session, -1))
	order("main0a* other0d other1c* other5b")
	same(r, "a moved pane's session", r.view(b).Session.Name, "other")
	r.ok(r.ResizeWindow(r.ctx, a.Window, tmuxsvc.Resize{Width: 33, Height: 11}))
	same(r, "the size", [2]int{r.view(a).Window.Width, r.view(a).Window.Height}, [2]int{33, 11})
	r.ok(r.KillWindow(r.ctx, b.Window))
	order("main0a* other0d other1c*")
	r.fails(got(r.Windows(r.ctx, "a}#(x)")).err, "not the name of a tmux variable")

	if before, err := r.NewWindow(r.ctx, a, tmuxsvc.WindowSpec{Side: tmuxsvc.Left}, idle); err != nil {
		r.fails(err, "that takes tmux 3.2")
	} else {
		same(r, "the index of a window to the left", before.WindowIndex, 0)
	}
}

func TestDeadPane(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.session("first")
	r.ok(r.SetOption(r.ctx, first, tmuxsvc.Scope{Global: true}, "remain-on-exit", new("on")))
	pane := got(r.Split(r.ctx, first, tmuxsvc.SplitSpec{}, tmuxsvc.Process{Argv: []string{"exit 3"}})).or(r)
	testenv.Eventually(t, "the pane to die", func() bool { return r.view(pane).Pane.Dead })
	// Some releases crash on a paste into a dead pane.
	r.is(r.Deliver(r.ctx, pane.ID, "x"), tmuxsvc.ErrPaneDead)
	r.is(r.Send(r.ctx, pane.ID, tmuxsvc.Stroke{Kind: tmuxsvc.Pasted, Text: "x"}), tmuxsvc.ErrPaneDead)
	same(r, "dead after a respawn", got(r.Respawn(r.ctx, pane, false, idle)).or(r).Dead, false)
}

func TestStepsStayInTheirWindowAndSession(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	home := r.session("main")
	r.split(home, tmuxsvc.Down)
	a := r.window(home, "other") // not the current one, which tmux 3.3a would count from
	b := r.split(a, tmuxsvc.Down)
	c := r.split(b, tmuxsvc.Right)
	last := r.window(home, "last")
	for target, want := range map[tmuxsvc.Target]string{"main:!": "no last window", "@1.!": "no last pane", "@9.+": "not found", "main:+2": "not found"} {
		_, err := r.Resolve(r.ctx, target)
		r.fails(err, want)
	}
	r.ok(r.SelectPane(r.ctx, b))
	r.ok(r.SelectWindow(r.ctx, last))
	r.ok(r.SelectWindow(r.ctx, home))
	for target, want := range map[tmuxsvc.Target]tmuxsvc.Pane{
		"@1.+": c, "@1.-": a, "@1.!": a, "main:other.{next}": c, "main:+": b, "main:-": last, "main:{last}": last, "main:+.+": c,
	} {
		same(r, string(target), got(r.Resolve(r.ctx, target)).or(r).ID, want.ID)
	}
	named := r.window(home, "+")
	same(r, "a window named like a step", got(r.Resolve(r.ctx, "main:+")).or(r).ID, named.ID)
}
