package netstat

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The requests here are made for each connection, so they do without a netlink
// library, which would allocate 64 KB for each reply.

// RouteKind says where the packets for an address go.
type RouteKind int

// The kinds of route.
const (
	// Remote is another machine, or nowhere.
	Remote RouteKind = iota
	// Local is this machine.
	Local
	// Broadcast is every machine on a link, or a multicast group.
	Broadcast
)

// Route looks an address up in the routing tables.
func Route(address netip.Addr) (RouteKind, error) {
	if address.IsLoopback() {
		return Local, nil
	}
	const typeOffset = 7 // in struct rtmsg
	request := make([]byte, unix.SizeofRtMsg)
	request[0], request[1] = unix.AF_INET6, byte(address.BitLen())
	if address.Is4() {
		request[0] = unix.AF_INET
	}
	request = binary.NativeEndian.AppendUint16(request, uint16(unix.SizeofRtAttr+address.BitLen()/8))
	request = append(binary.NativeEndian.AppendUint16(request, unix.RTA_DST), address.AsSlice()...)
	kind := Remote
	err := exchange(unix.NETLINK_ROUTE, unix.RTM_GETROUTE, 0, request, func(route []byte) {
		switch route[typeOffset] {
		case unix.RTN_LOCAL, unix.RTN_ANYCAST:
			kind = Local
		case unix.RTN_BROADCAST, unix.RTN_MULTICAST:
			kind = Broadcast
		}
	})
	if _, isUnroutable := errors.AsType[replyError](err); isUnroutable {
		return Remote, nil
	}
	return kind, err
}

// OnPort returns the sockets of our network namespace that have a port.
func OnPort(protocol Protocol, port uint16) ([]Socket, error) {
	sockets, err := diagnose(protocol, port)
	if err != nil { // the kernel's sock_diag modules are optional
		sockets, err = Table("/proc/net", protocol)
	}
	return slices.DeleteFunc(sockets, func(s Socket) bool { return s.Address.Port() != port }), err
}

// diagnose uses sock_diag, which unlike /proc/net/tcp does not walk the table of all connections.
func diagnose(protocol Protocol, port uint16) (sockets []Socket, err error) {
	// Sizes and offsets in struct inet_diag_req_v2 and struct inet_diag_msg.
	const requestSize, statesOffset, requestPortOffset = 56, 4, 8
	const replySize, portOffset, addressOffset, inodeOffset, v6OnlyAttribute = 72, 4, 8, 68, 11
	request, states := make([]byte, requestSize), uint32(1<<stateListen)
	request[1] = unix.IPPROTO_TCP
	if protocol == UDP {
		request[1], states = unix.IPPROTO_UDP, ^uint32(0)
	}
	binary.NativeEndian.PutUint32(request[statesOffset:], states)
	binary.BigEndian.PutUint16(request[requestPortOffset:], port)
	for family, size := range map[byte]int{unix.AF_INET: 4, unix.AF_INET6: 16} {
		request[0] = family
		err := exchange(unix.NETLINK_SOCK_DIAG, unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, request, func(reply []byte) {
			address, _ := netip.AddrFromSlice(reply[addressOffset:][:size])
			sockets = append(sockets, Socket{
				Address: netip.AddrPortFrom(address.Unmap(), binary.BigEndian.Uint16(reply[portOffset:])),
				Inode:   Inode(binary.NativeEndian.Uint32(reply[inodeOffset:])),
				V6Only:  hasFlag(reply[replySize:], v6OnlyAttribute),
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return sockets, nil
}

// hasFlag reports whether an attribute of one byte is present and not zero.
func hasFlag(attributes []byte, kind uint16) bool {
	for len(attributes) > unix.SizeofRtAttr {
		if binary.NativeEndian.Uint16(attributes[2:]) == kind {
			return attributes[unix.SizeofRtAttr] != 0
		}
		size := max(int(binary.NativeEndian.Uint16(attributes)+3)&^3, unix.SizeofRtAttr)
		attributes = attributes[min(size, len(attributes)):]
	}
	return false
}

// replyError is the kernel's answer to a request that reached it.
type replyError struct{ unix.Errno }

var replyBuffers = sync.Pool{New: func() any { return new([8 << 10]byte) }}

// exchange sends one request, and calls each with the payload of every reply.
func exchange(protocol int, kind, flags uint16, payload []byte, each func([]byte)) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request := make([]byte, unix.SizeofNlMsghdr, unix.SizeofNlMsghdr+len(payload))
	binary.NativeEndian.PutUint32(request, uint32(cap(request)))
	binary.NativeEndian.PutUint16(request[4:], kind)
	binary.NativeEndian.PutUint16(request[6:], flags|unix.NLM_F_REQUEST)
	if _, err := unix.Write(fd, append(request, payload...)); err != nil {
		return err
	}
	buffer := replyBuffers.Get().(*[8 << 10]byte)
	defer replyBuffers.Put(buffer)
	for {
		n, err := unix.Read(fd, buffer[:])
		if err != nil {
			return err
		}
		replies, err := syscall.ParseNetlinkMessage(buffer[:n])
		for _, reply := range replies {
			if reply.Header.Type == unix.NLMSG_DONE || reply.Header.Type == unix.NLMSG_ERROR {
				return errorIn(reply.Data)
			}
			each(reply.Data)
		}
		if err != nil || flags&unix.NLM_F_DUMP == 0 {
			return err
		}
	}
}

func errorIn(payload []byte) error {
	if code := int32(binary.NativeEndian.Uint32(payload)); code < 0 {
		return replyError{unix.Errno(-code)}
	}
	return nil
}
