package network

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// public is from the range kept for documentation. No test dials it: see rig.
const public = "203.0.113.7"

// rig is a proxy whose DNS is a table, and whose every dial, to whatever
// address, lands on one loopback server.
type rig struct {
	address, login string
	stop           func()

	mu                       sync.Mutex
	lookups, dials, refusals []string
}

func startRig(t *testing.T, allow string, dns map[string]string, origin net.Addr, upstream *url.URL) *rig {
	t.Helper()
	listener := listen(t)
	r := &rig{address: listener.Addr().String(), login: basicAuthorization(rigLogin)}
	server := &proxy{
		policy:        r.newPolicy(t, allow, dns),
		authorization: r.login,
		upstream:      func(*url.URL) (*url.URL, error) { return upstream, nil },
		dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			r.note(&r.dials, address)
			if strings.HasPrefix(address, "[2001:db8::dead]") {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return net.Dial("tcp", origin.String())
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { server.serve(ctx, listener) })
	r.stop = func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

var rigLogin = url.UserPassword("me", "hunter2")

// newPolicy returns one whose DNS is a table.
func (r *rig) newPolicy(t *testing.T, allow string, dns map[string]string) *Policy {
	t.Helper()
	lookUp := func(_ context.Context, host string) (found []netip.Addr, err error) {
		r.note(&r.lookups, host)
		for address := range strings.FieldsSeq(dns[host]) {
			found = append(found, netip.MustParseAddr(address))
		}
		if found == nil {
			err = &net.DNSError{Err: "no such host", IsNotFound: true}
		}
		return found, err
	}
	return &Policy{list: mustParse(t, allow), names: newNameCache(lookUp), Options: Options{
		Network:    spec.Network{Isolated: true, Allow: strings.Split(allow, ",")},
		Registries: func() []string { return nil },
		Report:     func(b spec.Blocked) { r.note(&r.refusals, b.What+" "+b.Why) },
	}}
}

func (r *rig) note(list *[]string, entry string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, entry)
}

func (r *rig) seen(list *[]string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(*list, " ")
}

func (r *rig) send(t *testing.T, request string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	request = strings.Replace(request, "\r\n", "\r\nProxy-Authorization: "+r.login+"\r\n", 1)
	if _, err := io.WriteString(conn, request); err != nil {
		t.Fatal(err)
	}
	return conn.(*net.TCPConn)
}

func (r *rig) exchange(t *testing.T, request string) string {
	t.Helper()
	reply, err := io.ReadAll(r.send(t, request))
	if err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func startOrigin(t *testing.T) net.Addr {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "canary host=%s uri=%s auth=%q", r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr()
}

const lastRequest = " HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n"

func bothWays(destination string) map[string]string {
	return map[string]string{
		"GET":     "GET http://" + destination + "/" + lastRequest,
		"CONNECT": "CONNECT " + destination + " HTTP/1.1\r\n\r\nGET /" + lastRequest,
	}
}

func TestDecisions(t *testing.T) {
	origin := startOrigin(t)
	dns := map[string]string{
		"a.test": public, "x.y.a.test": public, "xa.test": public, "xn--bcher-kva.test": public,
		"loop.test": "127.0.0.1", "lan.test": "10.1.2.3", "mixed.test": "10.1.2.3 " + public,
		"mapped.test": "::ffff:127.0.0.1",
	}
	const unlisted = "not in TMUX_MCP_NETWORK"
	for _, c := range []struct{ allow, destination, dial, denial string }{
		{"a.test", "a.test:443", public + ":443", ""},
		{" A.Test. ,", "a.TEST.:80", public + ":80", ""},
		{"bücher.test", "xn--bcher-kva.test:80", public + ":80", ""},
		{"*.a.test", "x.y.a.test:80", public + ":80", ""},
		{"a.test:443", "a.test:443", public + ":443", ""},
		{"loop.test,127.0.0.1", "loop.test:80", "127.0.0.1:80", ""},
		{"lan.test,10.0.0.0/8:80", "lan.test:80", "10.1.2.3:80", ""},
		{"mixed.test", "mixed.test:80", public + ":80", ""},
		{"[::1]:80", "[::1]:80", "[::1]:80", ""},
		{"", "a.test:80", "", unlisted},
		{"a.test", "x.y.a.test:80", "", unlisted},
		{"*.a.test", "a.test:80", "", unlisted},
		{"*.a.test", "xa.test:80", "", unlisted},
		{"a.test:443", "a.test:22", "", unlisted},
		{"a.test", public + ":80", public + ":80", ""},
		{"a.test", "203.0.113.8:80", "", unlisted},
		{"public", "a.test:80", public + ":80", ""},
		{"public", "lan.test:80", "", "a private address"},
		{"public", "localhost:80", "", "loopback"},
		{"localhost:80", "localhost:80", "127.0.0.1:80", ""},
		{"127.0.0.1", "loop.test:80", "", unlisted},
		{"a.test", "2130706433:80", "", unlisted},
		{"*.a.test", "x..a.test:80", "", "malformed"},
		{"loop.test", "loop.test:80", "", "add localhost:80"},
		{"loop.test,127.0.0.1:81", "loop.test:80", "", "loopback"},
		{"mapped.test", "mapped.test:80", "", "loopback"},
		{"lan.test", "lan.test:80", "", "a private address"},
	} {
		for method, request := range bothWays(c.destination) {
			t.Run(method+" "+c.destination+" with "+c.allow, func(t *testing.T) {
				t.Parallel()
				r := startRig(t, c.allow, dns, origin, nil)
				reply := r.exchange(t, request)
				if got := r.seen(&r.dials); got != c.dial {
					t.Errorf("dialled %q, want %q", got, c.dial)
				}
				name, _, _ := net.SplitHostPort(c.destination)
				if lookups := strings.Fields(r.seen(&r.lookups)); c.denial == unlisted && slices.Contains(lookups, name) {
					t.Errorf("looked up %q", lookups)
				}
				if c.denial == "" {
					if !strings.Contains(reply, "canary") || r.seen(&r.refusals) != "" {
						t.Errorf("reply = %q, refusals = %q", reply, r.seen(&r.refusals))
					}
				} else if !strings.HasPrefix(reply, "HTTP/1.1 403 Blocked") || !strings.Contains(reply, c.denial) ||
					!strings.Contains(r.seen(&r.refusals), c.denial) {
					t.Errorf("reply = %q, refusals = %q; want %q in both", reply, r.seen(&r.refusals), c.denial)
				}
			})
		}
	}
}

func TestForwardingKeepsTheURLAndIgnoresAForgedHost(t *testing.T) {
	r := startRig(t, "a.test", map[string]string{"a.test": public}, startOrigin(t), nil)
	reply := r.exchange(t, "GET http://a.test/@scope%2fpkg?a;b HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n")
	if want := `canary host=a.test uri=/@scope%2fpkg?a;b auth=""`; !strings.Contains(reply, want) {
		t.Errorf("reply = %q, want %q", reply, want)
	}
	if reply := r.exchange(t, "GET /"+lastRequest); !strings.Contains(reply, "this is a proxy") {
		t.Errorf("reply to a plain request = %q", reply)
	}
}

func TestSilentAddressDoesNotStallTheNext(t *testing.T) {
	r := startRig(t, "a.test", map[string]string{"a.test": "2001:db8::dead " + public}, startOrigin(t), nil)
	if reply := r.exchange(t, bothWays("a.test:80")["CONNECT"]); !strings.Contains(reply, "canary") {
		t.Errorf("reply = %q", reply)
	}
}

func TestTunnelPassesHalfCloseAndEndsWithTheServer(t *testing.T) {
	origin := listen(t)
	go func() {
		for {
			conn, err := origin.Accept()
			if err != nil {
				return
			}
			got, _ := io.ReadAll(conn)
			fmt.Fprintf(conn, "got %s", got)
			_ = conn.Close()
		}
	}()
	r := startRig(t, "a.test", map[string]string{"a.test": public}, origin.Addr(), nil)
	conn := r.send(t, "CONNECT a.test:22 HTTP/1.1\r\n\r\nall of it")
	_ = conn.CloseWrite()
	if reply, _ := io.ReadAll(conn); !strings.HasSuffix(string(reply), "\r\n\r\ngot all of it") {
		t.Errorf("reply = %q", reply)
	}

	open := bufio.NewReader(r.send(t, "CONNECT a.test:22 HTTP/1.1\r\n\r\n"))
	if _, err := open.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	r.stop()
	if _, err := io.ReadAll(open); err != nil {
		t.Errorf("the tunnel outlived the server: %v", err)
	}
}

func TestUpstreamProxy(t *testing.T) {
	dns := map[string]string{"a.test": public, "mixed.test": public + " 10.0.0.1"}
	outer := startRig(t, "a.test,mixed.test", dns, startOrigin(t), nil)
	outerAddress := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(outer.address))
	upstream := &url.URL{Scheme: "http", Host: "proxy.test:3128", User: rigLogin}
	// Behind the upstream proxy, a.test does not resolve.
	inner := startRig(t, "a.test,b.test,mixed.test", map[string]string{"mixed.test": dns["mixed.test"]}, outerAddress, upstream)
	for destination, want := range map[string]string{
		"a.test:80": "canary", "b.test:80": "403 ", "c.test:80": "not in TMUX_MCP_NETWORK", "mixed.test:80": "private",
	} {
		for method, request := range bothWays(destination) {
			if method == "CONNECT" && want != "canary" {
				request = "CONNECT " + destination + lastRequest
			}
			if reply := inner.exchange(t, request); !strings.Contains(reply, want) || strings.Contains(reply, "hunter2") {
				t.Errorf("%s %s: reply = %q, want %q", method, destination, reply, want)
			}
		}
	}
	if dials := slices.Compact(strings.Fields(inner.seen(&inner.dials))); !slices.Equal(dials, []string{upstream.Host}) {
		t.Errorf("dialled %v", dials)
	}
}

func TestProxyNeedsItsLogin(t *testing.T) {
	r := startRig(t, "a.test", map[string]string{"a.test": public}, startOrigin(t), nil)
	r.login = "Basic d3Jvbmc="
	if reply := r.exchange(t, bothWays("a.test:80")["GET"]); !strings.HasPrefix(reply, "HTTP/1.1 407") || r.seen(&r.dials) != "" {
		t.Errorf("reply = %q, dials = %q", reply, r.seen(&r.dials))
	}
}

// Behind a proxy, the names that do not resolve here are the upstream's to resolve.
func TestUnresolvedNamesUnderPublic(t *testing.T) {
	upstream := &url.URL{Scheme: "http", Host: "proxy.test:3128"}
	for name, allowed := range map[string]bool{
		"a.test": true, "listed": true, "intranet": false, "2130706433": false, "0x7f.1": false, "a.localhost": false, "localhost": false,
	} {
		r := startRig(t, "public,listed", nil, startOrigin(t), upstream)
		if reply := r.exchange(t, bothWays(name + ":80")["GET"]); strings.Contains(reply, "canary") != allowed {
			t.Errorf("%s: reply = %q", name, reply)
		}
	}
}
