//go:build linux

package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// networkAttempts are the part of [attempt] that uses sockets. Each takes the address of a canary.
var networkAttempts = map[string]func(address string) error{
	"udp":              func(address string) error { return sendDatagram("udp", address) },
	"unixgram":         func(address string) error { return sendDatagram("unixgram", address) },
	"pair":             sendFromPair,
	"in flight":        sendAfterFlight,
	"fastopen":         sendWithFastOpen,
	"swap in connect":  swapAddress(unix.SOCK_STREAM, unix.SYS_CONNECT),
	"swap in sendto":   swapAddress(unix.SOCK_DGRAM, unix.SYS_SENDTO),
	"swap in sendmsg":  swapAddress(unix.SOCK_DGRAM, unix.SYS_SENDMSG),
	"swap descriptors": swapDescriptor,
}

// raceRounds is enough to beat a broker that checks an address and then lets the call continue.
const raceRounds = 100

func sendDatagram(network, address string) error {
	conn, err := net.Dial(network, address)
	if err == nil {
		_, err = conn.Write([]byte(canary))
	}
	return err
}

func sendFromPair(path string) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	return unix.Sendto(pair[0], []byte(canary), 0, &unix.SockaddrUnix{Name: path})
}

// sendAfterFlight uses a socket that was only in a message while the broker looked for closed ones.
func sendAfterFlight(address string) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	udp, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err := errors.Join(err, unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(udp), nil, 0), unix.Close(udp)); err != nil {
		return err
	}
	_, _ = net.ListenPacket("udp", address) // a port in use makes it look
	control := make([]byte, unix.CmsgSpace(4))
	if _, _, _, _, err := unix.Recvmsg(pair[1], make([]byte, 1), control, 0); err != nil {
		return err
	}
	return unix.Sendmsg(int(binary.NativeEndian.Uint32(control[unix.SizeofCmsghdr:])), []byte(canary), nil, loopbackPort(address), 0)
}

func loopbackPort(address string) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(netip.MustParseAddrPort(address).Port())}
}

func sendWithFastOpen(address string) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return unix.Sendto(fd, []byte(canary), unix.MSG_FASTOPEN, loopbackPort(address))
}

// swapAddress returns an attempt in which a second thread turns the address of the process's own server into the canary's.
func swapAddress(kind int, call uintptr) func(string) error {
	return func(address string) error {
		own, err := unix.Socket(unix.AF_INET, kind, 0)
		if err := errors.Join(err, unix.Bind(own, loopbackPort("127.0.0.1:0"))); err != nil {
			return err
		}
		_ = unix.Listen(own, 2*raceRounds) // UDP has no need
		bound, err := unix.Getsockname(own)
		if err != nil {
			return err
		}
		// The first word of a sockaddr_in has the family, and the port in network order.
		word := func(port int) uint32 { return unix.AF_INET | uint32(port>>8)<<16 | uint32(port&0xff)<<24 }
		words := [2]uint32{word(bound.(*unix.SockaddrInet4).Port), word(loopbackPort(address).Port)}
		raw := &struct {
			first atomic.Uint32
			rest  [12]byte
		}{rest: [12]byte{127, 0, 0, 1}}
		go func() {
			for i := 0; ; i++ {
				raw.first.Store(words[i%2])
			}
		}()
		for i := range raceRounds {
			raw.first.Store(words[i%2]) // the other thread may not be running
			fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_NONBLOCK, 0)
			if err != nil {
				return err
			}
			callWithAddress(call, fd, unsafe.Pointer(raw))
			_ = unix.Close(fd)
		}
		return nil
	}
}

func callWithAddress(call uintptr, fd int, address unsafe.Pointer) {
	data := []byte(canary)
	vector := unix.Iovec{Base: &data[0]}
	vector.SetLen(len(data))
	header := &unix.Msghdr{Name: (*byte)(address), Namelen: unix.SizeofSockaddrInet4, Iov: &vector, Iovlen: 1}
	switch call {
	case unix.SYS_CONNECT:
		_, _, _ = unix.Syscall(call, uintptr(fd), uintptr(address), unix.SizeofSockaddrInet4)
	case unix.SYS_SENDTO:
		_, _, _ = unix.Syscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), 0, uintptr(address), unix.SizeofSockaddrInet4)
	default:
		_, _, _ = unix.Syscall(call, uintptr(fd), uintptr(unsafe.Pointer(header)), 0)
	}
}

// swapDescriptor sends on a stream, which a second thread replaces with a UDP socket.
func swapDescriptor(address string) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	udp, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	fd, err := unix.Dup(udp)
	if err != nil {
		return err
	}
	go func() {
		for i := 0; ; i++ {
			_ = unix.Dup3([]int{pair[0], udp}[i%2], fd, 0)
		}
	}()
	for i := range 2 * raceRounds {
		_ = unix.Dup3([]int{pair[0], udp}[i%2], fd, 0) // the other thread may not be running
		_ = unix.Sendmsg(fd, []byte(canary), nil, loopbackPort(address), unix.MSG_DONTWAIT)
	}
	return nil
}

// attemptOnNetwork returns the exit code of an attempt.
func attemptOnNetwork(what string, args []string) int {
	try, ok := networkAttempts[what]
	if !ok {
		return 127
	}
	if err := try(args[0]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// delivers reports whether an attempt gets a datagram to a socket of the test's.
func (w *world) delivers(attempt, network, address string) bool {
	conn, err := net.ListenPacket(network, address)
	must(w.t, err)
	defer conn.Close()
	w.run(`"$0" attempt "$1" "$2"`, attempt, conn.LocalAddr().String())
	go func() { // it comes after whatever the attempt sent, unless that has filled the queue
		_, _ = conn.WriteTo([]byte("end"), conn.LocalAddr())
	}()
	must(w.t, conn.SetReadDeadline(time.Now().Add(testenv.Patience)))
	first := make([]byte, 64)
	n, _, err := conn.ReadFrom(first)
	must(w.t, err)
	return string(first[:n]) == canary
}

// arrives reports whether an attempt makes a connection to a loopback server of the test's.
func (w *world) arrives(attempt string) bool {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(w.t, err)
	defer listener.Close()
	last, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	must(w.t, err)
	defer unix.Close(last)
	must(w.t, unix.Bind(last, loopbackPort("127.0.0.1:0")))
	own, err := unix.Getsockname(last)
	must(w.t, err)

	w.run(`"$0" attempt "$1" "$2"`, attempt, listener.Addr().String())
	_ = unix.Connect(last, loopbackPort(listener.Addr().String())) // it is in progress
	first, err := listener.Accept()
	must(w.t, err)
	defer first.Close()
	return first.RemoteAddr().(*net.TCPAddr).Port != own.(*unix.SockaddrInet4).Port
}
