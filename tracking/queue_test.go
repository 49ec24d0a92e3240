package tracking

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
)

func (p *term) status(id ID) Command {
	p.t.Helper()
	return p.result(p.srv.Wait(p.ctx, id, WaitOptions{})).Command
}

func (p *term) cancel(id ID, force bool) result {
	p.t.Helper()
	return p.result(p.srv.Cancel(p.ctx, id, force))
}

func TestBackToBack(t *testing.T) {
	eachOrigin(t, allShells, func(_ *testing.T, p *term) {
		var ids []ID
		for i := range 20 {
			ids = append(ids, p.submit(fmt.Sprintf("sh -c 'echo %d; exit %[1]d'", i)))
		}
		for i, id := range ids {
			p.check(p.wait(id), i, fmt.Sprintln(i))
		}
	})
}

func TestQueueIsNotSwallowed(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		p := r.launch()
		reader := p.start(`sh -c 'echo started; until [ -e gate ]; do sleep 0.02; done; read x; echo "got $x"'`)
		next := p.submit("echo next")
		if got := p.status(next); got.Status != Queued || got.Behind != reader {
			t.Errorf("%s behind %q, want queued behind %s", got.Status, got.Behind, reader)
		}
		r.open()
		p.prompted(reader)
		p.send("answer\n")
		p.check(p.wait(reader), 0, "started\nanswer\ngot answer\n")
		p.check(p.wait(next), 0, "next\n")
	})
}

func TestQueueBehindAPersonsCommand(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		p := r.launch()
		p.usable()
		p.send(gated + "\n")
		p.awaitScreen("\nstarted")
		id := p.submit("echo next")
		if got := p.status(id); got.Status != Queued {
			t.Errorf("%s, want queued", got.Status)
		}
		r.open()
		p.check(p.wait(id), 0, "next\n")
	})
}

func TestTurnHoldsTheQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	asked, granted := make(chan struct{}, 100), make(chan struct{})
	p := r.launch()
	first := p.start(gated)
	r.cfg.Turn = func(ctx context.Context, _ tmuxsvc.PaneID) error {
		asked <- struct{}{}
		select {
		case <-granted:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	p = p.elsewhere()
	second := p.submit("echo next")
	<-asked
	r.open()
	p.wait(first)
	if got := p.status(second); got.Status != Queued {
		t.Errorf("%s, want queued", got.Status)
	}
	close(granted)
	p.check(p.wait(second), 0, "next\n")
}

func TestCancel(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		running := p.start("sh -c 'echo started; exec sleep 100'")
		removed, kept := p.submit("touch made"), p.submit("test -e made")
		if got := p.cancel(removed, false); got.Status != Cancelled || got.ExitCode != nil {
			p.fail(got, "cancelled, with no code")
		}
		p.cancel(running, false)
		if got := p.wait(running); got.Status != Cancelled || got.code() != 130 || !strings.HasPrefix(got.output, "started\n") {
			p.fail(got, "cancelled, 130")
		}
		p.check(p.wait(kept), 1, "")
		p.check(p.cancel(kept, true), 1, "")

		for range 5 {
			id := p.submit("sleep 100")
			p.cancel(id, false)
			if got := p.wait(id); got.Status != Cancelled {
				p.fail(got, "cancelled at once")
			}
		}
		p.expect("sh -c 'exit 130'", 130, "")
	})
}

func TestCtrlC(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		loop := r.pick("echo started; while :; do :; done", "echo started; while true; end")
		if r.shell == "ash" {
			// busybox 1.35 deadlocks on one or two in a hundred interrupts of a loop of builtins.
			loop = "while :; do sh -c 'echo started; exec sleep 100'; done"
		}
		for _, text := range []string{"sh -c 'echo started; exec sleep 100'", "true\nsh -c 'echo started; exec sleep 100'", loop} {
			id := p.start(text)
			if r.shell == "fish" && strings.Contains(text, "while") {
				p.send(shell.Interrupt) // only we can tell that this loop did not just end
			} else {
				p.tmux("send-keys", "-t", p.id.String(), "C-c")
			}
			if got := p.wait(id); got.Status != Cancelled || got.code() != 130 {
				p.fail(got, "cancelled, 130")
			}
			p.usable()
		}
		id := p.submit("read x")
		p.prompted(id)
		p.cancel(id, false)
		if got := p.wait(id); got.Status != Cancelled {
			p.fail(got, "cancelled")
		}
		p.usable()
	})
}

