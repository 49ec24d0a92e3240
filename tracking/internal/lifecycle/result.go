package lifecycle

import (
	"strings"

	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

const interruptedStatus = 130

// Ending is the evidence of how a command ended.
type Ending struct {
	Span shell.Span
	Fish bool
	// Tail is the end of the output.
	Tail string
	// Interrupted says that this process pressed Ctrl-C at the command, and InRead that
	// it was in fish's read builtin then.
	Interrupted, InRead bool
	// CancelAsked says that some process asked to cancel it.
	CancelAsked bool
}

// Result is how a command is recorded to have ended.
type Result struct {
	Status   store.Status
	ExitCode *int
	Reason   string
	Notes    []string
}

func lost(reason string) Result { return Result{Status: store.Lost, Reason: reason} }

func (e *Ending) result() Result {
	sp := &e.Span
	if sp.Outcome == shell.Orphaned {
		return lost("the shell that ran the command ended without reporting on it")
	}
	r := Result{Status: store.Completed, ExitCode: new(sp.Status)}
	note := func(applies bool, text string) {
		if applies {
			r.Notes = append(r.Notes, text)
		}
	}
	note(sp.Outcome == shell.Restarted, "The command ended the shell. A new one is in the same pane and directory, "+
		"but the old one's variables, functions and options are lost.")
	note(sp.Outcome == shell.Replaced, "The command replaced the shell, so variables that were not exported are lost.")
	note(sp.Redirected, "Output may be missing, because the shell's own is redirected. `exec >/dev/tty 2>&1` undoes that.")
	note(sp.UpperCase, "The terminal turns all output into upper case. `stty -olcuc` undoes that.")
	note(sp.EndsInPrompt, "The shell's hooks did not report the command's end, so the output's last line may be wrong.")

	// fish takes Ctrl-C in its read for a failure of that read alone, and gives an
	// interrupted loop of builtins the status of the last of them.
	readInterrupted := e.Interrupted && e.InRead
	mayBeLoop := e.Fish && sp.Status == 0 && strings.HasSuffix(e.Tail, "^C")
	loopInterrupted := mayBeLoop && e.Interrupted
	note(readInterrupted, "After Ctrl-C in read, fish goes on with the rest of the command.")
	note(mayBeLoop && !e.Interrupted, "If a person pressed Ctrl-C, the command was cut short: fish can report 0 for that.")
	if readInterrupted || loopInterrupted {
		r.Status, r.ExitCode = store.Cancelled, new(interruptedStatus)
	}

	// A command that succeeded with no echo of Ctrl-C ended before it arrived.
	echoed := strings.Contains(e.Tail, "^C")
	reached := sp.Status != 0 || echoed
	sawInterrupt := echoed || e.Interrupted
	byCancel, byCtrlC := e.CancelAsked && reached, sp.Status == interruptedStatus && sawInterrupt
	if byCancel || byCtrlC {
		r.Status = store.Cancelled
	}
	return r
}
