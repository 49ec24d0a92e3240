package tracking

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Expectation is something to wait for in a pane's output.
type Expectation struct {
	// Pattern is looked for in what was printed since the last input, less that
	// input's echo. A match may span up to 16 KB.
	Pattern *regexp.Regexp
	// Idle is met by that much quiet. With a Pattern too, either will do.
	Idle time.Duration
	// FromNow ignores what was printed before the call.
	FromNow bool
	Timeout time.Duration
}

// Sighting is how a wait for an [Expectation] ended.
type Sighting struct {
	Matched bool
	// Match is the text that the pattern matched.
	Match string
	// Text is what surrounds it or, with no match, the last that was printed.
	Text string
}

const (
	matchWindow  = 16 << 10
	matchContext = 1 << 10
)

// Expect waits for e. info is what tmux just said of the pane.
func (s *Server) Expect(ctx context.Context, info tmuxsvc.Pane, e Expectation) (Sighting, error) {
	p, v, err := s.open(ctx, info)
	if err != nil {
		return Sighting{}, err
	}
	defer p.hold()()
	began, entry := time.Now(), v
	timeout := time.NewTimer(e.Timeout)
	defer timeout.Stop()
	recheck := time.NewTicker(recheckEvery)
	defer recheck.Stop()
	var w *window
	for expired := false; ; v = p.look("") {
		if from, echo := e.origin(&entry, &v); w == nil || w.from != from {
			w = newWindow(from, echo, info)
		}
		seen, err := w.search(p, v.scanned, e.Pattern)
		idleIn := e.Idle - min(time.Since(began), time.Since(v.printedAt))
		var again <-chan time.Time
		if e.Idle > 0 {
			again = time.After(idleIn)
		}
		if seen.Matched && p.enteringLine(ctx, &v, seen.Text) {
			seen, again = Sighting{Text: seen.Text}, time.After(settleWaiting)
		}
		switch {
		case seen.Matched:
			p.noteMatch(e.Pattern, w.at)
			return seen, nil
		case e.Idle > 0 && idleIn <= 0:
			seen.Matched = true
			return seen, nil
		case err != nil || expired:
			return seen, err
		case v.ended():
			return seen, fmt.Errorf("the wait on pane %s is over: %s", p.id, p.whyEnded(ctx, &v))
		}
		select {
		case <-v.grown:
		case <-again:
		case <-recheck.C:
			p.verify(ctx)
		case <-timeout.C:
			expired = true
		case <-ctx.Done():
			return seen, context.Cause(ctx)
		}
	}
}

// origin is where to start looking, and the lines that will be echoed there.
// entry is the pane as the wait began, and now as it is.
func (e *Expectation) origin(entry, now *view) (from int64, echo []string) {
	typed := entry.typed
	if now.typed.count == typed.count {
		typed = now.typed
	}
	echo = strings.FieldsFunc(typed.text, func(r rune) bool { return r == '\n' || r == '\r' })
	from = typed.offset
	switch {
	case typed.count == 0 && entry.shell.phase == running:
		from = entry.lastStart
	case typed.count == 0 && entry.shell.token != "":
		from = entry.scanned
	case typed.atPrompt && typed.start != 0:
		from, echo = typed.start, echo[min(1, len(echo)):]
	case typed.tracked:
		from = now.scanned // it has yet to start
	case typed.ahead && now.shell.readyAt > typed.offset:
		echo = append(echo, echo...) // by the terminal, then by the line editor
	}
	if e.Pattern != nil && e.Pattern.String() == typed.matched && typed.matchedAt > from {
		from, echo = typed.matchedAt, nil
	}
	if e.FromNow && entry.scanned > from {
		from = entry.scanned
		if entry.printed > typed.offset {
			echo = nil
		}
	}
	return from, echo
}

// enteringLine reports whether a shell is still at work on a line that was entered
// at its prompt. What it has drawn meanwhile, suggestions too, need not look like an
// echo. A line that starts no command leaves it waiting for input again.
func (p *pane) enteringLine(ctx context.Context, v *view, drawn string) bool {
	typed, sh := &v.typed, &v.shell
	switch {
	case !typed.atPrompt, typed.start != 0, !strings.ContainsAny(typed.text, "\r\n"), v.ended():
		return false
	case sh.n > typed.prompt, sh.phase == continuing && sh.readyAt > typed.offset:
		return false
	case sh.family == fish && !strings.Contains(drawn, "fish: "):
		return true // it keeps an unfinished entry in the editor, and only an error is news
	}
	quiet := v.quietFor()
	return quiet < quietPolling || !p.seemsIdle(ctx, v, quiet)
}

