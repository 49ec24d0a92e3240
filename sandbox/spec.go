package sandbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Tier is how a sandbox is confined.
type Tier string

// The tiers, strongest first.
const (
	// Auto asks for the strongest tier that the machine gives.
	Auto       Tier = "auto"
	Namespaces Tier = "namespaces"
	Landlock   Tier = "landlock"
	// Container leaves confinement to the surrounding container.
	Container Tier = "container"
)

// Mode is what becomes of writes to the workspace.
type Mode string

// The workspace modes.
const (
	ReadWrite Mode = "rw"
	ReadOnly  Mode = "ro"
	// Overlay keeps writes in the sandbox until [Sandbox.Apply].
	Overlay Mode = "overlay"
)

// Mount is a directory that the sandbox sees at the same path as we do.
type Mount struct {
	Path     string `json:"path"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

func (m Mount) String() string {
	if m.ReadOnly {
		return m.Path + ":ro"
	}
	return m.Path
}

// Network is what the sandbox may connect to. The zero value is everything.
type Network struct {
	// Isolated gives the sandbox a network of its own, with loopback alone.
	Isolated bool `json:"isolated,omitempty"`
	// Allow lists the domains and addresses that an HTTP proxy lets it reach
	// from there. Any entry implies Isolated.
	Allow []string `json:"allow,omitempty"`
}

func (n Network) String() string {
	switch {
	case len(n.Allow) > 0:
		return strings.Join(n.Allow, ",")
	case n.Isolated:
		return "none"
	}
	return "open"
}

// Image is an unpacked OCI image to use as the root. The zero value is none.
type Image struct {
	// Root is the unpacked directory. The sandbox never changes it.
	Root      string   `json:"root,omitempty"`
	Reference string   `json:"reference,omitempty"`
	Digest    string   `json:"digest,omitempty"`
	Env       []string `json:"env,omitempty"`
}

// Limits bound what a sandbox uses. Zero is no limit.
type Limits struct {
	// Memory is in bytes.
	Memory int64   `json:"memory,omitempty"`
	CPUs   float64 `json:"cpus,omitempty"`
	Pids   int64   `json:"pids,omitempty"`
	// PidsOptional marks Pids as a default, which applies only where it can
	// count this sandbox alone. Any other limit holds or stops the start.
	PidsOptional bool `json:"pids_optional,omitempty"`
}

// Spec describes a sandbox. Name, StateDir and Workspace are required.
type Spec struct {
	Name      string `json:"name"`
	StateDir  string `json:"state_dir"`
	Workspace string `json:"workspace"`
	// Mode is [ReadWrite] when empty.
	Mode Mode `json:"mode"`
	// Tier is [Auto] when empty.
	Tier   Tier    `json:"tier"`
	Mounts []Mount `json:"mounts,omitempty"`
	// WritableHooks lifts the guard on the workspace's git hooks and MCP client
	// settings, which the [Namespaces] tier otherwise makes read-only.
	WritableHooks bool `json:"writable_hooks,omitempty"`
	// PassEnv names the variables of our environment to hand in.
	PassEnv []string `json:"pass_env,omitempty"`
	Network Network  `json:"network"`
	Image   Image    `json:"image,omitzero"`
	Limits  Limits   `json:"limits"`
	// Programs are the paths of executables that must run inside, where they
	// come first on PATH; see [Sandbox.Program]. The first is the server that
	// the sandbox exists for. An image's own copy stands in for any other.
	Programs []string `json:"programs,omitempty"`
	// Hidden paths stay out of reach even inside the workspace or a mount.
	// StateDir always does.
	Hidden []string `json:"hidden,omitempty"`
	// Trusted are more paths that the caller follows, or has followed, from outside.
	// Like every path here, none may lead through a link that the sandbox can replace.
	Trusted []string `json:"-"`
	// InImage says that we run in our own image: only then may [Auto] settle
	// for [Container].
	InImage bool `json:"in_image,omitempty"`
	// MaxSandboxes refuses a start while that many run. Zero is no limit.
	MaxSandboxes int `json:"-"`

	pretend pretence
}

// A pretence lets tests see what an older or stricter machine would give.
type pretence struct {
	NoNamespaces bool `json:"no_namespaces,omitempty"`
	NoLandlock   bool `json:"no_landlock,omitempty"`
	// LandlockABI caps the Landlock version, unless it is zero.
	LandlockABI int `json:"landlock_abi,omitempty"`
	// LoopbackDNS has the proxy resolve every name to 127.0.0.1, asking nobody.
	LoopbackDNS bool `json:"loopback_dns,omitempty"`
}

const maxName = 64

// DefaultName returns the name of a workspace's default sandbox.
func DefaultName(workspace string) string {
	workspace = realPath(workspace)
	base := strings.Map(func(r rune) rune {
		if isNameRune(r) {
			return r
		}
		return '-'
	}, filepath.Base(workspace))
	base = cmp.Or(strings.Trim(base[:min(len(base), 24)], "-._"), "workspace")
	sum := sha256.Sum256([]byte(workspace))
	return fmt.Sprintf("%s-%x", base, sum[:4])
}

// CheckName reports whether name can name a sandbox.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || name[0] == '.' || name[0] == '-' ||
		strings.ContainsFunc(name, func(r rune) bool { return !isNameRune(r) }) {
		return fmt.Errorf("%.80q cannot name a sandbox: use up to %d letters, digits, '_', '.' and '-', starting with neither of the last two", name, maxName)
	}
	return nil
}

func isNameRune(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '_' || r == '.'
}

// normalized checks the spec and returns its canonical form, in which equal
// settings compare equal and no directory is named through a link.
func (s Spec) normalized() (Spec, error) {
	if err := CheckName(s.Name); err != nil {
		return s, err
	}
	s.Mode, s.Tier = cmp.Or(s.Mode, ReadWrite), cmp.Or(s.Tier, Auto)
	switch {
	case !slices.Contains([]Mode{ReadWrite, ReadOnly, Overlay}, s.Mode):
		return s, fmt.Errorf("unknown workspace mode %q: use rw, ro or overlay", s.Mode)
	case !slices.Contains([]Tier{Auto, Namespaces, Landlock, Container}, s.Tier):
		return s, fmt.Errorf("unknown sandbox tier %q: use auto, namespaces, landlock or container", s.Tier)
	case s.Limits.Memory < 0 || s.Limits.CPUs < 0 || s.Limits.Pids < 0:
		return s, errors.New("a sandbox limit cannot be negative")
	case s.StateDir == "":
		return s, errors.New("a sandbox needs a state directory")
	}
	if err := os.MkdirAll(s.StateDir, 0o700); err != nil {
		return s, fmt.Errorf("create the state directory: %w", err)
	}
	asGiven := slices.Concat([]string{s.StateDir}, s.Hidden, s.Trusted)
	for _, root := range s.roots() {
		asGiven = append(asGiven, root.Path)
	}
	s.StateDir = realPath(s.StateDir)

	var err error
	if s.Workspace, err = sharedDirectory("workspace", s.Workspace); err != nil {
		return s, err
	}
	s.Mounts = slices.Clone(s.Mounts)
	for i, m := range s.Mounts {
		if s.Mounts[i].Path, err = sharedDirectory("mount", m.Path); err != nil {
			return s, err
		}
	}
	slices.SortFunc(s.Mounts, func(a, b Mount) int { return cmp.Compare(a.String(), b.String()) })
	s.Mounts = slices.Compact(s.Mounts)

	for _, path := range asGiven {
		if path != "" && followsLinkIn(path, s.writableRoots()) {
			return s, fmt.Errorf("%s leads through a link that the sandbox could point elsewhere: check where it leads, and give the real path", path)
		}
	}

	hidden := []string{s.StateDir}
	for _, path := range s.Hidden {
		if path != "" {
			hidden = append(hidden, realPath(path))
		}
	}
	s.Hidden, s.PassEnv, s.Network.Allow = sortedSet(hidden), sortedSet(s.PassEnv), sortedSet(s.Network.Allow)
	s.Network.Isolated = s.Network.Isolated || len(s.Network.Allow) > 0
	return s, s.checkRoots()
}

func (s Spec) checkRoots() error {
	seen := map[string]bool{}
	for _, root := range s.roots() {
		switch {
		case seen[root.Path]:
			return fmt.Errorf("%s is given twice as the workspace or a mount: name it once", root.Path)
		case slices.Contains(s.Hidden, root.Path), within(root.Path, sandboxesDir(s.StateDir)):
			return fmt.Errorf("%s holds tmux-mcp's own state, so a sandbox cannot have it: choose another directory, or move TMUX_MCP_STATE_DIR", root.Path)
		}
		seen[root.Path] = true
	}
	return nil
}

// roots returns the workspace, then the mounts.
func (s Spec) roots() []Mount {
	return append([]Mount{{Path: s.Workspace, ReadOnly: s.Mode == ReadOnly}}, s.Mounts...)
}

// writableRoots counts an overlay too, since its changes may be applied.
func (s Spec) writableRoots() []string {
	var dirs []string
	for _, root := range s.roots() {
		if !root.ReadOnly {
			dirs = append(dirs, root.Path)
		}
	}
	return dirs
}

// controls reports whether a sandbox with this spec, an earlier one included,
// may have decided what is found at path. Nothing there is run or exposed.
func (s Spec) controls(path string) bool {
	dirs := s.writableRoots()
	return withinAny(realPath(path), dirs) || followsLinkIn(path, dirs)
}

func sharedDirectory(what, path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("the sandbox's %s must be an existing directory: %w", what, err)
	}
	if !info.IsDir() {
		return "", fmt.Errorf("the sandbox's %s %s is not a directory", what, path)
	}
	if path = realPath(path); path == "/" || within(path, "/proc") || within(path, "/sys") || path == "/dev" {
		return "", fmt.Errorf("the sandbox's %s cannot be %s, which would undo its confinement: name a directory of files", what, path)
	}
	return path, nil
}
