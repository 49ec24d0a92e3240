// Package intercept lets a sandbox use credentials that it never sees. It runs in the keeper.
//
// For the few servers that have a credential it ends the sandbox's TLS, with a certificate
// authority made for that sandbox. It replaces stand-ins in each request's headers, sends the
// request on over a verified connection, and masks the real values in the reply.
package intercept

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// handshakeTimeout bounds a TLS handshake with either side.
const handshakeTimeout = 15 * time.Second

// Options connect a [Service] to the sandbox's network.
type Options struct {
	// Dial connects to HOST:PORT, if the sandbox may.
	Dial func(ctx context.Context, server string) (net.Conn, error)
	// Report records a refusal. It is called from any goroutine.
	Report func(spec.Blocked)
}

// Service serves one sandbox. It is safe for concurrent use.
type Service struct {
	Options
	authority *authority
	listener  *connListener
	settings  atomic.Pointer[settings]
}

// settings are replaced as a whole, and never changed.
type settings struct {
	credentials []secret.Credential
	roots       string
	transport   func() *http.Transport
}

func (s *settings) credentialsFor(server string) []secret.Credential {
	return slices.DeleteFunc(slices.Clone(s.credentials), func(c secret.Credential) bool { return c.Server != server })
}

var discardLog = log.New(io.Discard, "", 0)

// Start returns a service with no credentials, which runs until ctx ends.
func Start(ctx context.Context, options Options) (*Service, error) {
	ca, err := newAuthority()
	if err != nil {
		return nil, err
	}
	s := &Service{Options: options, authority: ca, listener: &connListener{ctx, make(chan net.Conn)}}
	s.settings.Store(&settings{transport: s.lazyTransport("")})
	server := &http.Server{
		Handler: http.HandlerFunc(s.forward),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, serverKey{}, conn.(*tls.Conn).NetConn().(*clientConn).server)
		},
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       10 * time.Minute,
		ErrorLog:          discardLog,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(s.listener) }()
	return s, nil
}

// Certificate returns, as PEM, what the sandbox must trust.
func (s *Service) Certificate() string { return s.authority.pem }

// Credentials returns those that are in force.
func (s *Service) Credentials() []secret.Credential { return s.settings.Load().credentials }

// Update replaces the credentials, and the PEM certificates by which their servers are verified.
// Calls must not overlap.
func (s *Service) Update(credentials []secret.Credential, roots string) {
	old := s.settings.Load()
	now := &settings{credentials, roots, old.transport}
	if roots != old.roots {
		now.transport = s.lazyTransport(roots)
	}
	s.settings.Store(now)
}

// lazyTransport puts off parsing the roots, which takes milliseconds, until a request needs them.
func (s *Service) lazyTransport(roots string) func() *http.Transport {
	return sync.OnceValue(func() *http.Transport {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM([]byte(roots))
		return &http.Transport{
			DialContext:         func(ctx context.Context, _, server string) (net.Conn, error) { return s.Dial(ctx, server) },
			TLSClientConfig:     &tls.Config{RootCAs: pool},
			TLSHandshakeTimeout: handshakeTimeout,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			DisableCompression:  true,
			IdleConnTimeout:     time.Minute,
			MaxIdleConnsPerHost: 64,
		}
	})
}

// Serve answers the sandbox's TLS connection to HOST:PORT, and returns once that is closed.
func (s *Service) Serve(conn net.Conn, server string) {
	client := &clientConn{Conn: conn, server: server}
	closed, done := context.WithCancel(s.listener.lifetime)
	client.onClose = done
	defer client.Close()
	host, _, _ := net.SplitHostPort(server)
	secured := tls.Server(client, &tls.Config{
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.authority.certificateFor(host) },
	})
	handshake, cancel := context.WithTimeout(closed, handshakeTimeout)
	defer cancel()
	if err := secured.HandshakeContext(handshake); err != nil {
		s.reportDistrust(server, err)
		return
	}
	select {
	case s.listener.conns <- secured:
		<-closed.Done()
	case <-closed.Done():
	}
}

// serverKey is the context key of the HOST:PORT that a connection was made to.
type serverKey struct{}

// clientConn is a connection from the sandbox.
type clientConn struct {
	net.Conn
	server  string
	onClose func()
}

func (c *clientConn) Close() error {
	defer c.onClose()
	return c.Conn.Close()
}

// connListener hands an [http.Server] connections that were accepted elsewhere.
type connListener struct {
	lifetime context.Context
	conns    chan net.Conn
}

func (l *connListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.lifetime.Done():
		return nil, net.ErrClosed
	}
}

func (*connListener) Close() error { return nil }

func (*connListener) Addr() net.Addr { return &net.TCPAddr{} }
