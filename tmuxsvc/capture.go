package tmuxsvc

import (
	"context"
	"math"
	"strconv"
)

// Screen is a pane's text and its state at that same moment.
type Screen struct {
	Pane Pane
	// CaretX and CaretY count from the top left of the visible screen.
	CaretX, CaretY int
	// CaretVisible is false while the program hides it.
	CaretVisible bool
	// HistorySize is the number of rows above the visible screen, and HistoryLimit the most.
	HistorySize, HistoryLimit int
	// Text has a newline after every row, blank ones included.
	Text string
}

// MayHaveDropped reports whether tmux may have dropped old rows. It drops a tenth
// of a full history at a time, which moves every other row up.
func (s Screen) MayHaveDropped() bool {
	return s.HistorySize >= s.HistoryLimit-max(s.HistoryLimit/10, 1)
}

// CaptureOptions chooses what [Server.Capture] reads. The zero value is the
// visible screen as plain text.
type CaptureOptions struct {
	// Start and End are rows: 0 is the top of the screen, and history is negative.
	// A nil End is the bottom of the screen.
	Start int
	End   *int
	// AllHistory starts at the oldest row, whatever Start says.
	AllHistory bool
	// Escapes keeps colours and attributes.
	Escapes bool
	// Join rejoins wrapped rows, and keeps trailing spaces.
	Join bool
	// Spaces keeps trailing spaces, whose colour may matter. tmux 3.0 cannot.
	Spaces bool
	// Brief reads only the text, the caret's position, HistorySize, and of the pane what
	// names it, Dead, AlternateScreen and Tag. Each other field costs tmux a few microseconds.
	Brief bool
}

// notInBrief are the variables that [CaptureOptions.Brief] leaves out.
var notInBrief = []string{
	"pane_title", "pane_current_command", "pane_current_path", "pane_pid", "pane_width", "pane_height",
	"pane_input_off", "pane_in_mode", "pane_pipe", "cursor_flag", "history_limit",
}

func screenFormat(panes format[Pane]) format[Screen] {
	return newFormat(append(embed(panes, func(s *Screen) *Pane { return &s.Pane }),
		intField("cursor_x", func(s *Screen) *int { return &s.CaretX }),
		intField("cursor_y", func(s *Screen) *int { return &s.CaretY }),
		boolField("cursor_flag", func(s *Screen) *bool { return &s.CaretVisible }),
		intField("history_size", func(s *Screen) *int { return &s.HistorySize }),
		intField("history_limit", func(s *Screen) *int { return &s.HistoryLimit }),
	)...)
}

// Capture resolves target and reads its pane, in one round trip.
func (s *Server) Capture(ctx context.Context, target Target, opts CaptureOptions) (Screen, error) {
	if opts.Spaces {
		version, err := s.Version(ctx)
		if err != nil {
			return Screen{}, err
		}
		opts.Spaces = version.atLeast(3, 1)
	}
	screens := s.screens
	if opts.Brief {
		screens = s.briefScreens
	}
	screen, text, err := inspect(ctx, s, target, screens, func(s *Screen) *Pane { return &s.Pane }, opts.command)
	screen.Text = text
	return screen, err
}

func (o CaptureOptions) command(target string) command {
	cmd := command{"capture-pane", "-p", "-t", target}
	if o.AllHistory {
		cmd = append(cmd, "-S", "-")
	} else if o.Start != 0 {
		// tmux takes a number outside this range for the top of the screen.
		cmd = append(cmd, "-S", strconv.Itoa(min(max(o.Start, math.MinInt32), math.MaxInt16)))
	}
	if o.End != nil {
		cmd = append(cmd, "-E", strconv.Itoa(*o.End))
	}
	if o.Escapes {
		cmd = append(cmd, "-e")
	}
	if o.Spaces {
		cmd = append(cmd, "-N")
	}
	if o.Join {
		cmd = append(cmd, "-J")
	}
	return cmd
}
