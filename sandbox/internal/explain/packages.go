package explain

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
)

// notFound matches what shells, make and env print for a program that is not on PATH.
var notFound = sync.OnceValue(func() *regexp.Regexp {
	const name, shell = `([A-Za-z0-9][\w.+-]{0,60})`, `(?:\S*sh|\S+: (?:line )?\d+)`
	return regexp.MustCompile(`^(?:` + strings.Join([]string{
		`(?:\S+ ){0,3}?` + name + `: [Cc]ommand not found`,
		shell + `: ` + name + `: not found`,
		`\S+: (?:command not found|Unknown command): ` + name,
		`(?:\S*/)?(?:g?make(?:\[\d+\])?|env): (?:can't execute )?['‘]?` + name + `['’]?: No such file or directory`,
	}, "|") + `)$`)
})

// fileOrProgram is for "No such file", which make and env also say of a program.
func (f failure) fileOrProgram() string {
	if note := f.file(); note != "" || f.ExitCode == 0 || !notFound().MatchString(f.line) {
		return note
	}
	return f.program()
}

// missingProgram says how to install a program that the line reports as not found.
func (f failure) missingProgram() string {
	match := notFound().FindStringSubmatch(f.line)
	if match == nil {
		return ""
	}
	name := strings.Join(match[1:], "")
	// make says the same of a makefile that is missing.
	if strings.Contains(f.Output, "No rule to make target '"+name) {
		return ""
	}
	return name + " is not installed. " + f.Packages.Advice(name)
}

var managerCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\s;&|(/'"])(` + strings.Join(packages.Managers, "|") + `)(?:\s+-\S+)*\s+(?:install|add|update|-S)`)
})

// packageManager explains the failure of a package manager that is not one of our stubs, which explain themselves.
func (f failure) packageManager(notes []string) string {
	match, advice := managerCommand().FindStringSubmatch(f.Text), f.Packages.Advice("")
	isGiven := slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, advice) })
	if match == nil || isGiven || f.Packages.Method == packages.Layer || slices.Contains(f.Packages.Stubs(), match[1]) {
		return ""
	}
	return advice
}
