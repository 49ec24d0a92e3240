package resources

import "github.com/tmux-mcp/tmux-mcp/tmuxsvc"

// Session is a session in brief.
type Session struct {
	ID       tmuxsvc.SessionID `json:"id"`
	Name     string            `json:"name"`
	Attached bool              `json:"attached"`
	Windows  int               `json:"windows"`
}

// SessionOf converts a session.
func SessionOf(s tmuxsvc.Session) Session { return Session{s.ID, s.Name, s.Clients > 0, s.Windows} }

// Window is a window in brief.
type Window struct {
	ID      tmuxsvc.WindowID  `json:"id"`
	Name    string            `json:"name"`
	Active  bool              `json:"active"`
	Session tmuxsvc.SessionID `json:"session_id"`
}

// WindowOf converts a window.
func WindowOf(w tmuxsvc.Window) Window { return Window{w.ID, w.Name, w.Active, w.Session} }

// Pane is a pane in brief.
type Pane struct {
	ID     tmuxsvc.PaneID   `json:"id"`
	Window tmuxsvc.WindowID `json:"window_id"`
	Active bool             `json:"active"`
	Title  string           `json:"title"`
}

// PaneOf converts a pane.
func PaneOf(p tmuxsvc.Pane) Pane { return Pane{p.ID, p.Window, p.Active, p.Title} }

// Client is a person's terminal.
type Client struct {
	TTY         string `json:"tty"`
	Name        string `json:"name"`
	SessionName string `json:"session_name"`
	PID         *int   `json:"pid"`
	Attached    bool   `json:"attached"`
}

// ClientOf converts a client.
func ClientOf(c tmuxsvc.Client) Client {
	return Client{c.TTY, c.Name, c.SessionName, knownPID(c.PID), true}
}

func knownPID(pid int) *int {
	if pid == 0 {
		return nil
	}
	return &pid
}

// Each converts a list. The result is never nil, and so never null.
func Each[From, To any](records []From, convert func(From) To) []To {
	converted := make([]To, len(records))
	for i, record := range records {
		converted[i] = convert(record)
	}
	return converted
}
