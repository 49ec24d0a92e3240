package lifecycle

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

func kinds(actions []Action) (list []ActionKind) {
	for _, a := range actions {
		list = append(list, a.Kind)
	}
	return list
}

func returned(status int) Ending {
	return Ending{Span: shell.Span{Outcome: shell.Returned, Status: status}}
}

func TestStep(t *testing.T) {
	type actions = []ActionKind
	queued, sent, running, done := State{}, State{Phase: Sent}, State{Phase: Running}, State{Phase: Done}
	resent, keyPressed := State{Phase: Sent, Resent: true}, State{Phase: Running, KeyPressed: true}
	cancelling := State{Phase: Sent, Cancel: Cancel{Requested: true}}
	on := func(kind EventKind) Event { return Event{Kind: kind} }
	quiet := func(kind prompt.Kind, d time.Duration) Event { return Event{Kind: Quiet, Prompt: kind, QuietFor: d} }
	for name, c := range map[string]struct {
		from   State
		event  Event
		to     State
		do     actions
		status store.Status
	}{
		"the start is recorded first":     {queued, on(ShellFree), queued, actions{RecordStart}, ""},
		"and then it is sent":             {queued, on(Started), sent, actions{Send}, ""},
		"an open line is discarded":       {queued, on(LineOpen), queued, actions{DiscardLine}, ""},
		"a closed pipe is reopened":       {queued, on(PipeClosed), queued, actions{ReopenPipe}, ""},
		"a new shell gets hooks":          {queued, quiet(prompt.Unhooked, 0), queued, actions{LoadHooks}, ""},
		"a program gets no input":         {queued, quiet(prompt.NoShell, 0), queued, nil, ""},
		"cancelled in the queue":          {queued, on(CancelRequested), done, actions{Finish}, store.Cancelled},
		"lost in the queue":               {queued, on(Failed), done, actions{Finish}, store.Lost},
		"it begins":                       {sent, on(Began), running, nil, ""},
		"ignored once":                    {sent, on(Ignored), sent, actions{LoadHooks}, ""},
		"sent again":                      {sent, on(HooksLoaded), resent, actions{Send}, ""},
		"ignored twice":                   {resent, on(Ignored), done, actions{Finish}, store.Lost},
		"never sent again once cancelled": {cancelling, on(Ignored), done, actions{Finish}, store.Cancelled},
		"never sent again once begun":     {running, on(HooksLoaded), running, nil, ""},
		"an incomplete line":              {sent, on(Incomplete), done, actions{DiscardLine, Finish}, store.Completed},
		"it ends":                         {running, Event{Kind: Ended, Ending: new(returned(3))}, done, actions{Finish}, store.Completed},
		"a nested shell is left alone":    {running, quiet(prompt.Unhooked, 0), running, nil, ""},
		"exec of another shell":           {running, quiet(prompt.Replaced, 0), running, actions{LoadHooks}, ""},
		"hooks removed":                   {running, quiet(prompt.HooksRemoved, 0), keyPressed, actions{PressFetchKey}, ""},
		"the key is pressed once":         {keyPressed, quiet(prompt.HooksRemoved, 0), keyPressed, nil, ""},
		"the hooks do not come back":      {keyPressed, quiet(prompt.HooksRemoved, hooksTimeout), done, actions{Finish}, store.Lost},
		"the prompt has the exit code":    {running, Event{Kind: Quiet, Prompt: prompt.HooksRemoved, Ending: new(returned(0))}, done, actions{Finish}, store.Completed},
		"a result never changes":          {done, on(Failed), done, nil, ""},
	} {
		got, did := Step(c.from, c.event)
		if got != c.to || !slices.Equal(kinds(did), c.do) {
			t.Errorf("%s: got %+v and %v, want %+v and %v", name, got, kinds(did), c.to, c.do)
		} else if c.status != "" && did[len(did)-1].Result.Status != c.status {
			t.Errorf("%s: got %+v, want %s", name, did[len(did)-1].Result, c.status)
		}
	}
}

