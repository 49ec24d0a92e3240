package core

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// The operations here return the target's pane as it was before them.
// [Layout.Describe] tells how it is now.

// move does something with two targets on one server.
func (svc Layout) move(ctx context.Context, ref Ref, ext extent, to tmuxsvc.Target, toExt extent, do func(t resolvedTarget, other tmuxsvc.Pane) error) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Move, ref, ext, func(t resolvedTarget) error {
		other, err := svc.gate.resolve(ctx, policy.Move, ref.To(to), toExt)
		if err != nil {
			return err
		}
		return do(t, other.pane)
	})
}

// RenameSession renames the target's session.
func (svc Layout) RenameSession(ctx context.Context, ref Ref, name string) (tmuxsvc.Pane, error) {
	if err := svc.policy.CheckSessionName(name); err != nil {
		return tmuxsvc.Pane{}, err
	}
	return svc.gate.change(ctx, policy.Rename, ref, theSession, func(t resolvedTarget) error { return t.tmux.RenameSession(ctx, t.pane.Session, name) })
}

// RenameWindow renames the target's window.
func (svc Layout) RenameWindow(ctx context.Context, ref Ref, name string) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Rename, ref, theWindow, func(t resolvedTarget) error {
		if err := svc.policy.CheckWindowName(t.pane.SessionName, name); err != nil {
			return err
		}
		return t.tmux.RenameWindow(ctx, t.pane.Window, name)
	})
}

// SetTitle sets a pane's title.
func (svc Layout) SetTitle(ctx context.Context, ref Ref, title string) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Rename, ref, thePane, func(t resolvedTarget) error { return t.tmux.SetTitle(ctx, t.pane.ID, title) })
}

// SelectPane makes the target its window's active pane or, given a step, another pane of that
// window. Left, right, up and down are relative to the target, and other steps to the active
// pane.
func (svc Layout) SelectPane(ctx context.Context, ref Ref, step tmuxsvc.Direction) (tmuxsvc.Pane, error) {
	if step != "" && !step.InOrder() {
		// tmux picks the pane, so every one of the window must be allowed.
		return svc.gate.change(ctx, policy.Move, ref, wholeWindow, func(t resolvedTarget) error { return t.tmux.SelectBeside(ctx, t.pane, step) })
	}
	return svc.gate.change(ctx, policy.Move, ref, thePane, func(t resolvedTarget) (err error) {
		if step != "" {
			t.pane, err = t.tmux.PaneAt(ctx, t.pane, step)
			if err != nil {
				return err
			}
			if err := svc.gate.check(ctx, t, policy.Move, thePane); err != nil {
				return err
			}
		}
		return t.tmux.SelectPane(ctx, t.pane)
	})
}

// SelectWindow makes current the target's window or, given a step, another of its session.
func (svc Layout) SelectWindow(ctx context.Context, ref Ref, step tmuxsvc.Direction) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Move, ref, windowOnly, func(t resolvedTarget) (err error) {
		if step != "" {
			t.pane, err = t.tmux.WindowAt(ctx, t.pane, step)
			if err != nil {
				return err
			}
			if err := svc.gate.check(ctx, t, policy.Move, windowOnly); err != nil {
				return err
			}
		}
		t.server.view.Forget(t.pane.Session)
		return t.tmux.SelectWindow(ctx, t.pane)
	})
}

// ResizePane resizes a pane at the cost of its neighbours.
func (svc Layout) ResizePane(ctx context.Context, ref Ref, size tmuxsvc.Resize) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Move, ref, paneAndOthers, func(t resolvedTarget) error { return t.tmux.ResizePane(ctx, t.pane.ID, size) })
}

// ResizeWindow resizes the target's window.
func (svc Layout) ResizeWindow(ctx context.Context, ref Ref, size tmuxsvc.Resize) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Move, ref, wholeWindow, func(t resolvedTarget) error { return t.tmux.ResizeWindow(ctx, t.pane.Window, size) })
}

// Zoom sets whether a pane fills its window. Nil toggles it.
func (svc Layout) Zoom(ctx context.Context, ref Ref, zoomed *bool) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Move, ref, thePane, func(t resolvedTarget) error {
		if zoomed == nil {
			return t.tmux.ToggleZoom(ctx, t.pane.ID)
		}
		return t.tmux.SetZoom(ctx, t.pane.ID, *zoomed)
	})
}

// Arrange lays out the target's window.
func (svc Layout) Arrange(ctx context.Context, ref Ref, layout string) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Move, ref, wholeWindow, func(t resolvedTarget) error { return t.tmux.SetLayout(ctx, t.pane.Window, layout) })
}

// Synchronize sets whether keys sent to a pane of the target's window go to all of them.
func (svc Layout) Synchronize(ctx context.Context, ref Ref, on bool) (tmuxsvc.Pane, error) {
	ext := theWindow
	if on {
		ext = wholeWindow
	}
	return svc.gate.change(ctx, policy.Move, ref, ext, func(t resolvedTarget) error { return t.tmux.Synchronize(ctx, t.pane.Window, on) })
}

// SwapPanes exchanges two panes' places, and may activate them as [tmuxsvc.Server.SwapPanes] says.
func (svc Layout) SwapPanes(ctx context.Context, ref Ref, with tmuxsvc.Target, activate bool) (tmuxsvc.Pane, error) {
	return svc.move(ctx, ref, thePane, with, thePane, func(t resolvedTarget, other tmuxsvc.Pane) error {
		return t.tmux.SwapPanes(ctx, t.pane.ID, other.ID, activate)
	})
}

// SwapWindows exchanges the places of two targets' windows.
func (svc Layout) SwapWindows(ctx context.Context, ref Ref, with tmuxsvc.Target) (tmuxsvc.Pane, error) {
	return svc.move(ctx, ref, wholeWindow, with, wholeWindow, func(t resolvedTarget, other tmuxsvc.Pane) error {
		return t.tmux.SwapWindows(ctx, t.pane, other)
	})
}

// MoveWindow moves the target's window to an index of a session; if that is negative, to the first free one.
func (svc Layout) MoveWindow(ctx context.Context, ref Ref, session tmuxsvc.Target, index int) (tmuxsvc.Pane, error) {
	return svc.move(ctx, ref, wholeWindow, session, sessionOnly, func(t resolvedTarget, other tmuxsvc.Pane) error {
		return t.tmux.MoveWindow(ctx, t.pane, other.Session, index)
	})
}

// JoinPane moves a pane to beside another.
func (svc Layout) JoinPane(ctx context.Context, ref Ref, beside tmuxsvc.Target, spec tmuxsvc.SplitSpec) (tmuxsvc.Pane, error) {
	return svc.move(ctx, ref, thePane, beside, thePane, func(t resolvedTarget, other tmuxsvc.Pane) error {
		return t.tmux.Join(ctx, t.pane.ID, other, spec)
	})
}

// BreakPane moves a pane to a new window of its session.
func (svc Layout) BreakPane(ctx context.Context, ref Ref, spec tmuxsvc.WindowSpec) (tmuxsvc.Pane, error) {
	return svc.gate.change(ctx, policy.Move, ref, thePane, func(t resolvedTarget) error {
		if err := svc.policy.CheckWindowName(t.pane.SessionName, spec.Name); err != nil {
			return err
		}
		return t.tmux.Break(ctx, t.pane, spec)
	})
}
