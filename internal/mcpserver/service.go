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

// A Service says how a server is shared between clients.
type Service struct {
	// MaxClients bounds the connections to a socket, or the sessions of HTTP:
	// 256 if zero.
	MaxClients int

	// Drain is how long requests may still take once the service is told to stop.
	Drain time.Duration

	// Token is the bearer token without which HTTP is not served.
	Token string

	// Origins are the web origins, beside those on loopback, that may use HTTP.
	Origins []string

	// LastingClients keeps HTTP to the protocol versions that have sessions.
	// Without a session each request is a client of its own.
	LastingClients bool
}

// Serve takes clients from a unix socket, or Streamable HTTP from any other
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
	seats := make(chan struct{}, service.MaxClients)
	for {
		conn, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil
		case err != nil: // out of descriptors, which a leaving client cures
			s.log.Warn("cannot accept a client", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		select {
		case seats <- struct{}{}:
			clients.Go(func() {
				defer conn.Close()
				defer func() { <-seats }()
				if err := s.serveStream(ctx, conn, conn, service.Drain); err != nil {
					s.log.Info("lost a client", "error", err)
				}
			})
		default:
			clients.Go(func() { s.turnAway(ctx, conn, service.full()) })
		}
	}
}

func (service Service) full() string {
	return fmt.Sprintf("tmux-mcp already serves %d clients; try again later, or raise TMUX_MCP_MAX_CLIENTS", service.MaxClients)
}

// turnAway answers a connection's first requests with the reason, since clients
// show that, and a bare hang-up tells them nothing.
func (s *Server) turnAway(ctx context.Context, conn net.Conn, reason string) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s.log.Warn("turned a client away", "reason", reason)
	_ = conn.SetDeadline(time.Now().Add(strangerTime))
	lines := lineReader{bufio.NewReader(conn), edge}
	for {
		line, err := lines.next()
		if err != nil {
			return
		}
		if m, refusal := parseMessage(line); refusal == nil && m.isRequest() {
			_, _ = conn.Write(append(errorReply(m.ID, &rpcError{mcp.INTERNAL_ERROR, reason}), '\n'))
		}
	}
}
