package spec

// Blocked is something that the sandbox stopped.
type Blocked struct {
	Kind BlockedKind `json:"kind"`
	// What is a path, HOST:PORT or a remote. The sandbox chose it.
	What string `json:"what"`
	// Why is a sentence or two with the cause and the next step. It may be empty.
	Why string `json:"why,omitempty"`
	// Pane is the pid inside of the first process of the pane that it came from, or zero.
	Pane int `json:"pane,omitempty"`
	// Command is the id of that pane's command, if it had one.
	Command string `json:"command,omitempty"`
	// Needs is the network entry or the mount that would allow it, if there is one.
	Needs string `json:"needs,omitempty"`
	// RequestID is set if the user could allow it.
	RequestID RequestID `json:"request_id,omitempty"`
}

// RequestID names something that the user may allow.
type RequestID string

// BlockedKind is what sort of thing was stopped.
type BlockedKind string

// The kinds of [Blocked].
const (
	BlockedFile    BlockedKind = "file"
	BlockedNetwork BlockedKind = "network"
	BlockedPush    BlockedKind = "push"
)
