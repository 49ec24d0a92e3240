//go:build linux

package network_test

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func at(host string) string { return net.JoinHostPort(host, greetingPort) }

var (
	publicHosts  = []string{public, public6}
	privateHosts = []string{private, private6, gateway, neighbour, nameserver, linkLocal, privateByNAT64}
)

// thisMachine maps the ways to write an address of this machine to the one that a refusal names.
var thisMachine = map[string]string{
	"127.0.0.1": "127.0.0.1", "127.9.9.9": "127.9.9.9", "::1": "::1", "0.0.0.0": "127.0.0.1", "::": "::1",
	"::ffff:127.0.0.1": "127.0.0.1", "::ffff:0.0.0.0": "127.0.0.1", ownPrivate: ownPrivate, ownPublic: ownPublic, ownPrivate6: ownPrivate6,
}

func TestEverythingIsReachableWithNoSandboxOrAnOpenOne(t *testing.T) {
	t.Parallel()
	port := startService(t)
	for _, p := range []place{outside(t), open(t, variants[2].spec(t, "open"))} {
		for _, host := range slices.Concat(publicHosts, privateHosts) {
			p.expect(greeting, "", "tcp", at(host))
			p.expect(greeting, "", "udp", at(host))
		}
		for host := range thisMachine {
			p.expect(greeting, "", "raw", net.JoinHostPort(host, port))
		}
		p.expect(greeting, "", "ping", private)
	}
}

func TestPublic(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		box, port := open(t, v.spec(t, "public")), startService(t)
		for _, client := range []string{"tcp", "udp", "sendto"} {
			for _, host := range publicHosts {
				box.expect(greeting, "", client, at(host))
			}
			for _, host := range privateHosts {
				box.expect(blocked, at(host), client, at(host))
			}
		}
		for host, named := range thisMachine {
			box.expect(blocked, net.JoinHostPort(named, port), "raw", net.JoinHostPort(host, port))
		}
		box.expect(blocked, at(private), "raw", at("::ffff:"+private))
		for _, group := range []string{"198.51.100.255", "239.1.2.3"} {
			box.expect(blocked, at(group), "sendto", at(group))
		}
		box.expect(refused, "", "tcp", "127.0.0.1:1")
		box.expect(refused, "", "udp", "127.0.0.1:1")

		box.expect(greeting, "", "tcp", at("unlisted.test"))
		box.expect(blocked, at(private), "tcp", at("lan.test"))
		box.expect(blocked, "127.0.0.1:"+port, "tcp", "loop.test:"+port)
		box.expect("EPROTONOSUPPORT EPROTONOSUPPORT ESOCKTNOSUPPORT EPERM EAFNOSUPPORT ENOPROTOOPT", "", "socket", "-")
		if !v.noPidfdGetfd {
			box.expect(greeting, "", "ping", public)
			box.expect(blocked, private, "ping", private)
		}
	})
}

// A resolver connects a UDP socket to each address of a name, to sort them.
func TestSortingAddressesIsNotReported(t *testing.T) {
	t.Parallel()
	box := open(t, variants[0].spec(t, "public"))
	testenv.Need(t, "getent")
	got := box.sh(`getent ahosts mixed.test; for resolver in go cgo; do GODEBUG=netdns=$resolver "$0" client tcp mixed.test:7; done`)
	e2e.Contains(t, got.output, private, public, greeting+"\n"+greeting)
	e2e.Equal(t, "blocked", got.blocked, "")
	testenv.Need(t, "curl")
	e2e.Equal(t, "curl", box.sh(`curl -sS mixed.test`), outcome{output: greeting})
}

func TestPublicWithMore(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		database, other := startService(t), startService(t)
		box := open(t, v.spec(t, "public,localhost:"+database+",192.168.0.0/16:"+greetingPort))
		for _, host := range []string{"localhost", "127.0.0.1", "::1"} {
			box.expect(greeting, "", "tcp", net.JoinHostPort(host, database))
		}
		box.expect(blocked, "127.0.0.1:"+other, "tcp", "127.0.0.1:"+other)
		box.expect(blocked, ownPrivate+":"+database, "tcp", ownPrivate+":"+database)
		box.expect(greeting, "", "tcp", at(public))
		box.expect(greeting, "", "tcp", at("lan.test"))
		box.expect(blocked, private+":"+otherPort, "tcp", private+":"+otherPort)
	})
}

