package shell

import (
	"fmt"
	"strings"
	"unicode"
)

const (
	// FetchKey is bound by the hooks, to fetch a command from the pane's request file.
	// It is Ctrl-Alt-Shift-F12, because fish 4 drops a sequence that is no key.
	FetchKey = "\x1b[24;8~"
	// Interrupt is Ctrl-C.
	Interrupt = "\x03"

	// clearLine drops what was left at a prompt. In vi's command mode the "S"
	// does that, and elsewhere it keeps bash from beeping at an empty line.
	clearLine = "\x05S\x15"
	// escapePadding is for busybox, which drops the 15 bytes that closely follow an Escape.
	escapePadding = "\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05\x05"

	// maxShown is the most text that is put on a line editor's line.
	maxShown = 2000
	// maxTyped keeps a typed line within busybox's 1024 bytes.
	maxTyped = 700
)

// Command is a command to hand to a shell.
type Command struct {
	// ID has no upper-case letter, since markers are read in lower case.
	ID, Text                  string
	SuppressHistory, Subshell bool
}

// Delivery is how a command gets into a shell.
type Delivery struct {
	// Input goes to the terminal.
	Input string
	// Request and Script, when set, must first be written to the pane's base path
	// with [RequestSuffix] and with ScriptSuffix.
	Request, Script, ScriptSuffix string
}

// RequestSuffix names the file from which the hooks fetch a command.
const RequestSuffix = ".cmd"

// Deliver plans a command's delivery. base is the path of the pane's spool.
//
// Where it can, the shell fetches the command at the press of a key: that needs
// no quoting, and a program that swallows the key learns nothing. Both files are
// tied to the shell's token, so that hooks which are loaded later ignore them.
func (sh *Shell) Deliver(cmd Command, base string) Delivery {
	f, text, lead := sh.Family, normalize(cmd.Text), ""
	if cmd.Subshell {
		text = f.subshell(text)
	}
	if cmd.SuppressHistory {
		lead = " "
	}
	// The token comes from a marker, which a sandbox can forge.
	d := Delivery{ScriptSuffix: fmt.Sprintf("/script-%x", sh.Token[:min(len(sh.Token), 40)])}
	script := f.quote(base + d.ScriptSuffix)
	start := func(encoded string) string { return "__tm " + cmd.ID + " " + f.quote(encoded) }
	switch encoded := encodeTyped(text); {
	case f != POSIX && !sh.Far:
		line := text
		if len(text) > maxShown || strings.ContainsFunc(text, isUnprintable) {
			d.Script, line = text, f.evalFile(script)
		} else if !f.isOneEvent(text) || f.touchesHooks(text) {
			line = f.eval(f.quote(text))
		}
		if f.touchesHooks(text) {
			line += "; __tm_done"
		}
		d.Input, d.Request = FetchKey, cmd.ID+" "+sh.Token+"\n"+lead+line
	case sh.Far, len(text) <= maxTyped && encoded == text:
		lines, last := f.typeInParts(encoded)
		call := start(last)
		if f == POSIX && strings.ToLower(encoded) != encoded {
			call += " U" // arrives as "u" if the terminal changes the case of input
		}
		d.Input = f.freshLine() + lines + lead + f.wrap(call) + "\n"
	default:
		d.Script, d.Input = start(encoded)+"\n", f.freshLine()+lead+f.wrap(`\. `+script)+"\n"
	}
	return d
}

// freshLine is the input that leaves the shell with an empty line.
func (f Family) freshLine() string {
	if f == POSIX {
		return escapePadding + clearLine
	}
	return clearLine
}

func isUnprintable(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

// touchesHooks reports whether text may remove the hook that would report its end.
func (f Family) touchesHooks(text string) bool {
	hook := map[Family]string{Bash: "PROMPT_COMMAND", Zsh: "precmd"}[f]
	return hook != "" && strings.Contains(text, hook)
}

// isOneEvent reports whether the shell would take text as one complete command
// line. Anything else goes through eval, which also reports a syntax error
// instead of asking for more.
func (f Family) isOneEvent(text string) bool {
	trimmed := strings.TrimSpace(text)
	if trimmed == "" || trimmed[0] == '#' || strings.HasSuffix(text, `\`) || strings.Contains(text, "\n") {
		return false
	}
	if f == Fish {
		// Its hooks check the syntax. Only eval gives an interrupted loop the status 130.
		return !hasWord(text, "while", "for", "source")
	}
	_, err := parse(text)
	return err == nil && !strings.Contains(strings.ReplaceAll(text, "<<<", ""), "<<")
}

// subshell wraps text so that it cannot change the shell.
func (f Family) subshell(text string) string {
	switch {
	case f == Fish:
		return "begin; set -l fish (status fish-path); $fish -c " + f.quote(text) + "; end"
	case f.isOneEvent(text) && !strings.ContainsAny(text, "#()"):
		return "( " + text + " )"
	}
	return "( " + f.eval(f.quote(text)) + " )"
}

// eval runs a quoted word, whatever alias or function is named eval.
func (f Family) eval(word string) string {
	return map[Family]string{Bash: `\builtin eval `, Zsh: `\builtin eval `, Fish: "eval ", POSIX: `\eval `}[f] + word
}

func (f Family) evalFile(quotedPath string) string {
	if f == Fish {
		return f.eval(f.quote("builtin source " + quotedPath))
	}
	return f.eval(`"$(<` + quotedPath + `)"`)
}

// wrap returns the line that runs a typed command. start is shell code that stores the command
// in __tm_text. A POSIX shell reports the exit code even if the command removes the hooks.
func (f Family) wrap(start string) string {
	if f == Fish {
		return start + "; eval $__tm_text"
	}
	return `{ __tm_code=$? __tm_text=; ` + start + ` && \:; } 2>&-; \eval "$__tm_text"; { __tm_status=$?; __tm_done && \:; } 2>&-`
}

// IsWrapper reports whether a line on the screen is part of a typed command's wrapper.
func IsWrapper(line string) bool {
	return strings.Contains(line, "__tm_text") || strings.Contains(line, "__tm_more")
}

// typeInParts returns short lines that collect all but the last part of encoded in __tm_more.
func (f Family) typeInParts(encoded string) (lines, last string) {
	format := " __tm_more=$__tm_more%s\n"
	if f == Fish {
		format = " set -g __tm_more \"$__tm_more\"%s\n"
	}
	var typed strings.Builder
	for ; len(encoded) > maxTyped; encoded = encoded[maxTyped:] {
		fmt.Fprintf(&typed, format, f.quote(encoded[:maxTyped]))
	}
	return typed.String(), encoded
}

// encodeTyped escapes text for printf's %b, as plain ASCII, which every terminal
// and line editor passes on unchanged.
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

// normalize makes text from a Windows editor, or with a final newline, the same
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
