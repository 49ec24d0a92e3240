package keeper

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker"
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

func (a *authority) answer(query broker.Query) broker.Verdict {
	switch {
	case query.Blocked != nil:
		a.blocked.Add(*query.Blocked)
	case query.Known != nil:
		return broker.Verdict{Allowed: a.versions.HasAny(query.Known)}
	case query.Remember != nil:
		logError(a.versions.Add(query.Remember...))
	case query.Target != "":
		logError(a.versions.AddTarget(query.Target))
	case query.Drafting != nil:
		a.blocked.SetUndecided(*query.Drafting)
	case query.Destination != nil:
		address, allowed := a.network.Decide(context.Background(), *query.Destination)
		return broker.Verdict{Allowed: allowed, Address: address}
	}
	return broker.Verdict{}
}
