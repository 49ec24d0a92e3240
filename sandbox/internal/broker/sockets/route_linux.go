package sockets

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/netstat"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
)

// errBlocked is the errno of a refusal. connect(2) documents it for firewalls.
const errBlocked = unix.EACCES

// toDestination calls use with the address to connect or send to, if the sandbox may reach the one that it gave.
func (c call) toDestination(s socket, given sockaddr, use func(sockaddr) trap.Answer) trap.Answer {
	config := c.broker.config
	switch {
	case s.family == unix.AF_UNIX:
		checked, err := c.unixDestination(s, given)
		if err != nil {
			return trap.Result(err)
		}
		return use(checked)
	case !s.isInternet(), !config.checksAddresses():
		return use(given)
	case given.family() == unix.AF_UNSPEC && c.Number == unix.SYS_CONNECT: // it disconnects
		return use(given)
	case given.family() == unix.AF_UNSPEC && s.family == unix.AF_INET: // UDP takes it for AF_INET
		given = newSockaddr(unix.AF_INET, given[familySize:]...)
	}
	to, err := given.internet()
	if err != nil {
		return trap.Result(err)
	}
	return c.toInternet(s, given, s.explicit(to), func(final netip.AddrPort) trap.Answer { return use(given.with(final)) })
}

// explicit replaces 0.0.0.0 and ::, which the kernel takes for this machine.
func (s socket) explicit(to netip.AddrPort) netip.AddrPort {
	if !to.Addr().IsUnspecified() {
		return to
	}
	bound := s.localAddress().Addr()
	if to.Addr().Is4() && bound.Is4() && !bound.IsUnspecified() {
		return netip.AddrPortFrom(bound, to.Port())
	}
	return netip.AddrPortFrom(loopbackFor(to.Addr()), to.Port())
}

