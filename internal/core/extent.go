package core

import (
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// extent says which panes around its target an operation affects, as levels such as window or session.
type extent struct {
	// named is the level that the target names. The policy must allow access to it.
	named tmuxsvc.Level
	// No pane within changed may be protected or held, and the policy must allow access to every
	// pane within used. An empty level covers no panes.
	changed, used tmuxsvc.Level
}

var (
	thePane       = extent{named: tmuxsvc.PaneLevel, changed: tmuxsvc.PaneLevel}
	paneAndOthers = extent{named: tmuxsvc.PaneLevel, changed: tmuxsvc.WindowLevel}
	theWindow     = extent{named: tmuxsvc.WindowLevel, changed: tmuxsvc.WindowLevel}
	windowOnly    = extent{named: tmuxsvc.WindowLevel}
	theSession    = extent{named: tmuxsvc.SessionLevel, changed: tmuxsvc.SessionLevel}
	sessionOnly   = extent{named: tmuxsvc.SessionLevel}
	wholeWindow   = whole(tmuxsvc.WindowLevel)
	wholeServer   = whole(tmuxsvc.ServerLevel)
)

func whole(level tmuxsvc.Level) extent { return extent{level, level, level} }

// within returns the panes that share a level with pane, as seen from its session.
func within(all []tmuxsvc.Pane, pane tmuxsvc.Pane, level tmuxsvc.Level) []tmuxsvc.Pane {
	return slices.DeleteFunc(slices.Clone(all), func(other tmuxsvc.Pane) bool {
		switch level {
		case tmuxsvc.ServerLevel:
			return false
		case tmuxsvc.SessionLevel:
			return other.Session != pane.Session
		case tmuxsvc.WindowLevel:
			return other.Session != pane.Session || other.Window != pane.Window
		case tmuxsvc.PaneLevel:
			return other.Session != pane.Session || other.ID != pane.ID
		}
		return true
	})
}

// withLinked returns the panes once for every session that their windows are linked to.
func withLinked(all, some []tmuxsvc.Pane) []tmuxsvc.Pane {
	wanted := make(map[tmuxsvc.PaneID]bool, len(some))
	for _, pane := range some {
		wanted[pane.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(pane tmuxsvc.Pane) bool { return !wanted[pane.ID] })
}

func identity(pane tmuxsvc.Pane, level tmuxsvc.Level) policy.Target {
	t := policy.Target{SessionID: pane.Session.String(), SessionName: pane.SessionName}
	if level != tmuxsvc.SessionLevel {
		t.WindowID, t.WindowName, t.WindowIndex = pane.Window.String(), pane.WindowName, pane.WindowIndex
	}
	if level == tmuxsvc.PaneLevel {
		t.PaneID, t.PaneIndex = pane.ID.String(), pane.Index
	}
	return t
}

func identities(panes []tmuxsvc.Pane) []policy.Target {
	targets := make([]policy.Target, len(panes))
	for i, pane := range panes {
		targets[i] = identity(pane, tmuxsvc.PaneLevel)
	}
	return targets
}
