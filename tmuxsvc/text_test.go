package tmuxsvc_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// awkward is text that means something to tmux's parser, its formats or its targets.
func (r *rig) awkward() []string {
	return []string{
		"SELECT 1;", ";", `a\;`, "a;b;", "--help", "-n", "-", "--", "café", "日本語", "🙂", "e\u0301", " padded ",
		"a#S", "a#{pane_id}", "a#[b", "a##[b", "#", "a#,b}", "a#(cd; touch made)", "%H%%", "%end 1 1 1",
		"$HOME", "${HOME}", "a$b", "~", "~root", `"q"`, "'q'", `a\b`, `a\`, "{", "}", "{ a }", "a=b", "=a", "*", "a*", "!", "+", "^", "7",
	}
}

// anyText draws text that is rich in characters with a meaning.
func anyText(extra string) *rapid.Generator[string] {
	return rapid.StringOfN(rapid.RuneFrom([]rune(`ab1 ;#{}()[]$~%@=*?!+-^,'"\|&é日🙂`+extra)), 1, 12, -1)
}

func TestNamesAndTitlesRoundTrip(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.session("first")
	for _, name := range r.awkward() {
		pane, err := r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: name, WindowName: name}, idle)
		if err != nil {
			t.Errorf("session %q: %v", name, err)
			continue
		}
		same(r, "the new session's name", pane.SessionName, name)
		same(r, "its window's name", pane.WindowName, name)
		same(r, "the pane found by "+name, got(r.Resolve(r.ctx, tmuxsvc.Target(name))).or(r).ID, pane.ID)
		r.ok(r.RenameWindow(r.ctx, pane.Window, "other"))
		second := r.window(pane, name)
		same(r, "a new window's name", second.WindowName, name)
		same(r, "the pane found by window "+name, got(r.Resolve(r.ctx, tmuxsvc.Target(name+":"+name))).or(r).ID, second.ID)
		r.ok(r.SetTitle(r.ctx, pane.ID, name))
		same(r, "the title", r.view(pane).Pane.Title, name)
		r.ok(r.KillSession(r.ctx, pane.Session))
	}
	r.neverMade()
}

func TestAnyNameRoundTripsOrIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// A window without a name takes that of its program, whenever tmux next looks.
	pane := got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: "first", WindowName: "first"}, idle)).or(r)
	testenv.Property(t, func(t *rapid.T) {
		name := anyText(".:\t\n\u200b\U0001FAE8\U000E0001\uFFFF").Draw(t, "name")
		before := r.view(pane)
		check := func(what string, err error, read func(tmuxsvc.View) string) {
			want := name
			if err != nil {
				want = read(before)
				if !strings.Contains(err.Error(), what) {
					t.Fatalf("an unclear refusal of a %s: %v", what, err)
				}
			}
			if have := read(r.view(pane)); have != want {
				t.Fatalf("%s = %q, want %q (error %v)", what, have, want, err)
			}
		}
		check("session name", r.RenameSession(r.ctx, pane.Session, name), func(v tmuxsvc.View) string { return v.Session.Name })
		check("window name", r.RenameWindow(r.ctx, pane.Window, name), func(v tmuxsvc.View) string { return v.Window.Name })
		check("pane title", r.SetTitle(r.ctx, pane.ID, name), func(v tmuxsvc.View) string { return v.Pane.Title })
		now := r.view(pane)
		if _, err := r.Resolve(r.ctx, tmuxsvc.Target(now.Session.Name+":"+now.Window.Name)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestNamesThatTmuxWouldRewriteAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for name, reason := range map[string]string{
		"app.v1": "'.' or ':'", "a:b": "'.' or ':'", "a\tb": "a tab", "%3": "an id", "$0": "an id", "\xff": "UTF-8",
		strings.Repeat("x", 2000): "at most",
	} {
		_, err := r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: name}, idle)
		r.fails(err, reason)
	}
	pane := r.session("taken")
	_, err := r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: "taken"}, idle)
	r.is(err, tmuxsvc.ErrExists)
	for _, name := range []string{"app.v1", "a:b"} {
		same(r, "window "+name, r.window(pane, name).ID, got(r.Resolve(r.ctx, tmuxsvc.Target("taken:"+name))).or(r).ID)
	}
}

// The batch that starts a server travels as arguments, and is quoted otherwise.
func TestFirstSessionTakesAwkwardText(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"a;", `a\;`, "-n", "café", "a#(cd; touch made)", "$HOME"} {
		r := newRig(t)
		r.ok(os.Mkdir(r.path(text), 0o700))
		p := shell(`printf '%s|%s|%s|' "$1" "$V" "$PWD" > ../out`)
		p.Argv, p.Dir, p.Env = append(p.Argv, "sh", text), text, []string{"V=" + text}
		same(r, "name", got(r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: text}, p)).or(r).SessionName, text)
		r.awaitFile("out", text+"|"+text+"|"+r.path(text)+"|")
		r.neverMade()
	}
}

