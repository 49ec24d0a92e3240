package review

import (
	"fmt"
	"html/template"
	"image/color"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termstyle"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

// span is a run of text that is drawn alike. The template escapes Text.
type span struct {
	Text  string
	Style template.CSS
	Class LineKind
}

// colorize gives each line of a command's output the colours that the same line has in
// raw, which is what the terminal got. The text is always the output's own, as the agent
// read it: a line that was redrawn in some other way than from its start stays plain.
func colorize(output string, raw []byte) (spans []span) {
	styled := styledLines(strings.ToValidUTF8(string(raw), "\uFFFD"))
	var run strings.Builder
	var style template.CSS
	endRun := func() {
		if run.Len() > 0 {
			spans = append(spans, span{Text: termtext.Visible(run.String()), Style: style})
			run.Reset()
		}
	}
	for line := range strings.Lines(output) {
		text := strings.TrimSuffix(line, "\n")
		pieces := []span{{Text: text}}
		if same := styled[text]; len(same) > 0 {
			pieces, styled[text] = same[0], same[1:]
		}
		for _, piece := range pieces {
			if piece.Style != style {
				endRun()
			}
			run.WriteString(piece.Text)
			style = piece.Style
		}
		run.WriteString(line[len(text):])
	}
	endRun()
	return spans
}

// styledLines returns the pieces of each line of a terminal's stream, by the line's text and then in order.
func styledLines(raw string) map[string][][]span {
	if raw == "" {
		return nil
	}
	var (
		lines    = map[string][][]span{}
		pieces   []span
		pen      termstyle.Style
		style    template.CSS
		returned bool // the cursor is back at the line's start
		parser   = ansi.GetParser()
	)
	defer ansi.PutParser(parser)
	endLine := func() {
		var text strings.Builder
		for _, piece := range pieces {
			text.WriteString(piece.Text)
		}
		lines[text.String()] = append(lines[text.String()], pieces)
		pieces = nil
	}
	for raw != "" {
		n := strings.IndexFunc(raw, func(r rune) bool { return r < ' ' && r != '\t' })
		if n < 0 {
			n = len(raw)
		}
		switch {
		case n > 0:
			if returned {
				pieces, returned = nil, false
			}
			pieces = append(pieces, span{Text: raw[:n], Style: style})
		case raw[0] == '\n':
			endLine()
		case raw[0] == '\r':
			returned = true
		case raw[0] == ansi.ESC:
			var sequence string
			sequence, n = nextSequence(raw, parser)
			if ansi.HasCsiPrefix(sequence) && parser.Command() == 'm' {
				pen.Apply(parser.Params())
				style = css(pen)
			}
			// Progress lines often go to the first column instead of sending a carriage return.
			returned = returned || sequence == "\x1b[G" || sequence == "\x1b[1G"
		}
		raw = raw[max(n, 1):]
	}
	endLine()
	return lines
}

// nextSequence decodes the escape sequence at the start of raw, and returns its length.
func nextSequence(raw string, parser *ansi.Parser) (sequence string, n int) {
	const maxSequence = 2 << 10
	sequence, _, n, _ = ansi.DecodeSequence(raw[:min(len(raw), maxSequence)], ansi.NormalState, parser)
	return sequence, n
}

var effects = []struct {
	attribute termstyle.Attribute
	css       string
}{
	{termstyle.Bold, "font-weight:700;"},
	{termstyle.Italic, "font-style:italic;"},
	{termstyle.Underline, "text-decoration:underline;"},
	{termstyle.Strikethrough, "text-decoration:line-through;"},
}

// css is made of constants and numbers alone. It never hides text, which a reviewer must see.
func css(style termstyle.Style) template.CSS {
	const minContrast = 0x30
	fg, bg := style.Colors()
	if difference := brightness(fg) - brightness(bg); max(difference, -difference) < minContrast {
		fg = termstyle.DefaultForeground
		if brightness(bg) > 0x80 {
			fg = termstyle.DefaultBackground
		}
	}
	var rules strings.Builder
	if fg != termstyle.DefaultForeground {
		fmt.Fprintf(&rules, "color:#%02x%02x%02x;", fg.R, fg.G, fg.B)
	}
	if bg != termstyle.DefaultBackground {
		fmt.Fprintf(&rules, "background:#%02x%02x%02x;", bg.R, bg.G, bg.B)
	}
	for _, effect := range effects {
		if style.Has(effect.attribute) {
			rules.WriteString(effect.css)
		}
	}
	return template.CSS(rules.String())
}

func brightness(c color.RGBA) int { return int(color.GrayModel.Convert(c).(color.Gray).Y) }