func TestCancelSteps(t *testing.T) {
	type actions = []ActionKind
	const old = time.Minute
	for name, c := range map[string]struct {
		force bool
		age   time.Duration
		// jobs is the foreground at each step. The last one stays.
		jobs []Job
		want actions
	}{
		"one job gets one Ctrl-C":     {false, old, []Job{{Leader: 1}}, actions{Interrupt}},
		"each new job gets one":       {false, old, []Job{{Leader: 1}, {Leader: 2}}, actions{Interrupt, Interrupt}},
		"but not a question":          {false, old, []Job{{Leader: 1}, {Leader: 2, Asking: true}}, actions{Interrupt}},
		"nor a trap":                  {false, old, []Job{{Leader: 1}, {Leader: 2, Trapped: true}}, actions{Interrupt}},
		"nor a hook":                  {false, old, []Job{{Leader: 1}, {Leader: 2, Over: true}}, actions{Interrupt}},
		"retried until there is text": {false, 0, []Job{{}, {}, {Printed: true}}, actions{Interrupt, Interrupt}},
		"retried only so often":       {false, 0, []Job{{}}, slices.Repeat(actions{Interrupt}, 6)},
		"force goes on to signals":    {true, old, []Job{{Leader: 1}}, actions{Interrupt, Terminate, Kill, KillShell}},
		"force spares no trap":        {true, old, []Job{{Leader: 1}, {Leader: 2, Trapped: true}}, actions{Interrupt, Interrupt, Terminate, Kill, KillShell}},
	} {
		state, did := Step(State{Phase: Running}, Event{Kind: CancelRequested, Force: c.force, Age: c.age})
		var got actions
		for i := 0; slices.Contains(kinds(did), SetCancelTimer) && i < 20; i++ {
			state, did = Step(state, Event{Kind: CancelDue, Job: c.jobs[min(i, len(c.jobs)-1)]})
			got = append(got, slices.DeleteFunc(kinds(did), func(k ActionKind) bool { return k == SetCancelTimer })...)
		}
		if want := slices.Concat(c.want, actions{CancelDone}); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestResults(t *testing.T) {
	ended := func(status int) shell.Span { return returned(status).Span }
	for name, c := range map[string]struct {
		ending Ending
		status store.Status
		code   int
		note   string
	}{
		"a failure":                  {returned(3), store.Completed, 3, ""},
		"130 with no Ctrl-C":         {returned(130), store.Completed, 130, ""},
		"a person's Ctrl-C":          {Ending{Span: ended(130), Tail: "^C\n"}, store.Cancelled, 130, ""},
		"a cancel that came late":    {Ending{Span: ended(0), CancelAsked: true}, store.Completed, 0, ""},
		"a cancel that was caught":   {Ending{Span: ended(0), CancelAsked: true, Tail: "^Cbye\n"}, store.Cancelled, 0, ""},
		"fish's read":                {Ending{Span: ended(0), Fish: true, Interrupted: true, InRead: true}, store.Cancelled, 130, "goes on"},
		"fish's loop":                {Ending{Span: ended(0), Fish: true, Interrupted: true, Tail: "^C"}, store.Cancelled, 130, ""},
		"fish's loop, by a person":   {Ending{Span: ended(0), Fish: true, Tail: "^C"}, store.Completed, 0, "cut short"},
		"exit":                       {Ending{Span: shell.Span{Outcome: shell.Restarted, Status: 4}}, store.Completed, 4, "ended the shell"},
		"a shell that did not reply": {Ending{Span: shell.Span{Outcome: shell.Orphaned}}, store.Lost, -1, ""},
	} {
		got, code := c.ending.result(), -1
		if got.ExitCode != nil {
			code = *got.ExitCode
		}
		notes := strings.Join(got.Notes, "\n")
		if got.Status != c.status || code != c.code || !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
			t.Errorf("%s: got %s, %d, %q", name, got.Status, code, notes)
		}
	}
}
