package tracking

import (
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// promptKind says whether what waits for input is a shell at its prompt.
type promptKind int

const (
	notAShell promptKind = iota
	// hookedShell is the shell that the markers know, and it is free.
	hookedShell
	// strangeShell has no hooks.
	strangeShell
	// successorShell has none either: the running command exec'd it.
	successorShell
	// dormantShell has finished a command that took its hooks away.
	dormantShell
)

var shellFamilies = map[string]family{
	"bash": bash, "zsh": zsh, "fish": fish, "sh": posix, "ash": posix, "dash": posix, "ksh": posix, "mksh": posix,
}

// relays are programs that pass the terminal on to a shell that we cannot see.
var relays = []string{
	"ssh", "mosh-client", "docker", "podman", "nerdctl", "kubectl", "lxc", "incus", "sudo", "su", "doas", "script",
}

// promptKind decides whether a command may be typed at what a has found waiting.
// It errs towards no, since text typed into anything else may do harm.
func (p *pane) promptKind(a *activity, screen *tmuxsvc.Screen) promptKind {
	v := p.look("")
	sh := &v.shell
	f, isShell := shellFamilies[a.program]
	familiar := looksLikeShellPrompt(caretLine(screen))
	free := sh.token != "" && sh.phase < accepted
	switch {
	case screen.Pane.AlternateScreen:
		return notAShell
	case slices.Contains(relays, a.program) && familiar:
		return kindIf(free && sh.far, hookedShell, strangeShell)
	case !isShell, runsScript(a.fg.Argv):
		return notAShell
	case a.fg.Input == ttyprobe.Unknown:
		return p.guessPromptKind(sh, familiar)
	case !a.fg.Raw && f != posix:
		return notAShell // its line editor is not what reads
	case a.fg.PID == sh.pid && !sh.far && free:
		return hookedShell
	case a.fg.PID == sh.pid && !sh.far:
		return p.runningPromptKind(sh, a.fg.Argv, familiar)
	case v.starting && isOurs(a.fg.Argv) && !familiar:
		return notAShell // its rc file asks something
	case sh.token != "" && (isOurs(a.fg.Argv) || !a.fg.Raw && !familiar):
		return notAShell // a subshell, or a script on a pipe
	}
	return strangeShell
}

// runningPromptKind judges a shell that waits although its command is not over.
// That is usually its read builtin.
func (p *pane) runningPromptKind(sh *shell, argv []string, familiar bool) promptKind {
	switch v := p.look(sh.command); {
	case v.span.prompt != 0:
		return dormantShell
	case sh.launched && !isOurs(argv):
		return successorShell
	case sh.family == fish && p.interrupted(sh) && v.span.reading <= v.typed.offset:
		return dormantShell
	case !familiar:
		return notAShell
	case !sh.launched && (sh.command == "" || p.commandMentions(sh, "exec")):
		return successorShell
	}
	// A file that it read may have replaced the prompt along with the hooks.
	return kindIf(sh.family == bash && p.commandMentions(sh, "source", ".") && !p.commandMentions(sh, "read"), dormantShell, notAShell)
}

// guessPromptKind has only the screen to go by, and that a shell is in front.
func (p *pane) guessPromptKind(sh *shell, familiar bool) promptKind {
	switch {
	case sh.token == "":
		// One that we launched may still be in its rc file.
		return kindIf(familiar || !p.look("").starting, strangeShell, notAShell)
	case sh.phase < accepted:
		return hookedShell
	case p.look(sh.command).span.prompt != 0:
		return dormantShell
	case !familiar:
		return notAShell
	case p.commandMentions(sh, "exec"):
		return successorShell
	}
	return strangeShell
}

func kindIf(condition bool, yes, no promptKind) promptKind {
	if condition {
		return yes
	}
	return no
}

// interrupted reports whether we have pressed Ctrl-C at the shell's command.
func (p *pane) interrupted(sh *shell) bool {
	rec, _ := p.server.tracker.record(sh.command)
	return rec.CancelAsked || sh.command != "" && p.look("").typed.interrupt
}

func (p *pane) commandMentions(sh *shell, words ...string) bool {
	rec, _ := p.server.tracker.record(sh.command)
	return mentions(rec.Text, words...)
}

// mentions reports whether a command has any of the words.
func mentions(text string, words ...string) bool {
	fields := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n;&|(){}", r) })
	return slices.ContainsFunc(fields, func(field string) bool { return slices.Contains(words, field) })
}

// isOurs recognises the arguments that launch.sh gives a shell.
func isOurs(argv []string) bool { return strings.Contains(strings.Join(argv, " "), " -i -i") }

// runsScript reports whether a shell's arguments give it something to run.
func runsScript(argv []string) bool {
	if len(argv) > 1 && programName(argv) == argv[1] {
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

func looksLikeShellPrompt(line string) bool {
	return endsInOneOf(line, "$#%❯➜λ»") && !strings.HasSuffix(line, "=#") && !endsInPercentage(line) ||
		strings.HasSuffix(line, ">") && strings.Contains(line, "@") || strings.HasPrefix(line, "➜")
}

func looksLikeQuestion(line string) bool {
	return endsInOneOf(line, ":?>])") || looksLikeShellPrompt(line)
}

func endsInOneOf(line, marks string) bool { return strings.TrimRight(line, marks) != line }

// endsInPercentage tells a progress bar from zsh's "host1%".
func endsInPercentage(line string) bool {
	number, ok := strings.CutSuffix(line[strings.LastIndexAny(line, " [(")+1:], "%")
	return ok && number != "" && strings.Trim(number, "0123456789.") == ""
}
