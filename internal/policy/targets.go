package policy

import (
	"slices"
	"strconv"
)

// Target is the resolved identity of a pane. Without PaneID it stands for the
// window alone, and without WindowID for the session alone.
type Target struct {
	SessionID, SessionName string // "$1", "workspace"
	WindowID, WindowName   string // "@2", "bash"
	WindowIndex            int
	PaneID                 string // "%3"
	PaneIndex              int
}

// names returns every name and id of the target.
func (t Target) names() []string {
	names := []string{t.SessionName, t.SessionID}
	if t.WindowID != "" {
		byIndex := t.SessionName + ":" + strconv.Itoa(t.WindowIndex)
		byName := t.SessionName + ":" + t.WindowName
		names = append(names, byIndex, byName, t.WindowID)
		if t.PaneID != "" {
			pane := "." + strconv.Itoa(t.PaneIndex)
			names = append(names, byIndex+pane, byName+pane)
		}
	}
	return slices.DeleteFunc(append(names, t.PaneID), func(name string) bool { return name == "" })
}

// ChecksTargets reports whether any rule depends on a target. If none does, the
// core need not find out which panes an operation touches.
func (p *Policy) ChecksTargets() bool {
	return p.rules.AllowedSessions != nil || p.rules.AllowedPanes != nil || len(p.rules.Protected) > 0
}

// Visible says whether a list may show the target.
func (p *Policy) Visible(target Target) bool { return p.CheckReach(target) == nil }

// CheckReach says whether all targets are among the allowed sessions and panes.
// It is the whole check for reading.
func (p *Policy) CheckReach(targets ...Target) error {
	panes, sessions := p.rules.AllowedPanes, p.rules.AllowedSessions
	for _, t := range targets {
		if panes != nil && t.PaneID != "" && !slices.Contains(panes, t.PaneID) {
			return deny(DeniedPane, t.PaneID, "pane '%s' is not in allowed panes list", t.PaneID)
		}
		if sessions != nil && !slices.Contains(sessions, t.SessionName) && !slices.Contains(sessions, t.SessionID) {
			return deny(DeniedSession, t.SessionName, "session '%s' is not in allowed sessions list", t.SessionName)
		}
	}
	return nil
}

// CheckChange is CheckReach and CheckUnprotected. Pass every pane that the
// operation would change, however indirectly: all in a killed session, both
// ends of a swap, all that are synchronized with the one typed into.
func (p *Policy) CheckChange(targets ...Target) error {
	if err := p.CheckReach(targets...); err != nil {
		return err
	}
	return p.CheckUnprotected(targets...)
}

// CheckUnprotected refuses if any target is protected. Use it alone for
// targets that an operation alters indirectly, and that need not be allowed: the panes of a
// renamed session or window, or a linked window's names in its other sessions.
func (p *Policy) CheckUnprotected(targets ...Target) error {
	if len(p.rules.Protected) == 0 {
		return nil
	}
	for _, target := range targets {
		if err := p.checkNames(target.names()...); err != nil {
			return err
		}
	}
	return nil
}

func (p *Policy) checkNames(names ...string) error {
	for _, glob := range p.rules.Protected {
		if i := slices.IndexFunc(names, glob.match); i >= 0 {
			return protected(names[i], glob)
		}
	}
	return nil
}

func protected(name string, glob Glob) error {
	denial := deny(DeniedProtected, name, "'%s' is protected by the pattern '%s'; it can be read but not changed", name, glob)
	denial.Patterns = []string{glob.text}
	return denial
}

// CheckSessionName says whether a session may be created with, or renamed to, a name.
func (p *Policy) CheckSessionName(name string) error {
	if allowed := p.rules.AllowedSessions; allowed != nil && !slices.Contains(allowed, name) {
		return deny(DeniedSession, name, "session '%s' is not in allowed sessions list", name)
	}
	return p.checkNames(name)
}

// CheckWindowName says whether a window of the named session may be created
// with, or renamed to, a name.
func (p *Policy) CheckWindowName(session, name string) error {
	return p.checkNames(session, session+":"+name)
}

// CheckSplit refuses a split while only listed panes are allowed, since the new
// pane would not be listed.
func (p *Policy) CheckSplit() error {
	if p.rules.AllowedPanes != nil {
		return deny(DeniedPane, "", "a split would make a pane that is not in allowed panes list")
	}
	return nil
}

// CheckNewPane refuses, while only listed panes are allowed, to run anything in a
// pane that does not exist yet.
func (p *Policy) CheckNewPane() error {
	if p.rules.AllowedPanes != nil {
		return deny(DeniedPane, "", "this would run in a new pane, which is not in allowed panes list; name a listed pane")
	}
	return nil
}
