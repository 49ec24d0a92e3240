//go:build linux

package network_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// clientRole is the first argument with which the test binary is one of the clients.
const clientRole = "client"

// clients are programs that know nothing of proxies. What one returns is printed, and of an error only its errno.
var clients = map[string]func(args []string) (string, error){
	"tcp":      func(args []string) (string, error) { return dial("tcp", args[0]) },
	"udp":      func(args []string) (string, error) { return dial("udp", args[0]) },
	"sendto":   sendTo,
	"raw":      connectRaw,
	"ping":     ping,
	"query":    queryNameserver,
	"rights":   queryWithRights,
	"serve":    serveUntilKilled,
	"share":    sharePort,
	"socket":   makeSockets,
	"calls":    makeCalls,
	"download": download,
	"connects": connectOften,
}

const refused, blocked = "ECONNREFUSED", "EACCES"

func runClient(name string, args []string) int {
	output, err := clients[name](args)
	if err != nil {
		output = describe(err)
	}
	fmt.Println(output)
	return 0
}

func describe(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return unix.ErrnoName(errno)
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return "no such host"
	}
	return fmt.Sprint(err)
}

func dial(network, address string) (string, error) {
	conn, err := net.DialTimeout(network, address, testenv.Patience)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if network == "udp" {
		if _, err := conn.Write([]byte("?")); err != nil {
			return "", err
		}
	}
	return readSome(conn)
}

func readSome(conn net.Conn) (string, error) {
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	buffer := make([]byte, 512)
	n, err := conn.Read(buffer)
	return string(buffer[:n]), err
}

// sendTo uses a socket that is not connected.
func sendTo(args []string) (string, error) {
	conn, err := net.ListenUDP("udp", nil)
	if err != nil {
		return "", err
	}
	if _, err := conn.WriteToUDPAddrPort([]byte("?"), netip.MustParseAddrPort(args[0])); err != nil {
		return "", err
	}
	return readSome(conn)
}

// rawSocket returns a blocking socket, and the address just as it is written.
func rawSocket(text string, kind, protocol int) (fd int, to unix.Sockaddr, err error) {
	address := netip.MustParseAddrPort(text)
	family, to := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())})
	if address.Addr().Is4() {
		family, to = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	fd, err = unix.Socket(family, kind, protocol)
	return fd, to, err
}

func connectRaw(args []string) (string, error) {
	fd, to, err := rawSocket(args[0], unix.SOCK_STREAM, 0)
	if err == nil {
		err = unix.Connect(fd, to)
	}
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(os.NewFile(uintptr(fd), "socket"))
	return string(text), err
}

func ping(args []string) (string, error) {
	const echoRequest = 8
	fd, to, err := rawSocket(args[0]+":0", unix.SOCK_DGRAM, unix.IPPROTO_ICMP)
	if err == nil {
		err = unix.Sendto(fd, append([]byte{echoRequest, 7: 0}, greeting...), 0, to)
	}
	if err != nil {
		return "", err
	}
	reply := make([]byte, 64)
	n, err := unix.Read(fd, reply)
	return string(reply[8:max(n, 8)]), err
}

// queryNameserver asks as musl and c-ares do, which check where a reply comes from. It returns that and the answer.
func queryNameserver(args []string) (string, error) {
	fd, to, err := rawSocket(args[0], unix.SOCK_DGRAM, 0)
	if err != nil {
		return "", err
	}
	query := newQuery(args[1])
	if err := errors.Join(unix.Sendto(fd, query, 0, to), unix.Sendto(fd, query, 0, to)); err != nil {
		return "", err
	}
	first, second := make([]byte, 512), make([]byte, 512)
	n, source, err := unix.Recvfrom(fd, first, 0)
	m, _, _, secondSource, secondErr := unix.Recvmsg(fd, second, nil, 0)
	var reply dnsmessage.Message
	if err := errors.Join(err, secondErr, reply.Unpack(first[:max(n, 0)])); err != nil {
		return "", err
	}
	if string(first[:n]) != string(second[:m]) || addressOf(source) != addressOf(secondSource) {
		return "recvfrom and recvmsg differ", nil
	}
	texts := []string{addressOf(source)}
	for _, answer := range reply.Answers {
		texts = append(texts, netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A).String())
	}
	return strings.Join(texts, " "), nil
}

func newQuery(name string) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name + "."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	return query
}

// queryWithRights attaches a descriptor, which UDP ignores, and waits for the reply.
func queryWithRights(args []string) (string, error) {
	fd, to, err := rawSocket(args[0], unix.SOCK_DGRAM, 0)
	if err == nil {
		err = unix.Sendmsg(fd, newQuery(args[1]), unix.UnixRights(0), to, 0)
	}
	if err == nil {
		_, err = unix.Read(fd, make([]byte, 512))
	}
	return "", err
}

func addressOf(a unix.Sockaddr) string {
	if v6, ok := a.(*unix.SockaddrInet6); ok {
		return netip.AddrPortFrom(netip.AddrFrom16(v6.Addr), uint16(v6.Port)).String()
	}
	v4 := a.(*unix.SockaddrInet4)
	return netip.AddrPortFrom(netip.AddrFrom4(v4.Addr), uint16(v4.Port)).String()
}

// serveUntilKilled prints its address, and greets until it is killed.
func serveUntilKilled(args []string) (string, error) {
	listener, err := net.Listen(args[0], args[1])
	if err != nil {
		return "", err
	}
	fmt.Println(listener.Addr())
	serve(listener, greet)
	return "accept failed", nil
}

var withReusePort = net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
}}

func sharePort(args []string) (_ string, err error) {
	if args[0] == "udp" {
		_, err = withReusePort.ListenPacket(context.Background(), "udp", args[1])
	} else {
		_, err = withReusePort.Listen(context.Background(), "tcp", args[1])
	}
	return "shared", err
}

// makeSockets tries what could reach an address that the broker does not see.
func makeSockets([]string) (string, error) {
	var results []string
	for _, kind := range [][3]int{
		{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP},
		{unix.AF_INET6, unix.SOCK_STREAM, unix.IPPROTO_SCTP},
		{unix.AF_INET, unix.SOCK_SEQPACKET, 0},
		{unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_UDP},
		{unix.AF_PACKET, unix.SOCK_DGRAM, 0},
	} {
		_, err := unix.Socket(kind[0], kind[1], kind[2])
		results = append(results, describe(err))
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	const noOperation = "\x01\x01\x01\x01"
	return strings.Join(append(results, describe(unix.SetsockoptString(fd, unix.SOL_IP, unix.IP_OPTIONS, noOperation))), " "), err
}
