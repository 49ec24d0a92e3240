package tracking

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// recordVersion is the format of records and outputs on disk.
const recordVersion = 1

// record is a command as it is stored. Its file is only ever appended to: each
// line is a JSON object holding the fields that changed, so a crash can tear at
// most the last change.
type record struct {
	Version int `json:"version,omitzero"`
	Command

	// Key names the pane's spool. Unlike a pane id, it is never used again.
	Key spoolKey `json:"key,omitzero"`
	// After is the command before this one in the pane's queue.
	After           ID     `json:"after,omitzero"`
	SuppressHistory bool   `json:"suppress_history,omitzero"`
	Subshell        bool   `json:"subshell,omitzero"`
	Untracked       bool   `json:"untracked,omitzero"`
	CancelAsked     bool   `json:"cancel_asked,omitzero"`
	Suffix          string `json:"suffix,omitzero"`
	// Occupant tells an untracked command's pane from a later one with the same id.
	Occupant occupant `json:"occupant,omitzero"`

	// Width and Height are the pane's, and SentAt the spool's end, when the
	// command was handed to the shell.
	Width  int   `json:"width,omitzero"`
	Height int   `json:"height,omitzero"`
	SentAt int64 `json:"sent_at,omitzero"`

	// Checkpoint is where a process that takes the command over carries on.
	Checkpoint checkpoint `json:"checkpoint,omitzero"`
	// OutputCap is the cap in force on the output's file.
	OutputCap int64 `json:"output_cap,omitzero"`
}

// occupant is a pane's first process, and its tag if it has one: a new sandbox
// uses the same process ids again.
type occupant struct {
	PID int    `json:"pid"`
	Tag string `json:"tag,omitzero"`
}

func (o occupant) isIn(pane tmuxsvc.Pane) bool {
	return o.PID == pane.PID && (o.Tag == "" || o.Tag == pane.Tag)
}

// checkpoint says that the spool up to one offset made the output up to another.
type checkpoint struct {
	Spool  int64 `json:"spool"`
	Output int64 `json:"output"`
}

// encode makes the line for a change. It starts with a newline in case the
// line before it was torn.
func (r *record) encode() []byte {
	line, _ := json.Marshal(r) // every field can be marshalled
	return append(append([]byte{'\n'}, line...), '\n')
}

// apply merges lines into r.
func (r *record) apply(lines []byte) {
	for line := range bytes.Lines(lines) {
		if len(line) > 1 {
			// Decoding would write through these, into copies handed out earlier.
			next := *r
			next.ExitCode, next.Notes = nil, nil
			if json.Unmarshal(line, &next) != nil {
				continue
			}
			if next.ExitCode == nil {
				next.ExitCode = r.ExitCode
			}
			if next.Notes == nil {
				next.Notes = r.Notes
			}
			*r = next
		}
	}
}

func decodeRecord(id ID, lines []byte) (record, error) {
	var r record
	r.apply(lines)
	switch {
	case r.Version > recordVersion:
		return r, fmt.Errorf("command %s was recorded in format %d by a newer tmux-mcp: upgrade to read it", id, r.Version)
	case r.ID != id:
		return r, fmt.Errorf("%w %s", ErrUnknown, id)
	}
	return r, nil
}
