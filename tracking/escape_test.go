package tracking

import (
	"strings"
	"testing"
)

func TestACommandRightAfterEscape(t *testing.T) {
	eachOrigin(t, allShells, func(t *testing.T, p *term) {
		p.usable()
		for range 2 {
			p.awaitEditor()
			p.answer("half")
			must(t, p.srv.Tmux().Deliver(p.ctx, p.id, "\x1b"))
			p.usable()
		}
		if screen := p.screen(); strings.Contains(screen, "half") {
			t.Errorf("the half line was entered:\n%s", screen)
		}
	})
}

func TestAnOpenEscapeSequenceEndsWithItsCommand(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		p := r.launch()
		p.expect(`printf '\033Pq'`, 0, "")
		p.expect("echo dra''wn", 0, "drawn\n")
		if screen := p.screen(); !strings.Contains(screen, "drawn") {
			t.Errorf("tmux has stopped drawing:\n%s", screen)
		}
	})
}
