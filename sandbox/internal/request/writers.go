package request

import (
	"slices"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// AnyMayWrite reports whether a sandbox, which need not run, or any other is allowed to change the
// guarded file at a real path. While one is, what the file holds need not be the user's.
func AnyMayWrite(own spec.Spec, path string) bool {
	mayWrite := func(s spec.Spec) bool { return StoreOf(s).AllowsFile(path) }
	dirs, err := state.Dirs(own.StateDir)
	return err != nil || mayWrite(own) || slices.ContainsFunc(dirs, func(dir state.Dir) bool {
		r, err := dir.Read()
		r.Spec.StateDir = own.StateDir
		return err == nil && mayWrite(r.Spec)
	})
}
