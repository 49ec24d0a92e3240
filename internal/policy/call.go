package policy

import (
	"path"
	"slices"
	"strings"
)

// maxPrograms bounds the programs that one statement may start through wrappers.
const maxPrograms = 64

// shellSyntax is what makes an argument more than one plain word to a shell.
const shellSyntax = " \t\n;|&<>`$"

// anyOperands marks a wrapper whose command may start at any argument.
const anyOperands = -1

// wrapperOperands gives, for a program that runs its arguments, how many
// operands come before the command.
func wrapperOperands(program string) (operands int, isWrapper bool) {
	switch program {
	case "builtin", "busybox", "caffeinate", "command", "doas", "env", "exec", "fakeroot", "ionice", "ltrace",
		"nice", "nohup", "nsenter", "pkexec", "prlimit", "setpriv", "setsid", "stdbuf", "strace", "sudo",
		"systemd-run", "time", "toybox", "unbuffer", "unshare", "valgrind", "watch", "xargs",
		"-", "coproc", "nocorrect", "noglob", // zsh
		"and", "begin", "not", "or": // fish
		return 0, true
	case "chroot", "chrt", "flock", "gosu", "repeat", "ssh", "taskset", "timeout":
		return 1, true
	case "parallel", "runuser", "screen", "script", "sg", "su", "tmux":
		return anyOperands, true
	}
	return 0, false
}

func isShell(program string) bool {
	switch program {
	case "sh", "bash", "rbash", "zsh", "fish", "dash", "ash", "ksh", "mksh", "csh", "tcsh":
		return true
	}
	return false
}

// call is a simple command, with the programs that it starts through wrappers.
type call struct {
	analysis
	written string
	args    []argument
	// atTerminal says that the command's input is the terminal, whose text is filtered too.
	atTerminal bool

	seen []int // where the programs found so far start in args
	// hasHiddenArgs says that xargs or the like adds arguments that the filter cannot see.
	hasHiddenArgs bool
	// placeholder is what xargs replaces with its input.
	placeholder string
}

func (c *call) check() error { return c.program(0) }

// program checks the command that starts at args[at].
func (c *call) program(at int) error {
	if at >= len(c.args) || slices.Contains(c.seen, at) {
		return nil
	}
	c.seen = append(c.seen, at)
	if len(c.seen) > maxPrograms {
		return reject("so many wrapped commands in one statement")
	}
	first, rest := c.args[at], c.args[at+1:]
	fromInput := first.text == "{}" || c.placeholder != "" && strings.Contains(first.text, c.placeholder)
	if first.dynamic || fromInput {
		return reject("a command whose name comes from an expansion or a glob")
	}
	if at > 0 && strings.ContainsAny(first.text, shellSyntax) {
		// su -c, ssh, watch and others hand such an argument to a shell.
		if err := c.nested(first.text); err != nil {
			return err
		}
	}
	// zsh turns =name into the program's path.
	name := path.Base(strings.TrimPrefix(first.text, "="))
	tail := join(rest)
	if c.hasHiddenArgs && tail == "" {
		tail = " "
	}
	if err := c.filter.checkDenied(c.written, first.text+tail, name+tail); err != nil {
		return err
	}
	if operands, ok := wrapperOperands(name); ok {
		return c.wrapper(name, at, operands)
	}
	if name == "find" {
		return c.find(at)
	}
	return c.interpreter(name, rest)
}

func join(args []argument) string {
	var b strings.Builder
	for _, arg := range args {
		b.WriteByte(' ')
		b.WriteString(arg.text)
	}
	return b.String()
}

// wrapper checks every argument at which the wrapped command could start. It
// does not know which options take a value, so it tries both readings.
func (c *call) wrapper(name string, at, operands int) error {
	if name == "command" && at+1 < len(c.args) && strings.EqualFold(c.args[at+1].text, "-v") {
		return nil // Only looks the name up.
	}
	hadHiddenArgs := c.hasHiddenArgs
	c.hasHiddenArgs = c.hasHiddenArgs || name == "xargs" || name == "parallel"
	afterOption := false
	for i := at + 1; i < len(c.args); i++ {
		if name == "xargs" && strings.HasPrefix(c.args[i].text, "-I") {
			i, afterOption = c.takePlaceholder(i), false
			continue
		}
		arg := c.args[i]
		variable, _, isAssignment := strings.Cut(arg.text, "=")
		setsVariable := isAssignment && variable != "" && (name == "env" || name == "sudo" || !strings.ContainsAny(arg.text, shellSyntax))
		var err error
		switch {
		case strings.HasPrefix(arg.text, "-"):
			afterOption = arg.text != "--" && !isAssignment
			err = c.wrapperOption(name, arg)
		case setsVariable:
			afterOption = false
			err = checkAssigned(variable)
		case afterOption || operands == anyOperands:
			afterOption = false
			err = c.program(i)
			hadHiddenArgs = false
		case operands > 0:
			operands--
			// The word before may have been an operand and not an option's value.
			if slices.Contains(c.seen, i-1) && i-1 > at {
				err = c.program(i)
			}
		default:
			return c.program(i)
		}
		if err != nil {
			return err
		}
	}
	if hadHiddenArgs {
		return reject(name + " with a command that comes from its input")
	}
	return c.shellOnInput(name, at)
}

// takePlaceholder reads the -I of xargs, and returns the index of its last word.
func (c *call) takePlaceholder(at int) int {
	c.placeholder = c.args[at].text[len("-I"):]
	if c.placeholder == "" && at+1 < len(c.args) {
		at++
		c.placeholder = c.args[at].text
	}
	return at
}

