package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// Normalize checks the spec and returns its canonical form, in which equal
// settings compare equal and no path but an alias leads through a link.
// It creates the state directory.
func (s Spec) Normalize() (Spec, error) {
	s.Mode, s.Tier = cmp.Or(s.Mode, ReadWrite), cmp.Or(s.Tier, Auto)
	if err := s.checkValues(); err != nil {
		return s, err
	}
	if err := os.MkdirAll(s.StateDir, 0o700); err != nil {
		return s, fmt.Errorf("create the state directory: %w", err)
	}
	if s.Environ == nil {
		s.Environ = os.Environ()
	}
	s.Hidden = slices.DeleteFunc(append([]string{s.StateDir}, s.Hidden...), func(path string) bool { return path == "" })
	asGiven := slices.Concat(s.Hidden, s.Trusted)
	if err := s.resolveRoots(); err != nil {
		return s, err
	}
	for _, path := range append(asGiven, s.Aliases...) {
		if path != "" && paths.Resolve(path).FollowsLinkIn(s.WritableRoots()) {
			return s, fmt.Errorf("%s leads through a link that the sandbox could point elsewhere: check where it leads, and give the real path", path)
		}
	}
	for i, path := range s.Hidden {
		s.Hidden[i] = paths.Real(path)
	}
	s.StateDir = paths.Real(s.StateDir)
	s.Hidden, s.PassEnv, s.Network.Allow = paths.Sorted(s.Hidden), paths.Sorted(s.PassEnv), paths.Sorted(s.Network.Allow)
	s.Network.Isolated = s.Network.Isolated || len(s.Network.Allow) > 0
	return s, s.checkPaths()
}

func (s Spec) checkValues() error {
	switch {
	case !slices.Contains([]Mode{ReadWrite, ReadOnly, Overlay}, s.Mode):
		return fmt.Errorf("unknown workspace mode %q: use rw, ro or overlay", s.Mode)
	case !slices.Contains([]Tier{Auto, Namespaces, Landlock, Container}, s.Tier):
		return fmt.Errorf("unknown sandbox tier %q: use auto, namespaces, landlock or container", s.Tier)
	case !slices.Contains([]GitAccess{"", GitAsk, GitPush, GitFetch, GitOff}, s.Git):
		return fmt.Errorf("unknown access for git %q: use ask, push, fetch or off", s.Git)
	case s.Limits.Memory < 0 || s.Limits.CPUs < 0 || s.Limits.Pids < 0:
		return errors.New("a sandbox limit cannot be negative")
	case s.StateDir == "":
		return errors.New("a sandbox needs a state directory")
	}
	return cmp.Or(s.checkSecrets(), CheckName(s.Name))
}

// resolveRoots gives the workspace and the mounts their real paths, and keeps the given ones as aliases.
func (s *Spec) resolveRoots() error {
	if !paths.IsDir(s.Workspace) {
		return fmt.Errorf("the sandbox's workspace must be an existing directory, and %s is not", s.Workspace)
	}
	s.Aliases, s.Mounts = slices.Clone(s.Aliases), slices.Clone(s.Mounts)
	resolve := func(path *string) {
		given, _ := filepath.Abs(*path)
		if *path = paths.Real(*path); *path != given {
			s.Aliases = append(s.Aliases, given)
		}
	}
	resolve(&s.Workspace)
	for i, m := range s.Mounts {
		info, err := os.Stat(m.Path)
		if err != nil {
			return fmt.Errorf("the sandbox's mount must exist: %w", err)
		}
		if info.Mode().Type()&^(fs.ModeDir|fs.ModeSocket) != 0 {
			return fmt.Errorf("the sandbox's mount %s is not a directory, a regular file or a unix socket", m.Path)
		}
		resolve(&s.Mounts[i].Path)
	}
	slices.SortFunc(s.Mounts, func(a, b Mount) int { return cmp.Compare(a.String(), b.String()) })
	s.Mounts, s.Aliases = slices.Compact(s.Mounts), paths.Sorted(s.Aliases)
	return nil
}

func (s Spec) checkPaths() error {
	var seen []string
	for _, root := range s.Roots() {
		switch {
		case root.Path == "/", root.Path == "/dev", paths.WithinAny(root.Path, []string{"/proc", "/sys"}):
			return fmt.Errorf("the workspace or a mount cannot be %s, which would undo its confinement: name a directory of files", root.Path)
		case slices.Contains(seen, root.Path):
			return fmt.Errorf("%s is given twice as the workspace or a mount: name it once", root.Path)
		case slices.Contains(s.Hidden, root.Path), paths.Within(root.Path, SandboxesDir(s.StateDir)):
			return fmt.Errorf("%s holds tmux-mcp's own state, so a sandbox cannot have it: choose another directory, or move TMUX_MCP_STATE_DIR", root.Path)
		}
		seen = append(seen, root.Path)
	}
	// The record is JSON, which would change such a path.
	for _, path := range slices.Concat(seen, s.Hidden, s.Aliases, s.Programs) {
		if !utf8.ValidString(path) {
			return fmt.Errorf("the path %q is not valid UTF-8, which a sandbox needs: rename it", path)
		}
	}
	return nil
}

// SandboxesDir returns the directory in which each sandbox has one of its own.
func SandboxesDir(stateDir string) string { return filepath.Join(stateDir, "sandboxes") }