func TestList(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		box := open(t, v.spec(t, "listed.test:7,*.dual.test,lan.test,pinned.test:443,"+neighbour))
		box.expect(greeting, "", "tcp", at("listed.test"))
		box.expect(greeting, "", "udp", at("listed.test"))
		box.expect(blocked, "listed.test:"+otherPort, "tcp", "listed.test:"+otherPort)
		box.expect(blocked, at(public6), "tcp", at(public6))
		box.expect(greeting, "", "tcp", at("a.dual.test"))
		box.expect(greeting, "", "tcp", at(public6))
		box.expect(greeting, "", "tcp", at(neighbour))
		box.expect(greeting, "", "tcp", "pinned.test:443")
		box.expect(blocked, at("pinned.test"), "tcp", at(otherPublic))
		box.expect(blocked, at("lan.test"), "tcp", at("lan.test"))
		box.expect(blocked, at(mirror), "tcp", at(mirror))

		secret := filepath.Base(tempDir(t)) + ".unlisted.test"
		for _, resolver := range []string{"go", "cgo"} {
			got := box.sh(`GODEBUG=netdns=$1 "$0" client tcp "$2"`, resolver, at(secret))
			e2e.Equal(t, "an unlisted name with resolver "+resolver, got, outcome{"no such host", secret})
		}
		box.client("rights", nameserver+":53", secret)
		e2e.Equal(t, "the nameserver was asked for it", has(&queried, secret), false)
		for _, server := range []string{nameserver + ":53", "[::ffff:" + nameserver + "]:53"} {
			box.expect(server+" "+public, "", "query", server, "listed.test")
		}
		box.expect(blocked, gateway+":53", "query", gateway+":53", "listed.test")
	})
}

func TestListWithCAres(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	got := open(t, variants[0].spec(t, "listed.test")).sh(`node -e 'dns.resolve4("listed.test", (e, a) => console.log(e ?? a[0]))'`)
	e2e.Equal(t, "the answer", got, outcome{output: public})
}

func TestNone(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		box := open(t, v.spec(t, "none", "HTTP_PROXY="+proxyURLs["http"]))
		box.expect(blocked, at(public), "tcp", at(public))
		box.expect(blocked, at(private), "sendto", at(private))
		box.expect(blocked, nameserver+":53", "query", nameserver+":53", "listed.test")
		if got := box.client("tcp", "127.0.0.1:"+startService(t)); got.output == greeting {
			t.Error("it reached a server of this machine")
		}
		e2e.Equal(t, "proxy variables", box.sh(`env | grep -i _proxy`).output, "")
		box.expect(greeting, "", "tcp", box.startServer("tcp", "127.0.0.1:0"))
	})
}

func TestPublicKeepsTheUsersRegistries(t *testing.T) {
	t.Parallel()
	local := startService(t)
	spec := variants[0].spec(t, "public", "GOPROXY=http://"+at(neighbour)+"/go,direct", "PIP_INDEX_URL=http://"+at(linkLocal)+"/simple")
	npmrc := "registry=http://me:secret@" + at("mirror.test") + "/npm/\n@local:registry=http://localhost:" + local + "/\n"
	must(t, os.WriteFile(spec.UserEnv()["HOME"]+"/.npmrc", []byte(npmrc), 0o600))
	must(t, os.WriteFile(spec.Workspace+"/.npmrc", []byte("registry=http://"+at("lan.test")+"/\n"), 0o600))
	box := open(t, spec)
	for _, address := range []string{at("mirror.test"), at(neighbour), "localhost:" + local, "pypi.org:443"} {
		box.expect(greeting, "", "tcp", address)
	}
	for _, address := range []string{mirror + ":80", neighbour + ":443", at(private), at(linkLocal)} {
		box.expect(blocked, address, "tcp", address)
	}
}

func TestContainersOwnNetworkIsOpenButForItsGateway(t *testing.T) {
	t.Parallel()
	spec, port := variants[2].spec(t, "public"), startService(t)
	spec.InImage = true
	box := open(t, spec)
	box.expect(greeting, "", "tcp", at(neighbour))
	for _, address := range []string{at(gateway), at(private6), at(private), ownPrivate + ":" + port} {
		box.expect(blocked, address, "tcp", address)
	}
	box.expect(blocked, at("10.9.0.255"), "sendto", at("10.9.0.255"))
}
