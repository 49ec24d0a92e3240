// Package proxy is a sandbox's only way out: an HTTP and CONNECT proxy that
// reaches listed destinations alone.
//
// A name is resolved once, and the address that was checked is the one that is
// dialled, so DNS cannot answer differently in between. Through an upstream
// proxy that no longer holds: it gets the name and resolves it again.
//
// The proxy does not look inside a tunnel. Whatever a listed host will store or
// relay for a client, such as a gist or another site on the same CDN, is in reach.
package proxy

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// maxRequests, tunnels included, bounds what a sandbox can make its keeper hold
// open. Further requests wait their turn.
const maxRequests = 1024

// Server is the proxy of one sandbox. Every field but Allow is optional.
type Server struct {
	Allow AllowList
	// OnDeny is told of each refusal before the client is, from any goroutine.
	OnDeny func(Denial)
	// Resolve looks up a listed name. The default is the system's resolver.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// Dial connects to a checked address, or to the upstream proxy.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Upstream returns the proxy for a destination, or nil for none. The
	// default reads HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
	Upstream func(*url.URL) (*url.URL, error)
}

// Serve answers clients until ctx ends, then closes the listener and every
// connection and returns nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	handler := newHandler(ctx, s.withDefaults())
	defer handler.transport.CloseIdleConnections()
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *Server) withDefaults() *Server {
	filled := *s
	if filled.OnDeny == nil {
		filled.OnDeny = func(Denial) {}
	}
	if filled.Resolve == nil {
		filled.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if filled.Dial == nil {
		filled.Dial = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	if filled.Upstream == nil {
		filled.Upstream = httpproxy.FromEnvironment().ProxyFunc()
	}
	return &filled
}

type handler struct {
	*Server
	// lifetime ends tunnels. A request's own context would end one as soon as
	// its client had finished sending.
	lifetime  context.Context
	transport *http.Transport
	forward   *httputil.ReverseProxy
	slots     chan struct{}
}

type routeKey struct{}

func routeOf(ctx context.Context) route {
	found, _ := ctx.Value(routeKey{}).(route)
	return found
}

func newHandler(lifetime context.Context, s *Server) *handler {
	h := &handler{Server: s, lifetime: lifetime, slots: make(chan struct{}, maxRequests)}
	h.transport = &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return routeOf(r.Context()).upstream, nil },
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if to := routeOf(ctx); to.upstream == nil {
				return s.dialFirst(ctx, to.addresses)
			}
			return s.Dial(ctx, network, address)
		},
		DisableCompression: true,
		IdleConnTimeout:    time.Minute,
		MaxIdleConns:       64,
	}
	h.forward = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Host = routeOf(r.In.Context()).destination
			r.Out.URL.RawQuery = r.In.URL.RawQuery // as sent, even if Go cannot parse it
		},
		Transport:     h.transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { h.fail(w, err) },
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, scheme := r.Context(), r.URL.Scheme
	if r.Method == http.MethodConnect {
		ctx, scheme = h.lifetime, "https"
	}
	port, err := parsePort(cmp.Or(r.URL.Port(), defaultPorts[scheme]))
	if err != nil || r.URL.Hostname() == "" || defaultPorts[scheme] == "" {
		http.Error(w, "tmux-mcp: this is a proxy: send CONNECT HOST:PORT, or a request for a whole http URL", http.StatusBadRequest)
		return
	}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-ctx.Done():
		return
	}
	to, err := h.check(ctx, scheme, r.URL.Hostname(), port)
	switch {
	case err != nil:
		h.fail(w, err)
	case r.Method == http.MethodConnect:
		h.tunnel(w, to)
	default:
		h.forward.ServeHTTP(w, r.WithContext(context.WithValue(ctx, routeKey{}, to)))
	}
}

func (h *handler) fail(w http.ResponseWriter, err error) {
	denied, ok := errors.AsType[deniedError](err)
	if !ok {
		http.Error(w, "tmux-mcp: "+err.Error(), http.StatusBadGateway)
		return
	}
	h.OnDeny(denied.Denial)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	// Of a refused CONNECT most clients show only the status line, so that
	// explains too, which net/http cannot be made to do.
	body := "tmux-mcp: " + denied.String() + "\n"
	fmt.Fprintf(conn, "HTTP/1.1 403 Blocked by the sandbox's network policy (TMUX_MCP_NETWORK)\r\n"+
		"Content-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", len(body), body)
	// Closing on an unread upload would reset the connection and lose the answer.
	closeWrite(conn)
	_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, conn)
}

func (h *handler) tunnel(w http.ResponseWriter, to route) {
	var remote net.Conn
	var err error
	if to.upstream != nil {
		remote, err = h.dialUpstream(h.lifetime, to)
	} else {
		remote, err = h.dialFirst(h.lifetime, to.addresses)
	}
	if err != nil {
		h.fail(w, err)
		return
	}
	defer remote.Close()
	conn, early, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	abort := func() { _, _ = conn.Close(), remote.Close() }
	defer context.AfterFunc(h.lifetime, abort)()
	relay := func(to net.Conn, from io.Reader) {
		if _, err := io.Copy(to, from); err != nil {
			abort()
		}
		closeWrite(to)
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		relay(remote, io.MultiReader(io.LimitReader(early, int64(early.Reader.Buffered())), conn))
	}()
	relay(conn, remote)
	<-sent
}

// closeWrite tells the peer that nothing more will come.
func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
		return
	}
	_ = conn.Close()
}

// bufferedConn is a connection some of whose bytes have been read ahead.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c bufferedConn) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}
