package shell

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
)

// LoadHooks returns the input that makes a shell at its prompt read the hooks from
// dir. base is the path of the pane's spool, and panePID the pane's first process:
// a shell that is that process starts another when a command ends it.
func (f Family) LoadHooks(dir, base string, panePID int) string {
	load := ` \. "$__tm_hooks/hooks.` + string(f) + `"`
	if f == Fish {
		load = " builtin source $__tm_hooks/hooks.fish"
	}
	return f.freshLine() + f.assign("base", base, "hooks", dir, "nonce", newNonce(), "root", strconv.Itoa(panePID)) + load + "\n"
}

// TypeHooks returns the hooks themselves as input, for a shell that cannot read our files.
func (f Family) TypeHooks(key string) string {
	code := script("hooks.fish")
	run := ` builtin printf %%b "$__tm_more"%s | builtin source`
	if f != Fish {
		f, code = POSIX, "__tm_family=sh\n"+script("common.sh")+script("hooks.sh")
		run = ` \eval "$(\printf %%b "$__tm_more"%s)"`
	}
	lines, last := f.typeInParts(encodeTyped(code))
	return f.freshLine() + f.assign("more", "") + "\n" + lines +
		f.assign("base", key, "nonce", newNonce(), "root", "") + fmt.Sprintf(run, f.quote(last)) + "\n"
}

// newNonce is in lower case, as tokens are when they are read from a marker.
func newNonce() string { return strings.ToLower(rand.Text()[:6]) }

// script returns a script without its comments and indentation.
func script(name string) string {
	text, _ := Scripts.ReadFile("scripts/" + name) // the names are constants
	var code strings.Builder
	for line := range strings.Lines(string(text)) {
		line = strings.TrimLeft(line, " \t")
		if line != "\n" && line[0] != '#' {
			code.WriteString(line)
		}
	}
	return code.String()
}

// assign sets the hooks' variables, given as names and values.
func (f Family) assign(pairs ...string) string {
	format := " __tm_%s=%s;"
	if f == Fish {
		format = " set -g __tm_%s %s;"
	}
	var line strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&line, format, pairs[i], f.quote(pairs[i+1]))
	}
	return line.String()
}

// FamilyQuery returns input that any shell answers with the nth [MarkHello].
func FamilyQuery(key string, n int64) string {
	return POSIX.freshLine() + fmt.Sprintf(` printf '\033]7770;%%s;%s;;%d;;;%%s\007' %s '\\'`+"\n", MarkHello, n, key)
}

// AnsweredFamily reads the answer to a [FamilyQuery]: only fish takes two
// backslashes in single quotes for one.
func AnsweredFamily(hello Marker) Family {
	if hello.Text == `\` {
		return Fish
	}
	return POSIX
}
