package netstat

import (
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Connected returns the TCP socket of our network namespace that is connected from one IPv4
// address to another, or zero.
func Connected(from, to netip.AddrPort) (inode Inode) {
	// Sizes and offsets in struct inet_diag_req_v2 and struct inet_diag_msg.
	const requestSize, portsOffset, sourceOffset, destinationOffset, cookieOffset, inodeOffset = 56, 8, 12, 28, 48, 68
	request := make([]byte, requestSize)
	request[0], request[1] = unix.AF_INET, unix.IPPROTO_TCP
	binary.BigEndian.PutUint32(request[portsOffset:], uint32(from.Port())<<16|uint32(to.Port()))
	copy(request[sourceOffset:], from.Addr().AsSlice())
	copy(request[destinationOffset:], to.Addr().AsSlice())
	binary.NativeEndian.PutUint64(request[cookieOffset:], ^uint64(0)) // any
	err := exchange(unix.NETLINK_SOCK_DIAG, unix.SOCK_DIAG_BY_FAMILY, 0, request, func(reply []byte) {
		inode = Inode(binary.NativeEndian.Uint32(reply[inodeOffset:]))
	})
	if err != nil { // the kernel's sock_diag modules are optional
		return connectedInTable(from, to)
	}
	return inode
}

func connectedInTable(from, to netip.AddrPort) Inode {
	const fromColumn, toColumn, inodeColumn = 1, 2, 9
	is := func(column string, want netip.AddrPort) bool {
		address, ok := parseAddress(column)
		return ok && address == want
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			if columns := strings.Fields(line); len(columns) > inodeColumn && is(columns[fromColumn], from) && is(columns[toColumn], to) {
				inode, _ := strconv.ParseUint(columns[inodeColumn], 10, 64)
				return Inode(inode)
			}
		}
	}
	return 0
}
