package tmuxsvc

import (
	"context"
	"fmt"
	"slices"
)

// Steps are resolved to an id here, and never left to tmux: 3.3a reads "@2.+"
// relative to the client's pane, finds one of another window, and can crash.

// InOrder reports whether d is Next, Previous or Last, and not a side.
func (d Direction) InOrder() bool { return d == Next || d == Previous || d == Last }

// PaneAt returns the Next, Previous or Last pane of from's window, counting from its active pane.
func (s *Server) PaneAt(ctx context.Context, from Pane, step Direction) (Pane, error) {
	panes, err := list(ctx, s, s.panes, "list-panes", "-t", from.windowArg())
	if err != nil {
		return Pane{}, err
	}
	// With two panes tmux takes the other one for the last, even if it was never active.
	if step == Last && len(panes) != 2 {
		return s.lastUsed(ctx, from.windowArg()+".!", PaneLevel)
	}
	return neighbour(panes, step, func(p Pane) bool { return p.Active })
}

// WindowAt returns the active pane of the Next, Previous or Last window of from's
// session, counting from its current window.
func (s *Server) WindowAt(ctx context.Context, from Pane, step Direction) (Pane, error) {
	if !step.InOrder() {
		return Pane{}, fmt.Errorf("the direction for a window must be next, previous or last, not %q", string(step))
	}
	if step == Last {
		return s.lastUsed(ctx, from.Session.arg()+":!", WindowLevel)
	}
	panes, err := list(ctx, s, s.panes, "list-panes", "-s", "-t", from.Session.arg()+":")
	if err != nil {
		return Pane{}, err
	}
	panes = slices.DeleteFunc(panes, func(p Pane) bool { return !p.Active })
	if len(panes) == 1 {
		return Pane{}, &Error{Message: "no " + string(step) + " window"}
	}
	return neighbour(panes, step, func(p Pane) bool { return p.WindowActive })
}

// neighbour returns the pane before or after the current one, wrapping around.
func neighbour(panes []Pane, step Direction, isCurrent func(Pane) bool) (Pane, error) {
	at := slices.IndexFunc(panes, isCurrent)
	if at < 0 {
		return Pane{}, fmt.Errorf("the active pane was %w", ErrNotFound)
	}
	if step == Previous {
		return panes[(at+len(panes)-1)%len(panes)], nil
	}
	return panes[(at+1)%len(panes)], nil
}

// lastUsed looks up a target that ends in "!". Unlike "+" and "-", that does not
// depend on the client, and older releases have no format variable for it.
func (s *Server) lastUsed(ctx context.Context, target string, level Level) (Pane, error) {
	texts, err := s.query(ctx, command{"has-session", "-t", target}, command{"display-message", "-p", "-t", target, s.panes.text})
	if isRefusal(err) {
		return Pane{}, &Error{Message: "no last " + string(level)}
	}
	if err != nil {
		return Pane{}, err
	}
	return s.panes.parseOne(texts[1])
}
