package tracking

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/ttyprobe"
)

const (
	// A pane's process is at first tmux's own fork, which is given forkLimit to go
	// on. A wrapper such as env or sh -c may follow, and is given wrapperLimit.
	forkLimit    = 10 * time.Second
	wrapperLimit = time.Second
	birthPause   = 5 * time.Millisecond
)

// awaitProgram lets a pane that was only just made become what it is meant to
// be, so that it is not judged by what leads up to that.
func (p *pane) awaitProgram(ctx context.Context) {
	settled := func(v *view) bool { return v.starting || v.shell.token != "" || v.ended() }
	if v := p.look(""); settled(&v) {
		return
	}
	for pause := birthPause; ctx.Err() == nil && time.Since(p.firstSeen) < p.patience(); pause = min(2*pause, lastPause) {
		if _, ok := p.await(ctx, "", pause, settled); ok {
			return
		}
		p.verify(ctx)
	}
}

// patience is how long the pane's present process may take to give way to another.
func (p *pane) patience() time.Duration {
	info := p.known()
	fg, _ := p.foreground()
	program, waits := cmp.Or(programName(fg.Argv), info.Command), fg.Input >= ttyprobe.Polling
	switch {
	case info.AlternateScreen, IsShell(program) && !runsScript(fg.Argv), waits && !IsShell(program):
		return 0
	case fg.Leader != 0 && fg.Leader != info.PID:
		return 0 // only a shell runs jobs
	case program == "tmux", strings.HasPrefix(program, "tmux:"):
		return forkLimit
	}
	return wrapperLimit
}
