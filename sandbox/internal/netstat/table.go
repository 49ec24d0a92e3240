package netstat

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Inode identifies a socket.
type Inode uint64

// Protocol is a transport protocol, named as in /proc/net.
type Protocol string

// The protocols. ICMP has no ports, and no table here.
const (
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
	ICMP Protocol = "icmp"
)

// Socket is a TCP socket that listens, or a UDP socket that has a port.
type Socket struct {
	Address netip.AddrPort
	Inode   Inode
	// V6Only is false where the kernel does not say.
	V6Only bool
}

// Receives reports whether the socket is bound to an address of this machine, or to a wildcard that covers it.
func (s Socket) Receives(address netip.Addr) bool {
	bound := s.Address.Addr()
	switch {
	case !bound.IsUnspecified():
		return bound == address
	case bound.Is4():
		return address.Is4()
	}
	return address.Is6() || !s.V6Only
}

const stateListen = 10

// Table reads the sockets of a protocol from a directory such as /proc/net.
func Table(dir string, protocol Protocol) (sockets []Socket, err error) {
	for _, suffix := range []string{"", "6"} {
		text, err := os.ReadFile(filepath.Join(dir, string(protocol)+suffix))
		lacksIPv6 := suffix == "6" && errors.Is(err, fs.ErrNotExist)
		if err != nil && !lacksIPv6 {
			return nil, err
		}
		sockets = append(sockets, parseTable(string(text), protocol)...)
	}
	return sockets, nil
}

func parseTable(text string, protocol Protocol) (sockets []Socket) {
	const addressColumn, stateColumn, inodeColumn = 1, 3, 9
	for line := range strings.Lines(text) {
		columns := strings.Fields(line)
		if len(columns) <= inodeColumn {
			continue
		}
		address, ok := parseAddress(columns[addressColumn])
		state, _ := strconv.ParseUint(columns[stateColumn], 16, 8)
		inode, _ := strconv.ParseUint(columns[inodeColumn], 10, 64)
		receives := protocol == UDP || state == stateListen
		if ok && receives {
			sockets = append(sockets, Socket{Address: address, Inode: Inode(inode)})
		}
	}
	return sockets
}

// parseAddress reads ADDRESS:PORT, where the address is printed as 32-bit words in the machine's byte order.
func parseAddress(text string) (_ netip.AddrPort, ok bool) {
	digits, portDigits, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(digits)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	address, ok := netip.AddrFromSlice(raw)
	port, err := strconv.ParseUint(portDigits, 16, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(port)), ok && err == nil
}

// Abstract returns the unix sockets of a type that can be reached at an abstract name, which starts with a zero byte.
func Abstract(name string, socketType int) ([]Inode, error) {
	text, err := os.ReadFile("/proc/net/unix")
	return parseAbstract(string(text), name, socketType), err
}

// parseAbstract searches for the name before it splits lines, since a name may hold line breaks.
func parseAbstract(text, name string, socketType int) (inodes []Inode) {
	const typeColumn, stateColumn, inodeColumn, datagram, connected = 4, 5, 6, 2, "03"
	rows := strings.Split(text, " "+strings.ReplaceAll(name, "\x00", "@")+"\n")
	for _, before := range rows[:len(rows)-1] {
		columns := strings.Fields(before[strings.LastIndexByte(before, '\n')+1:])
		if len(columns) != inodeColumn+1 {
			continue
		}
		kind, _ := strconv.ParseUint(columns[typeColumn], 16, 16)
		inode, _ := strconv.ParseUint(columns[inodeColumn], 10, 64)
		// An accepted socket has its listener's name, and so has one in the backlog, which has no inode yet.
		isAccepted := kind != datagram && columns[stateColumn] == connected
		if int(kind) == socketType && !isAccepted && inode != 0 {
			inodes = append(inodes, Inode(inode))
		}
	}
	return inodes
}

// Held returns the sockets that a process has open, given its directory in /proc, and the path of a descriptor for each.
func Held(process string) map[Inode]string {
	descriptors, _ := filepath.Glob(process + "/fd/*")
	if len(descriptors) == 0 { // its main thread may have ended
		descriptors, _ = filepath.Glob(process + "/task/*/fd/*")
	}
	held := map[Inode]string{}
	for _, path := range descriptors {
		if inode, ok := At(path); ok {
			held[inode] = path
		}
	}
	return held
}

// At returns the socket that a descriptor in /proc leads to.
func At(descriptor string) (_ Inode, ok bool) {
	target, _ := os.Readlink(descriptor)
	digits, ok := strings.CutPrefix(target, "socket:[")
	inode, _ := strconv.ParseUint(strings.TrimSuffix(digits, "]"), 10, 64)
	return Inode(inode), ok
}
