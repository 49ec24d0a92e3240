package tmuxsvc_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func TestLookingStartsNoServer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, err := r.Panes(r.ctx)
	r.is(err, tmuxsvc.ErrNoServer)
	_, err = r.Resolve(r.ctx, "main")
	r.is(err, tmuxsvc.ErrNoServer)
	r.is(r.Signal(r.ctx, "channel"), tmuxsvc.ErrNoServer)
	_, err = os.Stat(r.cfg.Socket)
	r.is(err, os.ErrNotExist)

	r.tmux("start-server", ";", "set", "-s", "exit-empty", "off")
	_, err = r.Panes(r.ctx)
	r.is(err, tmuxsvc.ErrNoServer)
	same(r, "a session on an empty server", r.session("first").SessionName, "first")
}

func TestCallersShareOneConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var callers sync.WaitGroup
	for i := range 12 {
		callers.Go(func() {
			pane, err := r.NewSession(r.ctx, tmuxsvc.SessionSpec{Name: fmt.Sprint("s", i)}, idle)
			for n := 0; n < 50 && err == nil; n++ {
				var text string
				if text, err = r.Expand(r.ctx, pane.ID, fmt.Sprint("#S ", n)); err == nil && text != fmt.Sprintf("s%d %d", i, n) {
					err = fmt.Errorf("caller %d got %q for its call %d", i, text, n)
				}
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	same(r, "clients", r.tmux("list-clients", "-F", "x"), "x")
}

func TestPaneCannotImitateTheProtocol(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.session("first")
	// tmux's guards hold the time and a counter, so these include the real ones.
	// The client's arguments are there for anyone to see, as with ps.
	var forged strings.Builder
	client := r.tmux("list-clients", "-F", "#{client_pid}")
	arguments, _ := os.ReadFile("/proc/" + client + "/cmdline")
	for word := range strings.SplitSeq(string(arguments), "\x00") {
		fmt.Fprintf(&forged, "%.70s\n", word)
	}
	for second := range int64(3) {
		for n := 250; n < 550; n++ {
			fmt.Fprintf(&forged, "%%end %d %d 1\n", time.Now().Unix()+second, n)
		}
	}
	forged.WriteString("%error 1 1 1\n%begin 1 1 1\n%output %0 x\n%exit\ndone\n")
	r.ok(os.WriteFile(r.path("forged"), []byte(forged.String()), 0o600))
	pane := r.script("cat forged")
	r.awaitScreen(pane, "done")
	for range 30 {
		screen := got(r.Capture(r.ctx, pane.ID.Target(), tmuxsvc.CaptureOptions{AllHistory: true})).or(r)
		if !slices.Equal(strings.Fields(screen.Text), strings.Fields(forged.String())) {
			t.Fatalf("captured %d bytes of %d", len(screen.Text), forged.Len())
		}
		same(r, "the next answer", got(r.Expand(r.ctx, first.ID, "#S")).or(r), "first")
	}
}

func TestUsersHooksDoNotCrossAnswers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.session("first")
	for _, hook := range []string{"after-display-message", "after-list-panes", "after-capture-pane", "after-new-window", "after-set-option"} {
		r.tmux("set-hook", "-g", hook, "display-message -p noise")
	}
	for range 2 {
		same(r, "the answer", got(r.Expand(r.ctx, pane.ID, "#S")).or(r), "first")
		same(r, "the name", r.window(pane, "w").WindowName, "w")
		same(r, "the screen", strings.TrimSpace(r.awaitScreen(pane, "").Text), "")
		r.killClient()
	}
}

func (r *rig) killClient() {
	clients := r.controlClients()
	clients[len(clients)-1].Kill()
	testenv.Eventually(r.t, "the client to go", func() bool { return r.tmux("list-clients") == "" })
}

func TestConnectingWhileAPanePrints(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux("new-session", "-d", "yes")
	for range 5 {
		srv := tmuxsvc.New(r.cfg)
		ctx, cancel := context.WithTimeout(r.ctx, 20*time.Second) // less than the connection's own limit
		_, err := srv.Panes(ctx)
		cancel()
		srv.Close()
		r.ok(err)
	}
}

func TestReconnects(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.session("doomed")
	pane := r.session("kept")
	client := func() string { return r.tmux("list-clients", "-F", "#{client_name}") }
	for cause, end := range map[string]func(){
		"its client was killed": r.killClient,
		"a person detached it":  func() { r.tmux("detach-client", "-t", client()) },
		"its session was killed": func() {
			r.tmux("new", "-ds", "x", "sleep 600")
			r.tmux("switch-client", "-c", client(), "-t", "=x")
			r.tmux("kill-session", "-t", "=x")
		},
	} {
		for range 5 {
			clients := len(r.controlClients())
			end()
			testenv.Eventually(t, "a new client after "+cause, func() bool {
				same(r, "the answer after "+cause, got(r.Expand(r.ctx, pane.ID, "#S")).or(r), "kept")
				return len(r.controlClients()) > clients
			})
		}
	}
	r.Close()
	_, err := r.Panes(r.ctx)
	r.fails(err, "closed")
	testenv.Eventually(t, "the client to go", func() bool { return r.tmux("list-clients") == "" })
}

func TestChangesGoOnWhileSessionsEndUnderTheConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for range 10 {
		r.ok(r.KillSession(r.ctx, r.session("only").Session))
	}
	old := r.session("s")
	for i := range 10 {
		next := r.session(fmt.Sprint("s", i))
		r.ok(r.KillPane(r.ctx, old.ID))
		old = next
	}
	same(r, "sessions", len(got(r.Sessions(r.ctx)).or(r)), 1)
}

func (r *rig) serverPID() int {
	return got(strconv.Atoi(r.tmux("display-message", "-p", "#{pid}"))).or(r)
}

func TestStartsAgainAfterTheServerDies(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, end := range []func(){
		func() { r.ok(syscall.Kill(r.serverPID(), syscall.SIGKILL)) },
		func() { r.tmux("kill-server") },
		func() { r.ok(r.KillServer(r.ctx)) },
	} {
		r.session("main")
		end()
		_, err := r.Panes(r.ctx)
		r.is(err, tmuxsvc.ErrNoServer)
	}
	same(r, "the first pane of a new server", r.session("main").ID.String(), "%0")
}

func TestServerOnItsWayOutIsNoServer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// Once told to exit, tmux hangs up on each new client.
	listener := got(new(net.ListenConfig).Listen(r.ctx, "unix", r.cfg.Socket)).or(r)
	defer listener.Close()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			_ = client.Close()
		}
	}()
	_, err := r.Panes(r.ctx)
	r.is(err, tmuxsvc.ErrNoServer)
}

