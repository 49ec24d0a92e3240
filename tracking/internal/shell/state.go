package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Phase is how far a shell has got since its last command ended.
type Phase int

// The phases, in order.
const (
	Prompting Phase = iota
	Ready
	Accepted
	Continuing
	Running
)

var phaseAfter = map[Kind]Phase{MarkReady: Ready, MarkAccept: Accepted, MarkMore: Continuing, MarkStart: Running}

// hooksVersion ends the token of the hooks in [Scripts]. Raise it when they would
// misread the input that this package makes for earlier ones, or the other way round.
const hooksVersion = "2"

// Shell is one shell with hooks, as its markers describe it.
type Shell struct {
	// Token is its name in markers: "family[-far].pid.nonce.version". The zero Shell has none.
	Token  string
	Family Family
	PID    int
	// Far means that it cannot see our files, as behind ssh.
	Far bool
	// Launched means that launch.sh started it.
	Launched bool
	// Outdated means that its hooks are another release's, and must be replaced before its next command.
	Outdated bool

	N     int64
	Phase Phase
	// ReadyAt is where its last prompt, for a command or for more of one, began.
	ReadyAt int64
	// ReadAt is where fish's read builtin last began in the running command.
	ReadAt int64
	// Command is the tracked command that it runs, if any.
	Command string
}

// Hooked reports whether there is such a shell.
func (sh *Shell) Hooked() bool { return sh.Token != "" }

// Free reports whether it is between commands.
func (sh *Shell) Free() bool { return sh.Hooked() && sh.Phase < Accepted }

func parseToken(token string) *Shell {
	fields := append(strings.Split(token, "."), "", "", "")
	name, far := strings.CutSuffix(fields[0], "-far")
	pid, _ := strconv.Atoi(fields[1])
	return &Shell{Token: token, Family: Family(name), PID: pid, Far: far, Launched: fields[2] == "0", Outdated: fields[3] != hooksVersion}
}

// Summary is what the markers say of the pane as a whole.
type Summary struct {
	Cwd string
	// Hello is the latest [MarkHello]. Failed is the [MarkFailed], if no shell has started since.
	Hello, Failed Marker
	// LastStart is where the latest command, tracked or not, began its output.
	LastStart int64
	// Restarting says that launch.sh is between one shell and the next.
	Restarting bool
	// GapAt is the last place where output went unrecorded, and Closed says that it still does.
	GapAt  int64
	Closed bool
	// Forgotten is the end of the last span that is no longer kept.
	Forgotten int64
}

// keptSpans is how many finished spans are kept, beside the pinned ones.
const keptSpans = 128

// State is what the markers in a spool add up to.
type State struct {
	Summary
	shells map[string]*Shell
	// stack holds the live shells, each started from the one before it.
	stack    []*Shell
	spans    map[string]*Span
	pinned   map[string]bool
	finished []string
}

// NewState returns the state of an empty spool.
func NewState() *State {
	return &State{shells: map[string]*Shell{}, spans: map[string]*Span{}, pinned: map[string]bool{}}
}

// Shell returns the innermost shell with hooks, or the zero Shell.
func (s *State) Shell() Shell {
	if len(s.stack) == 0 {
		return Shell{}
	}
	return *s.stack[len(s.stack)-1]
}

// HadShell reports whether any shell has printed a marker.
func (s *State) HadShell() bool { return len(s.shells) > 0 }

// Span returns a command's span, or the zero Span.
func (s *State) Span(command string) Span {
	if sp := s.spans[command]; sp != nil {
		return *sp
	}
	return Span{}
}

// Pin keeps a command's span however many commands follow it, until [State.Unpin].
func (s *State) Pin(command string) { s.pinned[command] = true }

// Unpin undoes [State.Pin].
func (s *State) Unpin(command string) { delete(s.pinned, command) }

// HasPins reports whether any command is pinned.
func (s *State) HasPins() bool { return len(s.pinned) > 0 }

// ResumePoint searches tail, the part of a spool from offset on, for an offset from which
// replaying the markers gives the same [State] as replaying them all. That is a top-level
// prompt of the pane's own shell, followed by more commands than a State keeps.
func ResumePoint(tail []byte, key string, offset int64) (at int64, ok bool) {
	state := NewState()
	Scan(tail, key, offset, func(m Marker) {
		isPrompt := m.Kind == MarkPrompt || m.Kind == MarkIdle
		if !ok && isPrompt && parseToken(m.Shell).Launched {
			at, ok = m.Start, true
		}
		if ok {
			state.Apply(m)
		}
	})
	return at, state.Forgotten > 0
}

// Apply adds the next marker.
func (s *State) Apply(m Marker) {
	switch m.Kind {
	case MarkHello:
		if m.N > s.Hello.N {
			s.Hello = m
		}
	case MarkOpened, MarkClosed:
		// The shells may have done anything meanwhile. Their spans stay unfinished.
		if m.N == m.Start {
			s.stack, s.GapAt, s.Closed, s.Restarting = nil, m.Start, m.Kind == MarkClosed, false
		}
	case MarkPrompt, MarkIdle, MarkQuit, MarkExit, MarkMaybeExit, MarkDied, MarkFailed:
		sh := s.shells[m.Shell]
		if sh == nil {
			sh = parseToken(m.Shell)
			s.shells[m.Shell] = sh
		}
		if m.N > sh.N {
			sh.N = m.N
			s.endCommand(sh, m)
		}
	default:
		if sh := s.shells[m.Shell]; sh != nil && m.N >= sh.N {
			s.advance(sh, m)
		}
	}
}

