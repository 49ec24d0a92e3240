package keeper

import (
	"path/filepath"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// reportConnection records a refused connection, as a request if the user could allow it.
func reportConnection(gate request.Gate, settings spec.Network, b spec.Blocked) {
	entry, err := network.CanonicalEntry(b.Needs)
	// A program can look up the name "public", which as an entry is the whole internet.
	if err != nil || entry == spec.Public || len(settings.Allow) == 0 {
		gate.Log.Add(b)
		return
	}
	gate.Stop(b, request.Subject{Kind: request.Network, What: entry})
}

// reportFile records one of the broker's refusals, as a request if the user could allow it.
func reportFile(gate request.Gate, b spec.Blocked, change *query.FileChange) {
	switch {
	case change != nil && utf8.ValidString(change.Path):
		gate.Stop(b, request.Subject{Kind: request.File, What: change.Path, Detail: describe(*change)})
	case filepath.IsAbs(b.Needs):
		gate.Stop(b, request.Subject{Kind: request.Path, What: b.Needs})
	default:
		gate.Log.Add(b)
	}
}

func describe(change query.FileChange) (lines []string) {
	if change.Removes {
		return []string{"The file would be removed."}
	}
	if change.After == nil {
		return nil
	}
	if change.After.Executable && !change.Before.Executable {
		lines = []string{"The file would be made executable."}
	}
	return append(lines, request.DescribeChange(change.Before.Data, change.After.Data)...)
}
