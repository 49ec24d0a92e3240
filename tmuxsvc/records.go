package tmuxsvc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Variables holds, by name, the format variables that a listing was asked for
// beyond its record's fields. One that tmux does not know is empty.
type Variables map[string]string

// Session describes a session.
type Session struct {
	ID      SessionID
	Name    string
	Windows int
	// Clients counts the people attached, and no control client.
	Clients           int
	Created, Activity time.Time
	// ActivePane, Width and Height are those of the current window.
	ActivePane    PaneID
	Width, Height int
	Variables     Variables
}

// Window describes a window, and the session through which it was reached.
type Window struct {
	ID            WindowID
	Index         int
	Name          string
	Active        bool
	Session       SessionID
	SessionName   string
	Panes         int
	ActivePane    PaneID
	Layout        string
	Width, Height int
	Zoomed        bool
	Variables     Variables
}

// PaneDetail is a [Pane] with the fields that are seldom needed.
type PaneDetail struct {
	Pane
	TTY string
	// The pane's position in its window, in cells, and the edges that it touches.
	Left, Top, Right, Bottom         int
	AtLeft, AtTop, AtRight, AtBottom bool
	HistorySize, HistoryLimit        int
	// Zoomed says that some pane of the window is zoomed.
	Zoomed       bool
	Synchronized bool
	// Mode and ScrollPosition are set while [Pane.InMode] is.
	Mode           string
	ScrollPosition int
	Variables      Variables
}

// View describes a pane, its window and its session at one moment.
type View struct {
	Pane    PaneDetail
	Window  Window
	Session Session
}

func sessionFormat() format[Session] {
	return newFormat(
		idField("session_id", func(s *Session) *SessionID { return &s.ID }),
		nameField("session_name", func(s *Session) *string { return &s.Name }),
		intField("session_windows", func(s *Session) *int { return &s.Windows }),
		timeField("session_created", func(s *Session) *time.Time { return &s.Created }),
		timeField("session_activity", func(s *Session) *time.Time { return &s.Activity }),
		idField("pane_id", func(s *Session) *PaneID { return &s.ActivePane }),
		intField("window_width", func(s *Session) *int { return &s.Width }),
		intField("window_height", func(s *Session) *int { return &s.Height }),
	)
}

func windowFormat() format[Window] {
	return newFormat(
		idField("window_id", func(w *Window) *WindowID { return &w.ID }),
		intField("window_index", func(w *Window) *int { return &w.Index }),
		nameField("window_name", func(w *Window) *string { return &w.Name }),
		boolField("window_active", func(w *Window) *bool { return &w.Active }),
		idField("session_id", func(w *Window) *SessionID { return &w.Session }),
		nameField("session_name", func(w *Window) *string { return &w.SessionName }),
		intField("window_panes", func(w *Window) *int { return &w.Panes }),
		idField("pane_id", func(w *Window) *PaneID { return &w.ActivePane }),
		textField("window_layout", func(w *Window) *string { return &w.Layout }),
		intField("window_width", func(w *Window) *int { return &w.Width }),
		intField("window_height", func(w *Window) *int { return &w.Height }),
		boolField("window_zoomed_flag", func(w *Window) *bool { return &w.Zoomed }),
	)
}

func (s *Server) detailFormat() format[PaneDetail] {
	return newFormat(append(embed(s.panes, func(p *PaneDetail) *Pane { return &p.Pane }),
		textField("pane_tty", func(p *PaneDetail) *string { return &p.TTY }),
		intField("pane_left", func(p *PaneDetail) *int { return &p.Left }),
		intField("pane_top", func(p *PaneDetail) *int { return &p.Top }),
		intField("pane_right", func(p *PaneDetail) *int { return &p.Right }),
		intField("pane_bottom", func(p *PaneDetail) *int { return &p.Bottom }),
		boolField("pane_at_left", func(p *PaneDetail) *bool { return &p.AtLeft }),
		boolField("pane_at_top", func(p *PaneDetail) *bool { return &p.AtTop }),
		boolField("pane_at_right", func(p *PaneDetail) *bool { return &p.AtRight }),
		boolField("pane_at_bottom", func(p *PaneDetail) *bool { return &p.AtBottom }),
		intField("history_size", func(p *PaneDetail) *int { return &p.HistorySize }),
		intField("history_limit", func(p *PaneDetail) *int { return &p.HistoryLimit }),
		boolField("window_zoomed_flag", func(p *PaneDetail) *bool { return &p.Zoomed }),
		boolField("pane_synchronized", func(p *PaneDetail) *bool { return &p.Synchronized }),
		textField("pane_mode", func(p *PaneDetail) *string { return &p.Mode }),
		intField("scroll_position", func(p *PaneDetail) *int { return &p.ScrollPosition }),
	)...)
}

