package plan

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// CanMountLive reports whether one new mount gives a running sandbox what a plan with m would.
func (p *Plan) CanMountLive(m spec.Mount) bool {
	_, taken := p.View.Entries[m.Path]
	holdsHidden := slices.ContainsFunc(p.Spec.Hidden, func(path string) bool { return paths.Within(path, m.Path) })
	if taken || holdsHidden || !paths.IsDir(m.Path) || !p.standsAlone(m.Path) {
		return false
	}
	if m.ReadOnly {
		return true
	}
	if p.Spec.InImage {
		return false // the container's installer was told at the start what it must not obey
	}
	// The broker has to guard the new root. It cannot below a directory that the sandbox writes
	// directly, or in which it can rename the mount point's parents.
	_, around := p.View.At(filepath.Dir(m.Path))
	isBrokered := p.Writes != nil && !p.Spec.WritableHooks && !paths.WithinAny(m.Path, p.Writes.Direct)
	return isBrokered && around.Access == Hidden
}

// CanUnmountLive reports whether unmounting a path hides it, and nothing else.
func (p *Plan) CanUnmountLive(path string) bool { return p.standsAlone(path) }

// standsAlone reports whether the tier mounts, and shows nothing of this machine above or below a path.
func (p *Plan) standsAlone(path string) bool {
	isBelow := func(other string) bool { return other != path && paths.Within(other, path) }
	_, around := p.View.At(filepath.Dir(path))
	inPrivateTmp := around.Source == p.Dirs.Tmp
	hasEntries := slices.ContainsFunc(slices.AppendSeq(p.View.Paths(), maps.Keys(p.View.Links)), isBelow)
	return p.Can.Mount && !hasEntries && (around.Access == Hidden || inPrivateTmp)
}

// Clone returns a view that can be changed without changing v.
func (v View) Clone() View {
	clone := NewView()
	maps.Copy(clone.Entries, v.Entries)
	maps.Copy(clone.Links, v.Links)
	return clone
}

// AddMount adds the entry of a mount, unless its path has one.
func (v View) AddMount(m spec.Mount) { v.Add(m.Path, Entry{Access: accessTo(m.ReadOnly)}) }
