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
	if err := r.DeliverTagged(r.ctx, pane.ID, "earlier", "astray\n"); !errors.Is(err, tmuxsvc.ErrPaneDead) {
		t.Errorf("input for a tag that the pane lacks gave %v", err)
	}
	r.ok(r.Tag(r.ctx, pane.ID, "1now"))
	r.ok(r.DeliverTagged(r.ctx, pane.ID, "1now", "meant\n"))
	r.awaitScreen(pane, "<meant>")
}
