package config

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func parseSecret(_ host, text string) (any, error) {
	secret, err := sandbox.ParseSecret(text)
	if err == nil && !syntax.ValidName(secret.Name) {
		err = errForm
	}
	return secret, err
}

// networkWithSecrets adds the secrets' servers to an allowlist, since naming a host allows it.
func (s *Settings) networkWithSecrets() sandbox.Network {
	network := s.Network
	if network.FiltersNames() {
		network.Allow = slices.Concat(network.Allow, s.Secrets.Servers())
	}
	return network
}