func TestStartDirectoriesAreLiteral(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.session("first")
	for _, name := range append(r.awkward(), "tab\there", "line\nbreak") {
		r.ok(os.Mkdir(r.path(name), 0o700))
		pane := got(r.NewWindow(r.ctx, first, tmuxsvc.WindowSpec{}, tmuxsvc.Process{Argv: idle.Argv, Dir: r.path(name)})).or(r)
		testenv.Eventually(t, "a pane to be in "+name, func() bool { return r.view(pane).Pane.Cwd == r.path(name) })
		r.ok(r.KillPane(r.ctx, pane.ID))
	}
	r.neverMade()
	_, err := r.Split(r.ctx, first, tmuxsvc.SplitSpec{}, tmuxsvc.Process{Dir: "missing"})
	r.fails(err, "does not exist")
}

func TestInputArrivesByteForByte(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var everyByte []byte
	for c := range 256 {
		everyByte = append(everyByte, byte(c))
	}
	texts := append(r.awkward(), "Enter", "C-c", strings.Repeat("0123456789", 2000), strings.Repeat("é\n", 30_000))

	typed, want := r.recorder("typed"), ""
	for _, text := range append(texts, string(everyByte)) {
		r.ok(r.Send(r.ctx, typed.ID, tmuxsvc.Stroke{Text: text}))
		want += text
	}
	r.awaitFile("typed", want)

	pasted, want := r.recorder("pasted"), ""
	for _, text := range append(texts, "a\tb\x1b[A\x00") {
		r.ok(r.Send(r.ctx, pasted.ID, tmuxsvc.Stroke{Kind: tmuxsvc.Pasted, Text: text, Bracket: true}))
		want += "\x1b[200~" + strings.ReplaceAll(text, "\n", "\r") + "\x1b[201~"
	}
	r.awaitFile("pasted", want)

	delivered, want := r.recorder("delivered"), ""
	r.ok(r.EnterCopyMode(r.ctx, delivered.ID, 0))
	for _, text := range append(texts, string(everyByte[1:]), strings.Repeat("x", 1<<20), "the very end") {
		r.ok(r.Deliver(r.ctx, delivered.ID, text))
		want += text
	}
	r.awaitFile("delivered", want)
	same(r, "buffers left", r.tmux("list-buffers"), "")
}

func TestKeys(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.recorder("keys")
	r.ok(r.WriteBuffer(r.ctx, "b", strings.NewReader("<buffer>")))
	var strokes []tmuxsvc.Stroke
	for _, text := range []string{"Enter", "escape", "C-c", "^D", "M-x", "Up", "F5", "BTab", "S-Tab", "S-a", "C-Up", "Space", ";", "-", "é", "plain text"} {
		strokes = append(strokes, tmuxsvc.KeyOrText(text))
	}
	// tmux would type the names of some of these, and drop the others.
	for _, key := range []string{"Entre", "S-Enter", "C-Enter", "C-1", "C-S-a", "C-Tab", "C-é", "S-Space"} {
		r.fails(r.Send(r.ctx, pane.ID, append(strokes, tmuxsvc.Stroke{Kind: tmuxsvc.Pressed, Text: key})...), "not a key")
	}
	r.ok(r.Send(r.ctx, pane.ID, append(strokes, tmuxsvc.Stroke{Kind: tmuxsvc.PastedBuffer, Text: "b"})...))
	r.awaitFile("keys", "\r\x1b\x03\x04\x1bx\x1b[A\x1b[15~\x1b[Z\x1b[ZA\x1b[1;5A ;-éplain text<buffer>")
}

func TestDeliverWritesFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.session("first")
	for _, name := range r.awkward() {
		r.ok(r.Deliver(r.ctx, pane.ID, "", tmuxsvc.File{Path: r.path(name), Content: name + "\n"}))
		same(r, "file "+name, string(got(os.ReadFile(r.path(name))).or(r)), name+"\n")
	}
	r.neverMade()

	r.ok(r.WriteBuffer(r.ctx, "kept", strings.NewReader("x")))
	pane = r.recorder("input")
	r.fails(r.Deliver(r.ctx, pane.ID, "withheld", tmuxsvc.File{Path: r.path("no/dir"), Content: "x"}), "no/dir")
	r.ok(r.Deliver(r.ctx, pane.ID, "sent", tmuxsvc.File{Path: r.path("quick"), Content: "x", Unchecked: true}))
	r.awaitFile("quick", "x")
	r.awaitFile("input", "sent")
	r.is(r.Deliver(r.ctx, tmuxsvc.PaneID{}, "x"), tmuxsvc.ErrNotFound)
	r.fails(r.Deliver(r.ctx, pane.ID, "a\x00b"), "NUL")
	same(r, "buffers left", r.tmux("list-buffers", "-F", "#{buffer_name}"), "kept")
}

