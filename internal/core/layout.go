package core

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// The operations here return the target's pane as it was before them.
// [Core.Describe] tells how it is now.

// change does something to one target.
func (c *Core) change(ctx context.Context, op policy.Group, ref Ref, ext extent, do func(place) error) (tmuxsvc.Pane, error) {
	p, err := c.locate(ctx, op, ref, ext)
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return p.pane, do(p)
}

// move does something with two targets on one server.
func (c *Core) move(ctx context.Context, ref Ref, ext extent, to tmuxsvc.Target, toExt extent, do func(p place, other tmuxsvc.Pane) error) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Move, ref, ext, func(p place) error {
		other, err := c.locate(ctx, policy.Move, ref.To(to), toExt)
		if err != nil {
			return err
		}
		return do(p, other.pane)
	})
}

// RenameSession renames the target's session.
func (c *Core) RenameSession(ctx context.Context, ref Ref, name string) (tmuxsvc.Pane, error) {
	if err := c.policy.CheckSessionName(name); err != nil {
		return tmuxsvc.Pane{}, err
	}
	return c.change(ctx, policy.Rename, ref, theSession, func(p place) error { return p.tmux.RenameSession(ctx, p.pane.Session, name) })
}

// RenameWindow renames the target's window.
func (c *Core) RenameWindow(ctx context.Context, ref Ref, name string) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Rename, ref, theWindow, func(p place) error {
		if err := c.policy.CheckWindowName(p.pane.SessionName, name); err != nil {
			return err
		}
		return p.tmux.RenameWindow(ctx, p.pane.Window, name)
	})
}

// SetTitle sets a pane's title.
func (c *Core) SetTitle(ctx context.Context, ref Ref, title string) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Rename, ref, thePane, func(p place) error { return p.tmux.SetTitle(ctx, p.pane.ID, title) })
}

// SelectPane makes the target its window's active pane or, given a step, another
// pane of that window. Sides count from the target, and the rest from the active pane.
func (c *Core) SelectPane(ctx context.Context, ref Ref, step tmuxsvc.Direction) (tmuxsvc.Pane, error) {
	if step != "" && !step.InOrder() {
		// tmux picks the pane, so every one of the window must be allowed.
		return c.change(ctx, policy.Move, ref, wholeWindow, func(p place) error { return p.tmux.SelectBeside(ctx, p.pane, step) })
	}
	return c.change(ctx, policy.Move, ref, thePane, func(p place) (err error) {
		if step != "" {
			if p.pane, err = p.tmux.PaneAt(ctx, p.pane, step); err != nil {
				return err
			}
			if err := c.guard(ctx, p, policy.Move, thePane); err != nil {
				return err
			}
		}
		return p.tmux.SelectPane(ctx, p.pane)
	})
}

// SelectWindow makes current the target's window or, given a step, another of its session.
func (c *Core) SelectWindow(ctx context.Context, ref Ref, step tmuxsvc.Direction) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Move, ref, windowOnly, func(p place) (err error) {
		if step != "" {
			if p.pane, err = p.tmux.WindowAt(ctx, p.pane, step); err != nil {
				return err
			}
			if err := c.guard(ctx, p, policy.Move, windowOnly); err != nil {
				return err
			}
		}
		return p.tmux.SelectWindow(ctx, p.pane)
	})
}

// ResizePane resizes a pane at the cost of its neighbours.
func (c *Core) ResizePane(ctx context.Context, ref Ref, size tmuxsvc.Resize) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Move, ref, paneAndOthers, func(p place) error { return p.tmux.ResizePane(ctx, p.pane.ID, size) })
}

// ResizeWindow resizes the target's window.
func (c *Core) ResizeWindow(ctx context.Context, ref Ref, size tmuxsvc.Resize) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Move, ref, wholeWindow, func(p place) error { return p.tmux.ResizeWindow(ctx, p.pane.Window, size) })
}

