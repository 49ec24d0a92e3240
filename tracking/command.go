package tracking

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// ErrUnknown means that no command has the id, or that its record was pruned.
var ErrUnknown = errors.New("unknown command")

// ID names a command, also after this program restarts. It is made of at most
// 40 letters, digits, "-" and "_".
type ID string

func newID() ID {
	var random [6]byte
	_, _ = rand.Read(random[:])
	return ID("cmd_" + hex.EncodeToString(random[:]))
}

// valid also keeps an id safe as a file name and as a shell word.
func (id ID) valid() bool {
	return id != "" && len(id) <= 40 && !strings.ContainsFunc(string(id), func(r rune) bool {
		return !isAlphanumeric(r) && r != '-' && r != '_'
	})
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// Status is where a command is in its life.
type Status string

// The statuses. WaitingForInput is a kind of Running that only [Server.Wait] sees.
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
	// Limit names the sandbox limit that the command hit.
	Limit string `json:"limit,omitzero"`
	// Behind is the command that this one had to queue behind.
	Behind ID `json:"behind,omitzero"`

	// StartCwd is the shell's directory before the command, and Cwd the latest known.
	StartCwd string `json:"start_cwd,omitzero"`
	Cwd      string `json:"cwd,omitzero"`

	Submitted time.Time `json:"submitted,omitzero"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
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

// BusyError refuses a command because typing it would reach another program.
type BusyError struct {
	Pane    tmuxsvc.PaneID
	Program string
}

func (e *BusyError) Error() string {
	return fmt.Sprintf("pane %s is busy with %s, and not at a shell prompt", e.Pane, e.Program)
}
