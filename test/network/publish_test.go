//go:build linux

package network_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// startServer starts a process that greets, and returns the address that it says it has.
func (p place) startServer(network, address string) string {
	p.t.Helper()
	output, input, err := os.Pipe()
	must(p.t, err)
	defer output.Close()
	process, err := p.starter.Start(p.t.Context(), spawn.Command{Argv: []string{testBinary(p.t), clientRole, "serve", network, address}, Stdout: input})
	must(p.t, err)
	p.t.Cleanup(func() {
		process.Kill()
		_ = process.Wait()
	})
	must(p.t, input.Close())
	line, err := bufio.NewReader(output).ReadString('\n')
	must(p.t, err)
	return strings.TrimSpace(line)
}

// connects is for a port that is expected to ignore us. A connection on loopback would be made within the connect call.
func connects(address string) bool {
	conn, err := net.DialTimeout("tcp", address, 200*time.Millisecond)
	return err == nil && conn.Close() == nil
}

func fromThisMachine(address string) string {
	text, err := dial("tcp", address)
	if err != nil {
		return describe(err)
	}
	return text
}

func fromTheLAN(address string) (text string) {
	_ = remote(func() error {
		text = fromThisMachine(address)
		return nil
	})
	return text
}

func splitPort(t testing.TB, address string) (host, port string) {
	t.Helper()
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	return host, port
}

func TestPublishedServerAnswersLoopbackAlone(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		_, port := splitPort(t, outside(t).startServer("tcp", ":0"))
		e2e.Equal(t, "from the LAN with no sandbox", fromTheLAN(ownPrivate+":"+port), greeting)

		box := open(t, v.spec(t, "public"))
		host, port := splitPort(t, box.startServer("tcp", ":0"))
		e2e.Equal(t, "its address", host, "::")
		for _, host := range []string{"127.0.0.1", "::1"} {
			e2e.Equal(t, "from this machine at "+host, fromThisMachine(net.JoinHostPort(host, port)), greeting)
		}
		for _, host := range []string{ownPrivate, ownPublic, ownPrivate6} {
			e2e.Equal(t, "from the LAN at "+host, fromTheLAN(net.JoinHostPort(host, port)), refused)
		}
		for host := range thisMachine {
			box.expect(greeting, "", "raw", net.JoinHostPort(host, port))
		}
		open(t, v.spec(t, "public")).expect(blocked, "127.0.0.1:"+port, "tcp", "127.0.0.1:"+port)

		address := box.startServer("tcp", ownPrivate+":0")
		box.expect(greeting, "", "tcp", address)
		e2e.Equal(t, "from the LAN at its own address", fromTheLAN(address), refused)
		e2e.Equal(t, "a server on an IPv6 address of the LAN", box.startServer("tcp", "["+ownPrivate6+"]:0"), blocked)
	})
}

func TestOnlyListedPortsArePublished(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		// Below the ports that the kernel chooses, and another for each variant.
		listed := uint16(20000 + len(v.name))
		spec := v.spec(t, "none")
		spec.Publish = &sandbox.Ports{List: []uint16{listed}}
		box := open(t, spec)
		e2e.Equal(t, "the listed port", fromThisMachine(box.startServer("tcp", "127.0.0.1:"+strconv.Itoa(int(listed)))), greeting)
		_, port := splitPort(t, box.startServer("tcp", ":0"))
		for _, host := range []string{"127.0.0.1", "::1"} {
			address := net.JoinHostPort(host, port)
			box.expect(greeting, "", "tcp", address)
			e2e.Equal(t, "another port answers at "+host, connects(address), false)
		}
		box.expect(blocked, at(public), "tcp", at(public))
	})
}