// Zoom sets whether a pane fills its window. Nil toggles it.
func (c *Core) Zoom(ctx context.Context, ref Ref, zoomed *bool) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Move, ref, thePane, func(p place) error {
		if zoomed == nil {
			return p.tmux.ToggleZoom(ctx, p.pane.ID)
		}
		return p.tmux.SetZoom(ctx, p.pane.ID, *zoomed)
	})
}

// SetLayout lays out the target's window.
func (c *Core) SetLayout(ctx context.Context, ref Ref, layout string) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Move, ref, wholeWindow, func(p place) error { return p.tmux.SetLayout(ctx, p.pane.Window, layout) })
}

// Synchronize sets whether keys sent to a pane of the target's window go to all of them.
func (c *Core) Synchronize(ctx context.Context, ref Ref, on bool) (tmuxsvc.Pane, error) {
	ext := theWindow
	if on {
		ext = wholeWindow
	}
	return c.change(ctx, policy.Move, ref, ext, func(p place) error { return p.tmux.Synchronize(ctx, p.pane.Window, on) })
}

// SwapPanes exchanges two panes' places, and may activate them as [tmuxsvc.Server.SwapPanes] says.
func (c *Core) SwapPanes(ctx context.Context, ref Ref, with tmuxsvc.Target, activate bool) (tmuxsvc.Pane, error) {
	return c.move(ctx, ref, thePane, with, thePane, func(p place, other tmuxsvc.Pane) error {
		return p.tmux.SwapPanes(ctx, p.pane.ID, other.ID, activate)
	})
}

// SwapWindows exchanges the places of two targets' windows.
func (c *Core) SwapWindows(ctx context.Context, ref Ref, with tmuxsvc.Target) (tmuxsvc.Pane, error) {
	return c.move(ctx, ref, wholeWindow, with, wholeWindow, func(p place, other tmuxsvc.Pane) error {
		return p.tmux.SwapWindows(ctx, p.pane, other)
	})
}

// MoveWindow moves the target's window to an index of a session; if that is negative, to the first free one.
func (c *Core) MoveWindow(ctx context.Context, ref Ref, session tmuxsvc.Target, index int) (tmuxsvc.Pane, error) {
	return c.move(ctx, ref, wholeWindow, session, sessionOnly, func(p place, other tmuxsvc.Pane) error {
		return p.tmux.MoveWindow(ctx, p.pane, other.Session, index)
	})
}

// JoinPane moves a pane to beside another.
func (c *Core) JoinPane(ctx context.Context, ref Ref, beside tmuxsvc.Target, spec tmuxsvc.SplitSpec) (tmuxsvc.Pane, error) {
	return c.move(ctx, ref, thePane, beside, thePane, func(p place, other tmuxsvc.Pane) error {
		return p.tmux.Join(ctx, p.pane.ID, other, spec)
	})
}

// BreakPane moves a pane to a new window of its session.
func (c *Core) BreakPane(ctx context.Context, ref Ref, spec tmuxsvc.WindowSpec) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Move, ref, thePane, func(p place) error {
		if err := c.policy.CheckWindowName(p.pane.SessionName, spec.Name); err != nil {
			return err
		}
		return p.tmux.Break(ctx, p.pane, spec)
	})
}

// Clear resets a pane's terminal and, if asked, drops its scrollback.
func (c *Core) Clear(ctx context.Context, ref Ref, history bool) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Reset, ref, thePane, func(p place) error { return p.tmux.Clear(ctx, p.pane.ID, history) })
}

// EnterCopyMode puts a pane in copy-mode, scrolled up by some rows.
func (c *Core) EnterCopyMode(ctx context.Context, ref Ref, scroll int) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Move, ref, thePane, func(p place) error { return p.tmux.EnterCopyMode(ctx, p.pane.ID, scroll) })
}

// ExitMode takes a pane out of copy-mode, or any other mode.
func (c *Core) ExitMode(ctx context.Context, ref Ref) (tmuxsvc.Pane, error) {
	return c.change(ctx, policy.Move, ref, thePane, func(p place) error { return p.tmux.ExitMode(ctx, p.pane.ID) })
}
