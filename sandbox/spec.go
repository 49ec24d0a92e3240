package sandbox

import "github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"

// A sandbox's settings. They are declared in package spec, which the keeper uses too.
type (
	// Spec describes a sandbox.
	Spec = spec.Spec
	// Tier is how a sandbox is confined.
	Tier = spec.Tier
	// Mode is what becomes of writes to the workspace.
	Mode = spec.Mode
	// GitAccess is what a sandbox may do with the user's git credentials.
	GitAccess = spec.GitAccess
	// Mount is a directory, a file or a unix socket that has the same path inside as outside.
	Mount = spec.Mount
	// Network is what the sandbox may connect to.
	Network = spec.Network
	// Ports is a set of TCP ports.
	Ports = spec.Ports
	// Image is an unpacked OCI image to use as the root.
	Image = spec.Image
	// Limits bound what a sandbox uses.
	Limits = spec.Limits
	// Availability says whether this machine supports a tier.
	Availability = spec.Availability
	// Omission is something of the user's that works outside and was left out.
	Omission = spec.Omission
)

// The tiers, strongest first. Auto asks for the strongest that is available.
const (
	Auto       = spec.Auto
	Namespaces = spec.Namespaces
	Landlock   = spec.Landlock
	Container  = spec.Container
)

// Public is the entry of [Network.Allow] that stands for the internet.
const Public = spec.Public

// The workspace modes.
const (
	ReadWrite = spec.ReadWrite
	ReadOnly  = spec.ReadOnly
	Overlay   = spec.Overlay
)

// DefaultName returns the name of a workspace's default sandbox.
func DefaultName(workspace string) string { return spec.DefaultName(workspace) }

// CheckName reports whether name can name a sandbox.
func CheckName(name string) error { return spec.CheckName(name) }

// SplitMount reads PATH, PATH:ro or PATH:rw. It does not check the path.
func SplitMount(text string) Mount { return spec.SplitMount(text) }
