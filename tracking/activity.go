package tracking

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// attention is how sure we are that the foreground waits for the terminal.
type attention int

const (
	_ attention = iota // at work
	// unsettled has to stay quiet for longer before anything can be said.
	unsettled
	// listening watches the terminal but shows no prompt, as ssh does.
	listening
	asking
	reading
)

// How long a pane must be quiet for each kind of evidence to count.
const (
	quietReading = 5 * time.Millisecond
	quietPolling = 100 * time.Millisecond
	quietUnknown = 200 * time.Millisecond
	// recheckEvery is how often a waiting call asks tmux whether the pane lives.
	recheckEvery = time.Second
)

// promptID tells one prompt from the next.
type promptID struct {
	printed int64
	inputs  int
}

// activity is what a pane's foreground is doing.
type activity struct {
	program   string
	attention attention
	prompt    promptKind
	id        promptID

	fg ttyprobe.Foreground
	at time.Time
	// settlesIn is how much longer an unsettled pane has to stay quiet.
	settlesIn time.Duration
}

func (p *pane) procDir() string {
	if p.site.apart {
		return ""
	}
	return p.server.cfg.ProcDir
}

// foreground looks at the pane's processes, as far as they can be seen.
func (p *pane) foreground() (ttyprobe.Foreground, error) {
	if p.procDir() == "" {
		return ttyprobe.Foreground{Input: ttyprobe.Unknown}, nil
	}
	fg, err := ttyprobe.Probe(p.procDir(), p.known().PID)
	if err != nil {
		fg.Input = ttyprobe.Unknown
	}
	return fg, err
}

// activity samples the pane. It also notices a pane that ended without a word.
func (p *pane) activity(ctx context.Context) activity {
	p.mu.Lock()
	last, stale := p.lastLook, time.Since(p.checkedAt) > recheckEvery
	p.mu.Unlock()
	if stale {
		p.verify(ctx)
	}
	fg, err := p.foreground()
	if errors.Is(err, fs.ErrNotExist) && !stale {
		p.verify(ctx)
	}
	v := p.look("")
	a := activity{program: programName(fg.Argv), id: v.promptID(), fg: fg, at: time.Now()}
	switch {
	case fg.Input == ttyprobe.Busy || v.ended():
		return a
	case a.id == last.id && sameWait(fg, last.fg) && a.at.Sub(last.at) < recheckEvery:
		return last
	case v.quietFor() < a.quietNeeded() || !p.drain(ctx, fg, &v):
		a.attention, a.settlesIn = unsettled, a.quietNeeded()-v.quietFor()
		return a
	}
	screen, err := p.server.tmux.Capture(ctx, p.id.Target(), tmuxsvc.CaptureOptions{})
	if again := p.look(""); err != nil || again.promptID() != a.id {
		a.attention = unsettled
		return a
	}
	a.judge(&screen)
	a.prompt = p.promptKind(&a, &screen)
	if guessed := fg.Input == ttyprobe.Unknown && (a.attention >= asking || a.prompt != notAShell); guessed && !p.drainFar(ctx, &v) {
		a.attention, a.prompt = unsettled, notAShell
		return a
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastLook = a
	return a
}

func (v *view) promptID() promptID { return promptID{v.printed, v.typed.count} }

func (v *view) quietFor() time.Duration { return min(time.Since(v.printedAt), time.Since(v.typed.at)) }

func sameWait(a, b ttyprobe.Foreground) bool {
	return a.PID == b.PID && a.Input == b.Input && a.Raw == b.Raw
}

func (a *activity) quietNeeded() time.Duration {
	_, isShell := shellFamilies[a.program]
	switch {
	case a.fg.Input == ttyprobe.Unknown:
		return quietUnknown
	case a.fg.Input == ttyprobe.Reading, isShell && a.fg.Raw:
		return quietReading
	}
	return quietPolling
}

// judge weighs the evidence of a pane that has gone quiet.
func (a *activity) judge(screen *tmuxsvc.Screen) {
	if a.program == "" {
		a.program = programName([]string{screen.Pane.Command})
	}
	line := caretLine(screen)
	switch {
	case a.fg.Input == ttyprobe.Reading:
		a.attention = reading
	case screen.Pane.AlternateScreen:
		a.attention = asking
	case a.fg.Input == ttyprobe.Unknown:
		if looksLikeQuestion(line) {
			a.attention = asking
		}
	case line != "":
		a.attention = asking
	default:
		a.attention = listening
	}
}

// caretLine is the text of the caret's row, with no space at its end.
func caretLine(screen *tmuxsvc.Screen) string {
	rows := strings.Split(screen.Text, "\n")
	if screen.CaretY < 0 || screen.CaretY >= len(rows) {
		return ""
	}
	return strings.TrimRight(rows[screen.CaretY], " ")
}

func programName(argv []string) string {
	if len(argv) == 0 {
		return ""
	}
	name := strings.TrimPrefix(path.Base(argv[0]), "-")
	if name == "busybox" && len(argv) > 1 {
		return argv[1]
	}
	return name
}

// atPrompt reports whether the markers alone show a shell ready for a command.
func (p *pane) atPrompt(v *view) bool {
	return v.shell.phase == ready && !v.ended() && p.stillEditing(v)
}

// awaitPrompt gives a shell that is between a command and its next prompt a
// moment to get there.
func (p *pane) awaitPrompt(ctx context.Context, v view) view {
	const slowPrompt = 250 * time.Millisecond
	arrived := func(v *view) bool { return v.shell.token == "" || v.shell.phase != prompting || v.ended() }
	if !arrived(&v) {
		v, _ = p.await(ctx, "", slowPrompt, arrived)
	}
	return v
}

// stillEditing reports whether nothing was entered at the shell's last prompt.
// A POSIX shell cannot say when a person starts something, but Enter shows.
func (p *pane) stillEditing(v *view) bool {
	sh := &v.shell
	if sh.family != posix {
		return true
	}
	entered := v.printed-sh.readyAt > longestPrompt
	if !entered {
		_, err := p.spool.copyRange(sh.readyAt, v.printed, func(data []byte, _ int64) error {
			entered = entered || bytes.IndexByte(data, '\n') >= 0
			return nil
		})
		entered = entered || err != nil
	}
	return !entered
}

// pace spaces out samples: quickly at first, when most prompts appear, and then
// just often enough to report one in time.
type pace struct {
	timer *time.Timer
	pause time.Duration
}

const (
	firstPause = 10 * time.Millisecond
	lastPause  = 200 * time.Millisecond
)

func newPace() *pace { return &pace{time.NewTimer(firstPause), firstPause} }

// next sets the time of the sample after a, at most longest from now.
func (p *pace) next(a activity, longest time.Duration) {
	p.pause = min(2*p.pause, longest)
	if a.attention == unsettled {
		p.timer.Reset(min(p.pause, max(a.settlesIn, 2*firstPause)))
	} else {
		p.timer.Reset(p.pause)
	}
}
