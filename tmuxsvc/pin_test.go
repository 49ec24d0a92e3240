package tmuxsvc_test

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func TestAPinnedViewSparesALaterServer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.session("first")
	pinned := r.Pinned()
	old := got(pinned.Resolve(r.ctx, "first")).or(r)
	r.ok(r.KillServer(r.ctx))
	heir := r.session("second")
	same(r, "the new pane's id", heir.ID, old.ID)

	r.is(pinned.Send(r.ctx, old.ID, tmuxsvc.KeyOrText("C-c")), tmuxsvc.ErrDisconnected)
	r.is(pinned.KillServer(r.ctx), tmuxsvc.ErrDisconnected)
	r.ok(pinned.KillPane(r.ctx, old.ID)) // the old one is gone, as was asked
	same(r, "the new pane's process", got(r.Resolve(r.ctx, "second")).or(r).PID, heir.PID)
}

func TestAPinnedViewOutlivesItsConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.session("main")
	pinned := r.Pinned()
	got(pinned.Resolve(r.ctx, "main")).or(r)
	for _, client := range r.controlClients() {
		client.Kill()
	}
	same(r, "the pane", got(pinned.Resolve(r.ctx, "main")).or(r).ID, pane.ID)
}
