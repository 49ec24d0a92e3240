package files

import (
	"slices"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// AddRoot has the broker make, and guard, the changes in a directory that is about to be mounted.
func (b *Broker) AddRoot(path string) {
	defer b.beginChange()()
	view := b.view.Load().Clone()
	view.AddMount(spec.Mount{Path: path})
	b.view.Store(&view)
	roots := append(slices.Clone(b.writes.Guard.Roots), path)
	b.writes.Guard.Roots, b.guard.Roots = roots, roots
	b.guard.Invalidate()
}
