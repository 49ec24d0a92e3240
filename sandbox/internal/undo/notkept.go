package undo

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// leaveOutNotKept drops the actions whose content is gone, and returns those that it may not drop.
// Half of a rebuildable directory is worse than none, so all of that is left out.
func (p *plan) leaveOutNotKept(records []journal.Record) (needed []string) {
	actions := p.sorted()
	placed := sync.OnceValue(func() placements { return placementsOf(records) })
	for _, a := range actions {
		if p.byPath[a.Path] == nil || a.keepsContent || !a.Target.IsRegular() {
			continue
		}
		if content, err := a.Open(); err == nil {
			_ = content.Close()
			continue
		}
		switch dir := journal.RebuildableDir(a.Path); {
		case p.request.Force:
			p.skipped = append(p.skipped, a.Path)
			p.leaveOut(a, placed())
		case dir != "" && len(p.request.Paths) == 0:
			p.skipped = append(p.skipped, dir+"/")
			for _, inner := range actions {
				if journal.Covers(dir, inner.Path) {
					p.leaveOut(inner, placed())
				}
			}
		default:
			needed = append(needed, a.Path)
		}
	}
	isLeftOut := func(path string) bool { return p.byPath[path] == nil }
	p.conflicts = slices.DeleteFunc(p.conflicts, isLeftOut)
	return slices.DeleteFunc(needed, isLeftOut)
}

// leaveOut drops an action. If its file was renamed, it drops that of the new name too, or the file would have neither.
func (p *plan) leaveOut(a *Action, placed placements) {
	delete(p.byPath, a.Path)
	if renamed := p.byPath[placed.lastPath(a.Target)]; renamed != nil {
		if dir := journal.RebuildableDir(a.Path); dir == "" || !journal.Covers(dir, renamed.Path) {
			p.skipped = append(p.skipped, renamed.Path)
		}
		p.leaveOut(renamed, placed)
	}
}

// placements has the last step that left each file at some path. The journal records a
// rename as a removal and a creation, which have the file's inode, size and time in common.
type placements map[identity]*journal.Step

func placementsOf(records []journal.Record) placements {
	placed := placements{}
	for _, r := range records {
		for i, s := range r.Steps {
			id := identityInAnyMode(s.After)
			isLater := placed[id] == nil || placed[id].Time < s.Time
			if s.After.Exists() && isLater {
				placed[id] = &r.Steps[i]
			}
		}
	}
	return placed
}

// lastPath returns where a version was last put, or "".
func (placed placements) lastPath(v journal.Version) string {
	if s := placed[identityInAnyMode(v)]; s != nil {
		return s.Path
	}
	return ""
}

func identityInAnyMode(v journal.Version) identity {
	v.Mode &= unix.S_IFMT
	return identityOf(v)
}