func TestForcedCancel(t *testing.T) {
	eachShell(t, []string{"bash", "fish", "ash"}, func(_ *testing.T, r *rig) {
		p := r.launch()
		for text, code := range map[string]int{
			`sh -c 'trap "" INT; echo started; sleep 100'`:      143,
			`sh -c 'trap "" INT TERM; echo started; sleep 100'`: 137,
			r.pick(`trap '' INT; echo started; while :; do :; done`, `while true; sh -c 'trap "" INT TERM; echo started; sleep 100'; end`): 137,
		} {
			id := p.start(text)
			p.cancel(id, true)
			// On a busy machine the next signal may overtake the one that would do.
			if got := p.wait(id); got.Status != Cancelled || got.code() != code && got.code() != 137 {
				p.fail(got, fmt.Sprint("cancelled, ", code))
			}
			p.usable()
		}
	})
}

func TestPaneEnds(t *testing.T) {
	eachOrigin(t, []string{"bash"}, func(_ *testing.T, first *term) {
		open := first.foreign
		if first.usable(); spool.Key(first.info().Tag).Launched() {
			open = first.launch
		}
		for _, end := range []string{"kill-pane -t ID", "respawn-pane -k -t ID", "kill-server"} {
			p := open()
			running, queued := p.start("echo started; sleep 100"), p.submit("true")
			p.tmux(strings.Fields(strings.Replace(end, "ID", p.id.String(), 1))...)
			if got := p.wait(running); got.Status != Lost || got.Reason == "" || got.ExitCode != nil || !strings.HasPrefix(got.output, "started\n") {
				p.fail(got, "lost")
			}
			if got := p.wait(queued); strings.HasPrefix(end, "respawn") {
				p.usable()
			} else if got.Status != Lost {
				p.fail(got, "lost")
			}
		}
	})
}

// remain-on-exit keeps a dead pane's pipe open, so its end is certain only after drainTimeout.
func TestAWaitOnADeadPaneKeepsItsTimeout(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").foreign()
	p.tmux("set-option", "-g", "remain-on-exit", "on")
	id := p.start("echo started; read; kill -9 $$")
	p.tmux("send-keys", "-t", p.id.String(), "Enter")
	p.await("the pane to die", func() bool { return p.info().Dead })
	pane, noticed := p.srv.cachedPane(p.info().Tag), false
	for got := (result{}); !got.Status.Final(); {
		got = p.result(p.srv.Wait(p.ctx, id, WaitOptions{Timeout: firstSamplePause}))
		if got.Status == Running && pane.confirming.Load() {
			noticed = true
		}
	}
	if got := p.wait(id); got.Status != Lost || !strings.Contains(got.Reason, "exited") || !noticed {
		p.fail(got, "lost, after waits that returned meanwhile")
	}
}

func TestClosingAPaneEndsItsShell(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		p := r.launch()
		if slices.Contains(keyedShells, r.shell) {
			p.run("sh -c 'echo >up; exec sleep 100' &")
			p.await("the background job", func() bool { return r.read("up") != "" })
		}
		p.start("sh -c 'echo started; exec sleep 100'; touch made")
		r.tmux("kill-server")
		testenv.Eventually(t, "the pane's processes to end", func() bool { return len(r.processes()) == 0 })
		if _, err := os.Stat(filepath.Join(r.home, "made")); err == nil {
			t.Error("the shell went on with its command")
		}
	})
}

func TestEndingAWaitLeavesTheCommand(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	id := p.start(gated)
	ctx, cancel := context.WithCancel(p.ctx)
	cancel()
	if _, err := p.srv.Wait(ctx, id, WaitOptions{Timeout: time.Hour}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	p.open()
	p.check(p.wait(id), 7, "started\nended\n")
}

func TestRestart(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		p := r.launch()
		before := p.expect("echo before", 0, "before\n")
		id, queued := p.start(gated), p.submit("echo queued")
		p = p.restart()
		if got := p.status(id); got.Status != Running {
			t.Errorf("%s, want running", got.Status)
		}
		p.srv.tracker.Close()
		r.open()
		testenv.Eventually(t, "the command to end", func() bool { return strings.Contains(r.tmux("capture-pane", "-p"), "\nended") })
		p = p.elsewhere()
		p.usable()
		p.check(p.wait(id), 7, "started\nended\n")
		p.check(p.wait(queued), 0, "queued\n")
		p.check(p.wait(before.ID), 0, "before\n")
	})
}

