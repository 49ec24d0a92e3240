package mcpserver

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// A Service configures a server that many clients share.
type Service struct {
	// MaxClients bounds the connections to a socket, or the sessions of HTTP:
	// 256 if zero.
	MaxClients int

	// Drain is how long requests may still take once the service is told to stop.
	Drain time.Duration

	// Token is the bearer token. HTTP requires one.
	Token string

	// Origins are the web origins, beside those on loopback, that may use HTTP.
	Origins []string

	// RequireSessions is for clients whose state is lost when they leave. It limits
	// HTTP to the protocol versions that have sessions, without which each request
	// is a client of its own, and delays the eviction of idle sessions.
	RequireSessions bool
}

// maxProbeLine bounds the lines read from a rejected client, and by a health check.
const maxProbeLine = 4096

// Serve accepts clients from a unix socket, or Streamable HTTP from any other
// listener. When the context ends it stops listening, lets the requests in
// progress finish for up to [Service.Drain], and returns.
func (s *Server) Serve(ctx context.Context, l net.Listener, service Service) error {
	defer l.Close()
	service.MaxClients = cmp.Or(service.MaxClients, 256)
	if AddressOf(l).IsHTTP() {
		return s.serveHTTP(ctx, l, service)
	}
	return s.serveSocket(ctx, l, service)
}

func (s *Server) serveSocket(ctx context.Context, l net.Listener, service Service) error {
	var clients sync.WaitGroup
	defer clients.Wait()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	slots := make(chan struct{}, service.MaxClients)
	for {
		conn, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil
		case err != nil: // out of descriptors, until a client disconnects
			s.log.Warn("cannot accept a client", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		select {
		case slots <- struct{}{}:
			clients.Go(func() {
				defer conn.Close()
				defer func() { <-slots }()
				if err := s.serveStream(ctx, conn, conn, service.Drain); err != nil {
					s.log.Info("a client's connection failed", "error", err)
				}
			})
		default:
			clients.Go(func() { s.reject(ctx, conn, service.fullMessage()) })
		}
	}
}

func (service Service) fullMessage() string {
	return fmt.Sprintf("tmux-mcp already serves %d clients; try again later, or raise TMUX_MCP_MAX_CLIENTS", service.MaxClients)
}

// reject answers a connection's first requests with the reason, which clients
// show to the user. They show nothing useful for a closed connection.
func (s *Server) reject(ctx context.Context, conn net.Conn, reason string) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s.log.Warn("rejected a client", "reason", reason)
	_ = conn.SetDeadline(time.Now().Add(unauthenticatedTimeout))
	lines := lineReader{bufio.NewReader(conn), maxProbeLine}
	for {
		line, err := lines.next()
		if err != nil {
			return
		}
		m, invalid := parseMessage(line)
		if invalid == nil && m.isRequest() {
			_, _ = conn.Write(append(errorResponse(m.ID, &rpcError{mcp.INTERNAL_ERROR, reason}), '\n'))
		}
	}
}
