package network

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	netproxy "golang.org/x/net/proxy"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

const (
	connectTimeout = 30 * time.Second
	// headStart is how long one address has before the next is tried beside it.
	headStart = 250 * time.Millisecond
)

// A route is a destination that has passed the checks.
type route struct {
	destination string           // canonical HOST:PORT
	addresses   []netip.AddrPort // the only ones that may be dialled
	upstream    *url.URL         // if set, it is given the name instead
}

type deniedError struct{ spec.Blocked }

func (e deniedError) Error() string { return e.Why }

// check decides on a destination.
func (h *proxy) check(ctx context.Context, scheme, host string, port uint16) (found route, err error) {
	address, err := netip.ParseAddr(host)
	if err == nil {
		host = plain(address).String()
	} else if host, err = canonicalName(host); err != nil {
		return route{}, deniedError{blocked("a malformed host name", "It is neither a domain nor an address.")}
	}
	found.destination = joinHostPort(host, port)
	if found.upstream, err = h.upstream(&url.URL{Scheme: scheme, Host: found.destination}); err != nil {
		// The cause would quote the proxy's address, password included.
		return route{}, errors.New("a proxy variable outside the sandbox is not a valid URL")
	}
	addresses := []netip.Addr{plain(address)}
	if !address.IsValid() {
		if addresses, err = h.addressesOf(ctx, host, port, found.upstream != nil); err != nil {
			return route{}, err
		}
	}
	var refusal *spec.Blocked
	for _, address := range addresses {
		to := netip.AddrPortFrom(address, port)
		if why := h.policy.whyNot(ctx, to); why != "" {
			refusal = new(blocked(found.destination, why))
			refusal.Needs = entryFor(to, found.destination)
			continue
		}
		found.addresses = append(found.addresses, to)
	}
	// An upstream proxy picks among the addresses itself, so there all must pass.
	mayReachRefused := len(found.addresses) == 0 || found.upstream != nil
	if refusal != nil && mayReachRefused {
		return route{}, deniedError{*refusal}
	}
	return found, nil
}

// addressesOf looks up a name that the policy allows. It returns no address for
// one that only the upstream proxy can resolve, which is common behind a proxy.
func (h *proxy) addressesOf(ctx context.Context, name string, port uint16, hasUpstream bool) ([]netip.Addr, error) {
	p := h.policy
	switch {
	case name == localhost:
		return []netip.Addr{ipv4Loopback, netip.IPv6Loopback()}, nil
	case !p.mayResolve(name, port):
		return nil, deniedError{blocked(joinHostPort(name, port), whyUnlisted)}
	case !hasUpstream:
		return p.names.resolve(ctx, name)
	case !p.Network.Isolated:
		return nil, nil
	}
	p.names.refresh(ctx, []string{name})
	addresses := p.names.addressesOf(name)
	isNamed := p.allowed().hasName(name, port) || p.registries().hasName(name, port)
	if len(addresses) == 0 && !isNamed && !looksPublic(name) {
		return nil, deniedError{blocked(joinHostPort(name, port), "It is not the name of a public host. "+askUser)}
	}
	return addresses, nil
}

// looksPublic is false for what an upstream proxy would take for a host of its own network, or for an address, such as 0x7f.1.
func looksPublic(name string) bool {
	last := strings.LastIndexByte(name, '.')
	top := name[last+1:]
	return last > 0 && top[0] >= 'a' && !slices.Contains([]string{localhost, "localdomain", "local", "internal", "arpa"}, top)
}

// dialRoute connects to a destination, through the user's proxy if it has one.
func (h *proxy) dialRoute(ctx context.Context, to route) (net.Conn, error) {
	if to.upstream != nil {
		return h.dialUpstream(ctx, to)
	}
	return h.dialFirst(ctx, to.addresses)
}

// dialFirst returns the first connection that any of the addresses gives. The
// attempts overlap, or a broken IPv6 route would stall every request.
func (h *proxy) dialFirst(ctx context.Context, addresses []netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	results, decided := make(chan attempt), make(chan struct{})
	defer close(decided)
	err := errors.New("the name has no address")
	for pending := 0; len(addresses) > 0 || pending > 0; {
		var next <-chan time.Time
		if len(addresses) > 0 {
			go func(address netip.AddrPort) {
				conn, err := h.dial(ctx, "tcp", address.String())
				select {
				case results <- attempt{conn, err}:
				case <-decided:
					if err == nil {
						_ = conn.Close()
					}
				}
			}(addresses[0])
			addresses, pending, next = addresses[1:], pending+1, time.After(headStart)
		}
		select {
		case result := <-results:
			if result.err == nil {
				return result.conn, nil
			}
			pending, err = pending-1, result.err
		case <-next:
		}
	}
	return nil, err
}

// dialUpstream opens a tunnel through the operator's own proxy.
func (h *proxy) dialUpstream(ctx context.Context, to route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if strings.HasPrefix(to.upstream.Scheme, "socks5") {
		return dialSOCKS(to)
	}
	port, known := defaultPorts[to.upstream.Scheme]
	if !known {
		return nil, fmt.Errorf("an upstream proxy of kind %q is not supported: use an http, https or socks5 one", to.upstream.Scheme)
	}
	if given := to.upstream.Port(); given != "" {
		port = given
	}
	raw, err := h.dial(ctx, "tcp", net.JoinHostPort(to.upstream.Hostname(), port))
	if err != nil {
		return nil, fmt.Errorf("upstream proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := raw
	if to.upstream.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: to.upstream.Hostname()})
	}
	tunnel, err := requestTunnel(conn, to)
	if err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("upstream proxy: %w", err)
	}
	return tunnel, nil
}

func dialSOCKS(to route) (net.Conn, error) {
	dialer, err := netproxy.FromURL(to.upstream, &net.Dialer{Timeout: connectTimeout})
	if err != nil {
		return nil, fmt.Errorf("upstream proxy: %w", err)
	}
	// Not DialContext, whose connection cannot be half closed.
	return dialer.Dial("tcp", to.destination)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func requestTunnel(conn net.Conn, to route) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.destination}, Host: to.destination, Header: http.Header{}}
	if user := to.upstream.User; user != nil {
		request.Header.Set("Proxy-Authorization", basicAuthorization(user))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %q", response.Status)
	}
	return bufferedConn{conn, reader}, nil
}

func basicAuthorization(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}
