package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/accept"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/netstat"
)

// An address does not say which site a connection is for: sites share addresses, and a name
// may resolve differently inside than here. So each connection that might be for a server with
// a credential is diverted to the keeper, which reads the name in its TLS ClientHello. One for
// any other site is relayed, still encrypted, to the address that the program gave.

const (
	// maxDiverted bounds the diverted connections that are open at once, and those that are announced.
	maxDiverted = 4096
	// announcementLifetime is how long a connection has to arrive, once the list of announced ones is full.
	announcementLifetime = 10 * time.Second
)

// Diverter hands the sandbox's TLS connections for some servers to a function.
type Diverter struct {
	policy *Policy
	// dialer makes outgoing connections, under the policy and through the user's proxy.
	dialer  *proxy
	address netip.AddrPort
	serve   func(conn net.Conn, server string)
	servers atomic.Pointer[List]

	mu sync.Mutex
	// announced has the sockets that the broker is connecting to us. Any process on this
	// machine can reach a loopback port, and only these are served.
	announced map[netstat.Inode]announcement
}

type announcement struct {
	to   netip.AddrPort
	time time.Time
}

// StartDiverter returns the policy's diverter, which has no servers yet and runs until ctx ends.
// serve gets each connection with its HOST:PORT, and returns when that is closed.
func (p *Policy) StartDiverter(ctx context.Context, serve func(conn net.Conn, server string)) (*Diverter, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: ipv4Loopback.AsSlice()})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	d := &Diverter{
		policy: p, dialer: p.newProxy(), address: listener.Addr().(*net.TCPAddr).AddrPort(), serve: serve,
		announced: map[netstat.Inode]announcement{},
	}
	d.servers.Store(&List{})
	p.diverter.Store(d)
	go d.accept(ctx, listener)
	return d, nil
}

// SetServers replaces the servers, each as [ParseServer] gives it.
func (d *Diverter) SetServers(servers []string) error {
	list, err := ParseList(servers)
	d.servers.Store(&list)
	return err
}

// Dial connects to HOST:PORT as the sandbox's proxy would.
func (d *Diverter) Dial(ctx context.Context, server string) (net.Conn, error) {
	to, err := d.check(ctx, server)
	if err != nil {
		return nil, err
	}
	return d.dialer.dialRoute(ctx, to)
}

// check decides on HOST:PORT, and reports a refusal.
func (d *Diverter) check(ctx context.Context, server string) (route, error) {
	host, portText, _ := net.SplitHostPort(server)
	port, err := parsePort(portText)
	if err != nil {
		return route{}, fmt.Errorf("%s: %w", server, err)
	}
	to, err := d.dialer.check(ctx, "https", host, port)
	if denied, ok := errors.AsType[deniedError](err); ok {
		d.policy.Report(denied.Blocked)
	}
	return to, err
}

// has reports whether HOST:PORT is one of the servers. It takes a nil diverter.
func (d *Diverter) has(server string) bool {
	return d != nil && slices.ContainsFunc(d.servers.Load().rules, func(r rule) bool { return r.server() == server })
}

// divert returns the address to connect to for an allowed destination. It takes a nil diverter.
func (d *Diverter) divert(ctx context.Context, to Destination) netip.AddrPort {
	if d == nil || to.Socket == 0 || !d.mayBeServer(ctx, to.Address) {
		return to.Address
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.announced) >= maxDiverted {
		maps.DeleteFunc(d.announced, func(_ netstat.Inode, a announcement) bool { return time.Since(a.time) > announcementLifetime })
	}
	d.announced[to.Socket] = announcement{to.Address, time.Now()}
	return d.address
}

func (d *Diverter) mayBeServer(ctx context.Context, to netip.AddrPort) bool {
	servers := *d.servers.Load()
	switch {
	case servers.hasAddress(to.Addr(), to.Port()):
		return true
	case len(servers.exactNames(to.Port())) == 0:
		return false
	// Under an allowlist the sandbox has its addresses from our resolver, and private ones seldom vary.
	case d.policy.Network.FiltersNames(), kindOf(to.Addr()) != publicAddress:
		return d.policy.isNamedBy(ctx, servers, to)
	}
	return isRoutable(to)
}

