// Package prompt decides, from evidence about a pane that has gone quiet, whether
// it waits for input, and whether what waits is a shell at its prompt. It does no I/O.
package prompt

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
)

// Evidence is what is known of a quiet pane.
type Evidence struct {
	Foreground ttyprobe.Foreground
	// Program is the name of the foreground program.
	Program string
	// Line is the text of the caret's row, with no trailing spaces.
	Line            string
	AlternateScreen bool

	// Shell is the innermost shell with hooks. Command and Span are the text and the
	// span of the tracked command that it runs.
	Shell   shell.Shell
	Command string
	Span    shell.Span
	// Starting says that a shell with hooks is on its way.
	Starting bool
	// LineEntered says that a POSIX shell's last prompt has been followed by a newline.
	LineEntered bool
	// InterruptedAt is the spool's end when we last pressed Ctrl-C at the command.
	InterruptedAt int64
}

// Waiting says how strong the evidence is that the foreground waits for input.
type Waiting int

// The degrees of waiting, from the weakest.
const (
	NotWaiting Waiting = iota
	// Listening means that the program polls the terminal but shows no prompt, as ssh does.
	Listening
	// Asking means that the program shows a prompt or a full-screen interface.
	Asking
	// Reading means that the program is blocked in a read of the terminal.
	Reading
)

// Kind says whether a shell is at its prompt.
type Kind int

// The kinds of prompt.
const (
	NoShell Kind = iota
	// Hooked is a shell with working hooks that is ready for a command.
	Hooked
	// Unhooked is a shell with no hooks, or with another release's.
	Unhooked
	// Replaced is a shell with no hooks that the running command started with exec.
	Replaced
	// HooksRemoved is a shell that has finished a command without its hooks reporting that.
	HooksRemoved
)

// How long a pane must be quiet for each kind of evidence to count.
const (
	QuietReading = 5 * time.Millisecond
	QuietPolling = 100 * time.Millisecond
	QuietUnknown = 200 * time.Millisecond
)

// QuietNeeded is how long a pane with this foreground must be quiet to be judged.
func QuietNeeded(fg ttyprobe.Foreground) time.Duration {
	inLineEditor := fg.Raw && shell.FamilyOf(shell.ProgramName(fg.Argv...)) != ""
	switch {
	case fg.Input == ttyprobe.Unknown:
		return QuietUnknown
	case fg.Input == ttyprobe.Reading, inLineEditor:
		return QuietReading
	}
	return QuietPolling
}

// Waiting weighs the evidence that the foreground waits for input.
func (e *Evidence) Waiting() Waiting {
	unknown := e.Foreground.Input == ttyprobe.Unknown
	switch {
	case e.Foreground.Input == ttyprobe.Busy:
		return NotWaiting
	case e.Foreground.Input == ttyprobe.Reading:
		return Reading
	case e.AlternateScreen, looksLikeQuestion(e.Line):
		return Asking
	case unknown:
		return NotWaiting
	case e.Line != "":
		return Asking
	}
	return Listening
}

// relays are programs that pass the terminal on to a shell that we cannot see.
var relays = []string{
	"ssh", "mosh-client", "docker", "podman", "nerdctl", "kubectl", "lxc", "incus", "sudo", "su", "doas", "script",
}

// Kind decides whether a command may be typed at what waits. It errs towards
// [NoShell], since text typed into anything else may do harm.
func (e *Evidence) Kind() Kind {
	kind := e.kind()
	if kind == Hooked && e.Shell.Outdated {
		return Unhooked
	}
	return kind
}

func (e *Evidence) kind() Kind {
	fg, sh, family := &e.Foreground, &e.Shell, shell.FamilyOf(e.Program)
	familiar := looksLikeShellPrompt(e.Line)
	isHookedShell := fg.PID == sh.PID && !sh.Far
	switch {
	case e.AlternateScreen, fg.Input == ttyprobe.Busy:
		return NoShell
	case slices.Contains(relays, e.Program) && familiar:
		return choose(sh.Free() && sh.Far, Hooked, Unhooked)
	case family == "", shell.RunsScript(fg.Argv):
		return NoShell
	case fg.Input == ttyprobe.Unknown:
		return e.guess(familiar)
	case !fg.Raw && family != shell.POSIX:
		return NoShell // its line editor is not what reads
	case isHookedShell && sh.Free():
		return choose(e.LineEntered && inReadBuiltin(fg), NoShell, Hooked)
	case isHookedShell:
		return e.duringCommand(familiar)
	case e.Starting && shell.StartedByLauncher(fg.Argv) && !familiar:
		return NoShell // its rc file asks something
	case sh.Hooked() && shell.StartedByLauncher(fg.Argv):
		return NoShell // a subshell
	case sh.Hooked() && !fg.Raw && !familiar:
		return NoShell // a script on a pipe
	}
	return Unhooked
}

