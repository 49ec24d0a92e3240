package core

import (
	"context"
	"errors"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Servers names and describes tmux servers, and signals on their channels.
type Servers struct{ *shared }

// AtSocket returns the address for an ssh destination and a socket, as [host.Resolver.SocketAddress] says.
func (svc Servers) AtSocket(destination, socket string) Address {
	return svc.hosts.SocketAddress(destination, socket)
}

// Resolve returns the one address of the server that a caller means. It checks nothing.
func (svc Servers) Resolve(ctx context.Context, a Address) Address { return svc.hosts.Resolve(ctx, a) }

// Default returns the server of a call that names none, if the policy allows it.
func (svc Servers) Default(ctx context.Context) (Address, error) {
	a := svc.Resolve(ctx, Address{})
	return a, svc.gate.authorize(ctx, 0, a)
}

// Remote returns the servers on other machines that are in use. It checks nothing.
func (svc Servers) Remote() []Address { return svc.hosts.Remote() }

// List returns the servers that a call may name, the default one first.
func (svc Servers) List(ctx context.Context) ([]ServerEntry, error) {
	if err := svc.policy.Allow(ctx, policy.List); err != nil {
		return nil, err
	}
	return svc.hosts.List(ctx)
}

// ServerInfo describes a server.
type ServerInfo struct {
	host.Info
	// Tmux is the version of tmux, and empty while it is not running.
	Tmux string
}

// Describe says what a server is, and what confines it.
func (svc Servers) Describe(ctx context.Context, a Address) (ServerInfo, error) {
	s, err := svc.gate.open(ctx, policy.List, a)
	if err != nil {
		return ServerInfo{}, err
	}
	version, err := query(ctx, svc.gate, s, func() (tmuxsvc.Version, error) { return s.tmux.Version(ctx) })
	if errors.Is(err, tmuxsvc.ErrNoServer) {
		return ServerInfo{Info: s.host.Info()}, nil
	}
	return ServerInfo{s.host.Info(), version.String()}, err
}

// OwnPane returns the pane that this program runs in, if that is certainly on the server.
func (svc Servers) OwnPane(ctx context.Context, a Address) tmuxsvc.PaneID {
	return host.OwnPane(svc.Resolve(ctx, a))
}

// IsServerFailure reports whether an error is tmux's answer, or a failure to
// reach it, and not a fault found in the request itself.
func IsServerFailure(err error) bool {
	_, refused := errors.AsType[*tmuxsvc.Error](err)
	_, exited := errors.AsType[*spawn.ExitError](err)
	answers := []error{tmuxsvc.ErrNoServer, tmuxsvc.ErrNotFound, tmuxsvc.ErrExists, tmuxsvc.ErrPaneDead, tmuxsvc.ErrDisconnected}
	return refused || exited || host.IsUnreachable(err) || slices.ContainsFunc(answers, func(answer error) bool { return errors.Is(err, answer) })
}
