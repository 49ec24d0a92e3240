//go:build linux

package network_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The broker performs these calls in the program's place, which must make no difference.
func TestCallsBehaveAsOutside(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		want := outside(t).client("calls", tempDir(t))
		e2e.Equal(t, "lines outside", strings.Count(want.output, "\n")+1, len(calls))
		for _, network := range []string{"public", "listed.test"} {
			spec := v.spec(t, network)
			e2e.Equal(t, "with "+network, open(t, spec).client("calls", spec.Workspace), want)
		}
	})
}

var calls = []func() string{
	badArguments, connectTwice, connectTimesOut, peerSeesClose, serverSeesReset, portIsFreeOnceClosed,
	largeSend, sendTimesOut, brokenPipe, passDescriptor, sendSeveral, unixAddresses,
}

func makeCalls(args []string) (string, error) {
	var lines []string
	err := os.Chdir(args[0])
	for _, call := range calls {
		lines = append(lines, call())
	}
	return strings.Join(lines, "\n"), err
}

func describeAll(errs ...error) string {
	var texts []string
	for _, err := range errs {
		texts = append(texts, describe(err))
	}
	return strings.Join(texts, " ")
}

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSocket(kind int) int { return check(unix.Socket(unix.AF_INET, kind, 0)) }

// bound returns a socket on a free loopback port, which listens if it can.
func bound(kind, backlog int) (int, unix.Sockaddr) {
	fd := newSocket(kind)
	check(0, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	_ = unix.Listen(fd, backlog)
	return fd, check(unix.Getsockname(fd))
}

func connectedPair() (client, server int) {
	listener, address := bound(unix.SOCK_STREAM, 1)
	client = newSocket(unix.SOCK_STREAM)
	check(0, unix.Connect(client, address))
	server, peer, err := unix.Accept4(listener, 0)
	if check(0, err); addressOf(peer) != addressOf(check(unix.Getsockname(client))) {
		panic("accept gave another address")
	}
	return client, server
}

func badArguments() string {
	udp, address := bound(unix.SOCK_DGRAM, 0)
	_, _, noMemory := unix.Syscall(unix.SYS_CONNECT, uintptr(udp), 8, unix.SizeofSockaddrInet4)
	_, _, tooShort := unix.Syscall(unix.SYS_CONNECT, uintptr(udp), uintptr(unsafe.Pointer(&unix.RawSockaddrInet4{Family: unix.AF_INET})), 4)
	return describeAll(
		unix.Connect(999, address), unix.Connect(int(check(os.Open(".")).Fd()), address), noMemory, tooShort, unix.Listen(udp, 1),
		unix.Bind(udp, address), unix.Connect(udp, &unix.SockaddrUnix{Name: "a long enough name"}), unix.Sendto(udp, make([]byte, 70000), 0, address),
		unix.Sendmsg(udp, []byte("?"), nil, nil, 0),
	)
}

func connectTwice() string {
	listener, address := bound(unix.SOCK_STREAM, 1)
	fd := newSocket(unix.SOCK_STREAM)
	return describeAll(unix.Connect(fd, address), unix.Connect(fd, address), unix.Listen(fd, 1), unix.Listen(listener, 2)) +
		fmt.Sprint(" non-blocking: ", check(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0))&unix.O_NONBLOCK)
}

func limitSends(fd int) int {
	return check(fd, unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Usec: 50_000}))
}

// connectTimesOut fills a listener's queue.
func connectTimesOut() string {
	_, address := bound(unix.SOCK_STREAM, 0)
	first := unix.Connect(newSocket(unix.SOCK_STREAM), address)
	waiting := newSocket(unix.SOCK_STREAM | unix.SOCK_NONBLOCK)
	return describeAll(first, unix.Connect(waiting, address), unix.Connect(waiting, address),
		unix.Connect(limitSends(newSocket(unix.SOCK_STREAM)), address))
}

// peerSeesClose fails if the broker holds on to a connection.
func peerSeesClose() string {
	client, server := connectedPair()
	check(0, unix.Close(client))
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(server), Events: unix.POLLIN}}, 100)
	n, _, err := unix.Recvfrom(server, make([]byte, 1), unix.MSG_DONTWAIT)
	return fmt.Sprint(n, describe(err))
}

func serverSeesReset() string {
	client, server := connectedPair()
	check(0, unix.Close(client))
	check(unix.Read(server, make([]byte, 1)))
	var err error
	for deadline := time.Now().Add(testenv.Patience); err == nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		_, err = unix.Write(server, []byte("?"))
	}
	return describe(err)
}

