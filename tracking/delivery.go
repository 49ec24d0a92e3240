package tracking

import (
	"fmt"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// family is a kind of shell, as its hooks name it.
type family string

const (
	bash  family = "bash"
	zsh   family = "zsh"
	fish  family = "fish"
	posix family = "sh"
)

const (
	// takeKey is bound by the hooks, to fetch a command from the pane's file. It is
	// Ctrl-Alt-Shift-F12, as fish 4 drops a sequence that is no key.
	takeKey = "\x1b[24;8~"
	// clearLine drops what was left at a prompt. In vi's command mode the "S"
	// does that, and elsewhere it keeps bash from beeping at an empty line.
	clearLine = "\x05S\x15"
	// afterEscape is for busybox, which drops the 15 bytes that closely follow an Escape.
	afterEscape = "\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05"
	interrupt   = "\x03"

	// maxShown is the most text that is put on a line editor's line.
	maxShown = 2000
	// maxTyped keeps a typed line within busybox's 1024 bytes.
	maxTyped = 700
)

// delivery is how one command gets into a shell.
type delivery struct {
	// input goes to the terminal.
	input string
	// request and script, when set, go to the pane's .cmd and .sh files first.
	request, script string
}

// keyed reports whether the shell fetches its commands at the press of a key.
// That needs no quoting, and a program that swallows the key learns nothing.
func (sh *shell) keyed() bool { return sh.family != posix && !sh.far }

// deliver plans a command's way into the shell. base is the stem of the pane's files.
func (sh *shell) deliver(rec *record, base string) delivery {
	var d delivery
	text, lead := rec.Text, ""
	if rec.SuppressHistory {
		lead = " "
	}
	if !sh.far && (len(text) > maxShown || strings.ContainsFunc(text, isUnprintable) ||
		!sh.keyed() && (len(text) > maxTyped || encodeTyped(text) != text)) {
		d.script, text = text, sh.family.evalFile(base+".sh")
	}
	if !sh.keyed() {
		d.input = sh.family.typed(text, lead, func(word string) string { return sh.family.wrapper(rec.ID, word) })
		return d
	}
	switch {
	case touchesHooks(sh.family, rec.Text):
		text = "eval " + sh.family.quote(text) + "; __tm_done"
	case !sh.family.isOneEvent(text):
		text = "eval " + sh.family.quote(text)
	}
	d.input, d.request = takeKey, string(rec.ID)+"\n"+lead+text
	return d
}

// freshLine is the input that leaves the shell with an empty line.
func (f family) freshLine() string {
	if f == posix {
		return afterEscape + clearLine
	}
	return clearLine
}

func isUnprintable(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

// touchesHooks reports whether text may remove the hook that would report its end.
func touchesHooks(f family, text string) bool {
	return f == bash && strings.Contains(text, "PROMPT_COMMAND") || f == zsh && strings.Contains(text, "precmd")
}

// isOneEvent reports whether the shell would take text as one finished command
// line. Anything else goes through eval, which also reports a syntax error in
// place of asking for more.
func (f family) isOneEvent(text string) bool {
	trimmed := strings.TrimSpace(text)
	if trimmed == "" || trimmed[0] == '#' || strings.HasSuffix(text, `\`) || strings.Contains(text, "\n") {
		return false
	}
	if f == fish {
		return true // its hooks ask its own parser
	}
	_, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	return err == nil && !strings.Contains(strings.ReplaceAll(text, "<<<", ""), "<<")
}

// subshell wraps text so that it cannot change the shell.
func (f family) subshell(text string) string {
	switch {
	case f == fish:
		return "env (status fish-path) -c " + f.quote(text)
	case f.isOneEvent(text) && !strings.ContainsAny(text, "#()"):
		return "( " + text + " )"
	}
	return "( eval " + f.quote(text) + " )"
}

func (f family) evalFile(path string) string {
	switch f {
	case fish:
		return "source " + f.quote(path)
	case posix:
		return `eval "$(cat ` + f.quote(path) + `)"`
	}
	return `eval "$(<` + f.quote(path) + `)"`
}

// wrapper is the line that runs a typed command, whose last part is word.
func (f family) wrapper(id ID, word string) string {
	if f == fish {
		return fmt.Sprintf("__tm %s %s; eval $__tm_text", id, word)
	}
	return fmt.Sprintf(`{ __tm %s %s && :; } 2>&-; eval "$__tm_text"; { __tm_done && :; } 2>&-`, id, word)
}

// typed spells text as short lines of plain ASCII, which every terminal and
// line editor passes on unchanged. They gather it in __tm_more, up to the last,
// which finish makes from the last part.
func (f family) typed(text, lead string, finish func(word string) string) string {
	var lines strings.Builder
	lines.WriteString(f.freshLine())
	encoded := encodeTyped(text)
	for ; len(encoded) > maxTyped; encoded = encoded[maxTyped:] {
		if f == fish {
			fmt.Fprintf(&lines, " set -g __tm_more \"$__tm_more\"%s\n", f.quote(encoded[:maxTyped]))
		} else {
			fmt.Fprintf(&lines, " __tm_more=$__tm_more%s\n", f.quote(encoded[:maxTyped]))
		}
	}
	return lines.String() + lead + finish(f.quote(encoded)) + "\n"
}

// encodeTyped escapes text for printf's %b.
func encodeTyped(text string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		switch {
		case c == '\n':
			out.WriteString(`\n`)
		case c < ' ' || c > '~' || c == '\\' || c == '\'':
			fmt.Fprintf(&out, `\0%03o`, c)
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}

// quote is for a shell that is known. A backslash then costs less of a typed line
// than in the spelling that suits them all.
func (f family) quote(text string) string {
	if f == fish {
		return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// normalize makes text from a Windows editor, or with a last newline, the same
// command as a clean one.
func normalize(text string) string {
	if strings.Count(text, "\r\n") == strings.Count(text, "\n") {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	if line := strings.TrimRight(text, "\n"); !strings.HasSuffix(line, `\`) && !strings.Contains(line, "\n") {
		return line
	}
	return text
}