func TestCancelledCallLeavesTheConnectionInStep(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.session("first")
	pid := r.serverPID()
	r.ok(syscall.Kill(pid, syscall.SIGSTOP))
	ctx, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	_, err := r.Expand(ctx, pane.ID, "abandoned")
	r.ok(syscall.Kill(pid, syscall.SIGCONT))
	r.is(err, context.DeadlineExceeded)
	same(r, "the next answer", got(r.Expand(r.ctx, pane.ID, "fresh")).or(r), "fresh")
}

func TestProgramThatEndsAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	brief := tmuxsvc.Process{Argv: []string{"true"}}
	version := got(tmuxsvc.CheckProgram(r.ctx, r, r.cfg.Program)).or(r)
	for i := range 10 {
		spec := tmuxsvc.SessionSpec{Name: fmt.Sprint("s", i), WindowName: "w", Width: 90}
		same(r, "the name", got(r.NewSession(r.ctx, spec, brief)).or(r).SessionName, spec.Name)
		if version.String() < "3.2" {
			// A client this old does not say, as it leaves, whether it ran the last command.
			testenv.Eventually(t, "the server to end", func() bool {
				_, err := r.Version(r.ctx)
				return errors.Is(err, tmuxsvc.ErrNoServer)
			})
		}
	}
	pane := r.session("kept")
	for range 10 {
		same(r, "the session", got(r.NewWindow(r.ctx, pane, tmuxsvc.WindowSpec{Name: "w"}, brief)).or(r).Session, pane.Session)
	}
}

func TestControlClientIsHidden(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux("new", "-ds", "older", "sleep 600")
	r.tmux("new", "-ds", "agent", "-x", "132", "-y", "43", "sleep 600")
	size := r.tmux("list-windows", "-a", "-F", "#{window_width}x#{window_height}")
	for _, s := range got(r.Sessions(r.ctx, "session_attached")).or(r) {
		same(r, "people in "+s.Name, s.Clients, 0)
		same(r, "session_attached", s.Variables["session_attached"], "0")
	}
	same(r, "clients", len(got(r.Clients(r.ctx)).or(r)), 0)
	same(r, "sizes", r.tmux("list-windows", "-a", "-F", "#{window_width}x#{window_height}"), size)
	same(r, "the current session", got(r.Current(r.ctx)).or(r).Name, "agent")
	person := r.attach()
	same(r, "what a bare attach picks", person.SessionName, "agent")
	same(r, "people", r.view(got(r.Resolve(r.ctx, "agent")).or(r)).Session.Clients, 1)
}

