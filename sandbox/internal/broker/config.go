package broker

import (
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/sockets"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
)

// Config is what the keeper tells the broker.
type Config struct {
	trap.Confinement
	// Files is nil unless the broker is to change files.
	Files   *plan.Writes   `json:"files,omitempty"`
	Sockets sockets.Config `json:"sockets"`
}
