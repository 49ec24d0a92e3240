package core

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// ServerInfo describes a server. One that is not confined has the tier off.
type ServerInfo struct {
	sandbox.Info
	Address Address
	// Tmux is the version of tmux, and empty while it is not running.
	Tmux string
	// Attach is the command with which a person joins it.
	Attach string
}

// DescribeServer says what a server is, and what confines it.
func (c *Core) DescribeServer(ctx context.Context, a Address) (ServerInfo, error) {
	s, err := c.reach(ctx, policy.List, a)
	if err != nil {
		return ServerInfo{}, err
	}
	info := ServerInfo{Address: s.address, Attach: c.attachCommand(s)}
	if s.box != nil {
		info.Info = s.box.Info()
	} else {
		info.Info = sandbox.Info{
			Name: s.address.sandbox, Running: true, Tier: config.Off, Workspace: s.config.Dir, Mode: sandbox.ReadWrite, Mounts: c.settings.Mounts,
			Gaps: []string{"This server is not sandboxed: its commands can do whatever its user can."},
		}
	}
	version, err := s.tmux.Version(ctx)
	if errors.Is(err, tmuxsvc.ErrNoServer) && c.awaitsFirstUse(s) && c.ensureDefaultSession(ctx, s, policy.List) == nil {
		version, err = s.tmux.Version(ctx)
	}
	if errors.Is(err, tmuxsvc.ErrNoServer) {
		return info, nil
	}
	info.Tmux = version.String()
	return info, err
}

// ServerEntry is a server that a call may name.
type ServerEntry struct {
	Address Address
	Tier    sandbox.Tier
	Default bool
}

// Hosts returns the servers on other machines that are in use. It checks nothing.
func (c *Core) Hosts() []Address {
	hosts := slices.DeleteFunc(c.servers.addresses(), func(a Address) bool { return a.Kind() != HostServer })
	slices.SortFunc(hosts, func(a, b Address) int { return strings.Compare(a.String(), b.String()) })
	return hosts
}

// Servers lists the default server, then this workspace's sandboxes, the allowed
// sockets that answer, and the hosts in use.
func (c *Core) Servers(ctx context.Context) ([]ServerEntry, error) {
	first := c.Resolve(ctx, Address{})
	if _, err := c.reach(ctx, policy.List, first); first.Kind() == SandboxServer && err != nil {
		return nil, err
	}
	tiers := map[Address]sandbox.Tier{}
	addresses := []Address{first}
	sockets := c.settings.Rules.AllowedSockets
	if c.settings.Sandboxed() {
		boxes, _ := sandbox.List(c.settings.StateDir) // those that could be read will do
		for _, box := range boxes {
			if a := (Address{sandbox: box.Name}); sandbox.DefaultName(box.Workspace) == c.home {
				addresses, tiers[a] = append(addresses, a), box.Tier
			}
		}
	} else {
		sockets = slices.Concat(liveSockets(ctx, c.settings.SocketDir), sockets)
	}
	for _, socket := range sockets {
		if name, ours := strings.CutPrefix(filepath.Base(socket), unconfinedPrefix); ours && !c.settings.Sandboxed() {
			addresses = append(addresses, Address{sandbox: name})
		} else if answers(ctx, socket) {
			addresses = append(addresses, Address{socket: socket})
		}
	}
	var entries []ServerEntry
	for _, a := range append(addresses, c.Hosts()...) {
		listed := slices.ContainsFunc(entries, func(e ServerEntry) bool { return e.Address == a })
		if listed || c.authorize(ctx, policy.List, a) != nil {
			continue
		}
		tier, confined := tiers[a]
		if !confined {
			tier = config.Off
		}
		entries = append(entries, ServerEntry{a, tier, a == first})
	}
	return entries, c.policy.Allow(ctx, policy.List)
}
