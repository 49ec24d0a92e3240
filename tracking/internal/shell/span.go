package shell

import (
	"cmp"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

// Outcome is how a command ended.
type Outcome int

// The outcomes.
const (
	Unfinished Outcome = iota
	Returned           // to the prompt
	Exited             // ending a nested shell
	Restarted          // ending the pane's own shell
	Replaced           // by exec, with another shell
	Orphaned           // its shell ended without reporting a status
)

// Span is a command's place in the spool. An offset is zero until it is known.
type Span struct {
	// Seen says that some marker has named the command.
	Seen            bool
	Accepted, Start int64
	// OutputLimit is where the shell last said that output ends, and Prompt where it
	// last drew a prompt that its hooks did not announce. Either may be a copy that
	// the command printed. PromptStatus is the exit code that came with them.
	OutputLimit, Prompt int64
	PromptStatus        *int
	End                 int64

	Outcome Outcome
	Status  int
	Cwd     string

	// Rehooked says that the command removed the hooks and [FetchKey] restored them,
	// and EndsInPrompt that the output's last line is then the shell's prompt.
	Rehooked, EndsInPrompt bool
	// Each of these is set by the marker of the same name.
	Redirected, UpperCase    bool
	verbose, exit, maybeExit bool
}

// MaxPrompt bounds what a shell prints between a command and the next.
const MaxPrompt = 4096

// OutputEnd is how much of a spool that was read up to scanned is surely output.
func (sp *Span) OutputEnd(scanned int64) int64 {
	if sp.Outcome != Unfinished {
		return cmp.Or(sp.OutputLimit, sp.End)
	}
	if likely := cmp.Or(sp.OutputLimit, sp.Prompt); likely != 0 && scanned-likely < MaxPrompt {
		return likely
	}
	return scanned
}

// observe notes a marker that came while sh ran the command.
func (sp *Span) observe(sh *Shell, m Marker) {
	if sp.Rehooked {
		return
	}
	switch m.Kind {
	case MarkEnd:
		sp.OutputLimit = m.Start
	case MarkReady:
		sp.Prompt = m.Start
	case MarkNoRequest:
		sp.OutputLimit, sp.Rehooked = cmp.Or(sp.OutputLimit, sp.Prompt), true
		if sp.OutputLimit == 0 {
			sp.OutputLimit, sp.EndsInPrompt = m.Start, true
		}
		return
	default:
		return
	}
	if !sh.Outdated {
		sp.PromptStatus = m.Status
	}
}

// TrimEcho removes the echo of a command that the shell refused to start.
func TrimEcho(output, command string) string {
	firstLine, _, _ := strings.Cut(strings.TrimSpace(command), "\n")
	if echo, rest, _ := strings.Cut(output, "\n"); strings.Contains(echo, termtext.Head(firstLine, 10)) {
		return rest
	}
	return output
}

// TrimTrailer removes what the shell, and not the command, added to the end of the output.
func (sp *Span) TrimTrailer(output, command string) string {
	if i := strings.LastIndex(output, "{ __tm_"); sp.verbose && i >= 0 && strings.Count(output[i:], "\n") == 1 {
		output = output[:i]
	}
	// Under set -x, zsh traces the call of its last hook.
	if before, ok := strings.CutSuffix(output, "> __tm_exit\n"); ok && sp.Outcome != Returned {
		output = before[:strings.LastIndexByte(before, '\n')+1]
	}
	switch {
	case sp.exit, sp.maybeExit && Calls(command, "exit", "logout"):
		for _, word := range []string{"logout\n", "exit\n"} {
			if sp.UpperCase {
				word = strings.ToUpper(word)
			}
			if before, ok := strings.CutSuffix(output, word); ok {
				return before
			}
		}
	case sp.EndsInPrompt:
		// fish marks a line that has no newline, and pads it. The Ctrl-C hit its hooks.
		if i := strings.LastIndex(output, "⏎    "); i >= 0 {
			return strings.TrimSuffix(output[:i], "^C")
		}
		return output[:strings.LastIndexByte(output, '\n')+1]
	case sp.Outcome == Replaced:
		// The new shell's first prompt, and the line that loads the hooks.
		if i := strings.LastIndex(output, "__tm_base"); i >= 0 {
			return output[:strings.LastIndexByte(output[:i], '\n')+1]
		}
	}
	return output
}
