package tier

import (
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/sockets"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Network returns the network that a tier with these abilities gives. Without a
// broker the default becomes an open one, and a restriction that was asked for is refused.
func Network(s spec.Spec, can plan.Abilities) (spec.Network, error) {
	var setting string
	switch {
	case len(s.Secrets) > 0 && !can.Intercept:
		return s.Network, needsBroker(s, "TMUX_MCP_SECRETS", "hand the variable in with TMUX_MCP_PASS_ENV")
	case can.Intercept || hasOwnNetwork(s, can):
		return s.Network, nil
	case s.Network.IsRequired():
		setting = "TMUX_MCP_NETWORK"
	case !s.Published().All:
		setting = "TMUX_MCP_PUBLISH"
	default:
		return spec.Network{}, nil
	}
	return s.Network, needsBroker(s, setting, "restrict a surrounding container, as with `docker run --network none`")
}

func needsBroker(s spec.Spec, setting, otherwise string) error {
	problem := "it cannot enforce " + setting + " without the broker"
	if err := BrokerProblem(s); err != nil {
		problem += ", and " + err.Error()
	}
	return &Unavailable{problem, "use another tier or kernel (`tmux-mcp doctor` says how), or " + otherwise}
}

// CanDivert returns [plan.Abilities.Divert]. With an open network the broker would otherwise
// see no address, so it is spared that unless the user has credentials at the start.
func CanDivert(s spec.Spec, can plan.Abilities) bool {
	if !can.Intercept {
		return false
	}
	return s.Network.Isolated || len(s.Secrets) > 0 || home.MayHaveTokens(s, plan.ThisSystem.Etc)
}

func socketConfig(p *plan.Plan) sockets.Config {
	s := p.Spec
	config := sockets.Config{
		Restricted: s.Network.Isolated, RedirectsDNS: s.Network.FiltersNames(), Diverts: p.Can.Divert, AnyInterface: s.InImage,
		Keep: s.Overrides.NoPidfdGetfd || !sockets.CanTakeDescriptors(),
	}
	limitsServers := s.Network.Isolated || s.Publish != nil
	if limitsServers && !hasOwnNetwork(p.Spec, p.Can) {
		config.Publish = new(s.Published())
	}
	return config
}

// canRaceSends reports whether a process could bypass the broker's check of sendmsg by
// swapping the socket from another thread, with no kernel rule to stop it.
func canRaceSends(p *plan.Plan) bool {
	if !p.Can.Intercept || hasOwnNetwork(p.Spec, p.Can) || !socketConfig(p).Keep {
		return false
	}
	enough := confine.ABIUnixSockets
	switch {
	case p.Spec.Network.Isolated:
		enough = confine.ABIUDP
	case p.Can.Mount:
		enough = confine.ABIScopes
	}
	return confine.LandlockABI(p.Spec.Overrides) < enough
}

// hasOwnNetwork reports whether the sandbox gets a network namespace.
func hasOwnNetwork(s spec.Spec, can plan.Abilities) bool { return can.Mount && s.IsOffline() }
