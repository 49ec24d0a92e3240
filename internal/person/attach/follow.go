package attach

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/person/view"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// follower moves a person's view to the window in which the agent last ran or typed something.
type follower struct {
	// paused says that the person has chosen what to see. Typing counts, since
	// their next key must not reach another pane.
	paused bool
	// followed is the time of the activity that the view last moved for.
	followed time.Time
}

// notice pauses following for input that is a key or a click, and not a terminal's report.
func (f *follower) notice(kind keyKind, input []byte, readOnly bool) {
	const click = "\x1b[<0;"
	isForTmux := bytes.Contains(input, []byte(tmuxPrefix)) || bytes.Contains(input, []byte(click))
	choosesPane := !readOnly && (kind == typing || isForTmux)
	f.paused = f.paused || choosesPane || kind == nextSession
}

// follow needs the history to be up to date.
func (s *attachment) follow(ctx context.Context, now snapshot, client tmuxsvc.Client) error {
	if err := s.Sandbox.View.Watch(); err != nil {
		return err
	}
	latest := s.Sandbox.View.LastInput()
	if cmd := s.status.history.latest(); cmd.Started.After(latest.At) {
		latest = view.Activity{Pane: cmd.Pane, At: cmd.Started}
	}
	isBusy := s.follower.paused || s.inView.InMode || len(now.holds) > 0
	isNew := latest.At.After(s.follower.followed) && latest.At.After(s.status.history.since)
	if isBusy || !isNew {
		return nil
	}
	s.follower.followed = latest.At
	pane, found := now.pane(func(p tmuxsvc.Pane) bool { return p.ID == latest.Pane })
	if !found {
		return nil
	}
	if !pane.WindowActive {
		if s.sharesSession(now, pane.Session) {
			return nil
		}
		if err := s.displace(ctx, now, pane); err != nil {
			return err
		}
	}
	if client.Session == pane.Session {
		return nil
	}
	return s.Tmux.Visit(ctx, client, pane.Session)
}

// sharesSession reports whether someone else would see the session's window change too.
func (s *attachment) sharesSession(now snapshot, session tmuxsvc.SessionID) bool {
	return slices.ContainsFunc(now.viewers, func(v tmuxsvc.Viewer) bool {
		return v.Session == session && int64(v.PID) != s.relay.pid.Load()
	})
}

// displace shows a pane's window, and records the one that its session's name still stands for.
func (s *attachment) displace(ctx context.Context, now snapshot, pane tmuxsvc.Pane) error {
	started := s.status.history.since
	current, _ := now.pane(func(p tmuxsvc.Pane) bool { return p.Session == pane.Session && p.WindowActive })
	selected, displaced := s.Sandbox.View.Selected(current, started)
	if !displaced {
		selected = current.Window
	}
	// The record comes first, and covers both windows, so that no call falls between the two steps.
	d := view.Displacement{ServerStarted: started, Selected: selected, Shown: [2]tmuxsvc.WindowID{current.Window, pane.Window}}
	if err := s.Sandbox.View.Displace(pane.Session, d); err != nil {
		return err
	}
	return s.Tmux.SelectWindow(ctx, pane)
}

// stopFollowing puts back the windows of the sessions that nobody else is watching.
func (s *attachment) stopFollowing(ctx context.Context, now snapshot) {
	for _, current := range now.panes {
		if !current.WindowActive || !current.Active || s.sharesSession(now, current.Session) {
			continue
		}
		window, displaced := s.Sandbox.View.Selected(current, s.status.history.since)
		selected, exists := now.pane(func(p tmuxsvc.Pane) bool { return p.Session == current.Session && p.Window == window })
		if displaced && exists && s.Tmux.SelectWindow(ctx, selected) != nil {
			continue
		}
		s.Sandbox.View.Forget(current.Session)
	}
	s.Sandbox.View.Unwatch()
}
