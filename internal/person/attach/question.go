package attach

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/tmux-mcp/tmux-mcp/internal/person/ask"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

const (
	// typingPause is how long the keyboard must have been quiet before a question interrupts.
	typingPause = 1500 * time.Millisecond
	// armingDelay is how long it must be quiet again before a key answers. A key that was meant for
	// the pane, or a terminal's reply to a query from the sandbox, then cannot.
	armingDelay = 600 * time.Millisecond

	// resetDrawing undoes every mode with which the sandbox could freeze, hide, move or respell what
	// follows: kitty's key codes, synchronized output, the status display, margins, origin and insert
	// mode, character sets, a hyperlink and colours.
	// It then hides the caret and clears the screen.
	resetDrawing = "\x1b[=0;1u\x1b[?2026l\x1b[0$}\x1b[?6;69l\x1b[r\x1b[4l\x1b(B\x0f\x1b]8;;\x1b\\\x1b]110\x1b\\\x1b]111\x1b\\\x1b[m\x1b[?25l\x1b[H\x1b[2J"
	escapeKey    = "\x1b"
)

var choiceKeys = map[ask.Choice]string{ask.Allow: "y", ask.AllowAlways: "a", ask.Deny: "n"}

// questions puts the agent's requests to the person. The relay draws each itself while
// the sandbox's output is held back, and the keys never reach tmux.
type questions struct {
	// inbox is nil if this person cannot answer.
	inbox *ask.Inbox
	relay *relay
	// lastInput is when the terminal last sent anything, and lastTyped when that was more than its own reports.
	lastInput, lastTyped time.Time
	// postponed has, for each question that the person has closed, when the agent had asked it.
	postponed map[sandbox.RequestID]time.Time

	// open is the question on the screen, or nil.
	open *openQuestion
	// arming fires when the open question starts to take keys.
	arming <-chan time.Time
}

type openQuestion struct {
	request sandbox.Request
	// armed says that the keys are shown. fits is false if the window is too small to show what is asked.
	armed, fits bool
	// outcome, if set, is what the person has to read after their answer.
	outcome string
}

// update shows the oldest unanswered question, and closes one that was answered elsewhere.
func (q *questions) update() {
	if q.inbox == nil {
		return
	}
	asked, _ := q.inbox.Asked() // the next update tries again
	if q.open != nil {
		isWaiting := slices.ContainsFunc(asked, func(r sandbox.Request) bool { return r.ID == q.open.request.ID })
		if !isWaiting && q.open.outcome == "" {
			q.close()
		}
		return
	}
	i := slices.IndexFunc(asked, func(r sandbox.Request) bool { return !q.postponed[r.ID].Equal(r.Asked) })
	if i < 0 || time.Since(q.lastTyped) < typingPause {
		return
	}
	q.relay.holdOutput()
	q.open, q.arming = &openQuestion{request: asked[i]}, time.After(armingDelay)
	q.draw()
}

func (q *questions) arm() {
	q.arming = nil
	if q.open != nil && !q.open.armed {
		q.open.armed = true
		q.draw()
	}
}

// take handles one read of the terminal, and reports whether it was for a question.
func (q *questions) take(ctx context.Context, input []byte) bool {
	wasQuiet := time.Since(q.lastInput) >= armingDelay
	if q.lastInput = time.Now(); ansi.Strip(string(input)) != "" {
		q.lastTyped = q.lastInput
	}
	if q.open == nil {
		return false
	}
	// The whole read must be the key: replies to queries, and pastes, contain these letters too.
	key, r := strings.ToLower(string(input)), q.open.request
	switch {
	case !q.open.armed || !wasQuiet:
	case key == escapeKey || q.open.outcome != "":
		q.postponed[r.ID] = r.Asked
		q.close()
	default:
		for _, option := range q.open.options() {
			if key == choiceKeys[option.Choice] {
				q.decide(ctx, option.Choice)
			}
		}
	}
	return true
}

func (q *questions) decide(ctx context.Context, choice ask.Choice) {
	needsRestart, err := q.inbox.Decide(ctx, q.open.request, choice)
	switch {
	case err != nil:
		q.open.outcome = termtext.Printable(err.Error())
	case needsRestart:
		q.open.outcome = "This holds after `tmux-mcp restart`, which ends the sandbox's processes."
	default:
		q.close()
		return
	}
	q.draw()
}

func (q *questions) close() {
	if q.open != nil {
		q.open, q.arming = nil, nil
		q.relay.resumeOutput()
	}
}

func (o *openQuestion) options() []ask.Option {
	options := ask.QuestionOf(o.request).Options
	return slices.DeleteFunc(options, func(option ask.Option) bool { return !o.fits && option.Choice != ask.Deny })
}

func (q *questions) draw() {
	if q.open != nil {
		_, _ = q.relay.out.WriteString(resetDrawing + strings.Join(q.open.layOut(q.relay.size()), "\r\n")) // a closed terminal is noticed on its input
	}
}

// layOut returns the screen's rows, and sets fits. What is asked is shown whole or cannot be
// allowed; the detail and then the agent's reason get the rows that are left.
func (o *openQuestion) layOut(width, height int) []string {
	question := ask.QuestionOf(o.request)
	rowsOf := func(prefix, text string) (rows []string) {
		// One column less, so that no terminal wraps a row by itself.
		for row := range strings.SplitSeq(ansi.Wrap(text, max(1, width-1-len(prefix)), ""), "\n") {
			rows = append(rows, prefix+row)
		}
		return rows
	}
	styled := func(style string, rows []string) []string {
		for i, row := range rows {
			rows[i] = "\x1b[" + style + "m" + row + "\x1b[m"
		}
		return rows
	}
	head := slices.Concat(styled("7", rowsOf("", " tmux-mcp: request "+string(question.ID)+" ")), []string{""},
		styled("1", rowsOf("", question.Title)), rowsOf("", question.Effect))
	const footRows, leastMiddle = 5, 3
	if o.fits = len(head)+leastMiddle+footRows <= height; !o.fits {
		head = rowsOf("", "The agent has a request that does not fit this window. Enlarge it, or run `tmux-mcp requests`.")
	}
	var detail []string
	for _, line := range question.Detail {
		detail = append(detail, rowsOf(ask.DetailPrefix, line)...)
	}
	rows := head
	if room := height - len(head) - footRows; o.fits {
		says := append([]string{""}, rowsOf("  > ", question.ReasonLine())...)
		detail = clip(detail, room-min(len(says), max(2, room/3)), width)
		rows = slices.Concat(head, detail, clip(says, room-len(detail), width))
	}
	switch rows = append(rows, ""); {
	case o.outcome != "":
		return slices.Concat(rows, rowsOf("", o.outcome+" Press a key."))
	case !o.armed:
		return rows
	}
	for _, option := range o.options() {
		rows = append(rows, ansi.Truncate(fmt.Sprintf("\x1b[1m%s\x1b[m    %s", choiceKeys[option.Choice], option.Label), width-1, ""))
	}
	return append(rows, "\x1b[1mEsc\x1b[m  Later")
}

func clip(rows []string, limit, width int) []string {
	if len(rows) <= limit {
		return rows
	}
	return append(rows[:limit-1], ansi.Truncate(fmt.Sprintf("[%d more rows: tmux-mcp requests]", len(rows)-limit+1), width-1, ""))
}
