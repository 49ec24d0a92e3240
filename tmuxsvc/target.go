package tmuxsvc

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Target names a pane as a user would: an id ("%3", "@2", "$1"), a session's
// name, "session:window" or "session:window.pane". A window is an index or a
// name, and a session or window stands for its active pane. The last part may be
// a step: +, -, !, {next}, {previous} or {last}. Unlike tmux's own targets, it
// never matches by prefix or pattern.
type Target string

var steps = map[Target]Direction{"+": Next, "-": Previous, "!": Last, "{next}": Next, "{previous}": Previous, "{last}": Last}

// IsStep reports whether t is only a step, such as "+".
func (t Target) IsStep() bool { return steps[t] != "" }

// cutStep splits "@2.+" or "build:+" into where it starts, the step, and what
// that moves among. The step is empty if t has none.
func (t Target) cutStep() (from Target, step Direction, among Level) {
	i := strings.LastIndexAny(string(t), ":.")
	switch {
	case i <= 0:
		return t, "", ""
	case t[i] == ':':
		return t[:i], steps[t[i+1:]], WindowLevel
	}
	return t[:i], steps[t[i+1:]], PaneLevel
}

// Level is what t names by its form. A window whose name ends like ".1" passes for a pane.
func (t Target) Level() Level {
	if _, step, among := t.cutStep(); step != "" {
		return among
	}
	_, window, qualified := strings.Cut(string(t), ":")
	if !qualified && strings.HasPrefix(string(t), "@") {
		window = string(t)
	}
	dot := strings.LastIndexByte(window, '.')
	_, err := strconv.ParseUint(strings.TrimPrefix(window[dot+1:], "%"), 10, 31)
	switch {
	case !qualified && strings.HasPrefix(string(t), "%"), dot >= 0 && err == nil:
		return PaneLevel
	case window != "":
		return WindowLevel
	}
	return SessionLevel
}

// guess is the tmux target that most likely means t, or empty if tmux could read
// a part of t as relative. What tmux finds is always checked with [Target.match].
func (t Target) guess() string {
	for i := 1; i < len(t); i++ {
		startsPart := t[i-1] == ':' || t[i-1] == '.'
		if startsPart && strings.IndexByte("+-!^${", t[i]) >= 0 {
			return ""
		}
	}
	text := strings.ReplaceAll(string(t), `\`, `\\`)
	session, window, qualified := strings.Cut(text, ":")
	isID := strings.HasPrefix(text, "%") || strings.HasPrefix(text, "@")
	if isID && !qualified {
		return text
	}
	if window != "" {
		window = "=" + window
	}
	return "=" + session + ":" + window
}

// matchRank ranks the ways that a target can name a pane, as tmux does: an id
// or an index wins over a name that happens to look like one.
type matchRank int

const (
	noMatch matchRank = iota
	byName
	byNumber
)

func (t Target) match(p Pane) matchRank {
	text := string(t)
	if text == p.ID.text || namesPane(text, p.Window.text, p) {
		return byNumber
	}
	best, isCurrent := noMatch, p.WindowActive && p.Active
	for _, session := range []string{p.Session.text, p.SessionName} {
		rest, ok := strings.CutPrefix(text, session)
		if !ok {
			continue
		}
		window, qualified := strings.CutPrefix(rest, ":")
		switch {
		case window == "" && isCurrent && session == p.Session.text:
			return byNumber
		case window == "" && isCurrent:
			best = byName
		case window == "" || !qualified:
		case namesPane(window, strconv.Itoa(p.WindowIndex), p), namesPane(window, p.Window.text, p):
			return byNumber
		case namesPane(window, p.WindowName, p), p.WindowActive && namesPane(window, "", p):
			best = byName
		}
	}
	return best
}

// namesPane reports whether text is "window" or "window.pane" for p.
func namesPane(text, window string, p Pane) bool {
	rest, ok := strings.CutPrefix(text, window)
	if !ok || rest == "" {
		return ok && p.Active
	}
	return rest == "."+strconv.Itoa(p.Index) || rest == "."+p.ID.text
}

// Resolve finds the pane that target names.
func (s *Server) Resolve(ctx context.Context, target Target) (Pane, error) {
	pane, _, err := inspect(ctx, s, target, s.panes, func(p *Pane) *Pane { return p }, nil)
	return pane, err
}

// inspect reads a record of the pane that target names and, in the same round
// trip, runs then on it, which must change nothing: the first try may reach
// another pane.
func inspect[T any](ctx context.Context, s *Server, target Target, f format[T], pane func(*T) *Pane,
	then func(target string) command,
) (record T, printed string, err error) {
	try := func(target Target, arg string) (found bool, err error) {
		if arg == "" {
			return false, nil
		}
		var cmds []command
		if _, window, _ := strings.Cut(string(target), ":"); window != "" {
			// Of two windows with one name, display-message would take the first, and
			// it would report a pane as still in a window that it has left.
			cmds = append(cmds, command{"has-session", "-t", arg})
		}
		at := len(cmds)
		cmds = append(cmds, command{"display-message", "-p", "-t", arg, f.text})
		if then != nil {
			cmds = append(cmds, then(arg))
		}
		texts, err := s.query(ctx, cmds...)
		if isRefusal(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		record, err = f.parseOne(texts[at])
		printed = texts[len(texts)-1]
		return err == nil && !pane(&record).ID.IsZero() && target.match(*pane(&record)) != noMatch, err
	}
	found, err := try(target, target.guess())
	if !found && err == nil {
		var p Pane
		p, err = s.search(ctx, target)
		if err == nil {
			found, err = try(Target(p.arg()), p.arg())
		}
	}
	if !found {
		var none T
		return none, "", cmp.Or(err, target.notFound())
	}
	return record, printed, nil
}

// search is the slow way to resolve a target: for steps, and for names that
// tmux's own syntax cannot express.
func (s *Server) search(ctx context.Context, target Target) (Pane, error) {
	panes, err := s.Panes(ctx)
	if err != nil {
		return Pane{}, err
	}
	var found, second Pane
	best := noMatch
	for _, p := range panes {
		if rank := target.match(p); rank > best {
			found, second, best = p, Pane{}, rank
		} else if rank == best && p.ID != found.ID {
			second = p
		}
	}
	switch {
	case best == noMatch:
		return s.resolveStep(ctx, target)
	case !second.ID.IsZero():
		return Pane{}, fmt.Errorf("target %q is ambiguous: use pane id %s or %s", string(target), found.ID, second.ID)
	}
	return found, nil
}

func (s *Server) resolveStep(ctx context.Context, target Target) (Pane, error) {
	from, step, among := target.cutStep()
	_, earlier, earlierAmong := from.cutStep()
	// At most a window's step, and then a pane's.
	chained := earlier != "" && (earlierAmong == PaneLevel || among == WindowLevel)
	if step == "" || chained {
		return Pane{}, target.notFound()
	}
	pane, err := s.Resolve(ctx, from)
	switch {
	case err != nil:
		return Pane{}, err
	case among == WindowLevel:
		return s.WindowAt(ctx, pane, step)
	}
	return s.PaneAt(ctx, pane, step)
}

// A TargetError is [ErrNotFound] for a target.
type TargetError struct{ Target Target }

func (e *TargetError) Error() string {
	return fmt.Sprintf("target %q %v", string(e.Target), ErrNotFound)
}
func (e *TargetError) Unwrap() error { return ErrNotFound }

func (t Target) notFound() error { return &TargetError{t} }
