package tmuxsvc

import (
	"context"
	"errors"
	"fmt"
	"strconv"
)

// Direction is a side of a pane, or a step among panes or windows.
type Direction string

// The directions. Last is whichever was selected before.
const (
	Left     Direction = "left"
	Right    Direction = "right"
	Up       Direction = "up"
	Down     Direction = "down"
	Next     Direction = "next"
	Previous Direction = "previous"
	Last     Direction = "last"
)

func (d Direction) flag() (string, error) {
	switch d {
	case Left:
		return "-L", nil
	case Right:
		return "-R", nil
	case Up:
		return "-U", nil
	case Down:
		return "-D", nil
	}
	return "", fmt.Errorf("the direction must be left, right, up or down, not %q", string(d))
}

// RenameSession renames a session.
func (s *Server) RenameSession(ctx context.Context, id SessionID, name string) error {
	if err := checkSessionName(name); err != nil {
		return err
	}
	var b batch
	return s.run(ctx, b.around(command{"rename-session", "-t", id.arg(), b.literal(name)})...)
}

// RenameWindow renames a window, and stops tmux from naming it.
func (s *Server) RenameWindow(ctx context.Context, id WindowID, name string) error {
	if err := checkName("window name", name); err != nil {
		return err
	}
	return s.run(ctx, renameWindow(id, name)...)
}

func renameWindow(id WindowID, name string) []command {
	var b batch
	return b.around(command{"rename-window", "-t", id.arg(), b.literal(name)})
}

// SetTitle sets a pane's title.
func (s *Server) SetTitle(ctx context.Context, id PaneID, title string) error {
	if err := checkName("pane title", title); err != nil {
		return err
	}
	var b batch
	titles := newFormat(nameField("pane_title", func(title *string) *string { return title }))
	cmds := b.around(command{"select-pane", "-t", id.arg(), "-T", b.literal(title)})
	texts, err := s.do(ctx, append(cmds, command{"display-message", "-p", "-t", id.arg(), titles.text})...)
	if err != nil {
		return err
	}
	now, err := titles.parseOne(texts[len(cmds)])
	if err == nil && now != title {
		return fmt.Errorf("pane title %q holds a character that this tmux does not know", title)
	}
	return err
}

// SelectWindow makes a pane's window its session's current one.
func (s *Server) SelectWindow(ctx context.Context, pane Pane) error {
	return s.run(ctx, command{"select-window", "-t", pane.windowArg()})
}

// SelectPane makes a pane its window's active one.
func (s *Server) SelectPane(ctx context.Context, pane Pane) error {
	return s.run(ctx, command{"select-pane", "-t", pane.arg()})
}

// SelectBeside makes active the pane on one side of the given one, in the same
// window. Of several, tmux takes the one used last, which only it knows.
func (s *Server) SelectBeside(ctx context.Context, pane Pane, side Direction) error {
	flag, err := side.flag()
	if err != nil {
		return err
	}
	return s.run(ctx, command{"select-pane", flag, "-t", pane.arg()})
}

// Resize is a new size in cells or, with neither side given, a move of one border.
type Resize struct {
	Width, Height int
	Toward        Direction
	// Cells is how far the border moves. tmux refuses less than 1.
	Cells int
}

func (r Resize) command(name, target string) (command, error) {
	if err := checkSize(r.Width, r.Height); err != nil {
		return nil, err
	}
	cmd := command{name, "-t", target}
	if size := sizeArgs(r.Width, r.Height); len(size) > 0 {
		return append(cmd, size...), nil
	} else if r.Toward == "" {
		return nil, errors.New("a resize needs a width, a height or a direction")
	}
	flag, err := r.Toward.flag()
	return append(cmd, flag, "--", strconv.Itoa(r.Cells)), err
}

// ResizePane resizes a pane, and so its neighbours.
func (s *Server) ResizePane(ctx context.Context, id PaneID, r Resize) error {
	cmd, err := r.command("resize-pane", id.arg())
	if err != nil {
		return err
	}
	return s.run(ctx, cmd)
}

// ResizeWindow resizes a window, which then keeps that size whoever attaches.
func (s *Server) ResizeWindow(ctx context.Context, id WindowID, r Resize) error {
	cmd, err := r.command("resize-window", id.arg())
	if err != nil {
		return err
	}
	return s.run(ctx, cmd)
}

// ToggleZoom zooms a pane or, if any pane of its window is zoomed, ends that.
func (s *Server) ToggleZoom(ctx context.Context, id PaneID) error {
	return s.run(ctx, command{"resize-pane", "-Z", "-t", id.arg()})
}

// SetZoom zooms a pane, in place of any other, or ends its window's zoom.
func (s *Server) SetZoom(ctx context.Context, id PaneID, zoomed bool) error {
	// A resize by nothing ends any zoom, so the outcome does not depend on the state before.
	cmds := []command{{"resize-pane", "-t", id.arg()}}
	if zoomed {
		cmds = append(cmds, command{"resize-pane", "-Z", "-t", id.arg()})
	}
	return s.run(ctx, cmds...)
}

