package store

import (
	"bytes"
	"encoding/json"
)

// Version is the format of records and outputs on disk.
const Version = 1

// Record is a command as it is stored. Its file is only ever appended to: each
// line is a Record with the fields that changed, so a crash can tear at most the
// last change. The order of the lines settles every race between processes; see
// [Record.accepts].
type Record struct {
	Version int `json:"version,omitzero"`
	Command

	// Key names the pane's spool. Unlike a pane id, it is never used again.
	Key string `json:"key,omitzero"`
	// After is the command before this one in the pane's queue, if it had to wait.
	After           ID     `json:"after,omitzero"`
	SuppressHistory bool   `json:"suppress_history,omitzero"`
	Subshell        bool   `json:"subshell,omitzero"`
	Suffix          string `json:"suffix,omitzero"`
	// Untracked means that the caller typed it. Process tells its pane from a later one with the same id.
	Untracked bool        `json:"untracked,omitzero"`
	Process   PaneProcess `json:"occupant,omitzero"`

	// Driver is the random name of the one driver that may change the status. By is
	// set in a change only, and names the driver that it expects.
	Driver string `json:"driver,omitzero"`
	By     string `json:"by,omitzero"`

	// Any process may ask to cancel. CancelRequest is the time of the latest request,
	// in nanoseconds, and CancelDone that of the last one that the driver has done all it can for.
	CancelAsked   bool  `json:"cancel_asked,omitzero"`
	CancelForce   bool  `json:"cancel_force,omitzero"`
	CancelRequest int64 `json:"cancel_request,omitzero"`
	CancelDone    int64 `json:"cancel_done,omitzero"`

	// Width and Height are the pane's, and SentAt the spool's end, when the
	// command was handed to the shell.
	Width  int   `json:"width,omitzero"`
	Height int   `json:"height,omitzero"`
	SentAt int64 `json:"sent_at,omitzero"`

	// Checkpoint is where a driver that takes the command over resumes.
	Checkpoint Checkpoint `json:"checkpoint,omitzero"`
	// OutputCap limits the output's file, and OutputBytes is its final size.
	OutputCap   int64 `json:"output_cap,omitzero"`
	OutputBytes int64 `json:"output_bytes,omitzero"`
}

// PaneProcess is a pane's first process, and its tag if it has one: a new sandbox
// uses the same process ids again.
type PaneProcess struct {
	PID int    `json:"pid"`
	Tag string `json:"tag,omitzero"`
}

// Checkpoint pairs an offset in the spool with the length of the output produced up to there.
type Checkpoint struct {
	Spool  int64 `json:"spool"`
	Output int64 `json:"output"`
	// Skipped is how much of the spool before it was dropped unread.
	Skipped int64 `json:"skipped,omitzero"`
}

// encode makes the line for a change. It starts with a newline in case the
// line before it was torn.
func (r *Record) encode() []byte {
	line, _ := json.Marshal(r) // every field can be marshalled
	return append(append([]byte{'\n'}, line...), '\n')
}

// apply merges lines into r, and skips those that are torn or not accepted.
func (r *Record) apply(lines []byte) {
	for line := range bytes.Lines(lines) {
		if len(line) <= 1 {
			continue
		}
		// Clear ExitCode and Notes first: Unmarshal would overwrite memory that earlier copies of r share.
		next := *r
		next.ExitCode, next.Notes, next.By = nil, nil, ""
		if json.Unmarshal(line, &next) != nil || !r.accepts(&next) {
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

// accepts reports whether a change may turn r into next. Every reader decides
// alike, so a writer learns whether its change held by reading the file again.
func (r *Record) accepts(next *Record) bool {
	byFormerDriver := next.By != "" && next.By != r.Driver
	startsAfterCancel := r.CancelAsked && r.Status == Queued && next.Status == Running
	return !r.Status.Final() && !byFormerDriver && !startsAfterCancel
}
