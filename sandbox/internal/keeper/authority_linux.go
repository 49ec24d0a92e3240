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

// authority answers the broker's queries, on several goroutines at once.
type authority struct {
	spec     spec.Spec
	requests request.Gate
	versions *guard.Store
	settings gitrepo.UserSettings
	network  *network.Policy
}

func newAuthority(p *plan.Plan, requests request.Gate, policy *network.Policy) *authority {
	return &authority{spec: p.Spec, requests: requests, versions: openVersions(p), settings: userSettings(p), network: policy}
}

func (a *authority) answer(q query.Query) query.Verdict {
	switch {
	case q.Blocked != nil:
		reportFile(a.requests, *q.Blocked, q.Wanted)
	case q.AllowedFile != "":
		return query.Verdict{Allowed: a.requests.Store.AllowsFile(q.AllowedFile)}
	case q.AllowedToAny != "":
		return query.Verdict{Allowed: request.AnyMayWrite(a.spec, q.AllowedToAny)}
	case q.Known != nil:
		return query.Verdict{Allowed: a.versions.HasAny(q.Known)}
	case q.Remember != nil:
		logError(a.versions.Add(q.Remember...))
	case q.Target != "":
		logError(a.versions.AddTarget(q.Target))
	case q.Config != nil:
		err := a.settings.Record(*q.Config)
		logError(err)
		return query.Verdict{Allowed: err == nil}
	case q.Drafting != nil:
		a.requests.Log.SetUndecided(*q.Drafting)
	case q.LookedUp != "":
		a.network.NoteLookup(q.LookedUp)
	case q.Destination != nil:
		address, allowed := a.network.Decide(context.Background(), *q.Destination)
		return query.Verdict{Allowed: allowed, Address: address, Revocable: a.network.IsRevocable(address)}
	}
	return query.Verdict{}
}
