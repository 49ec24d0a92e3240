package core

import (
	"context"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// expandRelative completes a target that leaves out the current session, where the
// dialect has such targets. One that matches nothing is returned as it is.
func (g gate) expandRelative(ctx context.Context, s *server, target tmuxsvc.Target, level tmuxsvc.Level) tmuxsvc.Target {
	text := string(target)
	bare := text != "" && !strings.Contains(text, ":") && !strings.ContainsAny(text[:1], "%@$")
	omitsSession := strings.HasPrefix(text, ":") || bare && level != tmuxsvc.SessionLevel
	if !g.conventions.RelativeTargets || !omitsSession {
		return target
	}
	exists := func(t tmuxsvc.Target) bool {
		_, err := s.tmux.Resolve(ctx, t)
		return !tmuxsvc.IsMissing(err)
	}
	// As in tmux, a number is a pane's or a window's before it is a session's name.
	_, err := strconv.ParseUint(text, 10, 31)
	numeric := err == nil
	if bare && !numeric && exists(target) {
		return target
	}
	current, err := s.tmux.Current(ctx)
	if err != nil {
		return target
	}
	session := current.ID.Target() + ":"
	couldBePane := numeric || target.IsStep()
	pane := session + "." + target
	if couldBePane && level == tmuxsvc.PaneLevel && exists(pane) {
		return pane
	}
	if window := session + tmuxsvc.Target(strings.TrimPrefix(text, ":")); exists(window) {
		return window
	}
	return target
}