func (p *pane) noteMatch(pattern *regexp.Regexp, offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.typed.matched, p.typed.matchedAt = pattern.String(), offset
}

// window is the latest text of a pane, from some offset on.
type window struct {
	from, at int64
	echo     []string
	settled  bytes.Buffer
	cleaner  *termtext.Cleaner
	// partial may be the start of a marker, and muted is set while a line editor
	// shows a tracked command.
	partial []byte
	muted   bool
}

func newWindow(from int64, echo []string, info tmuxsvc.Pane) *window {
	w := &window{from: from, at: from, echo: echo}
	w.cleaner = termtext.NewCleaner(&w.settled, info.Width, info.Height)
	return w
}

// search reads the spool up to end, and stops at the first match.
func (w *window) search(p *pane, end int64, pattern *regexp.Regexp) (seen Sighting, err error) {
	for {
		const step = 256 << 10
		w.at, err = p.spool.copyRange(w.at, min(end, w.at+step), func(data []byte, _ int64) error {
			w.take(data, p.prefix)
			return nil
		})
		text := withoutWrappers(withoutEcho(string(w.cleaner.Pending(bytes.Clone(w.settled.Bytes()))), w.echo))
		if seen = sight(text, pattern); seen.Matched {
			return seen, nil
		}
		if w.settled.Len() > 2*matchWindow {
			kept := wholeLines(termtext.Tail(withoutEcho(w.settled.String(), w.echo), matchWindow))
			w.settled.Reset()
			w.settled.WriteString(kept)
			w.echo = nil
		}
		if err != nil || w.at >= end {
			return seen, err
		}
	}
}

// take cleans the next piece of the spool, less the echo of tracked commands.
func (w *window) take(data, prefix []byte) {
	data = append(w.partial, data...)
	taken := 0
	clean := func(end int) {
		if !w.muted {
			_, _ = w.cleaner.Write(data[taken:end]) // a bytes.Buffer cannot fail
		}
	}
	settled := scanMarkers(data, prefix, 0, func(m marker) {
		clean(int(m.start))
		taken = int(m.end)
		// bash draws its prompt again, with the marker in it.
		w.muted = m.kind == markAccept || w.muted && (m.kind == markReady || m.kind == markSync)
	})
	clean(settled)
	w.partial = data[:copy(data, data[settled:])]
}

// withoutWrappers drops the lines that echo a typed command.
func withoutWrappers(text string) string {
	if !strings.Contains(text, "__tm") {
		return text
	}
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "__tm ") && !strings.Contains(line, "__tm_more") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func sight(text string, pattern *regexp.Regexp) Sighting {
	if pattern != nil && text != "" {
		if at := pattern.FindStringIndex(text); at != nil {
			before, match := termtext.Tail(text[:at[0]], matchContext), termtext.Head(text[at[0]:at[1]], matchWindow)
			if len(before) < at[0] {
				before = wholeLines(before)
			}
			return Sighting{Matched: true, Match: match, Text: before + match + termtext.Head(text[at[1]:], matchContext)}
		}
	}
	if len(text) > 2*matchContext {
		text = wholeLines(termtext.Tail(text, 2*matchContext))
	}
	return Sighting{Text: text}
}

// wholeLines drops the part of a line that text starts with, if more follows.
func wholeLines(text string) string {
	if _, rest, _ := strings.Cut(text, "\n"); rest != "" {
		return rest
	}
	return text
}

// withoutEcho removes each typed line from the first line of text that ends in
// it, and a half-echoed one from the end.
func withoutEcho(text string, echo []string) string {
	at := 0
	for _, line := range echo {
		line = strings.TrimRight(line, " ")
		i := echoIndex(text[at:], line)
		if i < 0 {
			for n := min(len(line), len(text)-at); n > 0; n-- {
				if strings.HasSuffix(text, line[:n]) {
					return text[:len(text)-n]
				}
			}
			continue
		}
		at += i
		text = text[:at] + text[at+len(line):]
	}
	return text
}

// echoIndex finds line where only blanks follow it on its line.
func echoIndex(text, line string) int {
	for at := 0; line != ""; at++ {
		i := strings.Index(text[at:], line)
		if i < 0 {
			break
		}
		at += i
		if rest := strings.TrimLeft(text[at+len(line):], " "); rest == "" || rest[0] == '\n' {
			return at
		}
	}
	return -1
}
