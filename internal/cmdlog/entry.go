// Package cmdlog writes and reads the log of what happened in sandboxes. It has two files.
//
// The event log has every entry, as a line of JSON that states its version.
//
// The command log has only the starts and ends of commands, in a form that suits grep
// and cut. It is all that the first release wrote, so readers take from it the
// commands that the event log lacks.
package cmdlog

import (
	"encoding/json"
	"errors"
	"time"
)

// ErrNewerFormat reports a line that a later version of this program wrote.
var ErrNewerFormat = errors.New("the log has lines in a newer format; upgrade tmux-mcp to read them")

// Event is what happened.
type Event string

// The events of a command. One that was lost is Fail, with no exit code.
const (
	Run    Event = "RUN"
	OK     Event = "OK"
	Fail   Event = "FAIL"
	Cancel Event = "CANCEL"
)

// The other events. Each comment says what [Entry.Text] holds.
const (
	Send   Event = "SEND"   // what was typed into a pane
	Change Event = "CHANGE" // a summary of what CommandID did to the workspace
	Undo   Event = "UNDO"   // what was taken back; CommandID is the undo's own
	Block  Event = "BLOCK"  // what the sandbox stopped
	Allow  Event = "ALLOW"  // what the person allowed
	Deny   Event = "DENY"   // what the person denied
	Reach  Event = "REACH"  // a HOST:PORT that the sandbox was let through to
)

// OfCommand reports whether the event is a command's start or end.
func (e Event) OfCommand() bool { return e == Run || e.EndsCommand() }

// EndsCommand reports whether the event is a command's end.
func (e Event) EndsCommand() bool { return e == OK || e == Fail || e == Cancel }

// Person is the [Entry.Client] of what is done from the command line.
const Person = "cli"

// Entry is one line of the log. A field that does not apply is empty.
type Entry struct {
	Time  time.Time `json:"time"`
	Event Event     `json:"event"`
	// Workspace is a path with no symbolic link in it.
	Workspace string `json:"workspace,omitempty"`
	// Sandbox is a sandbox's name, or the address of another server.
	Sandbox string `json:"sandbox,omitempty"`
	// Client names the MCP client, or is [Person].
	Client    string `json:"client,omitempty"`
	CommandID string `json:"command_id"`
	Pane      string `json:"pane"`

	// ExitCode is nil when it is not known.
	ExitCode *int          `json:"exit_code,omitempty"`
	Elapsed  time.Duration `json:"-"`
	Dir      string        `json:"cwd,omitempty"`
	Command  string        `json:"command"`

	// Kind is "file", "network", "push" or "command" for Block, Allow and Deny; "lookup" for a
	// Reach that is a DNS query; and for a Change that is no command's, what made it.
	Kind      string `json:"kind,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	Text      string `json:"text,omitempty"`
}

// version is that of the event log's lines.
const version = 1

type (
	entryFields Entry // without its methods
	jsonEntry   struct {
		Version int `json:"version"`
		entryFields
		Elapsed *int64 `json:"duration_ms,omitempty"`
	}
)

// MarshalJSON gives the fields the names that they have in a command's result.
// The sandbox chose much of the text, so it is bounded and has no control
// characters but newlines and tabs.
func (e Entry) MarshalJSON() ([]byte, error) {
	for _, text := range []*string{&e.Sandbox, &e.Client, &e.CommandID, &e.Pane, &e.Dir, &e.Command, &e.Kind, &e.RequestID, &e.Text} {
		*text = printable(*text)
	}
	line := jsonEntry{Version: version, entryFields: entryFields(e)}
	if e.Event.EndsCommand() {
		line.Elapsed = new(e.Elapsed.Milliseconds())
	}
	return json.Marshal(line)
}

// parseEvent reads one line of the event log.
func parseEvent(text []byte) (Entry, error) {
	var line jsonEntry
	err := json.Unmarshal(text, &line)
	if line.Version > version {
		return Entry{}, ErrNewerFormat
	}
	e := Entry(line.entryFields)
	if line.Elapsed != nil {
		e.Elapsed = time.Duration(*line.Elapsed) * time.Millisecond
	}
	if err == nil && e.Event == "" {
		err = errors.New("the line has no event")
	}
	return e, err
}
