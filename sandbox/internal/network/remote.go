package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
)

// CheckRemote decides on a git server that the user has set, to which the keeper connects for the
// sandbox. names are the server's alias, if it has one, and then its host name. Under
// spec.Public it may be at any address, like the rest of the user's set-up. A refusal is reported.
func (p *Policy) CheckRemote(ctx context.Context, names []string, port uint16, pane int) error {
	list := p.allowed()
	isListed := func(host string) bool {
		if address, err := netip.ParseAddr(host); err == nil {
			return list.hasAddress(plain(address), port)
		}
		name, _ := canonicalName(host)
		return list.hasName(name, port)
	}
	host := names[len(names)-1]
	if !p.Network.Isolated || list.public || slices.ContainsFunc(names, isListed) || p.hasListedAddresses(ctx, list, host, port) {
		return nil
	}
	refusal := blocked(joinHostPort(host, port), whyUnlisted)
	refusal.Pane = pane
	p.Report(refusal)
	return deniedError{refusal}
}

// DialForSandbox connects to a server that the user has not set, such as the target of a redirect, if the
// sandbox itself could. upstream is the proxy to go through, or nil. A refusal is reported.
func (p *Policy) DialForSandbox(ctx context.Context, host string, port uint16, upstream *url.URL, pane int) (net.Conn, error) {
	dialer := p.newProxy()
	dialer.upstream = func(*url.URL) (*url.URL, error) { return upstream, nil }
	to, err := dialer.check(ctx, "", host, port)
	if denied, ok := errors.AsType[deniedError](err); ok {
		denied.Pane = pane
		p.Report(denied.Blocked)
	}
	if err != nil {
		return nil, err
	}
	return dialer.dialRoute(ctx, to)
}

func (p *Policy) hasListedAddresses(ctx context.Context, list List, name string, port uint16) bool {
	addresses, _ := p.names.lookUp(ctx, name)
	return len(addresses) > 0 && !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !list.hasAddress(plain(a), port) })
}

// AllowGitGateway lets the sandbox connect to the keeper's HTTP server for git.
func (p *Policy) AllowGitGateway(address netip.AddrPort) { p.gitGateway.Store(&address) }

func (p *Policy) isGitGateway(to netip.AddrPort) bool {
	address := p.gitGateway.Load()
	return address != nil && *address == to
}
