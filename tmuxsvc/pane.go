package tmuxsvc

import "context"

// Pane is a pane, and the window and session through which it was reached.
// Every call reads one, and each field costs tmux a few microseconds, so what
// is seldom needed belongs in another record.
type Pane struct {
	ID     PaneID
	Index  int
	Active bool
	Title  string

	Window       WindowID
	WindowIndex  int
	WindowName   string
	WindowActive bool

	Session     SessionID
	SessionName string

	// PID is the pane's first process, as the server sees it.
	PID int
	// Command and Cwd are those of the foreground program.
	Command string
	Cwd     string

	Width, Height   int
	Dead            bool
	InputOff        bool
	InMode          bool
	AlternateScreen bool

	// Piped reports that somebody's pipe-pane is open.
	Piped bool
	// Tag is what [Server.Pipe] or [Server.Tag] left on the pane.
	Tag string
}

func paneFormat(tagOption string) format[Pane] {
	return newFormat(
		idField("pane_id", func(p *Pane) *PaneID { return &p.ID }),
		intField("pane_index", func(p *Pane) *int { return &p.Index }),
		nameField("pane_title", func(p *Pane) *string { return &p.Title }),
		boolField("pane_active", func(p *Pane) *bool { return &p.Active }),
		idField("window_id", func(p *Pane) *WindowID { return &p.Window }),
		intField("window_index", func(p *Pane) *int { return &p.WindowIndex }),
		nameField("window_name", func(p *Pane) *string { return &p.WindowName }),
		boolField("window_active", func(p *Pane) *bool { return &p.WindowActive }),
		idField("session_id", func(p *Pane) *SessionID { return &p.Session }),
		nameField("session_name", func(p *Pane) *string { return &p.SessionName }),
		intField("pane_pid", func(p *Pane) *int { return &p.PID }),
		textField("pane_current_command", func(p *Pane) *string { return &p.Command }),
		textField("pane_current_path", func(p *Pane) *string { return &p.Cwd }),
		intField("pane_width", func(p *Pane) *int { return &p.Width }),
		intField("pane_height", func(p *Pane) *int { return &p.Height }),
		boolField("pane_dead", func(p *Pane) *bool { return &p.Dead }),
		boolField("pane_input_off", func(p *Pane) *bool { return &p.InputOff }),
		boolField("pane_in_mode", func(p *Pane) *bool { return &p.InMode }),
		boolField("alternate_on", func(p *Pane) *bool { return &p.AlternateScreen }),
		boolField("pane_pipe", func(p *Pane) *bool { return &p.Piped }),
		textField(tagOption, func(p *Pane) *string { return &p.Tag }),
	)
}

// Panes lists every pane, once for each session that its window is in.
func (s *Server) Panes(ctx context.Context) ([]Pane, error) {
	return list(ctx, s, s.panes, "list-panes", "-a")
}

// list runs one of tmux's list commands.
func list[T any](ctx context.Context, s *Server, f format[T], cmd ...string) ([]T, error) {
	texts, err := s.query(ctx, append(cmd, "-F", f.text))
	if err != nil {
		return nil, err
	}
	return f.parse(texts[0])
}