// endCommand handles the markers that end whatever was running.
func (s *State) endCommand(sh *Shell, m Marker) {
	if m.Kind == MarkFailed {
		s.Failed = m
		return
	}
	s.Cwd, s.Failed, s.Restarting = cmp.Or(m.Text, s.Cwd), Marker{}, m.Kind == MarkDied
	if m.Kind == MarkDied {
		if len(s.stack) > 0 {
			s.unwind(1, m)
			s.finish(s.stack[0], s.stack[0].Command, Restarted, m)
			s.unwind(0, m)
		}
		return
	}
	s.raise(sh, m)
	switch {
	case m.Kind == MarkPrompt:
		s.finish(sh, m.Command, Returned, m)
		sh.Phase = Prompting
	case m.Kind == MarkIdle:
		s.finish(sh, m.Command, Returned, m)
		sh.Phase, sh.ReadyAt = Ready, m.End
	case len(s.stack) > 1:
		s.finish(sh, m.Command, Exited, m)
		s.unwind(len(s.stack)-1, m)
	default:
		s.finish(sh, m.Command, Restarted, m)
		s.unwind(0, m)
		s.Restarting = true
	}
}

// advance handles the markers between one prompt and the next.
func (s *State) advance(sh *Shell, m Marker) {
	sp := cmp.Or(s.spans[sh.Command], &Span{})
	switch m.Kind {
	case MarkRedirected:
		sp.Redirected = true
		return
	case MarkVerbose:
		sp.verbose = true
		return
	case MarkRead:
		sh.ReadAt = m.End
		return
	}
	if m.N > sh.N {
		sh.N, sh.Phase = m.N, Prompting
	}
	if sh.Phase == Running {
		sp.observe(sh, m)
	}
	next := phaseAfter[m.Kind]
	if next == Continuing && sh.Phase <= Continuing {
		sh.ReadyAt = m.End
	}
	// [FetchKey] can arrive while a person is part way through a multi-line command.
	joinsOpenLine := next == Accepted && sh.Phase == Continuing && sh.Command == ""
	if next <= sh.Phase && !joinsOpenLine {
		return
	}
	s.raise(sh, m)
	sh.Phase = next
	switch next {
	case Ready:
		sh.ReadyAt = m.End
	case Accepted:
		sh.Command, s.span(m.Command).Accepted = m.Command, m.End
	case Running:
		s.LastStart = m.End
		if m.Command != "" {
			sh.Command, s.span(m.Command).Start = m.Command, m.End
		}
	}
}

// raise makes sh the top of the stack.
func (s *State) raise(sh *Shell, m Marker) {
	if i := slices.Index(s.stack, sh); i >= 0 {
		s.unwind(i+1, m)
		return
	}
	if top := s.Shell(); top.Hooked() && top.PID == sh.PID && top.Far == sh.Far {
		m.Status = new(0)
		s.finish(s.shells[top.Token], top.Command, Replaced, m)
		s.unwind(len(s.stack)-1, m)
	}
	s.stack = append(s.stack, sh)
}

// unwind drops all but the first depth shells.
func (s *State) unwind(depth int, m Marker) {
	for _, sh := range s.stack[depth:] {
		s.finish(sh, sh.Command, Orphaned, m)
		sh.Phase = Running
	}
	s.stack = s.stack[:depth]
}

func (s *State) span(command string) *Span {
	if s.spans[command] == nil {
		s.spans[command] = &Span{Seen: true}
	}
	return s.spans[command]
}

// finish ends a command's span. Every later prompt repeats the last command's
// id and status, in case Ctrl-C flushed the first from the terminal.
func (s *State) finish(sh *Shell, command string, how Outcome, m Marker) {
	sh.Command, sh.ReadAt = "", 0
	if command == "" {
		return
	}
	sp := s.span(command)
	if sp.Outcome != Unfinished {
		return
	}
	sp.Outcome, sp.End, sp.Cwd, sp.UpperCase = Orphaned, m.Start, m.Text, m.UpperCase
	s.Cwd = m.Text // even if unknown: the command may have changed it
	bashDied := m.Kind == MarkDied && sh.Family == Bash
	sp.exit, sp.maybeExit = m.Kind == MarkExit, m.Kind == MarkMaybeExit || bashDied
	if m.Status != nil {
		sp.Outcome, sp.Status = how, *m.Status
	}
	s.finished = append(s.finished, command)
	if len(s.finished) <= keptSpans {
		return
	}
	if i := slices.IndexFunc(s.finished, func(old string) bool { return !s.pinned[old] }); i >= 0 && i < len(s.finished)-keptSpans {
		s.Forgotten = max(s.Forgotten, s.spans[s.finished[i]].End)
		delete(s.spans, s.finished[i])
		s.finished = slices.Delete(s.finished, i, i+1)
	}
}
