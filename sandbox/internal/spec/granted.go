package spec

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// AllMounts returns Mounts and Granted. One of the latter replaces one of the former at the same path.
func (s Spec) AllMounts() []Mount {
	if len(s.Granted) == 0 {
		return s.Mounts
	}
	isReplaced := func(m Mount) bool {
		return slices.ContainsFunc(s.Granted, func(granted Mount) bool { return granted.Path == m.Path })
	}
	return append(slices.DeleteFunc(slices.Clone(s.Mounts), isReplaced), s.Granted...)
}

// Grant returns a normalized spec with one more of Granted, or the reason why it cannot have that mount.
func (s Spec) Grant(m Mount) (Spec, error) {
	info, err := os.Stat(m.Path)
	switch {
	case err != nil:
		return s, fmt.Errorf("a path must exist to be allowed: %w", err)
	case paths.Real(m.Path) != m.Path:
		return s, fmt.Errorf("%s leads through a link: give the real path", m.Path)
	case info.Mode().Type()&^(fs.ModeDir|fs.ModeSocket) != 0:
		return s, fmt.Errorf("%s is not a directory, a regular file or a unix socket", m.Path)
	case m.Path == s.Workspace:
		return s, fmt.Errorf("%s is the workspace, whose access only TMUX_MCP_WORKSPACE_MODE sets", m.Path)
	case paths.WithinAny(m.Path, s.Hidden):
		return s, fmt.Errorf("%s is among tmux-mcp's own files, which no sandbox may have", m.Path)
	}
	s.Granted = slices.DeleteFunc(slices.Clone(s.Granted), func(other Mount) bool { return other.Path == m.Path })
	s.Granted = append(s.Granted, m)
	for _, path := range slices.Concat(s.Trusted, s.Aliases) {
		if path != "" && paths.Resolve(path).FollowsLinkIn(s.WritableRoots()) {
			return s, fmt.Errorf("%s leads through a link in %s, which the sandbox could then point elsewhere: ask for it read-only", path, m.Path)
		}
	}
	return s, s.checkPaths()
}
