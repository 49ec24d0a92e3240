package core

import (
	"context"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// asSelected rewrites a target that means a session's current window, while a person's view
// has displaced that window. Being watched must not change where a call goes.
func (s *server) asSelected(ctx context.Context, target tmuxsvc.Target) tmuxsvc.Target {
	session, rest, _ := strings.Cut(string(target), ":")
	isID := strings.IndexAny(session, "%@") == 0
	namesWindow := rest != "" && rest[0] != '.'
	if isID || namesWindow || !s.config.Dedicated || !s.view.IsWatched() {
		return target
	}
	current, err := s.tmux.Resolve(ctx, tmuxsvc.Target(session))
	if err != nil {
		return target
	}
	started, _ := s.tmux.Started(ctx) // without it, nothing counts as displaced
	window, displaced := s.view.Selected(current, started)
	if !displaced {
		// The view may move before the caller resolves the target.
		window = current.Window
	}
	selected := tmuxsvc.Target(session + ":" + window.String())
	if _, err := s.tmux.Resolve(ctx, selected); err != nil {
		return target // the window has closed
	}
	return selected + tmuxsvc.Target(rest)
}
