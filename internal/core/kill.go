package core

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Kill ends the target's pane, window, session or server, and returns the pane as it was.
func (c *Core) Kill(ctx context.Context, ref Ref, level tmuxsvc.Level) (tmuxsvc.Pane, error) {
	var p place
	var err error
	if level == tmuxsvc.ServerLevel {
		var s *server
		if s, err = c.reach(ctx, policy.Kill, ref.Server); err == nil {
			p = s.whole()
			err = c.guard(ctx, p, policy.Kill, wholeServer)
		}
	} else {
		p, err = c.locate(ctx, policy.Kill, ref, whole(level))
	}
	if err == nil {
		err = p.spareCaller(ctx, level, "kill")
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	switch level {
	case tmuxsvc.ServerLevel:
		err = p.tmux.KillServer(ctx)
	case tmuxsvc.SessionLevel:
		err = p.tmux.KillSession(ctx, p.pane.Session)
	case tmuxsvc.WindowLevel:
		err = p.tmux.KillWindow(ctx, p.pane.Window)
	case tmuxsvc.PaneLevel:
		err = p.tmux.KillPane(ctx, p.pane.ID)
	}
	if err != nil {
		return p.pane, err
	}
	p.finishRecordings(ctx)
	if level != tmuxsvc.ServerLevel {
		p.track.Sweep()
	}
	return p.pane, nil
}

// SelfHarmError refuses to end the pane that this program runs in.
type SelfHarmError struct {
	// Verb is "kill" or "respawn".
	Verb  string
	Level tmuxsvc.Level
	Pane  tmuxsvc.PaneID
}

func (e *SelfHarmError) Error() string {
	return fmt.Sprintf("refusing to %s this %s: tmux-mcp itself runs in pane %s; a person can do it with tmux", e.Verb, e.Level, e.Pane)
}

func (p place) spareCaller(ctx context.Context, level tmuxsvc.Level, verb string) error {
	socket, caller := tmuxsvc.Surrounding()
	if p.box != nil || p.remote != nil || socket == "" && caller.IsZero() {
		return nil
	}
	// In doubt it is the same server: TMUX may be unset, or from behind a mount.
	ours := tmuxsvc.SocketPath(p.config.Socket)
	named := filepath.Dir(ours) == tmuxsvc.SocketDir()
	if socket != "" && !sameFile(socket, ours) && (!named || filepath.Base(socket) != filepath.Base(ours)) {
		return nil
	}
	if level != tmuxsvc.ServerLevel {
		all, err := p.tmux.Panes(ctx)
		if err != nil || !slices.ContainsFunc(within(all, p.pane, level), func(pane tmuxsvc.Pane) bool { return pane.ID == caller }) {
			return err
		}
	}
	return &SelfHarmError{verb, level, caller}
}

// CallerPane returns the pane that this program runs in, if that is certainly on the server.
func (c *Core) CallerPane(ctx context.Context, a Address) tmuxsvc.PaneID {
	socket, pane := tmuxsvc.Surrounding()
	if a = c.Resolve(ctx, a); a.Kind() == SocketServer && sameFile(socket, a.socket) {
		return pane
	}
	return tmuxsvc.PaneID{}
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