func portIsFreeOnceClosed() string {
	var errs []error
	for _, kind := range []int{unix.SOCK_STREAM, unix.SOCK_DGRAM} {
		fd, address := bound(kind, 1)
		errs = append(errs, unix.Close(fd), unix.Bind(newSocket(kind), address))
	}
	listener, address := bound(unix.SOCK_STREAM, 1)
	return describeAll(append(errs, unix.Close(listener), unix.Connect(newSocket(unix.SOCK_STREAM), address))...)
}

// largeSend blocks until the reader has made room.
func largeSend() string {
	pair := check(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
	parts := [][]byte{bytes.Repeat([]byte("abc"), 300_000), {}, bytes.Repeat([]byte("de"), 100_001)}
	received := make(chan []byte)
	go func() { received <- check(io.ReadAll(os.NewFile(uintptr(pair[1]), "pair"))) }()
	n, err := unix.SendmsgBuffers(pair[0], parts, nil, nil, 0)
	check(0, unix.Close(pair[0]))
	return fmt.Sprint(n, describe(err), bytes.Equal(<-received, bytes.Join(parts, nil)))
}

func sendTimesOut() string {
	pair, data := check(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)), make([]byte, 4<<20)
	n, err := unix.SendmsgN(limitSends(pair[0]), data, nil, nil, 0)
	return fmt.Sprint(n > 0 && n < len(data)) + describeAll(err, unix.Sendmsg(pair[0], data, nil, nil, 0), unix.Sendmsg(pair[0], data, nil, nil, unix.MSG_DONTWAIT))
}

func brokenPipe() string {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGPIPE)
	defer signal.Stop(signals)
	pair := check(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
	text := describeAll(unix.Close(pair[1]), unix.Sendmsg(pair[0], []byte("?"), nil, nil, 0))
	select {
	case received := <-signals:
		return text + " " + received.String()
	case <-time.After(testenv.Patience):
		return text
	}
}

func passDescriptor() (text string) {
	for _, kind := range []int{unix.SOCK_STREAM, unix.SOCK_DGRAM, unix.SOCK_SEQPACKET} {
		pair := check(unix.Socketpair(unix.AF_UNIX, kind, 0))
		check(0, os.WriteFile("passed", []byte(greeting), 0o600))
		file, control := check(os.Open("passed")), make([]byte, unix.CmsgSpace(4))
		check(0, errors.Join(unix.Sendmsg(pair[0], []byte("?"), unix.UnixRights(int(file.Fd())), nil, 0), file.Close()))
		_, _, _, _, err := unix.Recvmsg(pair[1], make([]byte, 1), control, 0)
		fds := check(unix.ParseUnixRights(&check(unix.ParseSocketControlMessage(check(control, err)))[0]))
		text += string(check(io.ReadAll(os.NewFile(uintptr(fds[0]), "passed"))))
		text += describe(unix.Sendmsg(pair[0], []byte("?"), unix.UnixRights(999), nil, 0))
	}
	return text
}

func sendSeveral() string {
	type mmsghdr struct {
		header unix.Msghdr
		sent   uint32
	}
	receiver, address := bound(unix.SOCK_DGRAM, 0)
	sender, messages := newSocket(unix.SOCK_DGRAM), make([]mmsghdr, 3)
	check(0, unix.Connect(sender, address))
	for i, text := range []string{"a", "bc", "def"} {
		vector := &unix.Iovec{Base: unsafe.StringData(text)}
		vector.SetLen(len(text))
		messages[i].header = unix.Msghdr{Iov: vector, Iovlen: 1}
	}
	n, _, _ := unix.Syscall6(unix.SYS_SENDMMSG, uintptr(sender), uintptr(unsafe.Pointer(&messages[0])), uintptr(len(messages)), 0, 0, 0)
	text, buffer := fmt.Sprint(n), make([]byte, 8)
	for _, m := range messages[:n] {
		text += fmt.Sprint(" ", m.sent, string(buffer[:check(unix.Read(receiver, buffer))]))
	}
	return text
}

func unixAddresses() string {
	abstract := fmt.Sprint("@", check(os.Getwd()), "\nsecond line")
	var texts []string
	for _, name := range []string{"relative", abstract} {
		listener := check(net.Listen("unix", name))
		go serve(listener, greet)
		conn := check(net.Dial("unix", name))
		texts = append(texts, check(readSome(conn)), fmt.Sprint(conn.RemoteAddr().String() == name))
	}
	check(0, os.WriteFile("regular", nil, 0o600))
	for _, name := range []string{"regular", "missing", "regular/below", abstract + "x"} {
		_, err := net.Dial("unix", name)
		texts = append(texts, describe(err))
	}
	return strings.Join(texts, " ")
}
