package core

import (
	"context"
	"fmt"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Kill ends the target's pane, window, session or server, and returns the pane as it was.
func (svc Layout) Kill(ctx context.Context, ref Ref, level tmuxsvc.Level) (tmuxsvc.Pane, error) {
	var t resolvedTarget
	var err error
	if level == tmuxsvc.ServerLevel {
		var s *server
		if s, err = svc.gate.open(ctx, policy.Kill, ref.Server); err == nil {
			t = s.whole()
			err = svc.gate.check(ctx, t, policy.Kill, wholeServer)
		}
	} else {
		t, err = svc.gate.resolve(ctx, policy.Kill, ref, whole(level))
	}
	if err == nil {
		err = t.checkNotOwnPane(ctx, level, "kill")
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	switch level {
	case tmuxsvc.ServerLevel:
		err = t.tmux.KillServer(ctx)
	case tmuxsvc.SessionLevel:
		err = t.tmux.KillSession(ctx, t.pane.Session)
	case tmuxsvc.WindowLevel:
		err = t.tmux.KillWindow(ctx, t.pane.Window)
	case tmuxsvc.PaneLevel:
		err = t.tmux.KillPane(ctx, t.pane.ID)
	}
	if err != nil {
		return t.pane, err
	}
	t.server.finishRecordings(ctx)
	if level != tmuxsvc.ServerLevel {
		t.track.Sweep()
	}
	return t.pane, nil
}

// OwnPaneError refuses to end the pane that this program runs in.
type OwnPaneError struct {
	// Verb is "kill" or "respawn".
	Verb  string
	Level tmuxsvc.Level
	Pane  tmuxsvc.PaneID
}

func (e *OwnPaneError) Error() string {
	return fmt.Sprintf("refusing to %s this %s: tmux-mcp itself runs in pane %s; a person can do it with tmux", e.Verb, e.Level, e.Pane)
}

func (t resolvedTarget) checkNotOwnPane(ctx context.Context, level tmuxsvc.Level, verb string) error {
	own, possible := t.server.host.OwnPane()
	if !possible {
		return nil
	}
	if level != tmuxsvc.ServerLevel {
		all, err := t.tmux.Panes(ctx)
		if err != nil || !slices.ContainsFunc(within(all, t.pane, level), func(pane tmuxsvc.Pane) bool { return pane.ID == own }) {
			return err
		}
	}
	return &OwnPaneError{verb, level, own}
}