func TestClients(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.session("one")
	two := r.session("two")
	person := r.attach("-t", "=one")
	same(r, "the person's width", person.Width, 50)
	const message = "hi #S 5%d #(cd; touch made)"
	if err := r.Announce(r.ctx, person, message); err != nil {
		r.fails(err, "repaired in 3.3")
	} else {
		testenv.Eventually(t, "the message to show", func() bool {
			return strings.Contains(string(got(os.ReadFile(r.path("person"))).or(r)), message)
		})
	}
	r.neverMade()
	r.ok(r.Switch(r.ctx, person, two.Session))
	same(r, "the person's session", got(r.Clients(r.ctx)).or(r)[0].Session, two.Session)
	r.ok(r.Detach(r.ctx, person))
	testenv.Eventually(t, "the person to go", func() bool { return len(got(r.Clients(r.ctx)).or(r)) == 0 })
}

func TestSignals(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.session("first")
	woken := make(chan error)
	go func() { woken <- r.AwaitSignal(r.ctx, "-done;") }()
	same(r, "an answer during the wait", got(r.Expand(r.ctx, pane.ID, "#S")).or(r), "first")
	r.ok(r.Signal(r.ctx, "-done;"))
	r.ok(<-woken)
	r.ok(r.AwaitSignal(r.ctx, "-done;"))
	r.ok(r.ClearSignal(r.ctx, "-done;"))

	ctx, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	r.is(r.AwaitSignal(ctx, "-done;"), context.DeadlineExceeded)

	go func() { woken <- cmp.Or(r.AwaitSignal(r.ctx, "never"), r.ClearSignal(r.ctx, "never")) }()
	r.ok(r.KillServer(r.ctx))
	r.is(<-woken, tmuxsvc.ErrNoServer)
}

func TestVersions(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.session("first")
	same(r, "the server's version", got(r.Version(r.ctx)).or(r), got(tmuxsvc.CheckProgram(r.ctx, r, r.cfg.Program)).or(r))
	for banner, refusal := range map[string]string{
		"tmux 2.9a": "tmux 2.9a is too old", "tmux 1.8": "too old", "screen 4": "is not tmux",
		"tmux 3.0": "", "tmux next-3.8": "", "tmux master": "", "tmux openbsd-7.5": "",
	} {
		r.ok(os.WriteFile(r.path("banner"), []byte(banner+"\n"), 0o600))
		_, err := tmuxsvc.CheckProgram(r.ctx, standIn{"cat", r.path("banner")}, "tmux")
		if refusal == "" {
			r.ok(err)
		} else {
			r.fails(err, refusal)
		}
	}
	_, err := tmuxsvc.CheckProgram(r.ctx, spawn.Local{}, r.path("missing"))
	r.fails(err, "install tmux")
}

// standIn runs itself in place of whatever it is asked to.
type standIn []string

func (s standIn) Start(ctx context.Context, cmd spawn.Command) (spawn.Process, error) {
	cmd.Argv = s
	return spawn.Local{}.Start(ctx, cmd)
}

func TestClientThatFailsSaysWhy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, err := tmuxsvc.New(tmuxsvc.Config{Starter: standIn{"sh", "-c", "echo no route >&2; sleep 5 & exit 255"}}).Panes(r.ctx)
	r.is(err, tmuxsvc.ErrDisconnected)
	r.fails(err, "no route")
}

// BenchmarkResolve times a query in turns with one tmux process for the same answer.
func BenchmarkResolve(b *testing.B) {
	r := newRig(b)
	r.session("main")
	var ours, theirs time.Duration
	for b.Loop() {
		start := time.Now()
		got(r.Resolve(r.ctx, "main")).or(r)
		ours += time.Since(start)
		start = time.Now()
		r.tmux("display-message", "-p", "-t", "=main:", "#{pane_id}")
		theirs += time.Since(start)
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(theirs), "x-process")
}

func TestALockThatIsNeverReleasedDelaysOneCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.session("first")
	r.cfg.LockFile = r.path("lock")
	held := flock.New(r.cfg.LockFile) // as by a process that was suspended while connecting
	r.ok(held.Lock())
	defer held.Close()
	other := tmuxsvc.New(r.cfg)
	defer other.Close()
	ctx, cancel := context.WithTimeout(r.ctx, testenv.Patience)
	defer cancel()
	for range 100 {
		r.ok(other.RenameWindow(ctx, pane.Window, "renamed"))
	}
	r.ok(ctx.Err())
}
