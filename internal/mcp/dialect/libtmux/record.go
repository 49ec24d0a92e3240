package libtmux

import (
	"context"
	"strconv"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// In these records, what the original takes straight from tmux is a string, numbers included.

type session struct {
	ID         tmuxsvc.SessionID `json:"session_id"`
	Name       string            `json:"session_name"`
	Windows    int               `json:"window_count"`
	Attached   string            `json:"session_attached"`
	Created    string            `json:"session_created"`
	ActivePane tmuxsvc.PaneID    `json:"active_pane_id"`
}

func sessionOf(s tmuxsvc.Session) session {
	return session{s.ID, s.Name, s.Windows, strconv.Itoa(s.Clients), strconv.FormatInt(s.Created.Unix(), 10), s.ActivePane}
}

type window struct {
	ID          tmuxsvc.WindowID  `json:"window_id"`
	Name        string            `json:"window_name"`
	Index       string            `json:"window_index"`
	Session     tmuxsvc.SessionID `json:"session_id"`
	SessionName string            `json:"session_name"`
	Panes       int               `json:"pane_count"`
	Layout      string            `json:"window_layout"`
	Active      string            `json:"window_active"`
	Width       string            `json:"window_width"`
	Height      string            `json:"window_height"`
	ActivePane  tmuxsvc.PaneID    `json:"active_pane_id"`
}

func windowOf(w tmuxsvc.Window) window {
	return window{
		ID: w.ID, Name: w.Name, Index: strconv.Itoa(w.Index), Session: w.Session, SessionName: w.SessionName, Panes: w.Panes,
		Layout: w.Layout, Active: flag(w.Active), Width: strconv.Itoa(w.Width), Height: strconv.Itoa(w.Height), ActivePane: w.ActivePane,
	}
}

// paneFields holds the fields that every record of a pane has.
type paneFields struct {
	ID       tmuxsvc.PaneID `json:"pane_id"`
	Left     int            `json:"pane_left"`
	Top      int            `json:"pane_top"`
	Right    int            `json:"pane_right"`
	Bottom   int            `json:"pane_bottom"`
	AtLeft   bool           `json:"pane_at_left"`
	AtRight  bool           `json:"pane_at_right"`
	AtTop    bool           `json:"pane_at_top"`
	AtBottom bool           `json:"pane_at_bottom"`
	TTY      string         `json:"pane_tty"`
	Command  string         `json:"pane_current_command"`
	Path     string         `json:"pane_current_path"`
	IsCaller *bool          `json:"is_caller"`
}

// caller is the pane that this program runs in, if that is on the server at hand.
type caller struct {
	inTmux bool
	pane   tmuxsvc.PaneID
}

func (d *libtmux) caller(ctx context.Context, server core.Address) caller {
	_, around := tmuxsvc.Surrounding()
	return caller{!around.IsZero(), d.core.Servers.OwnPane(ctx, server)}
}

func (c caller) fieldsOf(p tmuxsvc.PaneDetail) paneFields {
	fields := paneFields{
		ID: p.ID, Left: p.Left, Top: p.Top, Right: p.Right, Bottom: p.Bottom,
		AtLeft: p.AtLeft, AtRight: p.AtRight, AtTop: p.AtTop, AtBottom: p.AtBottom, TTY: p.TTY, Command: p.Command, Path: p.Cwd,
	}
	if c.inTmux {
		fields.IsCaller = new(p.ID == c.pane)
	}
	return fields
}

type pane struct {
	paneFields
	Index   string            `json:"pane_index"`
	Width   string            `json:"pane_width"`
	Height  string            `json:"pane_height"`
	PID     string            `json:"pane_pid"`
	Title   string            `json:"pane_title"`
	Active  string            `json:"pane_active"`
	Window  tmuxsvc.WindowID  `json:"window_id"`
	Session tmuxsvc.SessionID `json:"session_id"`
}

func (c caller) paneOf(p tmuxsvc.PaneDetail) pane {
	return pane{
		paneFields: c.fieldsOf(p), Index: strconv.Itoa(p.Index), Width: strconv.Itoa(p.Width), Height: strconv.Itoa(p.Height),
		PID: strconv.Itoa(p.PID), Title: p.Title, Active: flag(p.Active), Window: p.Window, Session: p.Session,
	}
}

func flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

// describeAfter returns a function that takes an operation's results and, if it
// succeeded, describes its pane, window or session as it is now.
func describeAfter[Record any](ctx context.Context, server core.Address, describe func(context.Context, core.Ref) (Record, error)) func(tmuxsvc.Pane, error) (Record, error) {
	return func(p tmuxsvc.Pane, err error) (none Record, _ error) {
		if err != nil {
			return none, err
		}
		record, err := describe(ctx, core.Ref{Server: server, Target: p.InSession()})
		if tmuxsvc.IsMissing(err) { // it has left its session, or that has a new name
			return describe(ctx, core.Ref{Server: server, Target: p.ID.Target()})
		}
		return record, err
	}
}

func (d *libtmux) session(ctx context.Context, ref core.Ref) (session, error) {
	view, err := d.core.Layout.Describe(ctx, ref, tmuxsvc.SessionLevel)
	return sessionOf(view.Session), err
}

func (d *libtmux) window(ctx context.Context, ref core.Ref) (window, error) {
	view, err := d.core.Layout.Describe(ctx, ref, tmuxsvc.WindowLevel)
	return windowOf(view.Window), err
}

func (d *libtmux) pane(ctx context.Context, ref core.Ref) (pane, error) {
	view, err := d.core.Layout.Describe(ctx, ref, tmuxsvc.PaneLevel)
	return d.caller(ctx, ref.Server).paneOf(view.Pane), err
}
