package host

import (
	"context"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// PreferRecorded opens a running sandbox with the settings that it has, if it differs from ours
// only in those that we were not given: a person's shell has none of their MCP client's.
func (r *Registry[S]) PreferRecorded(ctx context.Context, a Address) {
	settings := r.opts.Settings
	if a.sandbox == "" || !settings.Sandboxed() {
		return
	}
	box, err := sandbox.Find(settings.StateDir, a.sandbox)
	if err != nil {
		return
	}
	defer box.Close()
	want := settings.SandboxSpec(a.sandbox)
	if recorded := box.Spec().Image; recorded.Reference == settings.Image {
		want.Image = recorded
	} else if settings.Image != "" {
		return
	}
	differences, err := box.Differences(want)
	isOurs := func(d sandbox.Difference) bool { return d.Setting == "" || settings.WasGiven(d.Setting) }
	if err == nil && box.Running() && len(differences) > 0 && !slices.ContainsFunc(differences, isOurs) {
		_, _ = r.OpenAsRecorded(ctx, a) // Open tries again, and reports the error
	}
}