// inReadBuiltin tells a POSIX shell's read from its prompt, at which dash reads
// whole lines and busybox edits in raw mode.
func inReadBuiltin(fg *ttyprobe.Foreground) bool {
	if fg.Raw {
		return false
	}
	return fg.Input == ttyprobe.Polling || fg.OneByte
}

// duringCommand judges a shell that waits although its command has not been
// reported as over. That is usually its read builtin.
func (e *Evidence) duringCommand(familiar bool) Kind {
	sh := &e.Shell
	// fish announces each read, which Ctrl-C ends.
	announcesReads := sh.Family == shell.Fish && !sh.Outdated && e.Program == "fish"
	fishAtPrompt := announcesReads && sh.ReadAt <= e.InterruptedAt
	mayHaveExeced := sh.Command == "" || shell.Calls(e.Command, "exec")
	switch {
	case e.Span.Prompt != 0:
		return HooksRemoved
	case sh.Launched && !shell.StartedByLauncher(e.Foreground.Argv):
		return Replaced
	case !familiar && !fishAtPrompt:
		return NoShell
	case !sh.Launched && mayHaveExeced:
		return Replaced
	case fishAtPrompt, e.Span.OutputLimit != 0:
		return HooksRemoved
	}
	// These may have removed the prompt's own marker along with the hooks.
	mayRemoveAll := sh.Family == shell.Bash && shell.Calls(e.Command, "source", ".", "unset")
	return choose(mayRemoveAll && !shell.Calls(e.Command, "read"), HooksRemoved, NoShell)
}

// guess classifies a foreground shell from the screen alone.
func (e *Evidence) guess(familiar bool) Kind {
	switch {
	case !e.Shell.Hooked():
		return choose(e.Starting && !familiar, NoShell, Unhooked) // it may still be in its rc file
	case e.Shell.Free():
		return choose(e.LineEntered && !familiar, NoShell, Hooked)
	case e.Span.Prompt != 0:
		return HooksRemoved
	case !familiar:
		return NoShell
	case e.Span.OutputLimit != 0:
		return HooksRemoved
	}
	return choose(shell.Calls(e.Command, "exec"), Replaced, Unhooked)
}

func choose(condition bool, yes, no Kind) Kind {
	if condition {
		return yes
	}
	return no
}

// A new pane's process is at first tmux's own fork. A wrapper such as env or sh -c may follow.
const (
	forkTimeout    = 10 * time.Second
	wrapperTimeout = time.Second
)

// StartupTimeout is how long to wait for a new pane's current process to exec the final
// program. panePID and paneCommand are as tmux reports them.
func StartupTimeout(fg ttyprobe.Foreground, panePID int, paneCommand string) time.Duration {
	program := cmp.Or(shell.ProgramName(fg.Argv...), shell.ProgramName(paneCommand))
	isShell := shell.FamilyOf(program) != ""
	switch {
	case isShell && !shell.RunsScript(fg.Argv), !isShell && fg.Input >= ttyprobe.Polling:
		return 0
	case fg.Leader != 0 && fg.Leader != panePID:
		return 0 // only a shell runs jobs
	case program == "tmux", strings.HasPrefix(program, "tmux:"):
		return forkTimeout
	}
	return wrapperTimeout
}

func looksLikeShellPrompt(line string) bool {
	switch {
	case strings.HasPrefix(line, "➜"):
		return true
	case strings.HasSuffix(line, ">"):
		return strings.Contains(line, "@")
	}
	return endsInOneOf(line, "$#%❯➜λ»") && !strings.HasSuffix(line, "=#") && !endsInPercentage(line)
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
