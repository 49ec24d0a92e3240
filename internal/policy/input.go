package policy

import (
	"strings"
	"unicode/utf8"
)

// Stroke is one piece of input for a pane.
type Stroke struct {
	kind strokeKind
	text string
}

type strokeKind int

const (
	typedText strokeKind = iota
	pastedText
	namedKey
)

// Text is literal text or raw bytes, as a keyboard would send them.
func Text(text string) Stroke { return Stroke{typedText, text} }

// Paste is text inside paste brackets, where a tab is only a tab.
func Paste(text string) Stroke { return Stroke{pastedText, text} }

// Key is a key by its tmux name, such as Enter, C-c or q.
func Key(name string) Stroke {
	if strings.EqualFold(name, "Space") {
		return Text(" ")
	}
	if utf8.RuneCountInString(name) == 1 {
		return Text(name)
	}
	return Stroke{namedKey, name}
}

// InputGroup gives the groups that sending the strokes belongs to.
func InputGroup(strokes ...Stroke) Group {
	var group Group
	for _, stroke := range strokes {
		if stroke.kind == namedKey && keyEffect(stroke.text) != unknownEffect {
			group |= SpecialKeys
		} else {
			// tmux types a name that it does not know, and 0x41 or KP1 is a character too.
			group |= Interactive
		}
	}
	return group
}

// effect is what a key does to the line in a shell's line editor.
type effect int

const (
	unknownEffect effect = iota // could be anything, running the line included
	submits
	discards
	erasesCharacter
	erasesLine
	endsInput
	signals
	redraws
	edits // moves the caret, completes or recalls
)

func keyEffect(name string) effect {
	name = strings.ToLower(name)
	switch name {
	case "enter":
		return submits
	case "bspace":
		return erasesCharacter
	case "up", "down", "left", "right", "home", "end", "tab", "btab", "escape", "dc", "delete", "ic", "insert",
		"ppage", "pageup", "pgup", "npage", "pagedown", "pgdn":
		return edits
	}
	for _, prefix := range []string{"c-", "^"} {
		if letter, ok := strings.CutPrefix(name, prefix); ok && len(letter) == 1 && letter[0] >= '[' && letter[0] <= 'z' {
			return controlEffect(letter[0] & 0x1f)
		}
	}
	return unknownEffect
}

func controlEffect(c byte) effect {
	const ctrl = 0x1f
	switch c {
	case '\r', '\n':
		return submits
	case 'c' & ctrl:
		return discards
	case 'h' & ctrl, 0x7f:
		return erasesCharacter
	case 'u' & ctrl:
		return erasesLine
	case 'd' & ctrl:
		return endsInput
	case 'z' & ctrl, '\\' & ctrl:
		return signals
	case 'l' & ctrl:
		return redraws
	case '\t', '[' & ctrl, 'a' & ctrl, 'b' & ctrl, 'e' & ctrl, 'f' & ctrl, 'k' & ctrl, 'n' & ctrl, 'p' & ctrl, 'w' & ctrl:
		return edits
	}
	return unknownEffect
}

// Line is what has been typed into a pane and not yet entered. The core keeps
// one for each pane, and goes back to the zero value, an empty line, when it
// interrupts or respawns the pane.
type Line struct {
	text string
	// unknown says that editing keys have made the line's contents unknown.
	unknown bool
	// afterPaste says that pasted lines may still be in the editor, above this one.
	afterPaste bool
}

// UnknownLine is a line that may hold anything, as after input that was cut short.
func UnknownLine() Line { return Line{unknown: true} }

// CheckRun screens a pane for a command that has passed [Policy.CheckCommand]. It
// would be joined to whatever is on the pane's line, so that must be empty.
func (p *Policy) CheckRun(line Line) error {
	holdsInput := line.unknown || line.text != ""
	if p.FiltersCommands() && holdsInput {
		return reject("a command while the pane's line holds earlier input; send C-c to clear it")
	}
	return nil
}

