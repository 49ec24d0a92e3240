package core

import (
	"context"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// lineMeter measures the lines of some input, as a terminal in canonical mode collects them.
type lineMeter struct {
	// open is the length of the line that has not ended.
	open, longest int
	// longestLater counts only lines that a line editor may leave to another
	// program: those after the first, outside a bracketed paste.
	longestLater     int
	later, bracketed bool
}

func (m *lineMeter) Write(p []byte) (int, error) {
	for _, c := range p {
		switch c {
		case '\r', '\n':
			m.open, m.later = 0, m.later || !m.bracketed
		case '\x03', '\x04', '\x15', '\x1a': // Ctrl-C, Ctrl-D, Ctrl-U and Ctrl-Z empty the line
			m.open = 0
		default:
			m.open++
			m.longest = max(m.longest, m.open)
			if m.later {
				m.longestLater = max(m.longestLater, m.open)
			}
		}
	}
	return len(p), nil
}

// keyText is the character that a key sends. An escape sequence counts as one.
func keyText(key string) string {
	key = strings.ToLower(key)
	if key == "enter" {
		return "\r"
	}
	for _, control := range []string{"c-", "^"} {
		if letter, ok := strings.CutPrefix(key, control); ok && len(letter) == 1 {
			return string(letter[0] & 0x1f)
		}
	}
	return " "
}

// unendedLine is input that this process has sent to a pane's program, with no line end after it.
type unendedLine struct {
	program string
	bytes   int
}

// checkLineLength refuses input with a line that the kernel would cut short.
func (t resolvedTarget) checkLineLength(ctx context.Context, strokes []tmuxsvc.Stroke) error {
	var meter lineMeter
	earlier := t.server.panes.get(t.pane).unended
	if earlier.program == t.pane.Command {
		meter.open = earlier.bytes
	}
	for _, stroke := range strokes {
		meter.bracketed = stroke.Bracket
		switch stroke.Kind {
		case tmuxsvc.PastedBuffer:
			if err := t.tmux.ReadBuffer(ctx, stroke.Text, &meter); err != nil {
				return err
			}
		case tmuxsvc.Pressed:
			_, _ = meter.Write([]byte(keyText(stroke.Text)))
		default:
			_, _ = meter.Write([]byte(stroke.Text))
		}
	}
	if meter.longest > tmuxsvc.MinMaxLine {
		if err := t.checkTerminals(ctx, &meter); err != nil {
			return err
		}
	}
	var unended unendedLine
	if meter.open > 0 {
		unended = unendedLine{t.pane.Command, meter.open}
	}
	t.server.panes.update(t.pane, func(state *paneState) { state.unended = unended })
	return nil
}

// checkTerminals compares a long line with the terminals of the pane and of those synchronized with it.
func (t resolvedTarget) checkTerminals(ctx context.Context, meter *lineMeter) error {
	panes, err := t.tmux.PaneDetails(ctx)
	if err != nil {
		return err
	}
	collected := false
	for _, pane := range panes {
		synchronized := pane.Synchronized && pane.Window == t.pane.Window && !pane.Dead
		if pane.ID != t.pane.ID && !synchronized {
			continue
		}
		terminal, err := t.tmux.Terminal(ctx, pane.TTY)
		isLineEditor := terminal.Signals && !pane.AlternateScreen
		switch {
		case err != nil:
			return fmt.Errorf("nothing was typed: cannot tell whether pane %s takes a line of %d bytes: %w", pane.ID, meter.longest, err)
		case terminal.Canonical && meter.longest > terminal.MaxLine:
			return fmt.Errorf("nothing was typed: the line would be %d bytes, and the terminal of pane %s drops all past %d while %s reads whole lines; "+
				"send shorter lines, or put the text in a file", meter.longest, pane.ID, terminal.MaxLine, pane.Command)
		case isLineEditor && meter.longestLater > terminal.MaxLine:
			return fmt.Errorf("nothing was typed: a line of %d bytes follows another, which may start a program that gets only %d of them; "+
				"send the long line in a call of its own, or as a paste", meter.longestLater, terminal.MaxLine)
		}
		collected = collected || terminal.Canonical
	}
	if !collected {
		meter.open = 0 // the program takes each byte as it comes
	}
	return nil
}
