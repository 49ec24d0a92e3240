package keeper

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// authority answers the broker's queries, on several goroutines at once.
type authority struct {
	blocked  *state.BlockedLog
	versions *guard.Store
	network  *network.Policy
}

func newAuthority(p *plan.Plan, blocked *state.BlockedLog, policy *network.Policy) *authority {
	return &authority{blocked: blocked, versions: openVersions(p), network: policy}
}

func (a *authority) answer(q query.Query) query.Verdict {
	switch {
	case q.Blocked != nil:
		a.blocked.Add(*q.Blocked)
	case q.Known != nil:
		return query.Verdict{Allowed: a.versions.HasAny(q.Known)}
	case q.Remember != nil:
		logError(a.versions.Add(q.Remember...))
	case q.Target != "":
		logError(a.versions.AddTarget(q.Target))
	case q.Drafting != nil:
		a.blocked.SetUndecided(*q.Drafting)
	case q.Destination != nil:
		address, allowed := a.network.Decide(context.Background(), *q.Destination)
		return query.Verdict{Allowed: allowed, Address: address}
	}
	return query.Verdict{}
}
