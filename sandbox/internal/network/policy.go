// Package network is the keeper's part of a sandbox's network. It decides on the
// destinations that the broker asks about, answers DNS for an allowlist, and runs a
// proxy in front of the user's own.
//
// A connection is judged by its address, never by what it carries. Whatever a listed
// host will store or relay, such as a gist or another site on the same CDN, is in reach.
package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/netstat"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Options describe one sandbox's network.
type Options struct {
	Network spec.Network
	// User is the user's environment.
	User spec.Env
	// InImage opens the container's own networks under [spec.Public].
	InImage bool
	// Registries returns, as HOST:PORT, the servers that the user's tools are set to use.
	Registries func() []string
	// Secrets allow their servers. MayDivert says that a [Diverter] may be started.
	Secrets   spec.Secrets
	MayDivert bool
	// Granted returns the entries that the user has allowed besides Network. It may be nil.
	Granted func() []string
	// Report records a refusal. It is called from any goroutine.
	Report func(spec.Blocked)
	// Reached is told of what the sandbox is let through to. It may be nil.
	Reached *cmdlog.Throttle
}

// Policy decides for one sandbox. It is safe for concurrent use.
type Policy struct {
	Options
	list        List
	names       *nameCache
	nameservers nameservers
	proxyEnv    spec.Env
	diverter    atomic.Pointer[Diverter]
	// newList, once set, replaces list.
	newList atomic.Pointer[List]
	// These are zero unless that server of ours runs.
	proxyAddress, resolverAddress netip.AddrPort
	gitGateway                    atomic.Pointer[netip.AddrPort]
}

var ipv4Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Start returns a policy whose servers run until ctx ends.
func Start(ctx context.Context, options Options) (*Policy, error) {
	list, err := ParseList(options.Network.Allow)
	if err != nil {
		return nil, fmt.Errorf("TMUX_MCP_NETWORK: %w", err)
	}
	p := &Policy{Options: options, list: list, names: newNameCache(lookUp)}
	p.nameservers.update()
	if err := p.startResolver(ctx); err != nil {
		return nil, fmt.Errorf("start the sandbox's DNS resolver: %w", err)
	}
	if err := p.startProxy(ctx); err != nil {
		return nil, fmt.Errorf("start the sandbox's proxy: %w", err)
	}
	return p, nil
}

// Destination is where a process wants to connect or send to, other than the sandbox's own servers.
type Destination struct {
	// Address has no port for ICMP.
	Address netip.AddrPort `json:"address"`
	// Quiet says that a refusal is not worth reporting, since nothing would have been received.
	Quiet bool `json:"quiet,omitempty"`
	// Socket is the one that connects, for TCP alone.
	Socket netstat.Inode `json:"socket,omitempty"`
	// Pane is for [spec.Blocked].
	Pane int `json:"pane,omitempty"`
}

// DNSPort is the port of a nameserver.
const DNSPort = 53

// Decide returns the address to use for a destination, which is another only for DNS
// for an allowlist, and for a [Diverter]. It reports a refusal before it returns.
func (p *Policy) Decide(ctx context.Context, d Destination) (use netip.AddrPort, allowed bool) {
	to := d.Address
	isDNS := to.Port() == DNSPort && p.nameservers.has(to.Addr())
	switch {
	case isDNS && p.resolverAddress.IsValid():
		return p.resolverAddress, true
	case isDNS && p.list.public, to == p.proxyAddress, p.isGitGateway(to):
		return to, true
	}
	why := p.whyNot(ctx, to)
	if why == "" {
		p.noteAllowed(d)
		return p.diverter.Load().divert(ctx, d), true
	}
	// A program that was given "localhost" tries both loopback addresses.
	triesIPv4Next := to.Addr() == netip.IPv6Loopback() && p.allowed().hasAddress(ipv4Loopback, to.Port())
	isNews := isDNS || !d.Quiet
	if isNews && !triesIPv4Next {
		refusal := blocked(p.describe(to), why)
		refusal.Pane, refusal.Needs = d.Pane, entryFor(to, refusal.What)
		p.Report(refusal)
	}
	return to, false
}

const (
	askUser     = "The user can add it to TMUX_MCP_NETWORK."
	whyUnlisted = "It is not in TMUX_MCP_NETWORK, which only the user can change."
)

