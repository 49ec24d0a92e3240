package tracking

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
)

// recheckEvery is how long a pane's state from tmux, and a sample, are cached.
const recheckEvery = time.Second

// promptID tells one prompt from the next.
type promptID struct {
	printed int64
	inputs  int
}

func (v *snapshot) promptID() promptID { return promptID{v.printed, v.typed.count} }

// sample is what a pane's foreground was doing at one moment.
type sample struct {
	id      promptID
	at      time.Time
	fg      ttyprobe.Foreground
	program string
	waiting prompt.Waiting
	kind    prompt.Kind
	// retryIn, if set, says that the pane must stay quiet for that long before it can be judged.
	retryIn time.Duration
}

// procDir is where the pane's processes can be seen, or "".
func (p *pane) procDir() string {
	if !p.dir.Reachable() {
		return ""
	}
	return p.server.cfg.ProcDir
}

// foreground looks at the pane's processes, as far as they can be seen.
func (p *pane) foreground() (ttyprobe.Foreground, error) {
	if p.procDir() == "" {
		return ttyprobe.Foreground{Input: ttyprobe.Unknown}, nil
	}
	fg, err := ttyprobe.Probe(p.procDir(), p.lastInfo().PID)
	if err != nil {
		fg.Input = ttyprobe.Unknown
	}
	return fg, err
}

// probes remembers when a pane was last found busy. A command's driver and those who wait for it
// sample at about the same moments, and reading a process with many threads slows the command.
type probes struct {
	mu     sync.Mutex
	busy   ttyprobe.Foreground
	busyAt time.Time
}

// foregroundUnlessBusy does not look again at a pane that was busy less than maxAge ago.
func (p *pane) foregroundUnlessBusy(maxAge time.Duration) (ttyprobe.Foreground, error) {
	p.probes.mu.Lock()
	defer p.probes.mu.Unlock()
	if time.Since(p.probes.busyAt) < maxAge {
		return p.probes.busy, nil
	}
	fg, err := p.foreground()
	if fg.Input == ttyprobe.Busy {
		p.probes.busy, p.probes.busyAt = fg, time.Now()
	}
	return fg, err
}

// sample inspects the pane's foreground, and classifies it with package prompt. It also
// detects a pane that has ended and left no marker.
func (p *pane) sample(ctx context.Context) sample { return p.sampleUnlessBusy(ctx, 0) }

