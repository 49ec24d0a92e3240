package sockets

import (
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
)

// With an allowlist, queries for a nameserver go to the keeper's resolver. DNS clients
// drop a reply from any other address than they asked, so the broker receives for them.

// redirection says where a socket's queries went, and where the caller sent them.
type redirection struct {
	resolver   netip.AddrPort
	nameserver sockaddr
}

func (c call) redirect(s socket, nameserver sockaddr, resolver netip.AddrPort) {
	if s.family == unix.AF_INET6 { // the resolver has an IPv4 address
		_ = unix.SetsockoptInt(s.fd, unix.SOL_IPV6, unix.IPV6_V6ONLY, 0)
	}
	if s.isTCP() {
		return
	}
	t := c.broker.table
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.entry(s.inode, c.descriptorPath(c.Int(0)))
	if entry.redirection == nil {
		t.redirected++
	}
	entry.redirection = &redirection{resolver, nameserver.asSourceFor(s)}
}

// asSourceFor returns an internet address as the kernel would give it to a socket that receives from there.
func (a sockaddr) asSourceFor(s socket) sockaddr {
	size := unix.SizeofSockaddrInet6
	if s.family == unix.AF_INET {
		size = unix.SizeofSockaddrInet4
	}
	address, _ := a.internet()
	source := newSockaddr(s.family, make([]byte, size-familySize)...).with(address)
	if a.family() == unix.AF_INET6 && s.family == unix.AF_INET6 {
		copy(source[minSockaddrInet6:], a[minSockaddrInet6:]) // the scope
	}
	return source
}

// redirectionOf returns where the DNS queries of the call's socket were redirected, or nil.
func (c messageCall) redirectionOf() *redirection {
	t := c.broker.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.redirected == 0 {
		return nil
	}
	inode, _ := c.socketInode(c.Int(0))
	if s := t.own[inode]; s != nil {
		return s.redirection
	}
	return nil
}

func (c messageCall) recvfrom() trap.Answer {
	r := c.redirectionOf()
	if r == nil {
		return trap.Proceed
	}
	return c.receive(r, []span{{c.Args[1], c.Args[2]}}, nil, c.Int(3), func(source sockaddr, _ unix.Msghdr) error {
		return c.writeSockaddr(source, c.Args[4], c.Args[5])
	})
}

func (c messageCall) recvmsg() trap.Answer {
	r, address := c.redirectionOf(), c.Args[1]
	if r == nil {
		return trap.Proceed
	}
	header, data, err := c.readMsghdr(address)
	if err != nil {
		return trap.Result(err)
	}
	control := make([]byte, min(header.controlSize, maxControl))
	return c.receive(r, data, control, c.Int(2), func(source sockaddr, received unix.Msghdr) error {
		if err := c.Write(header.control, control[:received.Controllen]); err != nil {
			return err
		}
		header.controlSize, header.flags = uint64(received.Controllen), received.Flags //nolint:unconvert // it is narrower on 32 bits
		if err := c.Write(address, rawBytes(&header)); err != nil {
			return err
		}
		return c.writeSockaddr(source, header.name, address+uint64(unsafe.Offsetof(header.nameSize)))
	})
}

// receive reads one datagram into the caller's spans, and has finish give it the rest.
func (c messageCall) receive(r *redirection, spans []span, control []byte, flags int, finish func(source sockaddr, received unix.Msghdr) error) trap.Answer {
	const maxUDP = 64 << 10
	s, err := c.socket()
	if err != nil || !s.isInternet() || flags&unix.MSG_ERRQUEUE != 0 {
		return trap.Proceed
	}
	data, source := make([]byte, min(totalSize(spans), maxUDP)), make(sockaddr, maxSockaddr)
	return c.perform(s, flags, untilReadable, func() trap.Answer {
		n, received, err := s.transferMessage(unix.SYS_RECVMSG, source, data, control, flags)
		if err == nil {
			err = copySpans(c.Write, spans, 0, data[:min(n, len(data))])
		}
		if err != nil {
			return trap.Result(err)
		}
		shown := source[:received.Namelen]
		if from, _ := shown.internet(); from == r.resolver {
			shown = r.nameserver
		}
		return trap.Returned(n, finish(shown, received))
	})
}

// noteLookup tells the keeper of a DNS query that has been sent. to is empty for a connected socket.
func (c messageCall) noteLookup(s socket, to sockaddr, data []byte) {
	if s.kind != unix.SOCK_DGRAM || !s.isInternet() {
		return
	}
	name := network.QueriedName(data)
	if name == "" {
		return
	}
	if len(to) == 0 {
		_, to, _ = s.askAddress(unix.SYS_GETPEERNAME, 0)
	}
	if address, _ := to.internet(); address.Port() == network.DNSPort {
		c.broker.keeper.Ask(query.Query{LookedUp: name})
	}
}
