package sockets

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sockaddr is a struct sockaddr of any family, as a system call takes it.
type sockaddr []byte

const (
	maxSockaddr = 128
	familySize  = 2
	// minSockaddrInet6 leaves out the scope, as old programs do.
	minSockaddrInet6 = 24
)

func (c call) readSockaddr(address uint64, size int) (sockaddr, error) {
	if size < 0 || size > maxSockaddr {
		return nil, unix.EINVAL
	}
	a := make(sockaddr, size)
	return a, c.Read(address, a)
}

// writeSockaddr gives the caller an address as accept and recvfrom do: cut to its buffer, with the whole length.
func (c call) writeSockaddr(a sockaddr, address, sizeAddress uint64) error {
	if address == 0 {
		return nil
	}
	var size int32
	if err := c.Read(sizeAddress, rawBytes(&size)); err != nil {
		return err
	}
	if size < 0 {
		return unix.EINVAL
	}
	if err := c.Write(address, a[:min(int(size), len(a))]); err != nil {
		return err
	}
	size = int32(len(a))
	return c.Write(sizeAddress, rawBytes(&size))
}

// family is -1 for an address that is too short to have one.
func (a sockaddr) family() int {
	if len(a) < familySize {
		return -1
	}
	return int(binary.NativeEndian.Uint16(a))
}

func newSockaddr(family int, rest ...byte) sockaddr {
	return append(binary.NativeEndian.AppendUint16(nil, uint16(family)), rest...)
}

// internet returns the address with IPv4 unmapped, or the kernel's error for it.
func (a sockaddr) internet() (netip.AddrPort, error) {
	var address netip.Addr
	switch family := a.family(); {
	case family == unix.AF_INET && len(a) >= unix.SizeofSockaddrInet4:
		address = netip.AddrFrom4([4]byte(a[4:]))
	case family == unix.AF_INET6 && len(a) >= minSockaddrInet6:
		address = netip.AddrFrom16([16]byte(a[8:])).Unmap()
	case family == unix.AF_INET, family == unix.AF_INET6, len(a) < unix.SizeofSockaddrInet4:
		return netip.AddrPort{}, unix.EINVAL
	default:
		return netip.AddrPort{}, unix.EAFNOSUPPORT
	}
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(a[familySize:])), nil
}

// with returns an internet address of the same family that leads elsewhere.
func (a sockaddr) with(to netip.AddrPort) sockaddr {
	changed, raw := slices.Clone(a), to.Addr().As16()
	binary.BigEndian.PutUint16(changed[familySize:], to.Port())
	if a.family() == unix.AF_INET {
		copy(changed[4:], raw[12:])
	} else {
		copy(changed[8:], raw[:])
	}
	return changed
}

// unixName returns a path, or an abstract name with its leading zero. It is empty for any other address.
func (a sockaddr) unixName() (name string, isAbstract bool) {
	if a.family() != unix.AF_UNIX || len(a) == familySize || len(a) > unix.SizeofSockaddrUnix {
		return "", false
	}
	if a[familySize] == 0 {
		return string(a[familySize:]), true
	}
	path, _, _ := bytes.Cut(a[familySize:], []byte{0})
	return string(path), false
}

func unixSockaddr(path string) sockaddr { return newSockaddr(unix.AF_UNIX, []byte(path)...) }

// withAddress makes a system call such as bind or connect.
func (s socket) withAddress(number uintptr, a sockaddr) error {
	_, _, errno := unix.Syscall(number, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(len(a)))
	if errno != 0 {
		return errno
	}
	return nil
}

// askAddress makes a system call that returns an address, such as getsockname or accept4.
func (s socket) askAddress(number uintptr, flags int) (value int, a sockaddr, err error) {
	a, size := make(sockaddr, maxSockaddr), uint32(maxSockaddr)
	result, _, errno := unix.Syscall6(number, uintptr(s.fd), uintptr(unsafe.Pointer(&a[0])), uintptr(unsafe.Pointer(&size)), uintptr(flags), 0, 0)
	if errno != 0 {
		return -1, nil, errno
	}
	return int(result), a[:min(size, maxSockaddr)], nil
}

// localAddress returns an internet socket's own address. Its port is zero until it is bound.
func (s socket) localAddress() netip.AddrPort {
	_, a, _ := s.askAddress(unix.SYS_GETSOCKNAME, 0)
	address, _ := a.internet()
	return address
}

func (s socket) isConnected() bool {
	_, _, err := s.askAddress(unix.SYS_GETPEERNAME, 0)
	return err == nil
}
