package keeper

import (
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// authority answers the broker's queries, on several goroutines at once.
type authority struct {
	blocked  *state.BlockedLog
	versions *guard.Store
}

func newAuthority(dir state.Dir, p *plan.Plan) *authority {
	return &authority{blocked: state.NewBlockedLog(dir, p.Spec.StateDir), versions: openVersions(p)}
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
	}
	return broker.Verdict{}
}