// whyNot explains the refusal of an address, or returns "" if it is allowed.
func (p *Policy) whyNot(ctx context.Context, to netip.AddrPort) string {
	address, port, list := to.Addr(), to.Port(), p.allowed()
	if !p.Network.Isolated || list.hasAddress(address, port) {
		return ""
	}
	if len(p.Network.Allow) == 0 {
		return "The sandbox has no network. The user sets TMUX_MCP_NETWORK."
	}
	switch kind := kindHere(address); {
	case kind == publicAddress:
		if list.public || p.isNamedBy(ctx, list, to) {
			return ""
		}
		return whyUnlisted
	case p.isSecretsServer(ctx, to, kind), list.public && p.isUsersOwn(ctx, to, kind):
		return ""
	case kind == loopbackAddress:
		return fmt.Sprintf("It is this machine's loopback, outside the sandbox. The user can add %s to TMUX_MCP_NETWORK.", joinHostPort(localhost, port))
	default:
		return fmt.Sprintf("%s is %s. %s", address, kind, askUser)
	}
}

// isUsersOwn reports whether an address that is not public belongs to the user's set-up, which [spec.Public] keeps.
func (p *Policy) isUsersOwn(ctx context.Context, to netip.AddrPort, kind addressKind) bool {
	if kind == linkLocalAddress || kind == groupAddress {
		return false
	}
	if p.InImage && kind == privateAddress && isNeighbourContainer(to.Addr()) {
		return true
	}
	if to.Port() == anyPort {
		return false
	}
	registries := p.registries()
	if registries.hasAddress(to.Addr(), to.Port()) {
		return true
	}
	return kind != loopbackAddress && p.isNamedBy(ctx, registries, to)
}

// defaultRegistries are those that tools use when no setting names one. The user's DNS may lead them to a private mirror.
var defaultRegistries = []string{
	"registry.npmjs.org:443", "registry.yarnpkg.com:443", "pypi.org:443", "files.pythonhosted.org:443",
	"proxy.golang.org:443", "sum.golang.org:443", "index.crates.io:443", "static.crates.io:443",
	"rubygems.org:443", "repo.maven.apache.org:443", "conda.anaconda.org:443",
	"dl-cdn.alpinelinux.org:443", "deb.debian.org:80", "deb.debian.org:443", "archive.ubuntu.com:80", "security.ubuntu.com:80",
}

func (p *Policy) registries() (list List) {
	for _, entry := range slices.Concat(p.Registries(), defaultRegistries) {
		r, err := parseRule(entry)
		if err == nil && !r.isWildcard() {
			list.rules = append(list.rules, r)
		}
	}
	return list
}

// isNamedBy reports whether one of a list's names resolves to the address. It looks them
// up if need be, since a program may have the address from /etc/hosts or from a cache.
func (p *Policy) isNamedBy(ctx context.Context, list List, to netip.AddrPort) bool {
	isKnown := func() bool {
		return slices.ContainsFunc(p.names.namesOf(to.Addr()), func(name string) bool { return list.hasName(name, to.Port()) })
	}
	if isKnown() {
		return true
	}
	p.names.refresh(ctx, list.exactNames(to.Port()))
	return isKnown()
}

// mayResolve keeps an unlisted name from being looked up, since a DNS query would carry data out by itself.
func (p *Policy) mayResolve(name string, port uint16) bool {
	list := p.allowed()
	return !p.Network.Isolated || list.public || list.hasName(name, port)
}

// describe returns NAME:PORT if the sandbox has looked up a name with this address, and else ADDRESS:PORT.
func (p *Policy) describe(to netip.AddrPort) string {
	for _, name := range slices.Backward(p.names.namesOf(to.Addr())) {
		if p.allowed().hasName(name, anyPort) {
			return joinHostPort(name, to.Port())
		}
	}
	return joinHostPort(to.Addr().String(), to.Port())
}

func joinHostPort(host string, port uint16) string {
	if port == anyPort {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func blocked(what, why string) spec.Blocked {
	return spec.Blocked{Kind: spec.BlockedNetwork, What: what, Why: "The sandbox blocked " + what + ". " + why, Needs: what}
}