// Type screens all the input of one call, as it would continue line. If it
// passes, the core sends it and keeps the returned Line, under one lock for the
// pane. If not, nothing may be sent, and the Line comes back unchanged.
func (p *Policy) Type(line Line, strokes ...Stroke) (Line, error) {
	if !p.FiltersCommands() {
		return Line{}, nil
	}
	e := editor{line: []byte(line.text), unknown: line.unknown, afterPaste: line.afterPaste}
	if err := e.feed(strokes); err != nil {
		return line, err
	}
	screen := analysis{filter: p.rules.Commands, typed: true}
	if err := e.check(screen); err != nil {
		return line, err
	}
	// A program such as a pager may have consumed the earlier input.
	if line.text != "" && p.rules.Commands.Mode == Denylist {
		var fresh editor
		if fresh.feed(strokes) == nil {
			if err := screen.text(string(fresh.entered) + string(fresh.line)); err != nil && !isUnparsed(err) {
				return line, err
			}
		}
	}
	return Line{text: string(e.line), unknown: e.unknown, afterPaste: e.afterPaste}, nil
}

// editor models a shell's line editor for one call's input.
type editor struct {
	scripts             []string // what was entered before each C-c
	entered, line       []byte
	unknown, afterPaste bool
}

func (e *editor) feed(strokes []Stroke) error {
	for _, stroke := range strokes {
		if stroke.kind == namedKey {
			if err := e.press(keyEffect(stroke.text)); err != nil {
				return err
			}
			continue
		}
		if len(e.entered)+len(e.line)+len(stroke.text) > maxText {
			return reject("more than 1 MB of input at once")
		}
		for i := range len(stroke.text) {
			if err := e.receive(stroke.text[i], stroke.kind == pastedText); err != nil {
				return err
			}
		}
	}
	return nil
}

func errUnknownLine() error {
	return reject("input on a line that completion, history or caret keys have changed; send C-c and type the whole command")
}

func (e *editor) receive(c byte, pasted bool) error {
	switch {
	case c >= ' ' && c != 0x7f, pasted && c == '\t':
		if e.unknown {
			return errUnknownLine()
		}
		e.line = append(e.line, c)
		return nil
	case pasted && controlEffect(c) != submits:
		return reject("control characters in pasted text")
	}
	err := e.press(controlEffect(c))
	e.afterPaste = e.afterPaste || pasted
	return err
}

func (e *editor) press(key effect) error {
	empty := len(e.line) == 0
	switch key {
	case unknownEffect:
		return reject("a key whose effect on the line it cannot follow")
	case submits:
		if e.unknown {
			return errUnknownLine()
		}
		e.entered = append(append(e.entered, e.line...), '\n')
		e.line, e.afterPaste = e.line[:0], false
	case discards:
		*e = editor{scripts: append(e.scripts, string(e.entered))}
	case endsInput:
		// Without a line editor, the shell runs what is on the line.
		if e.unknown || !empty {
			return reject("C-d on a line that is not empty; send Enter or C-c first")
		}
	case erasesCharacter:
		// Editors differ on how much of a composed character they erase.
		erasesUnicode := !empty && e.line[len(e.line)-1] >= utf8.RuneSelf
		erasesPaste := empty && e.afterPaste
		e.unknown = e.unknown || erasesPaste || erasesUnicode
		e.line = e.line[:max(len(e.line)-1, 0)]
	case erasesLine:
		e.unknown = e.unknown || e.afterPaste
		e.line = e.line[:0]
	case signals:
		e.unknown = e.unknown || !empty
	case edits:
		e.unknown = true
	case redraws:
	}
	return nil
}

// check requires entered text to be complete, since the filter cannot know
// whether a shell or some other program reads an unfinished statement. The
// unfinished line is refused early if it already parses as a denied command.
func (e *editor) check(screen analysis) error {
	for _, script := range append(e.scripts, string(e.entered)) {
		if script == "" {
			continue
		}
		if endsInEscape(strings.TrimSuffix(script, "\n")) {
			return reject("a line that continues in a later call; send the whole command at once")
		}
		if err := screen.text(script); err != nil {
			return refusal(err)
		}
	}
	if err := screen.text(string(e.line)); !isUnparsed(err) {
		return err
	}
	return nil
}
