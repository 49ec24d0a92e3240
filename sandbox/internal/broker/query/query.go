// Package query is the connection over which the broker asks the keeper.
package query

import (
	"encoding/json"
	"io"
	"net/netip"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Query is what the broker asks of the keeper, which holds whatever is stored or
// is known only outside. One field is set, but for Wanted.
type Query struct {
	// Blocked is a refusal to record.
	Blocked *spec.Blocked `json:"blocked,omitempty"`
	// Wanted is set with Blocked if that is a change that the user could allow.
	Wanted *FileChange `json:"wanted,omitempty"`
	// AllowedFile asks whether the user has allowed changes to a guarded file.
	AllowedFile string `json:"allowed_file,omitempty"`
	// AllowedToAny asks the same of all sandboxes, since any of them may have written the file.
	AllowedToAny string `json:"allowed_to_any,omitempty"`
	// Known asks whether the user has had one of these versions of a guarded file.
	Known []guard.Version `json:"known,omitempty"`
	// Remember has versions that the user has had, and Target one of [guard.Config.Targets].
	Remember []guard.Version `json:"remember,omitempty"`
	Target   string          `json:"target,omitempty"`
	// Config is a change to git's settings, which may be made once it is recorded.
	Config *gitrepo.ConfigChange `json:"config,omitempty"`
	// Drafting says whether a guarded file is being written, and so may yet be refused.
	Drafting *bool `json:"drafting,omitempty"`
	// LookedUp is a name that was sent to a nameserver, for the log.
	LookedUp string `json:"looked_up,omitempty"`
	// Destination asks whether the sandbox may reach an address. The keeper records a refusal.
	Destination *network.Destination `json:"destination,omitempty"`
}

// FileChange is a change to a guarded file.
type FileChange struct {
	Path    string `json:"path"`
	Removes bool   `json:"removes,omitempty"`
	// Before and After are nil if the new content is not known.
	Before *File `json:"before,omitempty"`
	After  *File `json:"after,omitempty"`
}

// File is a guarded file's content.
type File struct {
	Data       []byte `json:"data,omitempty"`
	Executable bool   `json:"executable,omitempty"`
}

// Verdict answers a [Query]. The zero value allows nothing.
type Verdict struct {
	Allowed bool `json:"allowed,omitempty"`
	// Address is the one to use for a destination.
	Address netip.AddrPort `json:"address,omitzero"`
	// Revocable says that the verdict must not be cached.
	Revocable bool `json:"revocable,omitempty"`
}

// envelope numbers a query and its verdict, so that a slow one holds up no other.
type envelope[T any] struct {
	ID   uint64 `json:"id"`
	Body T      `json:"body"`
}

// Serve is the keeper's end of the connection. It calls answer on a goroutine for each query.
func Serve(conn io.ReadWriter, answer func(Query) Verdict) {
	var writing sync.Mutex
	for decoder := json.NewDecoder(conn); ; {
		var query envelope[Query]
		if decoder.Decode(&query) != nil {
			return
		}
		go func() {
			verdict := envelope[Verdict]{query.ID, answer(query.Body)}
			writing.Lock()
			defer writing.Unlock()
			_ = json.NewEncoder(conn).Encode(verdict) // the spawner may have ended
		}()
	}
}

// Client is the broker's end. It has no errors: once the keeper is gone, the spawner exits.
type Client struct {
	conn io.ReadWriter

	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan Verdict
}

// NewClient starts to read verdicts from a connection.
func NewClient(conn io.ReadWriter) *Client {
	k := &Client{conn: conn, waiting: map[uint64]chan Verdict{}}
	go k.readVerdicts()
	return k
}

func (k *Client) readVerdicts() {
	for decoder := json.NewDecoder(k.conn); ; {
		var verdict envelope[Verdict]
		if decoder.Decode(&verdict) != nil {
			return
		}
		k.mu.Lock()
		k.waiting[verdict.ID] <- verdict.Body
		delete(k.waiting, verdict.ID)
		k.mu.Unlock()
	}
}

// Ask waits for the verdict.
func (k *Client) Ask(query Query) Verdict {
	verdict := make(chan Verdict, 1)
	k.mu.Lock()
	k.last++
	id := k.last
	k.waiting[id] = verdict
	k.mu.Unlock()
	if json.NewEncoder(k.conn).Encode(envelope[Query]{id, query}) != nil {
		return Verdict{}
	}
	return <-verdict
}

// Report returns once the refusal is recorded, so that the command's result has it.
func (k *Client) Report(blocked spec.Blocked) { k.Ask(Query{Blocked: &blocked}) }
