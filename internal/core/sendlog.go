package core

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

const (
	// echoTimeout is how long a pane may take to show input, for that to be logged.
	echoTimeout = 500 * time.Millisecond
	// maxLoggedInput is how many bytes of one input are logged.
	maxLoggedInput = 4 << 10
	notShown       = "<not echoed>"
)

// watchSend is called just before input is sent. The function that it returns logs
// the input, without the text that the pane did not show: that may be a password.
func (svc Panes) watchSend(ctx context.Context, t resolvedTarget, in Input) (log func()) {
	typed := describeInput(in.Strokes)
	if svc.log == nil || len(typed) == 0 {
		return func() {}
	}
	entry := cmdlog.Entry{Time: time.Now(), Event: cmdlog.Send, Pane: t.pane.ID.String()}
	record := func(shown []bool) {
		entry.Text = typed.format(shown)
		svc.logCall(ctx, t.server.config.Address, entry)
	}
	texts := typed.texts()
	if len(texts) == 0 {
		return func() { record(nil) }
	}
	echo := t.track.WatchEcho(ctx, t.pane)
	return func() {
		if in.Settle { // the pane has had its time
			record(echo.Shown(ctx, texts, 0))
			return
		}
		svc.workers.Go(func() { record(echo.Shown(context.WithoutCancel(ctx), texts, echoTimeout)) })
	}
}

// inputPart is a run of printable text, or else a key's name or a note.
type inputPart struct{ text, name string }

type inputParts []inputPart

// describeInput splits input at each key and control character.
func describeInput(strokes []tmuxsvc.Stroke) (parts inputParts) {
	var run strings.Builder
	endRun := func() {
		if run.Len() > 0 {
			parts = append(parts, inputPart{text: run.String()})
			run.Reset()
		}
	}
	addName := func(name string) {
		endRun()
		parts = append(parts, inputPart{name: name})
	}
	room, leftOut := maxLoggedInput, 0
	for _, stroke := range strokes {
		if stroke.Kind == tmuxsvc.Pressed {
			stroke = asCharacter(stroke)
		}
		kept := termtext.Head(stroke.Text, room)
		room, leftOut = room-len(kept), leftOut+len(stroke.Text)-len(kept)
		switch {
		case kept == "":
		case stroke.Kind == tmuxsvc.PastedBuffer:
			addName("buffer " + kept)
		case stroke.Kind == tmuxsvc.Pressed:
			addName(kept)
		default:
			for _, r := range kept {
				if unicode.IsControl(r) {
					addName(controlName(r))
				} else {
					run.WriteRune(r)
				}
			}
		}
	}
	if leftOut > 0 {
		addName(fmt.Sprintf("%d more bytes", leftOut))
	}
	endRun()
	return parts
}

// asCharacter turns a key that only types a character into text, since a password can be sent key by key.
func asCharacter(key tmuxsvc.Stroke) tmuxsvc.Stroke {
	name := key.Text
	shifted, isShifted := strings.CutPrefix(strings.ToUpper(name), "S-")
	keypad, isKeypad := strings.CutPrefix(strings.ToUpper(name), "KP")
	switch {
	case strings.EqualFold(name, "space"):
		name = " "
	case isShifted:
		name = shifted
	case isKeypad:
		name = keypad
	}
	if utf8.RuneCountInString(name) == 1 {
		return tmuxsvc.Stroke{Text: name}
	}
	return key
}

func controlName(r rune) string {
	switch {
	case r == '\r' || r == '\n':
		return "Enter"
	case r == '\t':
		return "Tab"
	case r == '\x1b':
		return "Escape"
	case r < ' ':
		return "C-" + strings.ToLower(string(r+'@'))
	}
	return fmt.Sprintf("%#x", r)
}

func (parts inputParts) texts() (texts []string) {
	for _, part := range parts {
		if part.text != "" {
			texts = append(texts, part.text)
		}
	}
	return texts
}

// format writes the parts as in "ls<Enter>". shown has an element for each text.
func (parts inputParts) format(shown []bool) string {
	var line strings.Builder
	for _, part := range parts {
		if part.text == "" {
			line.WriteString("<" + part.name + ">")
			continue
		}
		if shown[0] {
			line.WriteString(part.text)
		} else {
			line.WriteString(notShown)
		}
		shown = shown[1:]
	}
	return line.String()
}
