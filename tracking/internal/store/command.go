package store

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// ErrUnknown means that no command has the id, or that its record was pruned.
var ErrUnknown = errors.New("unknown command")

// ID names a command, also after this program restarts. It is made of at most
// 40 letters, digits, "-" and "_".
type ID string

const maxID = 40

// NewID returns a random id.
func NewID() ID {
	var random [6]byte
	_, _ = rand.Read(random[:])
	return ID("cmd_" + hex.EncodeToString(random[:]))
}

// Valid also keeps an id safe as a file name and as a shell word.
func (id ID) Valid() bool {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyz_-ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return id != "" && len(id) <= maxID && strings.Trim(string(id), alphabet) == ""
}

// Status is where a command is in its life.
type Status string

// The statuses. WaitingForInput is a kind of Running that only a wait reports.
const (
	Queued          Status = "queued"
	Running         Status = "running"
	WaitingForInput Status = "waiting_for_input"
	Completed       Status = "completed"
	Cancelled       Status = "cancelled"
	Lost            Status = "lost"
)

// Final reports whether the status can no longer change.
func (s Status) Final() bool { return s == Completed || s == Cancelled || s == Lost }

// Command is what is known of a command at one moment.
type Command struct {
	ID     ID             `json:"id,omitzero"`
	Server string         `json:"server,omitzero"`
	Pane   tmuxsvc.PaneID `json:"pane,omitzero"`
	Text   string         `json:"text,omitzero"`
	Label  string         `json:"label,omitzero"`

	Status   Status `json:"status,omitzero"`
	ExitCode *int   `json:"exit_code,omitzero"`
	// Certain qualifies WaitingForInput: the program is seen to read the terminal.
	Certain bool `json:"-"`
	// Reason says why the command is Lost.
	Reason string `json:"reason,omitzero"`
	// Notes are things that whoever reads the result should know.
	Notes []string `json:"notes,omitzero"`
	// Explanation says how the place where the command ran made it fail. It is set only at the end.
	Explanation []string `json:"explanation,omitzero"`
	// Incomplete says that part of the output was never stored, or has been deleted. A note says why.
	Incomplete bool `json:"incomplete,omitzero"`
	// Limit names the sandbox limit that the command hit.
	Limit string `json:"limit,omitzero"`
	// Blocked is what the sandbox stopped. It is set only at the end.
	Blocked []Blocked `json:"blocked,omitzero"`
	// Changes is what it did to the workspace. It is set only at the end.
	Changes *Changes `json:"changes,omitzero"`
	// Behind is the command that this one had to queue behind.
	Behind ID `json:"behind,omitzero"`

	// StartCwd is the shell's directory before the command, and Cwd the latest known.
	StartCwd string `json:"start_cwd,omitzero"`
	Cwd      string `json:"cwd,omitzero"`

	Submitted time.Time `json:"submitted,omitzero"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
}

// Blocked is a file or a connection that a sandbox kept from a command.
type Blocked struct {
	Kind string `json:"kind"`
	What string `json:"what"`
	// RequestID is set if the user could allow it.
	RequestID string `json:"request_id,omitempty"`
}

// Duration is how long the command ran, or has run so far.
func (c Command) Duration() time.Duration {
	switch {
	case c.Started.IsZero():
		return 0
	case c.Ended.IsZero():
		return time.Since(c.Started)
	}
	return max(0, c.Ended.Sub(c.Started))
}
