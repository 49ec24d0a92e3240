package tracking

import (
	"context"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Typing describes raw input.
type Typing struct {
	// Text is what the terminal will echo.
	Text string
	// Interrupt says that the input holds Ctrl-C.
	Interrupt bool
	// Settle waits afterwards for the screen to stop changing.
	Settle bool
}

// typing is the last input that this process gave a pane.
type typing struct {
	text string
	// tracked means a command of ours; atPrompt, that a shell with hooks was
	// reading; ahead, that such a shell was still busy.
	tracked, atPrompt, ahead, interrupt bool

	// prompt is the number of the shell's prompt at the time.
	prompt int64

	count int
	at    time.Time
	// offset is the spool's end before the input, and start where the first
	// command after that began its output.
	offset, start int64
	// matched is the last pattern found since, and matchedAt where.
	matched   string
	matchedAt int64
}

// input puts bytes on the pane's terminal, and never on that of a pane which has
// its id in a later tmux server.
func (p *pane) input(ctx context.Context, bytes string, files ...tmuxsvc.File) error {
	return p.server.tmux.DeliverTagged(ctx, p.id, string(p.key), bytes, files...)
}

func (p *pane) noteTyping(t typing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.count, t.at, t.offset = p.typed.count+1, time.Now(), p.scanned
	p.typed = t
}

const (
	// A screen has settled after settleWaiting of quiet if its program waits for
	// input again, and otherwise after settleWorking.
	settleWaiting = 20 * time.Millisecond
	settleSilent  = 80 * time.Millisecond
	settleWorking = 500 * time.Millisecond
	settleAtMost  = 2 * time.Second
)

// Input has send give a pane raw input, and notes the place so that
// [Server.Expect] looks only at what follows. info is what tmux just said of the pane.
func (s *Server) Input(ctx context.Context, info tmuxsvc.Pane, t Typing, send func() error) error {
	if !t.Settle && info.Tag == "" || info.Dead {
		return send()
	}
	p, v, err := s.open(ctx, info)
	if err != nil {
		return err
	}
	if v.starting {
		// Typing at a shell that is still starting would show everything twice.
		v, _ = p.await(ctx, "", settleAtMost, func(v *view) bool { return v.shell.phase >= ready || v.ended() })
	}
	v = p.awaitPrompt(ctx, v)
	hooked := v.shell.token != "" && v.shell.family != posix
	p.noteTyping(typing{
		text: t.Text, interrupt: t.Interrupt, prompt: v.shell.n,
		atPrompt: hooked && v.shell.phase != running, ahead: hooked && v.shell.phase == running,
	})
	if err := send(); err != nil || !t.Settle {
		return err
	}
	p.settle(ctx, v.printed)
	return context.Cause(ctx)
}

// settle waits until the pane has stopped changing, since it had printed before.
func (p *pane) settle(ctx context.Context, before int64) {
	sent := time.Now()
	for ctx.Err() == nil && time.Since(sent) < settleAtMost {
		v := p.look("")
		quiet, needed := min(v.quietFor(), time.Since(sent)), settleWaiting
		if v.printed == before {
			needed = settleSilent
		}
		if v.ended() || quiet >= settleWorking || quiet >= needed && p.seemsIdle(ctx, &v, quiet) {
			return
		}
		select {
		case <-time.After(max(needed-quiet, settleWaiting/2)):
		case <-ctx.Done():
		}
	}
}

func (p *pane) seemsIdle(ctx context.Context, v *view, quiet time.Duration) bool {
	switch fg, _ := p.foreground(); fg.Input {
	case ttyprobe.Busy:
		return false
	case ttyprobe.Unknown:
		return quiet >= quietUnknown || v.shell.phase == ready && v.shell.readyAt > v.typed.offset
	default:
		return p.drain(ctx, fg, v)
	}
}
