package tmuxsvc_test

import (
	"errors"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func TestInputForATagReachesNoOtherPaneOfThatID(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pane := r.script(`read line; echo "<$line>"`)
	if err := r.DeliverTagged(r.ctx, pane.ID, "earlier", "a", "astray\n"); !errors.Is(err, tmuxsvc.ErrPaneDead) {
		t.Errorf("input for a tag that the pane lacks gave %v", err)
	}
	r.ok(r.Tag(r.ctx, pane, "1now"))
	if err := r.Pipe(r.ctx, pane, "1late", "cat", "astray\n"); !errors.Is(err, tmuxsvc.ErrChanged) {
		t.Errorf("a pipe for the pane as it was before its tag gave %v", err)
	}
	r.ok(r.Revoke(r.ctx, pane.ID, "ab"))
	r.ok(r.Revoke(r.ctx, pane.ID, "c"))
	if err := r.DeliverTagged(r.ctx, pane.ID, "1now", "ab", "astray\n"); !errors.Is(err, tmuxsvc.ErrPaneDead) {
		t.Errorf("input from a revoked sender gave %v", err)
	}
	r.ok(r.DeliverTagged(r.ctx, pane.ID, "1now", "a", "meant\n"))
	r.awaitScreen(pane, "<meant>")
}