// SetLayout lays a window out by a name such as "tiled", or as a [Window.Layout] says.
func (s *Server) SetLayout(ctx context.Context, id WindowID, layout string) error {
	if !isLayout(layout) {
		// tmux 3.3 crashes on text that does not even start like a layout.
		return fmt.Errorf("unknown layout %q: use even-horizontal, even-vertical, main-horizontal, "+
			"main-vertical, tiled, or a window's layout string", layout)
	}
	return s.run(ctx, command{"select-layout", "-t", id.arg(), "--", layout})
}

func isLayout(layout string) bool {
	switch layout {
	case "even-horizontal", "even-vertical", "main-horizontal", "main-vertical", "tiled":
		return true
	case "main-horizontal-mirrored", "main-vertical-mirrored":
		return true
	}
	if len(layout) < 5 || layout[4] != ',' {
		return false
	}
	_, err := strconv.ParseUint(layout[:4], 16, 16)
	return err == nil
}

// SwapPanes exchanges two panes' places. With activate, b becomes its window's
// active pane, and so does a if that is another window.
func (s *Server) SwapPanes(ctx context.Context, a, b PaneID, activate bool) error {
	cmd := command{"swap-pane", "-s", a.arg(), "-t", b.arg()}
	if !activate {
		cmd = append(cmd, "-d")
	}
	return s.run(ctx, cmd)
}

// SwapWindows exchanges the places of two panes' windows. The current index stays.
func (s *Server) SwapWindows(ctx context.Context, a, b Pane) error {
	return s.run(ctx, command{"swap-window", "-s", a.windowArg(), "-t", b.windowArg()})
}

// MoveWindow moves a pane's window to an index of a session; if that is
// negative, to the first free one.
func (s *Server) MoveWindow(ctx context.Context, pane Pane, to SessionID, index int) error {
	return s.run(ctx, command{"move-window", "-s", pane.windowArg(), "-t", indexArg(to, index)})
}

// indexArg names an index of a session or, if that is negative, its first free one.
func indexArg(session SessionID, index int) string {
	if index < 0 {
		return session.arg() + ":"
	}
	return session.arg() + ":" + strconv.Itoa(index)
}

// Join moves a pane to beside another.
func (s *Server) Join(ctx context.Context, id PaneID, beside Pane, spec SplitSpec) error {
	flags, err := spec.flags(beside)
	if err != nil {
		return err
	}
	// Before 3.2, only move-pane works within one window.
	return s.run(ctx, append(command{"move-pane", "-s", id.arg(), "-t", beside.arg()}, flags...))
}

// Break moves a pane to a new window of its session. It ignores the spec's side.
func (s *Server) Break(ctx context.Context, pane Pane, spec WindowSpec) error {
	if err := checkName("window name", spec.Name); err != nil {
		return err
	}
	cmd := command{"break-pane", "-s", pane.ID.arg(), "-t", pane.Session.arg() + ":"}
	if !spec.Select {
		cmd = append(cmd, "-d")
	}
	texts, err := s.do(ctx, cmd, command{"display-message", "-p", "-t", pane.ID.arg(), s.sizedPanes()})
	if err != nil {
		return err
	}
	_, err = s.finishSizedWindow(ctx, texts[1], spec.Name)
	return err
}

// Synchronize makes keys sent to any pane of a window go to all of them.
func (s *Server) Synchronize(ctx context.Context, id WindowID, on bool) error {
	value := "off"
	if on {
		value = "on"
	}
	return s.run(ctx, command{"set-option", "-w", "-t", id.arg(), "synchronize-panes", value})
}

// Clear resets a pane's terminal and, if asked, drops its history.
func (s *Server) Clear(ctx context.Context, id PaneID, history bool) error {
	cmds := []command{{"send-keys", "-R", "-t", id.arg()}}
	if history {
		cmds = append(cmds, command{"clear-history", "-t", id.arg()})
	}
	return s.run(ctx, cmds...)
}

// KillPane ends a pane.
func (s *Server) KillPane(ctx context.Context, id PaneID) error {
	return s.kill(ctx, command{"kill-pane", "-t", id.arg()})
}

// KillWindow ends a window, in every session that it is in.
func (s *Server) KillWindow(ctx context.Context, id WindowID) error {
	return s.kill(ctx, command{"kill-window", "-t", id.arg()})
}

// KillSession ends a session.
func (s *Server) KillSession(ctx context.Context, id SessionID) error {
	return s.kill(ctx, command{"kill-session", "-t", id.arg()})
}

// kill runs a command that may end our own session before it is answered.
func (s *Server) kill(ctx context.Context, cmd command) error {
	err := s.run(ctx, cmd)
	if errors.Is(err, ErrDisconnected) {
		err = s.run(ctx, cmd)
		if IsMissing(err) || errors.Is(err, errRestarted) {
			return nil
		}
	}
	if c := s.conn.Load(); err == nil && !c.version.atLeast(3, 2) {
		// Before 3.2, a client that is exiting may run one more command and lose the
		// answer. This makes it a command that is safe to repeat.
		_, _ = s.query(ctx, command{"has-session"})
	}
	return err
}

// KillServer ends the server and all its panes.
func (s *Server) KillServer(ctx context.Context) error {
	c, err := s.connectPinned(ctx)
	if err != nil {
		return err
	}
	if _, err := c.do(ctx, command{"kill-server"}); err != nil && !errors.Is(err, ErrDisconnected) {
		return err
	}
	c.close()
	return nil
}
