package libtmux

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// The arguments that name a server, and something on it.
type (
	socketIn struct {
		SocketName string `json:"socket_name" desc:"The tmux server, as with tmux -L"`
	}
	sessionNames struct {
		SessionName string `json:"session_name" desc:"An exact name"`
		SessionID   string `json:"session_id" desc:"As in $1"`
	}
	paneNames struct {
		PaneID   string `json:"pane_id" desc:"As in %3. Without it, the first pane of the window, the session or the server"`
		WindowID string `json:"window_id" desc:"As in @2"`
		sessionNames
	}

	sessionIn struct {
		sessionNames
		socketIn
	}
	windowIn struct {
		WindowID    string `json:"window_id" desc:"As in @2"`
		WindowIndex string `json:"window_index" desc:"The window's index in the session"`
		sessionIn
	}
	paneIn struct {
		paneNames
		socketIn
	}
	paneIDIn struct {
		PaneID string `json:"pane_id" required:"true" desc:"As in %3"`
		socketIn
	}
)

// A selector holds a call's target arguments. The innermost id wins, and an
// unspecified session, window or pane is the first one listed.
type selector struct {
	// level is what the tool acts on.
	level                         tmuxsvc.Level
	socket                        string
	paneID, windowID, windowIndex string
	sessionNames
}

func (in sessionIn) selector() selector {
	return selector{level: tmuxsvc.SessionLevel, socket: in.SocketName, sessionNames: in.sessionNames}
}

func (in windowIn) selector() selector {
	s := in.sessionIn.selector()
	s.level, s.windowID, s.windowIndex = tmuxsvc.WindowLevel, in.WindowID, in.WindowIndex
	return s
}

func (in paneIn) selector() selector {
	return selector{level: tmuxsvc.PaneLevel, socket: in.SocketName, paneID: in.PaneID, windowID: in.WindowID, sessionNames: in.sessionNames}
}

// An empty required id becomes an invalid one, or it would select the first pane.
func (in paneIDIn) selector() selector {
	return selector{level: tmuxsvc.PaneLevel, socket: in.SocketName, paneID: cmp.Or(in.PaneID, `""`)}
}

func (n sessionNames) given() bool { return n != sessionNames{} }

func (d *libtmux) server(socketName string) core.Address {
	return d.core.Servers.AtSocket("", socketName)
}

// A resolved is a resolved selector. For a window or a session, pane is any of its panes.
type resolved struct {
	core.Ref
	pane tmuxsvc.Pane
}

// withTarget makes a handler of a function that is also given the call's target. Arguments
// with a check method are checked first.
func withTarget[In interface{ selector() selector }, Out any](d *libtmux, fn func(context.Context, resolved, In) (Out, error)) mcpserver.Handler {
	return mcpserver.Typed(func(ctx context.Context, in In) (none Out, _ error) {
		if checked, ok := any(in).(interface{ check() error }); ok {
			if err := checked.check(); err != nil {
				return none, err
			}
		}
		found, err := d.find(ctx, in.selector())
		if err != nil {
			return none, err
		}
		return fn(ctx, found, in)
	})
}

func (d *libtmux) find(ctx context.Context, s selector) (resolved, error) {
	server := d.server(s.socket)
	pane, err := d.firstPane(ctx, server, s)
	if tmuxsvc.IsMissing(err) {
		return resolved{}, s.notFound()
	}
	return resolved{core.Ref{Server: server, Target: pane.InSession()}, pane}, err
}

func (d *libtmux) firstPane(ctx context.Context, server core.Address, s selector) (tmuxsvc.Pane, error) {
	target, level, fits := s.scope()
	ref := core.Ref{Server: server, Target: target}
	var panes []tmuxsvc.Pane
	var err error
	switch {
	case target == "":
		panes, err = d.core.Layout.Panes(ctx, server)
	case level == s.level || level == tmuxsvc.PaneLevel:
		panes = make([]tmuxsvc.Pane, 1)
		panes[0], err = d.core.Layout.Find(ctx, ref, level)
	default:
		panes, err = d.core.Layout.PanesIn(ctx, ref, level)
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	i := slices.IndexFunc(panes, fits)
	if i >= 0 && target == "" && s.windowIndex != "" {
		s.SessionID = panes[i].Session.String()
		return d.firstPane(ctx, server, s)
	} else if i >= 0 {
		return panes[i], nil
	}
	return tmuxsvc.Pane{}, tmuxsvc.ErrNotFound
}

// scope returns the innermost target that s names. The core accepts names and ids
// alike, so fits checks that a pane matches the argument that was given.
func (s selector) scope() (_ tmuxsvc.Target, _ tmuxsvc.Level, fits func(tmuxsvc.Pane) bool) {
	atIndex := func(p tmuxsvc.Pane) bool {
		return s.windowIndex == "" || strconv.Itoa(p.WindowIndex) == strings.TrimSpace(s.windowIndex)
	}
	switch {
	case s.paneID != "":
		return tmuxsvc.Target(s.paneID), tmuxsvc.PaneLevel, func(p tmuxsvc.Pane) bool { return p.ID.String() == s.paneID }
	case s.windowID != "":
		return tmuxsvc.Target(s.windowID), tmuxsvc.WindowLevel, func(p tmuxsvc.Pane) bool { return p.Window.String() == s.windowID }
	case s.SessionID != "":
		return tmuxsvc.Target(s.SessionID), tmuxsvc.SessionLevel, func(p tmuxsvc.Pane) bool { return p.Session.String() == s.SessionID && atIndex(p) }
	case s.SessionName != "":
		return tmuxsvc.Target(s.SessionName), tmuxsvc.SessionLevel, func(p tmuxsvc.Pane) bool { return p.SessionName == s.SessionName && atIndex(p) }
	}
	return "", tmuxsvc.ServerLevel, func(tmuxsvc.Pane) bool { return true }
}

func (s selector) notFound() error {
	switch {
	case s.paneID != "":
		return paneNotFound(s.paneID)
	case s.windowID != "":
		return objectNotFound("window_id=" + s.windowID)
	case s.windowIndex != "":
		return objectNotFound("window_index=" + s.windowIndex + " in session " + cmp.Or(s.SessionID, s.SessionName, "(the first)"))
	case s.SessionID != "":
		return objectNotFound("session_id=" + s.SessionID)
	case s.SessionName != "":
		return objectNotFound("session_name=" + s.SessionName)
	}
	return objectNotFound("session=(any); create_session makes one")
}
