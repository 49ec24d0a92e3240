package tracking

import "testing"

func TestCancellingAnUntrackedCommandSparesALaterPane(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	record := func(p *term) ID {
		cmd, err := p.srv.Submit(p.ctx, p.info(), Request{Text: "typed", Untracked: true})
		must(t, err)
		return cmd.ID
	}
	first := r.launch()
	stale := record(first)
	must(t, first.srv.Tmux().KillServer(r.ctx))
	heir := r.launch()
	if heir.id != first.id {
		t.Fatalf("the new server's first pane is %s, not %s", heir.id, first.id)
	}

	running := heir.start(gated)
	if cmd, err := heir.srv.Cancel(r.ctx, stale, false); err != nil || cmd.Status != Lost {
		t.Errorf("got %s, %v", cmd.Status, err)
	}
	r.open()
	heir.check(heir.wait(running), 7, "started\nended\n")

	running = heir.start(gated)
	if cmd, err := heir.srv.Cancel(r.ctx, record(heir), false); err != nil || cmd.Status != Cancelled {
		t.Errorf("got %s, %v", cmd.Status, err)
	}
	if got := heir.wait(running); got.code() != 130 {
		heir.fail(got, "an interrupt")
	}
}
