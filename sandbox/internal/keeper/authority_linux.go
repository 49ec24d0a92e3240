package keeper

import (
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// authority answers the broker's queries, on several goroutines at once.
type authority struct {
	blocked *state.BlockedLog
}

func newAuthority(dir state.Dir, p *plan.Plan) *authority {
	return &authority{blocked: state.NewBlockedLog(dir, p.Spec.StateDir)}
}

func (a *authority) answer(query broker.Query) broker.Verdict {
	if query.Blocked != nil {
		a.blocked.Add(*query.Blocked)
	}
	return broker.Verdict{}
}
