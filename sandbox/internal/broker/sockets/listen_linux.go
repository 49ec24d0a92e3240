package sockets

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/netstat"
)

// A TCP server keeps the address that it asked for. Two socket options limit who
// reaches it. It is bound to the loopback device, which takes a capability to undo.
// Unless its port is published, it also ignores packets with less than the highest
// TTL, which the broker sets on the sandbox's own connections alone.
// (A socket filter would do both, but recent kernels refuse one on TCP without a capability.)
const (
	loopbackDevice = "lo"
	highestTTL     = 255
)

func (c setupCall) bindSocket() trap.Answer {
	s, err := c.socket()
	if errors.Is(err, errNotKept) {
		return trap.Proceed
	}
	if err != nil {
		return trap.Result(err)
	}
	given, err := c.readSockaddr(c.Args[1], c.Int(2))
	if err != nil {
		return trap.Result(err)
	}
	name, isAbstract := given.unixName()
	isPath := s.family == unix.AF_UNIX && name != "" && !isAbstract
	switch {
	case isPath && c.broker.bindPath == nil:
		return trap.Proceed
	case isPath:
		if a, handled := c.broker.bindPath(c.Call, name, func(path string) error { return s.withAddress(unix.SYS_BIND, unixSockaddr(path)) }); handled {
			return a
		}
		return trap.Proceed
	case s.family != unix.AF_UNIX && !s.isInternet():
		return trap.Proceed
	}
	c.claim(s)
	if !c.broker.config.Keep && !c.broker.config.Restricted {
		return trap.Proceed
	}
	address, _ := given.internet()
	if s.transport() == netstat.UDP && c.broker.isTakenOutside(s, address) {
		return trap.Result(unix.EADDRINUSE)
	}
	err = s.withAddress(unix.SYS_BIND, given)
	if errors.Is(err, unix.EADDRINUSE) && c.broker.table.sweepKept() {
		err = s.withAddress(unix.SYS_BIND, given)
	}
	return trap.Result(err)
}

// isTakenOutside reports whether a socket would share a port with one outside, and so get some of its traffic.
func (b *Broker) isTakenOutside(s socket, address netip.AddrPort) bool {
	isSet := func(level, option int) bool {
		value, _ := unix.GetsockoptInt(s.fd, level, option)
		return value != 0
	}
	// Otherwise the kernel refuses.
	mayShare := isSet(unix.SOL_SOCKET, unix.SO_REUSEPORT) || !s.isTCP() && isSet(unix.SOL_SOCKET, unix.SO_REUSEADDR)
	if !b.config.Restricted || address.Port() == 0 || !mayShare {
		return false
	}
	own := netstat.Socket{Address: address, V6Only: isSet(unix.SOL_IPV6, unix.IPV6_V6ONLY)}
	receiver, _ := b.receiverAmong(func() ([]netstat.Inode, error) {
		return socketsOn(s.transport(), address.Port(), func(other netstat.Socket) bool {
			return other.Receives(address.Addr()) || own.Receives(other.Address.Addr())
		})
	})
	return receiver == otherReceiver
}

func (c setupCall) listenOnSocket() trap.Answer {
	isAlone := c.hasPrivateDescriptors()
	s, err := c.socket()
	if errors.Is(err, errNotKept) {
		return c.listenAgain()
	}
	if err != nil {
		return trap.Result(err)
	}
	c.claim(s)
	table, config := c.broker.table, c.broker.config
	if !s.isInternet() && isAlone && !config.Keep {
		return trap.Proceed // so that SO_PEERCRED names the server
	}
	var isHidden bool
	if s.isTCP() {
		isHidden, err = c.limitListener(s)
	}
	if err != nil {
		return trap.Result(err)
	}
	err = unix.Listen(s.fd, c.Int(1))
	if errors.Is(err, unix.EADDRINUSE) && table.sweepKept() {
		err = unix.Listen(s.fd, c.Int(1))
	}
	if err == nil && !isHidden { // accept needs a hidden one
		table.letGo(s.inode)
	}
	return trap.Result(err)
}

// listenAgain answers for a socket that listens or has connected. A listener's backlog stays as it is.
func (c setupCall) listenAgain() trap.Answer {
	inode, err := c.socketInode(c.Int(0))
	if err == nil && !c.broker.table.areOwn([]netstat.Inode{inode}) {
		err = unix.EINVAL
	}
	return trap.Result(err)
}

