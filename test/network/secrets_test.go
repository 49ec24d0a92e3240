//go:build linux

package network_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/mockapi"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// remoteAPI is the mock API on one port of every remote address, and a secret for it.
type remoteAPI struct {
	port, value, roots string
}

func startAPI(t testing.TB) remoteAPI {
	t.Helper()
	needWorld(t)
	testenv.Need(t, "curl")
	var listener net.Listener
	must(t, remote(func() (err error) {
		listener, err = net.Listen("tcp", ":0")
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	certificate := mockapi.NewCertificate("*.listed.test", "*.dual.test", "*.lan.test", "*.unresolved.test")
	go func() { _ = certificate.Serve(listener, mockapi.Handler()) }()
	a := remoteAPI{port: portOf(listener.Addr()), roots: filepath.Join(tempDir(t), "roots.pem")}
	a.value, _ = mockapi.NewValue()
	must(t, os.WriteFile(a.roots, []byte(certificate.PEM), 0o644))
	return a
}

// spec names the secret for hosts, each with the API's port unless it has one.
func (a remoteAPI) spec(t testing.TB, v variant, network string, hosts ...string) sandbox.Spec {
	t.Helper()
	spec := v.spec(t, network, "TOKEN="+a.value, "SSL_CERT_FILE="+a.roots)
	for _, host := range hosts {
		if !strings.Contains(host, ":") {
			host += ":" + a.port
		}
		spec.Secrets = append(spec.Secrets, sandbox.Secret{Name: "TOKEN", Server: host})
	}
	return spec
}

// received says what a host gets from curl with more flags: the value, the stand-in, or else why nothing.
func (a remoteAPI) received(box place, host string, flags ...string) string {
	o := box.sh(`echo $TOKEN; curl -sS -H "Authorization: $TOKEN" "$@"`, append(flags, "https://"+host+":"+a.port+"/digest")...)
	standIn, output, _ := strings.Cut(o.output, "\n")
	switch {
	case output == mockapi.Digest(a.value):
		return "the value"
	case output == mockapi.Digest(standIn):
		return "the stand-in"
	case o.blocked != "":
		return "blocked"
	}
	return output
}

func TestASecretGoesByNameAndNotByAddress(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		a := startAPI(t)
		box := open(t, a.spec(t, v, "public", "api.listed.test", "api.dual.test", "api.lan.test", "api.listed.test:"+greetingPort))
		at := func(host, address string) []string { return []string{"--resolve", host + ":" + a.port + ":" + address} }
		e2e.Equal(t, "the named host", a.received(box, "api.listed.test"), "the value")
		e2e.Equal(t, "at an address that the keeper has not seen", a.received(box, "api.listed.test", at("api.listed.test", otherPublic)...), "the value")
		e2e.Equal(t, "by IPv6", a.received(box, "api.dual.test", "-6"), "the value")
		e2e.Equal(t, "at a private address", a.received(box, "api.lan.test"), "the value")
		e2e.Equal(t, "another private address", a.received(box, "api.lan.test", at("api.lan.test", mirror)...), "blocked")
		// Only the user's own certificates are trusted here, so these are not intercepted.
		e2e.Equal(t, "another site at its address", a.received(box, "other.listed.test", "--cacert", a.roots), "the stand-in")
		e2e.Equal(t, "another site by IPv6", a.received(box, "other.dual.test", "-6", "--cacert", a.roots), "the stand-in")
		e2e.Equal(t, "another site whose IPv6 is broken", a.received(box, "other.dual.test", at("other.dual.test", "[2001:db8::99]")...), "the stand-in")
		box.expect(greeting, "", "tcp", otherPublic+":"+greetingPort) // the server speaks first
		box.expect(greeting, "", "udp", public+":"+greetingPort)

		// Another process on this machine has the stand-in and the keeper's port.
		seen := box.sh(`echo $TOKEN; python3 -c "$1" `+public+" "+a.port,
			"import socket, sys; print('peer %s:%d' % socket.create_connection(sys.argv[1:]).getpeername())").output
		keeper := netip.MustParseAddrPort(regexp.MustCompile(`peer (\S+)`).FindStringSubmatch(seen)[1])
		e2e.Equal(t, "it is diverted", keeper.Addr().IsLoopback(), true)
		got := outside(t).sh(`curl -sk --connect-to "::$1" -H "Authorization: $2" "$3"; echo "exit $?"`, keeper.String(), strings.Fields(seen)[0], "https://api.listed.test:"+a.port+"/digest")
		e2e.Equal(t, "from outside the sandbox", got.output, "exit 35")
	})
}

func TestASecretDoesNotWidenAShorterList(t *testing.T) {
	t.Parallel()
	a := startAPI(t)
	box := open(t, a.spec(t, variants[0], "*.listed.test", "api.listed.test", "api.lan.test", "api.dual.test"))
	e2e.Equal(t, "a listed host", a.received(box, "api.listed.test"), "the value")
	e2e.Equal(t, "an unlisted host", a.received(box, "api.lan.test"), "blocked")
	e2e.Equal(t, "one at a listed address", a.received(box, "api.dual.test", "--resolve", "api.dual.test:"+a.port+":"+public), "blocked")
}

// startTunnellingProxy returns the URL of a proxy that leads every name to the public address.
func startTunnellingProxy(t *testing.T) string {
	listener := listenRemotely(t)
	go serve(listener, func(client net.Conn) {
		request, err := http.ReadRequest(bufio.NewReader(client))
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", public+":"+request.URL.Port())
		if err != nil {
			return
		}
		defer server.Close()
		proxied.Store(request.URL.Host, true)
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	})
	return "http://" + listener.Addr().String()
}

func TestASecretBehindTheUsersProxy(t *testing.T) {
	t.Parallel()
	for network, v := range map[string]variant{"public": variants[1], "open": variants[0]} {
		t.Run(network, func(t *testing.T) {
			t.Parallel()
			a := startAPI(t)
			spec := a.spec(t, v, network, "api.unresolved.test", "api.listed.test")
			spec.Environ = append(spec.Environ, "HTTPS_PROXY="+startTunnellingProxy(t))
			box := open(t, spec)
			e2e.Equal(t, "the named host", a.received(box, "api.unresolved.test"), "the value")
			e2e.Equal(t, "another", a.received(box, "other.unresolved.test", "--cacert", a.roots), "the stand-in")
			e2e.Equal(t, "from a program that ignores the proxy", a.received(box, "api.listed.test", "--noproxy", "*"), "the value")
			e2e.Equal(t, "it went by the proxy", has(&proxied, "api.listed.test:"+a.port), true)
		})
	}
}

// BenchmarkSecret compares curl's own times in a sandbox with a secret to those in one without.
func BenchmarkSecret(b *testing.B) {
	a := startAPI(b)
	// Loading certificates takes curl longer than the request, so both sandboxes get the system's.
	own, err := os.ReadFile(a.roots)
	system, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	must(b, errors.Join(err, os.WriteFile(a.roots, append(own, system...), 0o644)))
	with, without := open(b, a.spec(b, variants[0], "public", "api.listed.test")), open(b, a.spec(b, variants[0], "public"))
	for _, host := range []string{"api.listed.test", "other.listed.test"} {
		for _, path := range []string{"digest", "large"} {
			b.Run(host+"-"+path, func(b *testing.B) {
				fetch := func(box place) time.Duration {
					took, err := time.ParseDuration(box.sh(`curl -sSf -o /dev/null -w '%{time_total}s' -H "Authorization: $TOKEN" "$1"`, "https://"+host+":"+a.port+"/"+path).output)
					must(b, err)
					return took
				}
				var ours, theirs []time.Duration
				for b.Loop() {
					ours, theirs = append(ours, fetch(with)), append(theirs, fetch(without))
				}
				e2e.ReportRatio(b, "no-secret", ours, theirs)
			})
		}
	}
}
