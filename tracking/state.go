package tracking

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// phase is how far a shell has got since its last prompt. It hardly ever moves back.
type phase int

const (
	prompting phase = iota
	ready
	accepted
	continuing
	running
)

// shell is one shell with hooks, as its markers describe it.
type shell struct {
	// token is its name in markers. The zero shell has none.
	token  string
	family family
	pid    int
	// far means that it cannot see our files, as behind ssh.
	far bool
	// launched means that launch.sh started it.
	launched bool

	n     int64
	phase phase
	// readyAt is where its last prompt, for a command or for more of one, began.
	readyAt int64
	// command is the tracked command that it runs, if any.
	command ID
}

// parseShell reads a marker's shell field: "family[-far].pid.nonce".
func parseShell(token string) *shell {
	name, rest, _ := strings.Cut(token, ".")
	pid, nonce, _ := strings.Cut(rest, ".")
	name, far := strings.CutSuffix(name, "-far")
	sh := &shell{token: token, family: family(name), far: far, launched: nonce == "0"}
	sh.pid, _ = strconv.Atoi(pid)
	return sh
}

// outcome is how a span ended.
type outcome int

const (
	unfinished outcome = iota
	returned           // to the prompt
	exited             // ending a nested shell
	restarted          // ending the pane's own shell
	replaced           // by exec, with another shell
	orphaned           // its shell went without a word
)

// span is a command's place in the spool. An offset is zero until it is known.
type span struct {
	accepted, start int64
	// limit is where the shell last said that output ends, and prompt where it
	// last drew a prompt with no word from the hooks. Either may be a replay.
	limit, prompt int64
	end           int64
	// reading is where fish last said that the command's read builtin got our key.
	reading int64
	// woken means that the command took the hooks away, and we put them back.
	woken bool
	// astray means that the shell's standard output goes somewhere else.
	astray bool
	// trailer is what the shell may have added to the output.
	trailer trailer
	outcome outcome
	status  int
	cwd     string
}

type trailer int

const (
	noTrailer trailer = iota
	exitTrailer
	promptTrailer
)

// longestPrompt bounds what a shell prints between a command and the next.
const longestPrompt = 4096

// outputEnd is how much of a spool that was read up to scanned is surely output.
func (sp *span) outputEnd(scanned int64) int64 {
	if sp.outcome != unfinished {
		return cmp.Or(sp.limit, sp.end)
	}
	if likely := cmp.Or(sp.limit, sp.prompt); likely != 0 && scanned-likely < longestPrompt {
		return likely
	}
	return scanned
}

// observe notes a marker that came while the command ran.
func (sp *span) observe(m marker) {
	if sp.woken {
		return
	}
	switch m.kind {
	case markEnd:
		sp.limit = m.start
	case markReady:
		sp.prompt = m.start
	case markMore:
		sp.reading = m.end
	case markWoke:
		if sp.limit, sp.woken = cmp.Or(sp.limit, sp.prompt), true; sp.limit == 0 {
			sp.limit, sp.trailer = m.start, promptTrailer
		}
	}
}

// keptSpans is how many finished spans stay known, for their drivers to find.
const keptSpans = 128

// paneState is what the markers in a spool add up to.
type paneState struct {
	shells map[string]*shell
	// stack holds the live shells, each started from the one before it.
	stack    []*shell
	spans    map[ID]*span
	finished []ID

	cwd string
	// answer is the latest hello.
	answer marker
	// lastStart is where the latest command, tracked or not, began its output.
	lastStart int64
	// restarting says that launch.sh is between one shell and the next.
	restarting bool
	// brokenAt is the last place where output went unrecorded, and closed says
	// that it still does.
	brokenAt int64
	closed   bool
}

func newPaneState() paneState {
	return paneState{shells: map[string]*shell{}, spans: map[ID]*span{}}
}

// top is the shell that last spoke, or nil.
func (s *paneState) top() *shell {
	if len(s.stack) == 0 {
		return nil
	}
	return s.stack[len(s.stack)-1]
}

func (s *paneState) apply(m marker) {
	switch m.kind {
	case markHello:
		if m.n > s.answer.n {
			s.answer = m
		}
	case markOpened, markClosed:
		if m.n == m.start {
			s.interrupt(m)
		}
	case markPrompt, markIdle, markQuit, markExit, markDied:
		sh := s.shells[m.shell]
		if sh == nil {
			sh = parseShell(m.shell)
			s.shells[m.shell] = sh
		}
		if m.n > sh.n {
			sh.n = m.n
			s.conclude(sh, m)
		}
	default:
		if sh := s.shells[m.shell]; sh != nil && m.n >= sh.n {
			s.advance(sh, m)
		}
	}
}

