package proxy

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
	"strconv"
	"time"
)

const (
	connectTimeout = 30 * time.Second
	// headStart is how long one address has before the next is tried beside it.
	headStart = 250 * time.Millisecond
)

// Denial is a connection that the proxy refused.
type Denial struct {
	// Destination is HOST:PORT. It is printable ASCII, whatever the client sent.
	Destination string
	// Reason says why, and what would allow it.
	Reason string
}

// String explains the denial in one line.
func (d Denial) String() string {
	return fmt.Sprintf("the sandbox's network policy blocked %s: %s", d.Destination, d.Reason)
}

// A route is a destination that has passed the checks.
type route struct {
	destination string           // canonical HOST:PORT
	addresses   []netip.AddrPort // the only ones that may be dialled
	upstream    *url.URL         // if set, it is given the name instead
}

type deniedError struct{ Denial }

func (e deniedError) Error() string { return e.String() }

// check decides on a destination. An unlisted name is never looked up, since a
// DNS query would carry data out by itself.
func (s *Server) check(ctx context.Context, scheme, host string, port uint16) (route, error) {
	address, err := netip.ParseAddr(host)
	literal := err == nil
	if literal {
		address = plain(address)
		host = address.String()
	} else if host, err = canonicalName(host); err != nil {
		return route{}, deniedError{Denial{"a malformed host name", "it is neither a domain nor an address"}}
	}
	found := route{destination: net.JoinHostPort(host, strconv.Itoa(int(port)))}
	if literal && !s.Allow.hasAddress(address, port) || !literal && !s.Allow.hasName(host, port) {
		return route{}, deniedError{Denial{found.destination, "it is not in TMUX_MCP_NETWORK, which only the operator can change"}}
	}
	if found.upstream, err = s.Upstream(&url.URL{Scheme: scheme, Host: found.destination}); err != nil {
		// The cause would quote the proxy's address, password included.
		return route{}, errors.New("HTTP_PROXY or HTTPS_PROXY outside the sandbox is not a valid URL")
	}
	if literal {
		found.addresses = []netip.AddrPort{netip.AddrPortFrom(address, port)}
		return found, nil
	}
	addresses, err := s.Resolve(ctx, host)
	if err != nil {
		if found.upstream != nil {
			return found, nil // behind a proxy there is often no outside DNS
		}
		return route{}, err
	}
	var reason string
	for _, address := range addresses {
		address = plain(address)
		if kind := internalKind(address); kind != "" && !s.Allow.hasAddress(address, port) {
			reason = fmt.Sprintf("it resolves to %s, %s, which TMUX_MCP_NETWORK must list too", address, kind)
			continue
		}
		found.addresses = append(found.addresses, netip.AddrPortFrom(address, port))
	}
	// An upstream proxy picks among the addresses itself, so there all must pass.
	if reason != "" && (len(found.addresses) == 0 || found.upstream != nil) {
		return route{}, deniedError{Denial{found.destination, reason}}
	}
	return found, nil
}

// dialFirst returns the first connection that any of the addresses gives. The
// attempts overlap, or a broken IPv6 route would stall every request.
func (s *Server) dialFirst(ctx context.Context, addresses []netip.AddrPort) (net.Conn, error) {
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
				conn, err := s.Dial(ctx, "tcp", address.String())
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
func (s *Server) dialUpstream(ctx context.Context, to route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	port, known := defaultPorts[to.upstream.Scheme]
	if !known {
		return nil, fmt.Errorf("an upstream proxy of kind %q is not supported: use an http or https one", to.upstream.Scheme)
	}
	if given := to.upstream.Port(); given != "" {
		port = given
	}
	raw, err := s.Dial(ctx, "tcp", net.JoinHostPort(to.upstream.Hostname(), port))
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

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func requestTunnel(conn net.Conn, to route) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.destination}, Host: to.destination, Header: http.Header{}}
	if user := to.upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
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
