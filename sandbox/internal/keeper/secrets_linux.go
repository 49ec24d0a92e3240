package keeper

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/intercept"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// secrets holds the credentials for which the sandbox has stand-ins. It starts nothing until it is given some.
type secrets struct {
	lifetime context.Context
	policy   *network.Policy
	service  *intercept.Service
	diverter *network.Diverter
}

func (s *secrets) start() error {
	dial := func(ctx context.Context, server string) (net.Conn, error) { return s.diverter.Dial(ctx, server) }
	service, err := intercept.Start(s.lifetime, intercept.Options{Dial: dial, Report: s.policy.Report})
	if err == nil {
		s.diverter, err = s.policy.StartDiverter(s.lifetime, service.Serve)
	}
	if err != nil {
		return fmt.Errorf("start to intercept HTTPS: %w", err)
	}
	s.service = service
	return nil
}

func (s *secrets) receive(given home.Handover) (receipt home.Receipt, err error) {
	if s.service == nil {
		if err := s.start(); err != nil {
			return receipt, err
		}
	}
	earlier := s.service.Credentials()
	receipt = home.Receipt{StandIns: spec.Env{}, Authority: s.service.Certificate()}
	var credentials []secret.Credential
	var servers []string
	for _, c := range given.Credentials {
		// A command from the user's terminal may lack a variable that their MCP client gave.
		isSame := func(old secret.Credential) bool { return old.Name == c.Name && old.Server == c.Server }
		if i := slices.IndexFunc(earlier, isSame); i >= 0 && c.Value == "" {
			c = earlier[i]
		}
		if c.Server, err = network.ParseServer(c.Server); err != nil || c.Value == "" {
			continue
		}
		credentials, servers = append(credentials, c), append(servers, c.Server)
		if c.IsNamed() {
			receipt.StandIns[c.Name] = c.StandIn
		}
	}
	s.service.Update(credentials, given.Roots)
	return receipt, s.diverter.SetServers(servers)
}

// namedValues returns the named secrets by their variables, for a restart.
func (s *secrets) namedValues() spec.Env {
	values := spec.Env{}
	if s.service == nil {
		return values
	}
	for _, c := range s.service.Credentials() {
		if c.IsNamed() {
			values[c.Name] = c.Value
		}
	}
	return values
}
