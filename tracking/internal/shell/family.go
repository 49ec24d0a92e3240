package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Family is a kind of shell, as its hooks name it.
type Family string

// The families.
const (
	Bash  Family = "bash"
	Zsh   Family = "zsh"
	Fish  Family = "fish"
	POSIX Family = "sh"
)

var families = map[string]Family{
	"bash": Bash, "zsh": Zsh, "fish": Fish, "sh": POSIX, "ash": POSIX, "dash": POSIX, "ksh": POSIX, "mksh": POSIX,
}

// FamilyOf returns the family of a program, by its [ProgramName], or "" if it is no shell.
func FamilyOf(program string) Family { return families[program] }

// ProgramName is the name of the program that has these arguments.
func ProgramName(argv ...string) string {
	if len(argv) == 0 || argv[0] == "" {
		return ""
	}
	name := strings.TrimPrefix(path.Base(argv[0]), "-")
	if name == "busybox" && len(argv) > 1 {
		return argv[1]
	}
	return name
}

// StartedByLauncher recognises a shell that launch.sh started, and not one that
// replaced it with exec: launch.sh passes -i twice, which every shell accepts.
func StartedByLauncher(argv []string) bool {
	return strings.Contains(strings.Join(argv, " "), " -i -i")
}

// RunsScript reports whether a shell's arguments give it something to run.
func RunsScript(argv []string) bool {
	if len(argv) > 1 && ProgramName(argv...) == argv[1] {
		argv = argv[1:] // busybox sh
	}
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case slices.Contains([]string{"--rcfile", "--init-file", "--init-command", "-C", "-o", "+o", "-O", "+O"}, arg):
			i++
		case strings.HasPrefix(arg, "--command"):
			return true
		case strings.HasPrefix(arg, "--"), strings.HasPrefix(arg, "+"):
		case !strings.HasPrefix(arg, "-"), strings.Contains(arg, "c"):
			return true
		}
	}
	return false
}

func parse(text string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
}

// anyCall reports whether match accepts the words of one of text's simple commands.
// A word that is quoted or expanded is empty.
func anyCall(file *syntax.File, match func(words []string) bool) (found bool) {
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words := make([]string, len(call.Args))
			for i, word := range call.Args {
				words[i] = word.Lit()
			}
			found = found || match(words)
		}
		return !found
	})
	return found
}

// Calls reports whether text runs one of the named commands. In text that bash
// could not parse, such as fish's, any word counts.
func Calls(text string, names ...string) bool {
	file, err := parse(text)
	if err != nil {
		return hasWord(text, names...)
	}
	return anyCall(file, func(words []string) bool { return slices.Contains(names, words[0]) })
}

func hasWord(text string, words ...string) bool {
	fields := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n;&|(){}", r) })
	return slices.ContainsFunc(fields, func(field string) bool { return slices.Contains(words, field) })
}

// TrapsInterrupt reports whether text sets a trap for SIGINT.
func TrapsInterrupt(text string) bool {
	isInterrupt := func(word string) bool {
		return word == "2" || strings.TrimPrefix(strings.ToUpper(word), "SIG") == "INT"
	}
	file, err := parse(text)
	if err != nil {
		return hasWord(text, "trap") && hasWord(text, "INT", "SIGINT")
	}
	return anyCall(file, func(words []string) bool { return words[0] == "trap" && slices.ContainsFunc(words, isInterrupt) })
}

// quote quotes text for this family alone. That escapes a backslash in fewer bytes than
// portable quoting does, and typed lines have a length limit.
func (f Family) quote(text string) string {
	if f == Fish {
		return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
