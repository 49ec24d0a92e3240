package tracking

import (
	"context"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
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

// typedInput is the last input that this process gave a pane.
type typedInput struct {
	text string
	// tracked: the input was a tracked command. atPrompt: a shell with hooks was reading it.
	// ahead: it was typed ahead, while such a shell was still busy.
	tracked, atPrompt, ahead bool
	// prompt is the number of the shell's prompt at the time.
	prompt int64

	at time.Time
	// offset is the spool's end before the input, and start where the first
	// command after that began its output.
	offset, start int64
	// matched is the last pattern found since, and matchedAt where.
	matched   string
	matchedAt int64

	inputHistory
}

// inputHistory is what is kept from one input to the next.
type inputHistory struct {
	count int
	// enteredAt and interruptedAt are the spool's end at the last Enter and the last Ctrl-C.
	enteredAt, interruptedAt int64
	// interruptedRead says that the Ctrl-C reached fish's read builtin.
	interruptedRead bool
}

func (p *pane) noteInput(t typedInput) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.inputHistory, t.at, t.offset = p.typed.inputHistory, time.Now(), p.scanned
	t.count++
	if strings.ContainsAny(t.text, "\r\n") {
		t.enteredAt = p.scanned
	}
	p.typed = t
}

func (p *pane) noteInterrupt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.typed.interruptedAt, p.typed.interruptedRead = p.scanned, p.markers.Shell().ReadAt > p.typed.enteredAt
}

// How long a screen must be quiet to count as settled: when its program waits for input again
// (settleWaiting), when it waits and has printed nothing (settleSilent), and when it is still
// busy (settleWorking).
const (
	settleWaiting = 20 * time.Millisecond
	settleSilent  = 80 * time.Millisecond
	settleWorking = 500 * time.Millisecond
	settleTimeout = 2 * time.Second
)

// Input calls send, which gives the pane raw input, and records the spool offset so that
// [Server.Expect] searches only later output. info is the pane's current state, from tmux.
func (s *Server) Input(ctx context.Context, info tmuxsvc.Pane, t Typing, send func() error) error {
	noSpoolNeeded := !t.Settle && info.Tag == ""
	if noSpoolNeeded || info.Dead {
		return send()
	}
	p, v, err := s.open(ctx, info)
	if err != nil {
		return err
	}
	if v.starting {
		// Typing at a shell that is still starting would show everything twice.
		v, _ = p.await(ctx, settleTimeout, func(v *snapshot) bool { return v.shell.Phase >= shell.Ready || v.ended() })
	}
	v = p.awaitPrompt(ctx, v)
	marksStarts, running := v.shell.Hooked() && v.shell.Family != shell.POSIX, v.shell.Phase == shell.Running
	if t.Interrupt && running {
		p.noteInterrupt()
	}
	p.noteInput(typedInput{text: t.Text, prompt: v.shell.N, atPrompt: marksStarts && !running, ahead: marksStarts && running})
	if err := send(); err != nil || !t.Settle {
		return err
	}
	return p.settle(ctx, v.printed)
}

// settle waits until the pane has stopped changing. before is how much it had printed.
func (p *pane) settle(ctx context.Context, before int64) error {
	sent := time.Now()
	return waitFor(ctx, func(next *wakeup) bool {
		v := p.snapshot("")
		quiet, needed := min(v.quietFor(), time.Since(sent)), settleWaiting
		if v.printed == before {
			needed = settleSilent
		}
		next.at = time.Now().Add(max(needed-quiet, settleWaiting/2))
		if v.ended() || quiet >= settleWorking || time.Since(sent) >= settleTimeout {
			return true
		}
		return quiet >= needed && p.seemsIdle(ctx, &v, quiet)
	})
}

func (p *pane) seemsIdle(ctx context.Context, v *snapshot, quiet time.Duration) bool {
	switch fg, _ := p.foreground(); fg.Input {
	case ttyprobe.Busy:
		return false
	case ttyprobe.Unknown:
		newPrompt := v.shell.Phase == shell.Ready && v.shell.ReadyAt > v.typed.offset
		return newPrompt || quiet >= prompt.QuietUnknown
	default:
		return p.syncByProc(ctx, fg, v)
	}
}
