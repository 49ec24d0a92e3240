package attach

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// status keeps a sandbox's status lines up to date. Several relays may run
// at once; they agree, because each derives the lines from shared state.
type status struct {
	tmux    *tmuxsvc.Server
	sandbox *Sandbox
	history history

	linesEnabled bool
	noticeRows   int
	shown        map[tmuxsvc.PaneID]tmuxsvc.Banner
}

// show sets only the options that have changed, because tmux redraws every
// client for each option that is set.
func (s *status) show(ctx context.Context, now snapshot) (err error) {
	defer func() {
		if err != nil {
			s.shown, s.linesEnabled = nil, false // some options may have been set
		}
	}()
	if err := s.tmux.PinSizes(ctx); err != nil && !errors.Is(err, tmuxsvc.ErrNotFound) {
		return err
	}
	if err := s.history.update(ctx, s.tmux, s.sandbox.Commands); err != nil {
		return err
	}
	shown, rows := map[tmuxsvc.PaneID]tmuxsvc.Banner{}, 0
	for _, pane := range now.panes {
		if _, done := shown[pane.ID]; done {
			continue // its window is in several sessions
		}
		banner := s.banner(now, pane)
		if !reflect.DeepEqual(banner, s.shown[pane.ID]) {
			if err := s.tmux.SetBanner(ctx, pane.ID, banner); err != nil && !errors.Is(err, tmuxsvc.ErrNotFound) {
				return err
			}
		}
		shown[pane.ID], rows = banner, max(rows, len(banner.Notice))
	}
	s.shown = shown
	if !s.linesEnabled || rows != s.noticeRows {
		if err := s.tmux.EnableStatusLines(ctx, rows); err != nil {
			return err
		}
		s.linesEnabled, s.noticeRows = true, rows
	}
	return nil
}

// line builds a status line.
type line []tmuxsvc.Span

func (l line) add(style tmuxsvc.Style, format string, args ...any) line {
	return append(l, tmuxsvc.Span{Style: style, Text: fmt.Sprintf(format, args...)})
}

func (l line) hint(key, action string) line {
	return l.add(tmuxsvc.Strong, "  %s", key).add(tmuxsvc.Faint, " %s", action)
}

func (s *status) banner(now snapshot, pane tmuxsvc.Pane) tmuxsvc.Banner {
	var keys line
	_, held := now.holds.On(pane)
	switch asking, asked := now.firstRequest(); {
	case held:
		keys = keys.add(tmuxsvc.Alert, " YOUR TURN ").hint(holdKeyName, "hand back")
	case asked:
		keys = keys.add(tmuxsvc.Label, " AGENT'S TURN ").hint(holdKeyName, "go to "+asking.ID.String())
	default:
		keys = keys.add(tmuxsvc.Label, " AGENT'S TURN ").hint(holdKeyName, "take over")
	}
	keys = keys.hint("Ctrl-b d", "detach")
	watching := line{}.add(tmuxsvc.Label, " READ-ONLY ").hint("Ctrl-b d", "detach").hint("wheel", "scroll")
	if len(now.panes) > 1 {
		keys = keys.hint("Ctrl-b w", fmt.Sprintf("%d panes", len(now.panes)))
	}
	if _, several := now.pane(func(p tmuxsvc.Pane) bool { return p.Session != pane.Session }); several {
		watching = watching.hint("Tab", "next session")
	}
	return tmuxsvc.Banner{
		Notice: wrap(request(now, pane), now.narrowest()-2),
		State:  s.state(pane), Keys: keys.hint("wheel", "scroll"), ReadOnlyKeys: watching,
	}
}

// state ends with the command, so that a narrow window truncates that first.
func (s *status) state(pane tmuxsvc.Pane) line {
	const separator = " │ "
	l := line{}.add(tmuxsvc.Strong, " %s", shorten(s.sandbox.Name, 24)).add(tmuxsvc.Plain, " %s", s.sandbox.Tier).
		add(tmuxsvc.Faint, separator).add(tmuxsvc.Plain, "%s %s", shorten(pane.SessionName, 16), pane.ID)
	running, last := s.history.of(pane.ID)
	switch {
	case last.ID == "":
	case last.ExitCode == nil:
		l = l.add(tmuxsvc.Faint, separator).add(tmuxsvc.Bad, "%s", last.Status)
	case *last.ExitCode == 0:
		l = l.add(tmuxsvc.Faint, separator).add(tmuxsvc.Good, "exit 0")
	default:
		l = l.add(tmuxsvc.Faint, separator).add(tmuxsvc.Bad, "exit %d", *last.ExitCode)
	}
	const maxCommand = 200
	if running.ID != "" {
		return l.add(tmuxsvc.Faint, separator+"running ").add(tmuxsvc.Strong, "%s", shorten(running.Text, maxCommand))
	} else if last.Status == tracking.Completed {
		return l.add(tmuxsvc.Faint, " %s", shorten(last.Text, maxCommand))
	}
	return l
}

// request returns the agent's request to show in a pane, if there is one.
func request(now snapshot, pane tmuxsvc.Pane) string {
	if h, _ := now.holds.On(pane); h.Message != "" {
		return "The agent asks: " + oneLine(h.Message)
	}
	if other, asked := now.firstRequest(); asked {
		h, _ := now.holds.On(other)
		return fmt.Sprintf("The agent asks, in pane %s: %s", other.ID, oneLine(h.Message))
	}
	return ""
}

// summary is the message that replaces the status lines on the user's own tmux.
func summary(now snapshot, pane tmuxsvc.Pane, readOnly bool) string {
	keys := holdKeyName + " takes the pane."
	if _, held := now.holds.On(pane); readOnly {
		keys = "Read-only: Ctrl-b d detaches."
	} else if held {
		keys = "Your turn: " + holdKeyName + " hands the pane back."
	}
	return strings.TrimSpace(keys + " " + request(now, pane))
}

// narrowest is the width that everyone attached can see.
func (snap snapshot) narrowest() int {
	if len(snap.viewers) == 0 {
		return 80
	}
	width := snap.viewers[0].Width
	for _, v := range snap.viewers {
		width = min(width, v.Width)
	}
	return width
}

func wrap(text string, width int) []string {
	if text == "" {
		return nil
	}
	const more = "… (detach to read it all)"
	width = max(width, len(more))
	rows := strings.Split(ansi.Wrap(text, width, ""), "\n")
	if last := tmuxsvc.MaxNoticeRows - 1; len(rows) > last+1 {
		rows = append(rows[:last], ansi.Truncate(rows[last], width-ansi.StringWidth(more), "")+more)
	}
	return rows
}

func shorten(text string, width int) string {
	const enough = 4 << 10 // a command can be a megabyte
	return ansi.Truncate(oneLine(text[:min(len(text), enough)]), width, "…")
}

// oneLine replaces line breaks and control characters by spaces.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool {
		return r == ' ' || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}
