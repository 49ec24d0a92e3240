package keeper

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// queryHandler answers the broker's queries, on several goroutines at once.
type queryHandler struct {
	spec     spec.Spec
	requests request.Gate
	versions *guard.Store
	settings gitrepo.UserSettings
	network  *network.Policy
}

func newQueryHandler(p *plan.Plan, requests request.Gate, policy *network.Policy) *queryHandler {
	return &queryHandler{spec: p.Spec, requests: requests, versions: openVersions(p), settings: userSettings(p), network: policy}
}

func (h *queryHandler) answer(q query.Query) query.Verdict {
	switch {
	case q.Blocked != nil:
		reportFile(h.requests, *q.Blocked, q.Wanted)
	case q.AllowedFile != "":
		return query.Verdict{Allowed: h.requests.AllowsFile(q.AllowedFile)}
	case q.AllowedToAny != "":
		return query.Verdict{Allowed: request.AnyMayWrite(h.spec, q.AllowedToAny)}
	case q.Known != nil:
		return query.Verdict{Allowed: h.versions.HasAny(q.Known)}
	case q.Remember != nil:
		logError(h.versions.Add(q.Remember...))
	case q.Target != "":
		logError(h.versions.AddTarget(q.Target))
	case q.Config != nil:
		err := h.settings.Record(*q.Config)
		logError(err)
		return query.Verdict{Allowed: err == nil}
	case q.Drafting != nil:
		h.requests.Log.SetUndecided(*q.Drafting)
	case q.LookedUp != "":
		h.network.NoteLookup(q.LookedUp)
	case q.Destination != nil:
		address, allowed := h.network.Decide(context.Background(), *q.Destination)
		return query.Verdict{Allowed: allowed, Address: address, Revocable: h.network.IsRevocable(address)}
	}
	return query.Verdict{}
}