func loopbackFor(address netip.Addr) netip.Addr {
	if address.Is4() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

func (s socket) transport() netstat.Protocol {
	switch {
	case s.isTCP():
		return netstat.TCP
	case s.protocol == unix.IPPROTO_UDP:
		return netstat.UDP
	}
	return netstat.ICMP
}

func (c call) toInternet(s socket, given sockaddr, to netip.AddrPort, use func(netip.AddrPort) trap.Answer) trap.Answer {
	receiver, err := c.broker.receiverAt(s.transport(), to)
	if err != nil {
		return trap.Result(err)
	}
	// Docker forwards a nameserver's port with no socket on it, so that port is always the keeper's to judge.
	mayBeDNS := to.Port() == network.DNSPort && c.broker.config.Restricted
	mayBeDiverted := c.broker.config.Diverts && s.isTCP()
	switch {
	case receiver == ownReceiver && !mayBeDNS:
		return use(c.broker.towardsOwn(s, to))
	case !c.broker.config.Restricted && !mayBeDiverted:
		return use(to)
	case receiver == noReceiver && !mayBeDNS && !s.isTCP():
		return use(to)
	}
	asked := network.Destination{Address: to, Quiet: receiver == noReceiver || c.sortsAddresses(s, to)}
	if s.isTCP() && c.Number == unix.SYS_CONNECT {
		asked.Socket = s.inode
	}
	if s.transport() == netstat.ICMP {
		asked.Address = netip.AddrPortFrom(to.Addr(), 0)
	}
	return c.withVerdict(asked, func(v query.Verdict) trap.Answer {
		switch {
		case v.Allowed && v.Address != asked.Address:
			c.redirect(s, given, v.Address)
			return use(v.Address)
		case v.Allowed:
			return use(to)
		case s.isTCP() && s.isConnected(): // it asks how an earlier connect went
			return trap.Result(unix.EISCONN)
		case receiver == noReceiver:
			return trap.Result(unix.ECONNREFUSED)
		}
		return trap.Result(errBlocked)
	})
}

// receiver is who would get a connection or a datagram.
type receiver int

const (
	// otherReceiver is another machine, or a process outside the sandbox.
	otherReceiver receiver = iota
	ownReceiver
	// noReceiver is a port of this machine that no socket has.
	noReceiver
)

func (b *Broker) receiverAt(protocol netstat.Protocol, to netip.AddrPort) (receiver, error) {
	route, err := netstat.Route(to.Addr())
	switch {
	case err != nil || route != netstat.Local:
		return otherReceiver, err
	case protocol == netstat.ICMP:
		return ownReceiver, nil
	}
	return b.receiverAmong(func() ([]netstat.Inode, error) {
		return socketsOn(protocol, to.Port(), func(s netstat.Socket) bool { return s.Receives(to.Addr()) })
	})
}

// receiverAmong says ownReceiver only if all the sockets are the sandbox's, since the kernel may choose any.
func (b *Broker) receiverAmong(find func() ([]netstat.Inode, error)) (receiver, error) {
	table := b.table
	inodes, err := find()
	if b.config.Keep && table.sweep(inodes) {
		inodes, err = find()
	}
	switch {
	case err != nil || !table.areOwn(inodes):
		return otherReceiver, err
	case len(inodes) == 0:
		return noReceiver, nil
	}
	return ownReceiver, nil
}

func socketsOn(protocol netstat.Protocol, port uint16, matches func(netstat.Socket) bool) (inodes []netstat.Inode, err error) {
	all, err := netstat.OnPort(protocol, port)
	for _, s := range all {
		if matches(s) {
			inodes = append(inodes, s.Inode)
		}
	}
	return inodes, err
}

// sortsAddresses reports whether a UDP connect is probably a resolver's test for a
// route, after which nothing is sent. musl and Go use fixed ports. glibc uses the
// service's, and asks netlink for this machine's addresses first.
func (c call) sortsAddresses(s socket, to netip.AddrPort) bool {
	if c.Number != unix.SYS_CONNECT || s.transport() != netstat.UDP {
		return false
	}
	const discardPort, highestPort = 9, 65535
	hasProbePort := slices.Contains([]uint16{0, discardPort, network.DNSPort, highestPort}, to.Port())
	return hasProbePort || c.broker.table.verdicts.hasUsedNetlink(c.Thread)
}

// verdictCache saves asking the keeper about each datagram and connection. All that it holds is short-lived.
type verdictCache struct {
	mu      sync.Mutex
	expires time.Time
	allowed map[verdictKey]query.Verdict
	// netlinkUsers has the time at which a thread last sent to netlink.
	netlinkUsers map[uint32]time.Time
}

type verdictKey struct {
	address  netip.AddrPort
	isStream bool
}

const verdictLifetime = network.VerdictLifetime

// lock drops what is too old.
func (v *verdictCache) lock() (unlock func()) {
	v.mu.Lock()
	now := time.Now()
	if now.Before(v.expires) {
		return v.mu.Unlock
	}
	recent := map[uint32]time.Time{}
	for thread, used := range v.netlinkUsers {
		if now.Sub(used) < verdictLifetime {
			recent[thread] = used
		}
	}
	v.expires, v.allowed, v.netlinkUsers = now.Add(verdictLifetime), map[verdictKey]query.Verdict{}, recent
	return v.mu.Unlock
}

func (v *verdictCache) noteNetlinkUse(thread uint32) {
	defer v.lock()()
	v.netlinkUsers[thread] = time.Now()
}

func (v *verdictCache) hasUsedNetlink(thread uint32) bool {
	defer v.lock()()
	return time.Since(v.netlinkUsers[thread]) < verdictLifetime
}

func (v *verdictCache) find(to verdictKey) query.Verdict {
	defer v.lock()()
	return v.allowed[to]
}

func (v *verdictCache) add(to verdictKey, verdict query.Verdict) {
	defer v.lock()()
	v.allowed[to] = verdict
}

// withVerdict asks the keeper, which may have to look names up.
func (c call) withVerdict(d network.Destination, next func(query.Verdict) trap.Answer) trap.Answer {
	cache, key := &c.broker.table.verdicts, verdictKey{d.Address, d.Socket != 0}
	if verdict := cache.find(key); verdict.Allowed {
		return next(verdict)
	}
	return trap.Later(func() trap.Answer {
		d.Pane = c.Pane()
		verdict := c.broker.keeper.Ask(query.Query{Destination: &d})
		// The keeper serves a diverted connection only if it has been told of that socket.
		isDiverted := key.isStream && verdict.Address != d.Address
		if verdict.Allowed && !verdict.Revocable && !isDiverted {
			cache.add(key, verdict)
		}
		return next(verdict)
	})
}