// isRoutable lets a connection to an IPv6 address fail at once where there is no IPv6, so that the program tries IPv4.
func isRoutable(to netip.AddrPort) bool {
	if to.Addr().Is4() {
		return true
	}
	probe, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to)) // sends nothing
	return err == nil && probe.Close() == nil
}

func (d *Diverter) accept(ctx context.Context, listener *net.TCPListener) {
	slots := make(chan struct{}, maxDiverted)
	for conn := range accept.All(ctx, listener.AcceptTCP) {
		to, ok := d.destinationOf(conn)
		if !ok {
			_ = conn.Close()
			continue
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			if d.handle(ctx, conn, to) != nil {
				_ = conn.SetLinger(0) // a reset, since it is too late to refuse the connection
			}
		}()
	}
}

// destinationOf returns where the program wanted to connect, if the broker announced its socket.
func (d *Diverter) destinationOf(conn *net.TCPConn) (netip.AddrPort, bool) {
	socket := netstat.Connected(conn.RemoteAddr().(*net.TCPAddr).AddrPort(), d.address)
	d.mu.Lock()
	defer d.mu.Unlock()
	a, ok := d.announced[socket]
	delete(d.announced, socket)
	return a.to, ok
}

func (d *Diverter) handle(ctx context.Context, conn *net.TCPConn, to netip.AddrPort) error {
	dial := func() (net.Conn, error) { return d.dialer.dialFirst(ctx, []netip.AddrPort{to}) }
	client := newBufferedConn(conn)
	remote, err := awaitFirstBytes(client, dial)
	if err != nil {
		return err
	}
	if remote != nil {
		relay(ctx, client, *remote)
		return nil
	}
	name, isTLS := peekServerName(client.reader)
	if name == "" {
		name = to.Addr().String()
	}
	if server := joinHostPort(name, to.Port()); isTLS && d.has(server) {
		// The policy has judged only the address, which may be another site's.
		if !slices.Contains(d.policy.names.namesOf(to.Addr()), name) {
			if _, err := d.check(ctx, server); errors.As(err, new(deniedError)) {
				return err
			}
		}
		d.serve(client, server)
		return nil
	}
	origin, err := d.dialer.dialFirst(ctx, d.withFallback(ctx, name, to))
	if err == nil {
		relay(ctx, client, origin)
	}
	return err
}

// withFallback adds a site's IPv4 addresses to a public IPv6 one. The program cannot fall back
// by itself where IPv6 is broken, since its connection to us has succeeded.
func (d *Diverter) withFallback(ctx context.Context, name string, to netip.AddrPort) []netip.AddrPort {
	addresses, p := []netip.AddrPort{to}, d.policy
	if to.Addr().Is4() || kindOf(to.Addr()) != publicAddress || !p.mayResolve(name, to.Port()) {
		return addresses
	}
	p.names.refresh(ctx, []string{name})
	for _, address := range p.names.addressesOf(name) {
		if other := netip.AddrPortFrom(address, to.Port()); address.Is4() && p.whyNot(ctx, other) == "" {
			addresses = append(addresses, other)
		}
	}
	return addresses
}

// isSecretsServer reports whether the user has allowed an address by naming its host in a secret.
// Unlike an entry of the list, that covers a private address.
func (p *Policy) isSecretsServer(ctx context.Context, to netip.AddrPort, kind addressKind) bool {
	if len(p.Secrets) == 0 || kind == linkLocalAddress || kind == groupAddress {
		return false
	}
	servers, _ := ParseList(p.Secrets.Servers()) // ParseServer has checked them
	// A call can ask for a sandbox with a shorter list than the operator's.
	servers.rules = slices.DeleteFunc(servers.rules, func(r rule) bool { return !p.list.public && !p.list.hasName(r.domain, r.port) })
	return servers.hasAddress(to.Addr(), to.Port()) || p.isNamedBy(ctx, servers, to)
}
