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

// takeWanted returns the change to a path that [Broker.isAllowed] has just refused, or nil.
func (b *Broker) takeWanted(path string) *query.FileChange {
	wanted := b.wanted
	if b.wanted = nil; wanted == nil || wanted.Path != path {
		return nil
	}
	return wanted
}

func (c content) asFile() *query.File { return &query.File{Data: c.data, Executable: c.isExecutable()} }