func (r *rig) buffer(name string) string {
	r.t.Helper()
	var content strings.Builder
	r.ok(r.ReadBuffer(r.ctx, name, &content))
	return content.String()
}

func TestBuffersAreBinarySafe(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.session("first")
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, content := range append(r.awkward(), "\n", "a\n\n", "a\r\n", "a\x00b", "a\x00", "\xff", "\x1b[m", "\x01\x00abc", strings.Repeat("x", 20_000), string(noise)) {
		r.ok(r.WriteBuffer(r.ctx, "b", strings.NewReader(content)))
		if have := r.buffer("b"); have != content {
			t.Errorf("stored %.40q, read %.40q", content, have)
		}
	}
	failing := io.MultiReader(bytes.NewReader(noise[:1<<20]), iotest.ErrReader(os.ErrClosed))
	r.is(r.WriteBuffer(r.ctx, "b", failing), os.ErrClosed)
	r.fails(r.WriteBuffer(r.ctx, "b", strings.NewReader("")), "empty")
	same(r, "the size after failed writes", got(r.Buffer(r.ctx, "b")).or(r).Size, len(noise))
	same(r, "buffers", len(got(r.Buffers(r.ctx)).or(r)), 1)
}

func TestBufferNames(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.session("first")
	r.ok(r.WriteBuffer(r.ctx, "kept", strings.NewReader("old")))
	for _, name := range r.awkward() {
		err := r.WriteBuffer(r.ctx, name, strings.NewReader("a\x00"))
		if strings.Contains(name, `\`) {
			r.fails(err, "backslash")
			continue
		}
		r.ok(err)
		same(r, "the newest buffer", got(r.Buffer(r.ctx, "")).or(r).Name, name)
		same(r, "buffer "+name, r.buffer(name), "a\x00")
		r.ok(r.DeleteBuffer(r.ctx, name))
	}
	r.is(r.DeleteBuffer(r.ctx, "missing"), tmuxsvc.ErrNotFound)
	r.is(r.RenameBuffer(r.ctx, "missing", "kept"), tmuxsvc.ErrNotFound)
	r.is(r.ReadBuffer(r.ctx, "missing", io.Discard), tmuxsvc.ErrNotFound)
	r.ok(r.RenameBuffer(r.ctx, "kept", "kept"))
	same(r, "the untouched buffer", r.buffer("kept"), "old")
	r.ok(r.WriteBuffer(r.ctx, "fresh", strings.NewReader("new")))
	r.ok(r.RenameBuffer(r.ctx, "fresh", "kept"))
	same(r, "the replaced buffer", r.buffer("kept"), "new")
	same(r, "buffers", r.tmux("list-buffers", "-F", "#{buffer_name}"), "kept")
}

func TestAnyValueRoundTrips(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.session("first")
	testenv.Property(t, func(t *rapid.T) {
		value := anyText("\t\n_").Draw(t, "value")
		r.ok(r.SetOption(r.ctx, pane, tmuxsvc.Scope{}, "@v", &value))
		r.ok(r.SetEnvironment(r.ctx, pane.Session, "A", &value))
		r.ok(r.WriteBuffer(r.ctx, "b", strings.NewReader(value)))
		r.ok(r.Tag(r.ctx, r.view(pane).Pane.Pane, value))
		for what, have := range map[string]string{
			"option":   got(r.Options(r.ctx, pane, tmuxsvc.Scope{}, "@v", false)).or(r)[0].Value,
			"format":   got(r.Expand(r.ctx, pane.ID, "#{@v}")).or(r),
			"variable": got(r.Environment(r.ctx, pane.Session)).or(r)[0].Value,
			"buffer":   r.buffer("b"),
			"tag":      r.view(pane).Pane.Tag,
		} {
			if have != value {
				t.Fatalf("the %s is %q, want %q", what, have, value)
			}
		}
	})
}

func TestABuffersRevisionFollowsItsContent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.session("first")
	revision := func() (text string) {
		testenv.Eventually(t, "a revision", func() bool {
			text = got(r.Buffer(r.ctx, "a")).or(r).Revision
			return text != ""
		})
		return text
	}
	r.tmux("set-buffer", "-b", "a", "one", ";", "set-buffer", "-b", "b", "two")
	first := revision()
	r.tmux("set-buffer", "-b", "other", "unrelated")
	same(r, "the revision of an unchanged buffer", revision(), first)
	r.ok(r.RenameBuffer(r.ctx, "b", "a"))
	second := revision()
	same(r, "the same revision after a rename", second == first, false)
	r.tmux("set-buffer", "-b", "a", "six")
	same(r, "the same revision after a write", got(r.Buffer(r.ctx, "a")).or(r).Revision == second, false)
}