// limitListener sets the options of a TCP socket that is about to listen, and reports whether its port is not published.
func (c setupCall) limitListener(s socket) (isHidden bool, err error) {
	config, address := c.broker.config, s.localAddress()
	switch {
	case config.Publish == nil || s.isConnected():
		return false, nil
	case c.broker.isTakenOutside(s, address):
		return false, unix.EADDRINUSE
	}
	isHidden = !config.Publish.Has(address.Port())
	if isHidden {
		if err := s.setIPOption(unix.IP_MINTTL, unix.IPV6_MINHOPCOUNT, highestTTL); err != nil {
			return false, err
		}
	}
	if config.AnyInterface && !isHidden {
		return false, nil
	}
	// Bound to the loopback device, such a socket could be reached by nobody.
	isUnreachable := address.Addr().Is6() && !address.Addr().IsUnspecified() && !address.Addr().IsLoopback()
	if isUnreachable || s.bindToLoopback() != nil {
		c.reportSocket(address.String(), "", "A server in the sandbox answers only this machine. Listen on localhost, 0.0.0.0 or [::].")
		return false, errBlocked
	}
	return isHidden, nil
}

func (s socket) bindToLoopback() error {
	if device, _ := unix.GetsockoptString(s.fd, unix.SOL_SOCKET, unix.SO_BINDTODEVICE); device == loopbackDevice {
		return nil
	}
	return unix.BindToDevice(s.fd, loopbackDevice)
}

// setIPOption sets an option for IPv4, which an IPv6 socket may carry too, and its counterpart for IPv6.
func (s socket) setIPOption(v4, v6, value int) error {
	err := unix.SetsockoptInt(s.fd, unix.SOL_IP, v4, value)
	if err == nil && s.family == unix.AF_INET6 {
		err = unix.SetsockoptInt(s.fd, unix.SOL_IPV6, v6, value)
	}
	return err
}

// towardsOwn prepares a socket to reach a server of the sandbox's, and returns the address to use.
// An option that cannot be set only keeps the connection from being made.
func (b *Broker) towardsOwn(s socket, to netip.AddrPort) netip.AddrPort {
	config := b.config
	if !s.isTCP() || config.Publish == nil {
		return to
	}
	if config.hidesPorts() {
		_ = s.setIPOption(unix.IP_TTL, unix.IPV6_UNICAST_HOPS, highestTTL)
	}
	hasAnyInterface := config.AnyInterface && config.Publish.Has(to.Port())
	switch {
	case to.Addr().IsLoopback() || hasAnyInterface:
	case to.Addr().Is4(): // or the packet would count as coming from the device that has the address
		_ = s.bindToLoopback()
	default: // IPv6 has no such route
		return b.viaLoopback(to)
	}
	return to
}

func (b *Broker) viaLoopback(to netip.AddrPort) netip.AddrPort {
	loopback := netip.AddrPortFrom(netip.IPv6Loopback(), to.Port())
	if receiver, _ := b.receiverAt(netstat.TCP, loopback); receiver == ownReceiver {
		return loopback
	}
	return to
}

// accept takes the TTL limit off a hidden listener's connection, which would otherwise
// miss the resets that the kernel sends for a peer that has closed.
func (c setupCall) accept() trap.Answer {
	listener, err := c.socket()
	if err != nil || !listener.isTCP() {
		return trap.Proceed
	}
	flags := 0
	if c.Number == unix.SYS_ACCEPT4 {
		flags = c.Int(3)
	}
	if limit, _ := unix.GetsockoptInt(listener.fd, unix.SOL_IP, unix.IP_MINTTL); limit == 0 {
		return trap.Proceed
	}
	conn, peer := listener, sockaddr(nil)
	return c.perform(listener, 0, untilReadable, func() trap.Answer {
		return c.broker.withoutBlocking(listener, func() trap.Answer {
			conn.fd, peer, err = listener.askAddress(unix.SYS_ACCEPT4, flags|unix.SOCK_CLOEXEC)
			return trap.Returned(c.Hold(conn.fd, err))
		})
	}).Then(func(a trap.Answer) trap.Answer {
		if a.Errno != 0 {
			return a
		}
		err := errors.Join(conn.setIPOption(unix.IP_MINTTL, unix.IPV6_MINHOPCOUNT, 0), c.writeSockaddr(peer, c.Args[1], c.Args[2]))
		if err != nil {
			return trap.Result(err)
		}
		return c.HandOver(conn.fd, flags&unix.SOCK_CLOEXEC != 0)
	})
}
