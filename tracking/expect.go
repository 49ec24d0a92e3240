package tracking

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
)

// Expectation is something to wait for in a pane's output.
type Expectation struct {
	// Pattern is looked for in what was printed since the last input, less that
	// input's echo. A match may span up to 16 KB.
	Pattern *regexp.Regexp
	// Idle ends the wait after this long without output. If Pattern is set too, either one ends it.
	Idle time.Duration
	// FromNow ignores what was printed before the call.
	FromNow bool
	Timeout time.Duration
}

// ExpectResult is how a wait for an [Expectation] ended.
type ExpectResult struct {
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

// Expect waits for e. info is the pane's current state, from tmux.
func (s *Server) Expect(ctx context.Context, info tmuxsvc.Pane, e Expectation) (seen ExpectResult, err error) {
	p, entry, err := s.open(ctx, info)
	if err != nil {
		return ExpectResult{}, err
	}
	defer p.hold()()
	asking, cancel := askingContext(ctx, e.Timeout)
	defer cancel()
	began := time.Now()
	deadline, recheck := began.Add(e.Timeout), began.Add(recheckEvery)
	var w *window
	waitErr := waitFor(ctx, func(next *wakeup) bool {
		if passed(recheck) {
			p.verify(asking)
			recheck = time.Now().Add(recheckEvery)
		}
		expired, v := passed(deadline), p.snapshot("")
		next.output, next.at = v.changed, deadline
		next.by(recheck)
		if from, echo := e.origin(&entry, &v); w == nil || w.from != from {
			w = newWindow(from, echo, info)
		}
		seen, err = w.search(p, v.scanned, e.Pattern)
		if seen.Matched && p.enteringLine(asking, &v, seen.Text) {
			seen = ExpectResult{Text: seen.Text}
			next.by(time.Now().Add(settleWaiting))
		}
		idleIn := e.Idle - min(time.Since(began), time.Since(v.printedAt))
		switch {
		case seen.Matched:
			p.noteMatch(e.Pattern, w.at)
		case e.Idle > 0 && idleIn <= 0:
			seen.Matched = true
		case err != nil || expired:
		case v.ended():
			err = fmt.Errorf("the wait on pane %s is over: %w", p.id, p.whyEnded(asking, &v))
		default:
			if e.Idle > 0 {
				next.by(time.Now().Add(idleIn))
			}
			return false
		}
		return true
	})
	return seen, cmp.Or(waitErr, err)
}

// origin returns the spool offset at which to start searching, and the typed lines whose echo
// to ignore. entry is the pane's state when the wait began, and now its current state.
func (e *Expectation) origin(entry, now *snapshot) (from int64, echo []string) {
	typed := entry.typed
	if now.typed.count == typed.count {
		typed = now.typed
	}
	echo = strings.FieldsFunc(typed.text, func(r rune) bool { return r == '\n' || r == '\r' })
	from = typed.offset
	switch {
	case typed.count == 0 && entry.shell.Phase == shell.Running:
		from = entry.LastStart
	case typed.count == 0 && entry.shell.Hooked():
		from = entry.scanned
	case typed.atPrompt && typed.start != 0:
		from, echo = typed.start, echo[min(1, len(echo)):]
	case typed.tracked:
		from = now.scanned // it has not started yet
	case typed.ahead && now.shell.ReadyAt > typed.offset:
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
// at its prompt. What it draws meanwhile, such as suggestions, need not look like an
// echo. A line that starts no command leaves it waiting for input again.
func (p *pane) enteringLine(ctx context.Context, v *snapshot, drawn string) bool {
	typed, sh := &v.typed, &v.shell
	switch {
	case !typed.atPrompt, typed.start != 0, !strings.ContainsAny(typed.text, "\r\n"), v.ended():
		return false
	case sh.N > typed.prompt, sh.Phase == shell.Continuing && sh.ReadyAt > typed.offset:
		return false
	case sh.Family == shell.Fish && !strings.Contains(drawn, "fish: "):
		return true // it keeps an unfinished entry in the editor, so only an error counts as output
	}
	quiet := v.quietFor()
	return quiet < prompt.QuietPolling || !p.seemsIdle(ctx, v, quiet)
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
func (w *window) search(p *pane, end int64, pattern *regexp.Regexp) (seen ExpectResult, err error) {
	for {
		const step = 256 << 10
		w.at, err = p.spool.Read(w.at, min(end, w.at+step), func(data []byte, _ int64) { w.take(data, string(p.key)) })
		text := withoutWrappers(withoutEcho(string(w.cleaner.Pending(bytes.Clone(w.settled.Bytes()))), w.echo))
		seen = findMatch(text, pattern)
		if seen.Matched {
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

// take converts the next piece of the spool to plain text, omitting the echo of tracked commands.
func (w *window) take(data []byte, key string) {
	data = append(w.partial, data...)
	taken := 0
	clean := func(end int) {
		if !w.muted {
			_, _ = w.cleaner.Write(data[taken:end]) // a bytes.Buffer cannot fail
		}
	}
	settled := shell.Scan(data, key, 0, func(m shell.Marker) {
		clean(int(m.Start))
		taken = int(m.End)
		// bash draws its prompt again, with the marker in it.
		if m.Kind != shell.MarkReady && m.Kind != shell.MarkSync {
			w.muted = m.Kind == shell.MarkAccept
		}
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
		if !shell.IsWrapper(line) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func findMatch(text string, pattern *regexp.Regexp) ExpectResult {
	if pattern != nil && text != "" {
		if at := pattern.FindStringIndex(text); at != nil {
			before, match := termtext.Tail(text[:at[0]], matchContext), termtext.Head(text[at[0]:at[1]], matchWindow)
			if len(before) < at[0] {
				before = wholeLines(before)
			}
			return ExpectResult{Matched: true, Match: match, Text: before + match + termtext.Head(text[at[1]:], matchContext)}
		}
	}
	if len(text) > 2*matchContext {
		text = wholeLines(termtext.Tail(text, 2*matchContext))
	}
	return ExpectResult{Text: text}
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
