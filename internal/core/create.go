package core

import (
	"cmp"
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// NewSession creates a detached session, and starts the server if there is none.
func (svc Layout) NewSession(ctx context.Context, a Address, spec tmuxsvc.SessionSpec, start Start) (tmuxsvc.Pane, error) {
	s, err := svc.gate.openForWork(ctx, policy.Create, a)
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	err = cmp.Or(svc.policy.CheckSessionName(spec.Name), svc.policy.CheckWindowName(spec.Name, spec.WindowName), svc.gate.checkNewStart(ctx, a, &start))
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return s.newSession(ctx, svc.conventions, spec, start)
}

// NewWindow creates a window in the target's session.
func (svc Layout) NewWindow(ctx context.Context, ref Ref, spec tmuxsvc.WindowSpec, start Start) (tmuxsvc.Pane, error) {
	ext := sessionOnly
	if spec.Side != "" || spec.Select {
		ext = theSession // the later windows get new indexes, or the current one is left
	}
	if err := cmp.Or(svc.policy.Allow(ctx, policy.Create), svc.gate.checkNewStart(ctx, ref.Server, &start)); err != nil {
		return tmuxsvc.Pane{}, err
	}
	t, err := svc.gate.resolveForWork(ctx, policy.Create, ref, ext)
	if err == nil {
		err = svc.policy.CheckWindowName(t.pane.SessionName, spec.Name)
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return t.server.launch(ctx, start, func(process tmuxsvc.Process) (tmuxsvc.Pane, error) {
		return t.tmux.NewWindow(ctx, t.pane, spec, process)
	})
}

// Split creates a pane beside the target.
func (svc Layout) Split(ctx context.Context, ref Ref, spec tmuxsvc.SplitSpec, start Start) (tmuxsvc.Pane, error) {
	if err := cmp.Or(svc.policy.Allow(ctx, policy.Split), svc.gate.checkStart(ctx, ref.Server, &start)); err != nil {
		return tmuxsvc.Pane{}, err
	}
	t, err := svc.gate.resolveForWork(ctx, policy.Split, ref, thePane)
	if err == nil {
		err = svc.policy.CheckSplit()
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return t.server.launch(ctx, start, func(process tmuxsvc.Process) (tmuxsvc.Pane, error) {
		return t.tmux.Split(ctx, t.pane, spec, process)
	})
}

// Respawn restarts a pane, under the same id. Without kill its program must have ended.
func (svc Layout) Respawn(ctx context.Context, ref Ref, kill bool, start Start) (tmuxsvc.Pane, error) {
	t, err := svc.gate.resolveForWork(ctx, policy.Reset, ref, thePane)
	if err == nil {
		err = cmp.Or(t.checkNotOwnPane(ctx, tmuxsvc.PaneLevel, "respawn"), svc.gate.checkStart(ctx, ref.Server, &start))
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return t.server.launch(ctx, start, func(process tmuxsvc.Process) (tmuxsvc.Pane, error) {
		return t.tmux.Respawn(ctx, t.pane, kill, process)
	})
}
