package tracking

import (
	"context"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/ttyprobe"
)

// The spool can lag behind the screen and the processes. A shell back at its
// prompt could then pass for its last command waiting for input. A marker of our
// own, sent through the same terminal, shows when the spool has caught up.

func (p *pane) syncMarker() (text string, nonce int64) {
	nonce = time.Now().UnixNano()
	return fmt.Sprintf("%s%s;;%d;;;\a", p.prefix, markSync, nonce), nonce
}

func (p *pane) awaitSync(ctx context.Context, nonce int64, before *view) (view, bool) {
	return p.await(ctx, "", drainLimit, func(v *view) bool { return v.synced >= nonce || v.printed != before.printed || v.ended() })
}

// drain reports whether the spool holds all that was printed before fg began to
// wait, and fg still waits. If the terminal is closed to us, time has to show it.
func (p *pane) drain(ctx context.Context, fg ttyprobe.Foreground, before *view) bool {
	if fg.Input == ttyprobe.Unknown {
		return true // see drainFar
	}
	marker, nonce := p.syncMarker()
	if ttyprobe.Print(p.procDir(), p.known().PID, marker) != nil {
		return before.quietFor() >= quietUnknown
	}
	v, arrived := p.awaitSync(ctx, nonce, before)
	again, _ := p.foreground()
	return arrived && v.printed == before.printed && sameWait(fg, again)
}

// drainFar is drain for a pane whose processes cannot be seen. It costs a process
// where tmux runs, so it is kept for a screen that is about to be acted on.
func (p *pane) drainFar(ctx context.Context, before *view) bool {
	if before.quietFor() >= drainLimit || before.synced > before.printedAt.UnixNano() && before.synced > before.typed.at.UnixNano() {
		return true
	}
	marker, nonce := p.syncMarker()
	if p.server.tmux.Print(ctx, p.id, marker) != nil {
		return false
	}
	v, _ := p.awaitSync(ctx, nonce, before)
	return v.printed == before.printed
}
