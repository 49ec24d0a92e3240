package trap

import "github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"

// Confinement is what the kernel enforces on the callers by itself.
type Confinement struct {
	View plan.View `json:"view"`
	// OwnMounts says that the sandbox has mount and pid namespaces. Without them
	// the broker also checks what Landlock does not cover.
	OwnMounts bool `json:"own_mounts,omitempty"`
	// LandlockABI is zero without Landlock.
	LandlockABI int `json:"landlock_abi,omitempty"`
}