// interrupt forgets the shells, which may have done anything while the pipe
// was closed. Their spans stay unfinished, for their drivers to give up on.
func (s *paneState) interrupt(m marker) {
	s.stack, s.brokenAt, s.closed, s.restarting = nil, m.start, m.kind == markClosed, false
}

// conclude handles the markers that end whatever was running.
func (s *paneState) conclude(sh *shell, m marker) {
	s.cwd = m.cwd
	if m.kind == markDied {
		if len(s.stack) > 0 {
			s.unwind(1, m)
			s.finish(s.stack[0], s.stack[0].command, restarted, m)
			s.unwind(0, m)
		}
		s.restarting = true
		return
	}
	s.surface(sh, m)
	s.restarting = false
	switch {
	case m.kind == markPrompt || m.kind == markIdle:
		s.finish(sh, m.command, returned, m)
		sh.phase = prompting
		if m.kind == markIdle {
			sh.phase, sh.readyAt = ready, m.end
		}
	case len(s.stack) > 1:
		s.finish(sh, m.command, exited, m)
		s.unwind(len(s.stack)-1, m)
	default:
		s.finish(sh, m.command, restarted, m)
		s.unwind(0, m)
		s.restarting = true
	}
}

// advance handles the markers between one prompt and the next.
func (s *paneState) advance(sh *shell, m marker) {
	if sp := s.spans[sh.command]; m.kind == markAstray && sp != nil {
		sp.astray = true
		return
	}
	if m.n > sh.n {
		sh.n, sh.phase = m.n, prompting
	}
	if sp := s.spans[sh.command]; sh.phase == running && sp != nil {
		sp.observe(m)
	}
	next := phaseAfter(m.kind)
	if next == continuing && sh.phase <= continuing {
		sh.readyAt = m.end
	}
	// A command's key can land in the middle of lines that someone else has begun.
	if joined := next == accepted && sh.phase == continuing && sh.command == ""; next <= sh.phase && !joined {
		return
	}
	s.surface(sh, m)
	sh.phase = next
	switch next {
	case ready:
		sh.readyAt = m.end
	case accepted:
		s.begin(sh, m).accepted = m.end
	case running:
		s.lastStart = m.end
		if m.command != "" {
			s.begin(sh, m).start = m.end
		}
	}
}

func phaseAfter(kind markerKind) phase {
	switch kind {
	case markReady:
		return ready
	case markAccept:
		return accepted
	case markMore:
		return continuing
	case markStart:
		return running
	}
	return prompting
}

// surface makes sh the top of the stack.
func (s *paneState) surface(sh *shell, m marker) {
	if i := slices.Index(s.stack, sh); i >= 0 {
		s.unwind(i+1, m)
		return
	}
	if top := s.top(); top != nil && top.pid == sh.pid && top.far == sh.far {
		m.status = new(0)
		s.finish(top, top.command, replaced, m)
		s.unwind(len(s.stack)-1, m)
	}
	s.stack = append(s.stack, sh)
}

// unwind drops all but the first depth shells.
func (s *paneState) unwind(depth int, m marker) {
	for _, sh := range s.stack[depth:] {
		s.finish(sh, sh.command, orphaned, m)
		sh.phase = running
	}
	s.stack = s.stack[:depth]
}

func (s *paneState) begin(sh *shell, m marker) *span {
	sh.command = m.command
	return s.span(m.command)
}

func (s *paneState) span(id ID) *span {
	if s.spans[id] == nil {
		s.spans[id] = &span{}
	}
	return s.spans[id]
}

// finish ends a command's span. Every later prompt repeats the last command's
// id and status, in case Ctrl-C flushed the first from the terminal.
func (s *paneState) finish(sh *shell, id ID, how outcome, m marker) {
	sh.command = ""
	if id == "" {
		return
	}
	sp := s.span(id)
	if sp.outcome != unfinished {
		return
	}
	sp.outcome, sp.end, sp.cwd = how, m.start, m.cwd
	if m.kind == markExit || m.kind == markDied && sh.family == bash {
		sp.trailer = exitTrailer
	}
	if m.status == nil {
		sp.outcome = orphaned
	} else {
		sp.status = *m.status
	}
	if s.finished = append(s.finished, id); len(s.finished) > keptSpans {
		delete(s.spans, s.finished[0])
		s.finished = s.finished[1:]
	}
}
