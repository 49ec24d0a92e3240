package files

import (
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
)

// isAllowed reports whether the user has allowed the sandbox to change a guarded file. If not,
// and they could, the refusal of this call becomes a request that shows the change.
func (b *Broker) isAllowed(change query.FileChange) bool {
	if !guard.MayBeAllowed(b.guard.Rule(change.Path)) {
		return false
	}
	if b.keeper.Ask(query.Query{AllowedFile: change.Path}).Allowed {
		return true
	}
	b.wanted = &change
	return false
}

// isUsers reports whether only the user can have written the file at a real path: it is guarded, and no sandbox is allowed it.
func (b *Broker) isUsers(path string) bool {
	return b.guard.Rule(path).Kind != guard.None && !b.keeper.Ask(query.Query{AllowedToAny: path}).Allowed
}

// takeWanted returns the change to a path that [Broker.isAllowed] has just refused, or nil.
func (b *Broker) takeWanted(path string) *query.FileChange {
	wanted := b.wanted
	if b.wanted = nil; wanted == nil || wanted.Path != path {
		return nil
	}
	return wanted
}

func (c content) asFile() *query.File { return &query.File{Data: c.data, Executable: c.isExecutable()} }