// with adds variables, which may come from a user, to a format.
func (f format[T]) with(variables []string, at func(*T) *Variables) (format[T], error) {
	fields := slices.Clone(f.fields)
	for _, name := range variables {
		if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
			return f, fmt.Errorf("%q is not the name of a tmux variable, such as session_name", name)
		}
		fields = append(fields, field[T]{name, func(r *T, v string) error {
			if *at(r) == nil {
				*at(r) = Variables{}
			}
			(*at(r))[name] = v
			return nil
		}})
	}
	return newFormat(fields...), nil
}

// Sessions lists every session.
func (s *Server) Sessions(ctx context.Context, variables ...string) ([]Session, error) {
	sessions, _, err := s.sessionsAndClients(ctx, variables)
	return sessions, err
}

func (s *Server) sessionsAndClients(ctx context.Context, variables []string) ([]Session, []Client, error) {
	f, err := sessionFormat().with(variables, func(s *Session) *Variables { return &s.Variables })
	if err != nil {
		return nil, nil, err
	}
	texts, err := s.query(ctx, listClients(), command{"list-sessions", "-F", f.text})
	if err != nil {
		return nil, nil, err
	}
	clients, err := clientFormat().parse(texts[0])
	if err != nil {
		return nil, nil, err
	}
	sessions, err := f.parse(texts[1])
	for i := range sessions {
		sessions[i].countClients(clients)
	}
	return sessions, clients, err
}

func (s *Session) countClients(clients []Client) {
	for _, c := range clients {
		if c.Session == s.ID && !c.control {
			s.Clients++
		}
	}
	if _, asked := s.Variables["session_attached"]; asked {
		s.Variables["session_attached"] = fmt.Sprint(s.Clients)
	}
}

// Windows lists every window, once for each session that it is in.
func (s *Server) Windows(ctx context.Context, variables ...string) ([]Window, error) {
	f, err := windowFormat().with(variables, func(w *Window) *Variables { return &w.Variables })
	if err != nil {
		return nil, err
	}
	return list(ctx, s, f, "list-windows", "-a")
}

// PaneDetails is [Server.Panes] with every field.
func (s *Server) PaneDetails(ctx context.Context, variables ...string) ([]PaneDetail, error) {
	f, err := s.detailFormat().with(variables, func(p *PaneDetail) *Variables { return &p.Variables })
	if err != nil {
		return nil, err
	}
	return list(ctx, s, f, "list-panes", "-a")
}

// Describe returns the full records for a resolved pane. If the pane
// has since left its session, it is found in its new one.
func (s *Server) Describe(ctx context.Context, pane Pane) (View, error) {
	details, windows, sessions := s.detailFormat(), windowFormat(), sessionFormat()
	now, err := s.Resolve(ctx, Target(pane.arg()))
	if err != nil {
		if now, err = s.Resolve(ctx, pane.ID.Target()); err != nil {
			return View{}, err
		}
	}
	texts, err := s.query(ctx,
		command{"has-session", "-t", now.arg()},
		command{"display-message", "-p", "-t", now.arg(), details.text},
		command{"display-message", "-p", "-t", now.windowArg(), windows.text},
		command{"display-message", "-p", "-t", now.Session.arg() + ":", sessions.text},
		listClients())
	if err != nil {
		return View{}, err
	}
	var v View
	v.Pane, err = details.parseOne(texts[1])
	if err != nil {
		return View{}, err
	}
	v.Window, err = windows.parseOne(texts[2])
	if err != nil {
		return View{}, err
	}
	v.Session, err = sessions.parseOne(texts[3])
	if err != nil {
		return View{}, err
	}
	clients, err := clientFormat().parse(texts[4])
	v.Session.countClients(clients)
	return v, err
}

// Current is the session that tmux would pick for a command with no target:
// the one last used. Attaching counts as use, so that of a control client is ignored.
func (s *Server) Current(ctx context.Context) (Session, error) {
	sessions, clients, err := s.sessionsAndClients(ctx, nil)
	if err != nil {
		return Session{}, err
	} else if len(sessions) == 0 {
		return Session{}, ErrNoServer
	}
	used := func(s Session) time.Time {
		if s.Clients == 0 && slices.ContainsFunc(clients, func(c Client) bool { return c.Session == s.ID }) {
			return s.Created
		}
		return s.Activity
	}
	return slices.MaxFunc(sessions, func(a, b Session) int {
		return cmp.Or(used(a).Compare(used(b)), cmp.Compare(a.ID.Number(), b.ID.Number()))
	}), nil
}

// windowArg names the pane's window within the session that it was reached through.
func (p Pane) windowArg() string { return p.Session.arg() + ":" + p.Window.arg() }

func (p Pane) arg() string { return p.windowArg() + "." + p.ID.arg() }