func TestPublishedServerInTheImageAnswersDocker(t *testing.T) {
	t.Parallel()
	spec := variants[2].spec(t, "public")
	spec.InImage = true
	box := open(t, spec)
	_, port := splitPort(t, box.startServer("tcp4", "0.0.0.0:0"))
	e2e.Equal(t, "from the gateway", fromTheLAN(ownPrivate+":"+port), greeting)
	box.expect(greeting, "", "tcp", ownPrivate+":"+port)
	box.startServer("tcp4", "127.0.0.1:0")
	ports, err := box.box.Ports()
	must(t, err)
	e2e.Equal(t, "ports", len(ports), 2)
	for _, p := range ports {
		number := strconv.Itoa(int(p.Address.Port()))
		e2e.Contains(t, p.Note, "-p 127.0.0.1:"+number+":"+number)
		e2e.Equal(t, "the note for "+p.Address.String()+" names 0.0.0.0", strings.Contains(p.Note, "0.0.0.0"), number != port)
	}
}

func TestSandboxCannotShareAPortWithAServerOutside(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		stream, err := withReusePort.Listen(t.Context(), "tcp", "127.0.0.1:0")
		must(t, err)
		defer stream.Close()
		packets, err := withReusePort.ListenPacket(t.Context(), "udp", "127.0.0.1:0")
		must(t, err)
		defer packets.Close()
		box := open(t, v.spec(t, "public"))
		for _, address := range []net.Addr{stream.Addr(), packets.LocalAddr()} {
			outside(t).expect("shared", "", "share", address.Network(), address.String())
			box.expect("EADDRINUSE", "", "share", address.Network(), address.String())
			box.expect("EADDRINUSE", "", "share", address.Network(), ":"+portOf(address))
		}
	})
}

func TestListPorts(t *testing.T) {
	needWorld(t)
	t.Parallel()
	type listing struct {
		Ports []struct {
			Port                   int
			Address, Command, Pane string
			Published              bool
		}
		Notes []string
	}
	startService(t)
	for tier, published := range map[string]bool{"namespaces": true, "landlock": false} {
		env := e2e.NewEnv(t, "TMUX_MCP_SANDBOX="+tier, "TMUX_MCP_MOUNTS="+testBinary(t)+":ro")
		if !published {
			env.Vars = append(env.Vars, "TMUX_MCP_PUBLISH=none")
		}
		s := env.Start()
		list := func() listing { return e2e.Call[listing](s, "list", e2e.Args{"kind": "ports"}) }
		e2e.Equal(t, "ports at first", len(list().Ports), 0)
		run := e2e.Call[struct{ Pane string }](s, "run", e2e.Args{"command": testBinary(t) + " client serve tcp4 127.0.0.1:0 &"})
		testenv.Eventually(t, "the port to be listed", func() bool { return len(list().Ports) == 1 })
		got := list()
		port := got.Ports[0]
		e2e.Equal(t, "the entry", port.Address+" "+port.Command+" "+port.Pane, fmt.Sprintf("127.0.0.1 %.15s %s", filepath.Base(testBinary(t)), run.Pane))
		e2e.Equal(t, "published", port.Published, published)
		e2e.Equal(t, "the notes name the setting", strings.Contains(strings.Join(got.Notes, ""), "TMUX_MCP_PUBLISH"), !published)
		if published {
			e2e.Equal(t, "from this machine", fromThisMachine("localhost:"+strconv.Itoa(port.Port)), greeting)
		}
	}
	e2e.NewEnv(t, "TMUX_MCP_SANDBOX=off").Start().Fails("list", e2e.Args{"kind": "ports"}, "not sandboxed")
}

func TestCreatedSandboxGetsNoMoreThanPublic(t *testing.T) {
	needWorld(t)
	t.Parallel()
	s := e2e.NewEnv(t).Start()
	for _, more := range []string{"open", "public,localhost:80", private, ownPublic, "0.0.0.0/0"} {
		s.Fails("create", e2e.Args{"kind": "sandbox", "network": more}, "TMUX_MCP_NETWORK")
	}
	s.Fails("create", e2e.Args{"kind": "sandbox", "network": "a..test"}, "want a domain")
	s.OK("create", e2e.Args{"kind": "sandbox", "name": "less", "network": "listed.test"})
	testenv.Need(t, "curl")
	got := s.OK("run", e2e.Args{"server": "less", "command": "curl -s listed.test; curl -s unlisted.test || echo , and no more"})
	e2e.Contains(t, got.Text, greeting+", and no more")
}