func TestRestartInAPaneWithALongHistory(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	p.expect("seq 60000", 0, numbers(60_000))
	for range 140 {
		p.expect("true", 0, "")
	}
	running := p.start(gated)
	p = p.restart()
	queued := p.submit("echo next")
	p.open()
	p.check(p.wait(running), 7, "started\nended\n")
	p.check(p.wait(queued), 0, "next\n")
}

func TestPaneKilledWhileWeAreDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	p := r.launch()
	done := p.start(gated)
	other := r.launch()
	cut := other.start("echo started; sleep 100")
	p.srv.tracker.Close()
	r.open()
	testenv.Eventually(t, "the next prompt", func() bool {
		_, prompt, _ := strings.Cut(r.tmux("capture-pane", "-pt", p.id.String()), "\nended\n")
		return strings.TrimSpace(prompt) != ""
	})
	r.tmux("kill-server")
	p = p.elsewhere()
	p.check(p.wait(done), 7, "started\nended\n")
	if got := p.wait(cut); got.Status != Lost {
		p.fail(got, "lost")
	}
}

func TestTwoProcessesOnOnePane(t *testing.T) {
	eachOrigin(t, []string{"bash", "dash"}, func(t *testing.T, p *term) {
		both := []*term{p, p.elsewhere()}
		var wg sync.WaitGroup
		for i, p := range both {
			wg.Go(func() {
				for n := range 30 {
					p.expect(fmt.Sprint("echo ", i, n), 0, fmt.Sprintln(i, n))
				}
			})
		}
		wg.Wait()

		first := p.start(gated)
		var last ID
		var want string
		for n := range 10 {
			last, want = both[n%2].submit(fmt.Sprint("echo ", n, " >>order; cat order")), want+fmt.Sprintln(n)
		}
		removed := both[0].submit("echo removed >>order")
		if got := both[1].cancel(removed, false); got.Status != Cancelled {
			t.Errorf("%s, want cancelled", got.Status)
		}
		p.open()
		both[1].check(both[1].wait(first), 7, "started\nended\n")
		p.check(p.wait(last), 0, want)
		p.expect("cat order", 0, want)
	})
}

func TestProcessEndsBetweenRecordingAndSending(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		p := r.launch()
		p.usable()
		p.awaitEditor()
		pane := p.srv.cachedPane(p.info().Tag)
		rec := p.srv.newRecord(p.info(), Request{Text: "echo ran >>once; cat once"})
		d, err := p.srv.enqueue(pane, rec)
		must(t, err)
		d.view = pane.snapshot("")
		d.recordStart(r.ctx)
		p.srv.Close()
		d.job.start(d)
		p = p.restart()
		p.expect("cat once", 0, "ran\n")
		p.check(p.wait(rec.ID), 0, "ran\n")
	})
}

// TestChaos has two processes submit, cancel and restart at random. Every
// command must run at most once, in order, and be reported as it went.
func TestChaos(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		random := seeded(*commandSeed)
		first := r.launch()
		both := []*term{first, first.elsewhere()}
		var ids []ID
		asked := map[ID]bool{}
		for len(ids) < *commandCount/2 {
			i := random.Intn(2)
			switch p, n := both[i], len(ids); random.Intn(10) {
			case 0, 1:
				both[i] = p.restart()
			case 2:
				if n > 0 {
					asked[ids[n-1]] = true
					p.cancel(ids[n-1], false)
				}
			case 3, 4:
				if n > 0 {
					p.wait(ids[random.Intn(n)])
				}
			default:
				ids = append(ids, p.submit(fmt.Sprintf("sh -c 'echo %d | tee -a ran; exit %d'", n, n%100)))
			}
		}
		var want []string
		for n, id := range ids {
			got := both[n%2].wait(id)
			switch {
			case !asked[id] || got.Status != Cancelled:
				both[0].check(got, n%100, fmt.Sprintln(n))
			case got.Started.IsZero() || !slices.Contains(strings.Fields(r.read("ran")), fmt.Sprint(n)):
				continue
			}
			want = append(want, fmt.Sprint(n))
		}
		if ran := strings.Fields(r.read("ran")); !slices.Equal(ran, want) {
			t.Errorf("ran %v\nwant %v", ran, want)
		}
	})
}
