// Package spec describes a sandbox as it is asked for: its settings, and the checks on them.
package spec

import (
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// Tier is how a sandbox is confined.
type Tier string

// The tiers, strongest first.
const (
	// Auto asks for the strongest tier that is available.
	Auto       Tier = "auto"
	Namespaces Tier = "namespaces"
	Landlock   Tier = "landlock"
	// Container leaves confinement to the surrounding container.
	Container Tier = "container"
)

// HasNamespaces reports whether a sandbox of this tier has its own mounts and process ids.
func (t Tier) HasNamespaces() bool { return t == Namespaces }

// Mode is what becomes of writes to the workspace.
type Mode string

// The workspace modes.
const (
	ReadWrite Mode = "rw"
	ReadOnly  Mode = "ro"
	// Overlay keeps writes in the sandbox until they are applied.
	Overlay Mode = "overlay"
)

// Mount is a directory, a file or a unix socket that has the same path inside as outside.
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

// Image is an unpacked OCI image to use as the root. The zero value is none.
type Image struct {
	// Root is the unpacked directory. The sandbox never changes it.
	Root      string   `json:"root,omitempty"`
	Reference string   `json:"reference,omitempty"`
	Digest    string   `json:"digest,omitempty"`
	Env       []string `json:"env,omitempty"`
}

// SelfImage is the [Image.Reference] of a copy of the container that we run in.
const SelfImage = "self"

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
// The fields that JSON leaves out belong to one caller, and are never stored.
type Spec struct {
	Name      string `json:"name"`
	StateDir  string `json:"state_dir"`
	Workspace string `json:"workspace"`
	// Mode is [ReadWrite] when empty.
	Mode Mode `json:"mode"`
	// Tier is [Auto] when empty.
	Tier   Tier    `json:"tier"`
	Mounts []Mount `json:"mounts,omitempty"`
	// Granted are the mounts that the user has allowed besides. A start sets them from their answers.
	Granted []Mount `json:"granted,omitempty"`
	// Aliases are other paths that lead to the workspace or a mount, through
	// symbolic links. They work inside too.
	Aliases []string `json:"aliases,omitempty"`
	// WritableHooks lets the sandbox write the workspace's guarded files, such as git hooks and
	// MCP client settings. Otherwise the broker or read-only mounts protect them.
	WritableHooks bool `json:"writable_hooks,omitempty"`
	// Git is [GitOff] when empty.
	Git GitAccess `json:"git,omitempty"`
	// PassEnv names more variables of Environ to hand in.
	PassEnv []string `json:"pass_env,omitempty"`
	// Secrets name variables of Environ for which the sandbox gets stand-ins.
	Secrets Secrets `json:"secrets,omitempty"`
	Network Network `json:"network"`
	// Publish is nil for the network's default: see [Spec.Published].
	Publish *Ports `json:"publish,omitempty"`
	Image   Image  `json:"image,omitzero"`
	Limits  Limits `json:"limits"`
	// MaxUndo is the most bytes of earlier versions to keep for undo. Zero keeps none.
	MaxUndo int64 `json:"max_undo,omitempty"`
	// Packages are system packages to install before the first command. With NoInstall, no others can be.
	Packages  []string `json:"packages,omitempty"`
	NoInstall bool     `json:"no_install,omitempty"`
	// Programs are the paths of executables that must run inside, where they come
	// first on PATH. The first is the server that the sandbox exists for, and the
	// second its shell. An image's own copy is used for all but the first.
	Programs []string `json:"programs,omitempty"`
	// Hidden paths stay out of reach even inside the workspace or a mount.
	// StateDir always does.
	Hidden []string `json:"hidden,omitempty"`
	// EventLog is where refusals, answers and the hosts reached are logged.
	EventLog cmdlog.File `json:"event_log,omitzero"`
	// InImage says that we run in our own image: only then may [Auto] choose [Container].
	InImage bool `json:"in_image,omitempty"`

	// Trusted are more paths that the caller follows from outside. Like every
	// path here, none may lead through a link that the sandbox can replace.
	Trusted []string `json:"-"`
	// Environ is the user's environment, from which their home, tools and settings
	// are found. Nil means this process's.
	Environ []string `json:"-"`
	// MaxSandboxes refuses a start while that many run. Zero is no limit.
	MaxSandboxes int `json:"-"`
	// Overrides are for tests.
	Overrides TestOverrides `json:"-"`
}

// TestOverrides let tests see what an older or stricter machine would give.
type TestOverrides struct {
	NoNamespaces bool
	NoLandlock   bool
	NoBroker     bool
	// LandlockABI caps the Landlock version, unless it is zero.
	LandlockABI int
	// NoPidfdGetfd refuses that call, as Docker's default profile does.
	NoPidfdGetfd bool
}

// Roots returns the workspace, then the mounts.
func (s Spec) Roots() []Mount {
	return append([]Mount{{Path: s.Workspace, ReadOnly: s.Mode == ReadOnly}}, s.AllMounts()...)
}

// WritableRoots returns the paths of the roots that the sandbox can change. An
// overlay counts, since its changes may be applied.
func (s Spec) WritableRoots() []string {
	var dirs []string
	for _, root := range s.Roots() {
		if !root.ReadOnly {
			dirs = append(dirs, root.Path)
		}
	}
	return dirs
}

// Controls reports whether a sandbox with this spec, now or earlier, could have changed the
// file at a path or a link on the way to it. Such a file must not be run or trusted outside.
func (s Spec) Controls(path paths.Resolved) bool {
	dirs := s.WritableRoots()
	return paths.WithinAny(path.Real, dirs) || path.FollowsLinkIn(dirs)
}

// IsDefault reports whether this is its workspace's default sandbox, which keeps its home when it stops.
func (s Spec) IsDefault() bool { return s.Name == DefaultName(s.Workspace) }

// Log returns the log, for entries about this sandbox.
func (s Spec) Log() *cmdlog.Log {
	return cmdlog.New(cmdlog.Files{Events: s.EventLog}, cmdlog.Origin{Workspace: s.Workspace, Sandbox: s.Name})
}

// UserEnv returns Environ by name.
func (s Spec) UserEnv() Env { return Env{}.Set(s.Environ...) }

// Env is an environment, by name.
type Env map[string]string

// Set adds NAME=value pairs, and returns e.
func (e Env) Set(pairs ...string) Env {
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			e[name] = value
		}
	}
	return e
}

// List returns the NAME=value pairs, sorted.
func (e Env) List() []string {
	pairs := make([]string, 0, len(e))
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// Omission is something of the user's that works outside and was left out of the sandbox.
type Omission struct {
	// What names a program, a setting or a path. It never holds a secret.
	What string `json:"what"`
	Why  string `json:"why"`
	Fix  string `json:"fix,omitempty"`
}

// Availability says whether this machine supports a tier.
type Availability struct {
	Tier Tier `json:"tier"`
	// Problem is why it does not. It is empty when it does.
	Problem string `json:"problem,omitempty"`
	// Fix is what would make it available.
	Fix string `json:"fix,omitempty"`
	// Gaps is what an available tier would not stop.
	Gaps []string `json:"gaps,omitempty"`
}

// SplitMount reads PATH, PATH:ro or PATH:rw. It does not check the path.
func SplitMount(text string) Mount {
	if at := strings.LastIndexByte(text, ':'); at >= 0 {
		if mode := strings.ToLower(strings.TrimSpace(text[at+1:])); mode == "ro" || mode == "rw" {
			return Mount{Path: strings.TrimSpace(text[:at]), ReadOnly: mode == "ro"}
		}
	}
	return Mount{Path: strings.TrimSpace(text)}
}
