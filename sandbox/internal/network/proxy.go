package network

import (
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

// maxRequests, tunnels included, bounds what a sandbox can make its keeper hold
// open. Further requests wait their turn.
const maxRequests = 1024

// proxyUser is the user name for our proxy. Its password is made for each sandbox.
const proxyUser = "sandbox"

// proxy stands between a sandbox and the user's own proxy. It applies the policy,
// and adds the user's password, which so stays outside.
type proxy struct {
	policy *Policy
	// authorization is the header that clients must send: other users can reach a loopback port.
	authorization string
	// upstream returns the user's proxy for a destination, or nil for none.
	upstream func(*url.URL) (*url.URL, error)
	dial     func(ctx context.Context, network, address string) (net.Conn, error)

	// lifetime ends tunnels. A request's own context would end one as soon as
	// its client had finished sending.
	lifetime context.Context
	forward  *httputil.ReverseProxy
	slots    chan struct{}
}

// serve answers clients until ctx ends, then closes the listener and every connection.
func (h *proxy) serve(ctx context.Context, listener net.Listener) {
	transport := h.newTransport()
	defer transport.CloseIdleConnections()
	h.lifetime, h.forward, h.slots = ctx, h.newForwarder(transport), make(chan struct{}, maxRequests)
	server := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(listener)
}

type routeKey struct{}

func routeOf(ctx context.Context) route {
	found, _ := ctx.Value(routeKey{}).(route)
	return found
}

func (h *proxy) newTransport() *http.Transport {
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return routeOf(r.Context()).upstream, nil },
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if to := routeOf(ctx); to.upstream == nil {
				return h.dialFirst(ctx, to.addresses)
			}
			return h.dial(ctx, network, address)
		},
		DisableCompression: true,
		IdleConnTimeout:    time.Minute,
		MaxIdleConns:       64,
	}
}

func (h *proxy) newForwarder(transport *http.Transport) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Host = routeOf(r.In.Context()).destination
			r.Out.URL.RawQuery = r.In.URL.RawQuery // as sent, even if Go cannot parse it
		},
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { h.fail(w, err) },
	}
}

func (h *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(h.authorization)) != 1 {
		w.Header().Set("Proxy-Authenticate", `Basic realm="sandbox"`)
		http.Error(w, "tmux-mcp: use the login in the sandbox's proxy variables", http.StatusProxyAuthRequired)
		return
	}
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
	if err == nil {
		h.policy.noteReached(to.destination)
	}
	switch {
	case err != nil:
		h.fail(w, err)
	case r.Method == http.MethodConnect:
		h.tunnel(w, to)
	default:
		h.forward.ServeHTTP(w, r.WithContext(context.WithValue(ctx, routeKey{}, to)))
	}
}

func (h *proxy) fail(w http.ResponseWriter, err error) {
	denied, ok := errors.AsType[deniedError](err)
	if !ok {
		http.Error(w, "tmux-mcp: "+err.Error(), http.StatusBadGateway)
		return
	}
	h.policy.Report(denied.Blocked)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	// Of a refused CONNECT most clients show only the status line, so that
	// explains too, which net/http cannot be made to do.
	body := "tmux-mcp: " + denied.Error() + "\n"
	fmt.Fprintf(conn, "HTTP/1.1 403 Blocked by the sandbox's network policy (TMUX_MCP_NETWORK)\r\n"+
		"Content-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", len(body), body)
	// Closing on an unread upload would reset the connection and lose the answer.
	closeWrite(conn)
	_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, conn)
}

func (h *proxy) tunnel(w http.ResponseWriter, to route) {
	if diverter := h.policy.diverter.Load(); diverter.has(to.destination) {
		if client, err := acceptTunnel(w); err == nil {
			diverter.serve(client, to.destination)
		}
		return
	}
	remote, err := h.dialRoute(h.lifetime, to)
	if err != nil {
		h.fail(w, err)
		return
	}
	defer remote.Close()
	if client, err := acceptTunnel(w); err == nil {
		relay(h.lifetime, client, remote)
	}
}

// acceptTunnel answers a CONNECT request, and returns the client's connection.
func acceptTunnel(w http.ResponseWriter) (net.Conn, error) {
	conn, early, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return bufferedConn{conn, early.Reader}, nil
}

// relay copies both ways until both have ended or ctx has, and closes the connections.
func relay(ctx context.Context, a, b net.Conn) {
	abort := func() { _, _ = a.Close(), b.Close() }
	defer abort()
	defer context.AfterFunc(ctx, abort)()
	oneWay := func(to, from net.Conn) {
		if err := copyConn(to, from); err != nil {
			abort()
		}
		closeWrite(to)
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		oneWay(b, a)
	}()
	oneWay(a, b)
	<-sent
}

// copyConn unwraps both connections, so that the kernel can splice them.
func copyConn(to, from net.Conn) error {
	if buffered, ok := to.(bufferedConn); ok {
		to = buffered.Conn
	}
	if buffered, ok := from.(bufferedConn); ok {
		if _, err := io.CopyN(to, buffered.reader, int64(buffered.reader.Buffered())); err != nil {
			return err
		}
		from = buffered.Conn
	}
	_, err := io.Copy(to, from)
	return err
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

func (c bufferedConn) Read(p []byte) (int, error) {
	if c.reader.Buffered() == 0 {
		return c.Conn.Read(p)
	}
	return c.reader.Read(p)
}

func (c bufferedConn) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}
