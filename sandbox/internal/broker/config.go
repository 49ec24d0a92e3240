package broker

import "github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"

// Config is what the keeper tells the broker.
type Config struct {
	View plan.View `json:"view"`
	// OwnMounts says that the sandbox has mount and pid namespaces. Without them
	// the broker also checks what Landlock does not cover.
	OwnMounts bool `json:"own_mounts,omitempty"`
	// LandlockABI is zero without Landlock.
	LandlockABI int `json:"landlock_abi,omitempty"`
	// Files is nil unless the broker is to change files.
	Files   *plan.Writes `json:"files,omitempty"`
	Sockets SocketConfig `json:"sockets"`
}
