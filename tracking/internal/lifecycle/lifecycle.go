// Package lifecycle is a command's life as a state machine. It does no I/O: a
// command's driver turns what it sees into events, and carries out the actions
// that [Step] returns.
//
//	Queued ──Started──▶ Sent ──Began──▶ Running ──Ended──▶ Done
//
// Any phase can also end in Failed, and the first two in a cancellation.
package lifecycle

import (
	"time"

	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

// Phase is where a command is. A record shows both Sent and Running as running.
type Phase int

// The phases.
const (
	Queued  Phase = iota
	Sent          // handed to the shell, which has yet to start it
	Running       // its output has begun
	Done
)

// State is all that the machine remembers. The zero value is a queued command.
type State struct {
	Phase Phase
	// Resent says that the command was sent a second time, and KeyPressed that we have
	// tried to bring back the hooks that it removed.
	Resent, KeyPressed bool
	Cancel             Cancel
}

// EventKind is what the driver saw.
type EventKind int

// The events.
const (
	None            EventKind = iota
	ShellFree                 // it is the command's turn, and a shell with hooks is at its prompt
	LineOpen                  // it is the command's turn, and the shell wants the rest of a person's line
	PipeClosed                // it is the command's turn, and the pane lives but is not being recorded
	Started                   // [RecordStart] succeeded
	Ignored                   // the shell is at its prompt, and has shown no sign of the command
	HooksLoaded               // [LoadHooks] succeeded, and there is still no sign of the command
	Began                     // the shell has started the command
	Incomplete                // the shell wants more of the command's line
	Quiet                     // the pane has gone quiet at Event.Prompt
	Ended                     // a marker has ended the command, as Event.Ending describes
	Failed                    // the command cannot be followed further, for Event.Reason
	CancelRequested           // with Event.Force
	CancelDue                 // the [SetCancelTimer] has run out, and Event.Job is in the foreground
)

// Event is something that the driver saw.
type Event struct {
	Kind EventKind
	// QuietFor is the time since the pane's last output or input, and Age that since the command was sent.
	QuietFor, Age time.Duration
	Prompt        prompt.Kind
	// Ending is also set for [prompt.HooksRemoved], if the prompt showed the exit code.
	Ending *Ending
	Reason string
	Force  bool
	Job    Job
}

// ActionKind is what the driver is to do.
type ActionKind int

// The actions.
const (
	RecordStart    ActionKind = iota // record the command as running
	Send                             // hand it to the shell
	LoadHooks                        // load hooks into the shell at its prompt
	PressFetchKey                    // have the shell restore its hooks
	DiscardLine                      // press Ctrl-C at an incomplete line
	ReopenPipe                       // record the pane's output again
	Interrupt                        // press Ctrl-C at the command
	Terminate                        // send SIGTERM to the foreground
	Kill                             // send it SIGKILL
	KillShell                        // send SIGKILL to the shell too
	SetCancelTimer                   // report [CancelDue] after Action.Delay
	CancelDone                       // record that nothing more will be tried
	Finish                           // record Action.Result
)

// Action is something for the driver to do.
type Action struct {
	Kind   ActionKind
	Delay  time.Duration
	Result Result
}

const (
	syntaxErrorStatus = 2
	// hooksTimeout is how long a shell has to answer [PressFetchKey].
	hooksTimeout = 2 * time.Second
)

// Step returns the state after an event, and what to do about it.
func Step(s State, e Event) (next State, actions []Action) {
	switch {
	case s.Phase == Done:
		return s, nil
	case e.Kind == Failed:
		return finish(lost(e.Reason))
	case s.Phase == Queued:
		return stepQueued(s, e)
	}
	switch e.Kind {
	case Ignored:
		// The fetch key was consumed or unbound, or a driver exited between recording and sending.
		// Reloaded hooks answer through the spool, so a command with no marker before that answer
		// never ran.
		switch {
		case s.Cancel.Requested:
			return finish(Result{Status: store.Cancelled})
		case s.Resent:
			return finish(lost("the shell did not take the command"))
		}
		return s, do(LoadHooks)
	case HooksLoaded:
		if s.Phase == Sent {
			s.Resent = true
			return s, do(Send)
		}
	case Began:
		s.Phase = Running
		return s, s.Cancel.schedule(e.QuietFor)
	case Incomplete:
		s, actions = finish(Result{
			Status: store.Completed, ExitCode: new(syntaxErrorStatus),
			Notes: []string{"Syntax error: the shell found the command incomplete, and ran none of it."},
		})
		return s, append(do(DiscardLine), actions...)
	case Quiet:
		return stepQuiet(s, e)
	case Ended:
		return finish(e.Ending.result())
	case CancelRequested:
		s.Cancel, actions = requestCancel(s.Phase, e)
	case CancelDue:
		s.Cancel, actions = s.Cancel.next(e.Job)
	}
	return s, actions
}

func stepQueued(s State, e Event) (State, []Action) {
	switch {
	case e.Kind == CancelRequested:
		return finish(Result{Status: store.Cancelled})
	case e.Kind == ShellFree:
		return s, do(RecordStart)
	case e.Kind == Started:
		return State{Phase: Sent}, do(Send)
	case e.Kind == LineOpen:
		return s, do(DiscardLine)
	case e.Kind == PipeClosed:
		return s, do(ReopenPipe)
	case e.Kind == Quiet && e.Prompt != prompt.NoShell:
		return s, do(LoadHooks)
	}
	return s, nil
}

// stepQuiet handles a running command whose shell may be at its prompt with no hooks to say so.
func stepQuiet(s State, e Event) (State, []Action) {
	switch {
	case e.Prompt == prompt.Replaced:
		return s, do(LoadHooks) // their first marker ends the command
	case e.Prompt != prompt.HooksRemoved:
		s.KeyPressed = false
	case e.Ending != nil:
		return finish(e.Ending.result())
	case !s.KeyPressed:
		s.KeyPressed = true
		return s, do(PressFetchKey)
	case e.QuietFor >= hooksTimeout:
		return finish(lost("the command removed the shell's hooks, so its exit code is unknown and its output may end in a prompt"))
	}
	return s, nil
}

func do(kind ActionKind) []Action { return []Action{{Kind: kind}} }

func finish(result Result) (State, []Action) {
	return State{Phase: Done}, []Action{{Kind: Finish, Result: result}}
}