func (p *pane) sampleUnlessBusy(ctx context.Context, maxAge time.Duration) sample {
	const soon = 20 * time.Millisecond
	p.mu.Lock()
	last, stale := p.lastSample, time.Since(p.checkedAt) > recheckEvery
	p.mu.Unlock()
	if stale {
		p.verify(ctx)
	}
	fg, err := p.foregroundUnlessBusy(maxAge)
	if errors.Is(err, fs.ErrNotExist) && !stale {
		p.verify(ctx)
	}
	v := p.snapshot("")
	s := sample{id: v.promptID(), at: time.Now(), fg: fg, program: shell.ProgramName(fg.Argv...)}
	unsettled, tooEarly := s, prompt.QuietNeeded(fg)-v.quietFor()
	unsettled.retryIn = max(tooEarly, soon)
	switch {
	case fg.Input == ttyprobe.Busy || v.ended() || p.confirming.Load():
		return s
	case s.id == last.id && sameWait(fg, last.fg) && s.at.Sub(last.at) < recheckEvery:
		return last
	case tooEarly > 0 || !p.syncByProc(ctx, fg, &v):
		return unsettled
	}
	screen, err := p.server.tmux.Capture(ctx, p.id.Target(), tmuxsvc.CaptureOptions{})
	v = p.snapshot(ID(v.shell.Command))
	if err != nil || v.promptID() != s.id {
		return unsettled
	}
	s.program = cmp.Or(s.program, shell.ProgramName(screen.Pane.Command))
	evidence := prompt.Evidence{
		Foreground: fg, Program: s.program, Line: caretLine(&screen), AlternateScreen: screen.Pane.AlternateScreen,
		Shell: v.shell, Span: v.span, Starting: v.starting, LineEntered: p.lineEntered(&v),
	}
	if rec, err := p.server.tracker.record(ID(v.shell.Command)); err == nil {
		evidence.Command, evidence.InterruptedAt = rec.Text, v.typed.interruptedAt
	}
	s.waiting, s.kind = evidence.Waiting(), evidence.Kind()
	atPrompt := s.waiting >= prompt.Asking || s.kind != prompt.NoShell
	if atPrompt && fg.Input == ttyprobe.Unknown && !p.syncByTmux(ctx, &v) {
		return unsettled
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastSample = s
	return s
}

func sameWait(a, b ttyprobe.Foreground) bool {
	return a.PID == b.PID && a.Input == b.Input && a.Raw == b.Raw
}

// caretLine is the text of the caret's row, with no trailing spaces.
func caretLine(screen *tmuxsvc.Screen) string {
	rows := strings.Split(screen.Text, "\n")
	if screen.CaretY < 0 || screen.CaretY >= len(rows) {
		return ""
	}
	return strings.TrimRight(rows[screen.CaretY], " ")
}

// The spool can lag behind the screen and the processes, so that a shell which is back
// at its prompt would pass for its last command waiting for input. A sync marker, printed
// on the same terminal, shows when the spool has caught up.

// syncByProc reports whether the spool holds all that was printed before fg began to
// wait, and fg still waits. If we may not open the terminal, it goes by time.
func (p *pane) syncByProc(ctx context.Context, fg ttyprobe.Foreground, before *snapshot) bool {
	if fg.Input == ttyprobe.Unknown {
		return true // see syncByTmux
	}
	n := time.Now().UnixNano()
	if ttyprobe.Print(p.procDir(), p.lastInfo().PID, shell.SyncMarker(string(p.key), n)) != nil {
		return before.quietFor() >= prompt.QuietUnknown
	}
	v, arrived := p.awaitSync(ctx, n, before)
	again, _ := p.foreground()
	return arrived && v.printed == before.printed && sameWait(fg, again)
}

// syncByTmux is syncByProc for a pane whose processes cannot be seen. It has tmux
// start a process, so it is kept for a screen that is about to be acted on.
func (p *pane) syncByTmux(ctx context.Context, before *snapshot) bool {
	if time.Since(time.Unix(0, before.synced)) < before.quietFor() || before.quietFor() >= drainTimeout {
		return true
	}
	n := time.Now().UnixNano()
	if p.server.tmux.Print(ctx, p.id, shell.SyncMarker(string(p.key), n)) != nil {
		return false
	}
	v, _ := p.awaitSync(ctx, n, before)
	return v.printed == before.printed && ctx.Err() == nil
}

func (p *pane) awaitSync(ctx context.Context, n int64, before *snapshot) (snapshot, bool) {
	return p.await(ctx, drainTimeout, func(v *snapshot) bool { return v.synced >= n || v.printed != before.printed || v.ended() })
}

// Samples come quickly at first, when most prompts appear, and then less and less
// often: for a wait, just often enough to report a prompt in time.
const (
	firstSamplePause = 10 * time.Millisecond
	waitSamplePause  = 200 * time.Millisecond
)

// sampler spaces out the samples of one loop.
type sampler struct {
	due   time.Time
	pause time.Duration
	last  promptID
}

func newSampler() sampler {
	return sampler{due: time.Now().Add(firstSamplePause), pause: firstSamplePause}
}

// hurry shortens the pause if the pane has changed since the last sample.
func (s *sampler) hurry(v *snapshot) {
	if v.promptID() != s.last && s.pause > waitSamplePause {
		s.pause = waitSamplePause / 2
		s.due = time.Now().Add(s.pause)
	}
}

// take samples the pane if that is due, and sets when to look again. The pauses grow to longest.
func (s *sampler) take(ctx context.Context, p *pane, longest time.Duration, next *wakeup) (got sample, taken bool) {
	taken = passed(s.due)
	if taken {
		const sampleTimeout = 5 * time.Second
		ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
		defer cancel()
		got = p.sampleUnlessBusy(ctx, min(s.pause, waitSamplePause)/4)
		s.pause, s.last = min(2*s.pause, longest), got.id
		s.due = time.Now().Add(min(s.pause, cmp.Or(got.retryIn, s.pause)))
	}
	next.by(s.due)
	return got, taken
}
