package tracking

import (
	"context"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
)

// Echo finds out which parts of some input a pane showed as they were typed.
//
// The terminal's own echo flag cannot say. Line editors turn it off and echo by
// themselves, and under ssh the flag that counts is on another machine.
type Echo struct {
	// text returns the pane's latest text, and before is what it returned before the input.
	text   func(context.Context) string
	before string
	// hidden says that a program was reading the terminal with echo off.
	hidden bool
}

// WatchEcho must be called just before input is sent to a pane.
func (s *Server) WatchEcho(ctx context.Context, info tmuxsvc.Pane) Echo {
	var e Echo
	atPrompt := false
	if p := s.cachedPane(info.Tag); p != nil && p.id == info.ID {
		v := p.snapshot("")
		atPrompt = v.shell.Hooked() && v.shell.Phase == shell.Ready
		e.text = func(context.Context) string { return p.textAround(v.scanned, info) }
	} else {
		e.text = func(ctx context.Context) string {
			screen, _ := s.tmux.Capture(ctx, info.ID.Target(), tmuxsvc.CaptureOptions{Start: -200, Join: true, Brief: true})
			return screen.Text
		}
	}
	if s.cfg.ProcDir != "" {
		fg, _ := ttyprobe.Probe(s.cfg.ProcDir, info.PID)
		// Most line editors poll. zsh's reads, as a program that takes a secret key by key does.
		readsKeysUnseen := fg.Input == ttyprobe.Reading && !atPrompt
		e.hidden = fg.ModesKnown && !fg.Echo && (!fg.Raw || readsKeysUnseen)
	}
	e.before = e.text(ctx)
	return e
}

// textAround returns the output near an offset of the spool. It starts early
// enough to hold the prompt, from which a line editor's cursor moves count.
func (p *pane) textAround(offset int64, info tmuxsvc.Pane) string {
	const before, after = 2 << 10, 64 << 10
	var text strings.Builder
	cleaner := termtext.NewCleaner(&text, info.Width, info.Height)
	end := min(p.snapshot("").scanned, offset+after)
	_, _ = p.spool.Read(max(offset-before, 0), end, func(data []byte, _ int64) { _, _ = cleaner.Write(data) })
	_ = cleaner.Flush()
	return text.String()
}

// Shown reports, for each piece of the input, whether the pane has shown it since.
// It waits up to patience for those that it has not.
func (e Echo) Shown(ctx context.Context, pieces []string, patience time.Duration) []bool {
	shown := make([]bool, len(pieces))
	if e.hidden {
		return shown
	}
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause *= 2 {
		text, all := e.text(ctx), true
		for i, piece := range pieces {
			piece = strings.TrimSpace(piece)
			shown[i] = shown[i] || piece == "" || strings.Count(text, piece) > strings.Count(e.before, piece)
			all = all && shown[i]
		}
		if all || ctx.Err() != nil || !time.Now().Before(deadline) {
			return shown
		}
		time.Sleep(min(pause, time.Until(deadline)))
	}
}