// shellOnInput refuses wrappers that, given no command, start a shell on piped text.
func (c *call) shellOnInput(name string, at int) error {
	startsShell := slices.Contains([]string{"chroot", "doas", "nsenter", "parallel", "script", "ssh", "su", "sudo", "unshare"}, name)
	foundCommand := slices.Max(c.seen) > at && name != "su"
	if startsShell && !foundCommand && !c.atTerminal {
		return reject("a shell that reads its commands from a pipe or a redirection")
	}
	return nil
}

func (c *call) wrapperOption(wrapper string, option argument) error {
	long, value, hasValue := strings.Cut(option.text, "=")
	isLong := strings.HasPrefix(long, "--")
	splitsString := strings.HasPrefix(long, "--s") || !isLong && strings.Contains(long, "S")
	mayHoldCommand := strings.Contains(long, "command") || strings.Contains(value, " ")
	switch {
	case option.dynamic && wrapper != "xargs":
		return reject("an option of " + wrapper + " that comes from an expansion")
	case wrapper == "env" && splitsString:
		return reject("env -S, which splits a string into a command")
	case isLong && hasValue && mayHoldCommand:
		return c.nested(value)
	case strings.ContainsAny(option.text, " \t\n"):
		return reject("text that is attached to an option of " + wrapper)
	}
	return nil
}

func (c *call) find(at int) error {
	for i := at + 1; i < len(c.args); i++ {
		switch c.args[i].text {
		case "-exec", "-execdir", "-ok", "-okdir":
			if err := c.program(i + 1); err != nil {
				return err
			}
		}
	}
	return nil
}

// interpreter covers the shells and builtins that take shell text or rebind names.
func (c *call) interpreter(name string, args []argument) error {
	hasOption := func(letters string) bool {
		return slices.ContainsFunc(args, func(arg argument) bool {
			return strings.HasPrefix(arg.text, "-") && strings.ContainsAny(arg.text, letters)
		})
	}
	switch name {
	case "eval":
		return c.code(name, args)
	case "trap":
		args = withoutOptions(args)
		if len(args) > 1 {
			return c.code(name, args[:1])
		}
	case "source", ".":
		return c.script(withoutOptions(args), false)
	case "alias", "abbr", "bind", "bindkey", "emulate", "enable", "fc", "r", "sched", "zle", "zmodload":
		if len(args) > 0 || name == "fc" || name == "r" {
			return reject(name + ", which can make other text run a command")
		}
	case "hash", "complete", "compgen", "mapfile", "readarray":
		if hasOption("pCW") || strings.Contains(join(args), "=") {
			return reject(name + " with an option that runs or renames a command")
		}
	case "read", "printf", "set", "export", "declare", "typeset", "local", "readonly":
		if name != "printf" || hasOption("v") {
			return checkAssignedAll(args)
		}
	default:
		if isShell(name) {
			return c.shell(args)
		}
	}
	return nil
}

func checkAssignedAll(args []argument) error {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg.text, "=")
		if err := checkAssigned(strings.TrimPrefix(name, "-v")); err != nil {
			return err
		}
	}
	return nil
}

func withoutOptions(args []argument) []argument {
	for len(args) > 0 && !args[0].dynamic && len(args[0].text) == 2 && args[0].text[0] == '-' {
		args = args[1:]
	}
	return args
}

// code analyses arguments that a builtin runs as shell text.
func (c *call) code(builtin string, args []argument) error {
	if slices.ContainsFunc(args, func(arg argument) bool { return arg.dynamic }) {
		return reject(builtin + " of text that comes from an expansion")
	}
	if len(args) > 0 && args[0].text == "--" {
		args = args[1:]
	}
	return refusal(analysis{filter: c.filter, nesting: c.nesting + 1}.text(join(args)))
}

// nested analyses an argument that a wrapper may give to a shell. An allowlist
// has already checked the wrapper and its arguments together, as written.
func (c *call) nested(text string) error {
	if c.filter.Mode != Denylist {
		return nil
	}
	return refusal(analysis{filter: c.filter, nesting: c.nesting + 1}.text(text))
}

// shell allows a shell only if it runs a script file or reads the terminal.
func (c *call) shell(args []argument) error {
	readsInput := false
	for len(args) > 0 && !args[0].dynamic && strings.IndexAny(args[0].text, "-+") == 0 {
		option := args[0].text
		args = args[1:]
		long := strings.HasPrefix(option, "--")
		switch {
		case option == "--version" || option == "--help":
			return nil
		case strings.HasPrefix(option, "--c"), strings.HasPrefix(option, "--init-c"), !long && strings.ContainsAny(option, "cC"):
			return reject("shell -c wrappers")
		case !long && strings.Contains(option, "s"):
			readsInput = true
		}
		takesValue := option == "--rcfile" || option == "--init-file" || !long && strings.ContainsAny(option, "oO")
		if takesValue && len(args) > 0 && !args[0].dynamic && strings.IndexAny(args[0].text, "-+") != 0 {
			args = args[1:]
		}
	}
	return c.script(args, readsInput)
}

// script refuses commands that come from anywhere but a named file or the terminal.
func (c *call) script(args []argument, readsInput bool) error {
	if len(args) > 0 {
		if args[0].dynamic {
			return reject("a script whose name comes from an expansion")
		}
		file := "/" + path.Clean(args[0].text)
		readsInput = readsInput || file == "/-" || strings.HasSuffix(file, "/stdin") || strings.Contains(file, "/fd/")
	}
	readsInput = readsInput || len(args) == 0
	inputIsFiltered := c.atTerminal && !c.hasHiddenArgs
	if readsInput && !inputIsFiltered {
		return reject("a shell that reads its commands from a pipe or a redirection")
	}
	return nil
}
