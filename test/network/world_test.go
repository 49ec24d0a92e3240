//go:build linux

package network_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The world is two network namespaces and a veth pair. The tests and their
// sandboxes are in one, "this machine". The other has all the remote hosts.
const (
	ownPrivate, ownPublic, ownPrivate6 = "10.9.0.2", "198.51.100.2", "fd00:9::2"

	gateway, neighbour, nameserver, proxyHost = "10.9.0.1", "10.9.0.3", "10.9.0.53", "10.9.0.8"
	public, otherPublic, public6              = "203.0.113.7", "203.0.113.8", "2001:db8::7"
	private, mirror, private6                 = "192.168.7.7", "192.168.7.8", "fd00:9::1"
	linkLocal, privateByNAT64                 = "169.254.77.1", "64:ff9b::c0a8:707"
)

// Each remote address answers with the greeting: on these TCP and UDP ports, and by HTTP on port 80.
const (
	greeting     = "hello"
	greetingPort = "7"
	otherPort    = "443"
)

// remote runs a function on a thread in the remote hosts' namespace. A socket made there stays there.
var remote func(f func() error) error

func buildWorld() error {
	thread, err := startRemoteThread()
	if err != nil {
		return err
	}
	if err := ip(`link add name near type veth peer name far netns %d
		address add %s/24 dev near
		address add %s/24 dev near
		address add %s/64 dev near nodad
		link set dev near up
		route add default via %s
		route add ::/0 via %s`, thread, ownPrivate, ownPublic, ownPrivate6, gateway, private6); err != nil {
		return err
	}
	return errors.Join(replaceSettings(), remote(startRemoteHosts))
}

func startRemoteThread() (thread int, err error) {
	calls, results := make(chan func() error), make(chan error)
	remote = func(f func() error) error {
		calls <- f
		return <-results
	}
	// Held meanwhile, in case it is the main thread, whose namespace /proc shows as the process's.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	go func() {
		runtime.LockOSThread()
		for f := range calls {
			results <- f()
		}
	}()
	err = remote(func() error {
		thread = unix.Gettid()
		return unix.Unshare(unix.CLONE_NEWNET)
	})
	return thread, err
}

func ip(commands string, args ...any) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(commands+"\n", args...))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return nil
}

// replaceSettings leaves the C library no source of names but the mock nameserver.
func replaceSettings() error {
	err := testenv.ReplaceInEtc(map[string]string{
		"resolv.conf":   "nameserver " + nameserver + "\nsearch corp.test\n",
		"hosts":         "127.0.0.1 localhost\n::1 localhost\n" + otherPublic + " pinned.test\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n",
	})
	return errors.Join(err, os.WriteFile("/proc/sys/net/ipv4/ping_group_range", []byte("0 0"), 0))
}

func startRemoteHosts() error {
	setUp := []string{"link set dev lo up", "link set dev far up", "address add 198.51.100.1/24 dev far", "address add " + private6 + "/64 dev far nodad"}
	onLink := []string{gateway, neighbour, nameserver, proxyHost}
	beyond := []string{public, otherPublic, public6, private, mirror, linkLocal, privateByNAT64}
	for _, address := range onLink {
		setUp = append(setUp, "address add "+address+"/24 dev far")
	}
	for _, address := range beyond {
		command := "address add " + address + " dev lo"
		if strings.Contains(address, ":") {
			command += " nodad"
		}
		setUp = append(setUp, command)
	}
	err := ip("%s", strings.Join(setUp, "\n"))
	for _, address := range append(append(onLink, beyond...), private6) {
		err = cmp.Or(err, listenAndServe(net.JoinHostPort(address, greetingPort), greet), greetByUDP(net.JoinHostPort(address, greetingPort)),
			listenAndServe(net.JoinHostPort(address, otherPort), greet))
	}
	web, webErr := net.Listen("tcp", ":80")
	if err := errors.Join(err, webErr); err != nil {
		return err
	}
	go func() {
		_ = http.Serve(web, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, greeting) }))
	}()
	return errors.Join(startNameserver(), startProxies())
}

func greet(conn net.Conn) { _, _ = io.WriteString(conn, greeting) }

func listenAndServe(address string, handle func(net.Conn)) error {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		go serve(listener, handle)
	}
	return err
}

func serve(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

func greetByUDP(address string) error {
	conn, err := net.ListenPacket("udp", address)
	if err == nil {
		go answerDatagrams(conn, func([]byte) []byte { return []byte(greeting) })
	}
	return err
}

func answerDatagrams(conn net.PacketConn, answer func([]byte) []byte) {
	for buffer := make([]byte, 1500); ; {
		n, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		_, _ = conn.WriteTo(answer(buffer[:n]), from)
	}
}

// startService starts a server of the user's on every address of this machine, and returns its port.
func startService(t testing.TB) string {
	t.Helper()
	needWorld(t)
	listener, err := net.Listen("tcp", ":0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go serve(listener, greet)
	return portOf(listener.Addr())
}

func portOf(address net.Addr) string {
	_, port, _ := net.SplitHostPort(address.String())
	return port
}

// listenRemotely returns a listener on a public address.
func listenRemotely(t testing.TB) (listener net.Listener) {
	t.Helper()
	needWorld(t)
	must(t, remote(func() (err error) {
		listener, err = net.Listen("tcp", public+":0")
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}
