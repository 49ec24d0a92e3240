package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"golang.org/x/net/netutil"
)

const (
	mcpPath    = "/mcp"
	healthPath = "/healthz"

	// connectionsPerClient allows for a client's event stream and parallel calls.
	connectionsPerClient = 8

	// A session that has neither sent a request nor held its event stream open
	// for sessionTTL is taken to have left.
	sessionTTL = 30 * time.Minute
	heartbeat  = time.Minute
)

// An httpService guards mcp-go's Streamable HTTP transport, and gives each of
// its sessions a client.
type httpService struct {
	Service
	server    *Server
	transport *server.StreamableHTTPServer

	stopping context.Context // ends when the drain begins
	serving  context.Context // ends when the drain is over

	connections atomic.Int64

	mu       sync.Mutex
	sessions map[string]*client
	opening  int // requests that may become sessions
}

func (s *Server) serveHTTP(ctx context.Context, l net.Listener, service Service) error {
	if service.Token == "" {
		return errors.New("HTTP needs a bearer token; set TMUX_MCP_TOKEN_FILE to a file that holds one")
	}
	serving, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	h := s.newHTTPService(ctx, serving, service)
	defer h.transport.Shutdown(serving) //nolint:errcheck // it fails only with a server of its own

	mux := http.NewServeMux()
	mux.HandleFunc("GET "+healthPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle(mcpPath, h.guard(http.HandlerFunc(h.serveMCP)))
	front := &http.Server{
		Handler:           closingToStrangers(mux),
		ReadHeaderTimeout: strangerTime,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelInfo),
		ConnState:         h.countConnection,
	}
	defer front.Close()
	failed := make(chan error, 1)
	// Connections past the limit are told so. Those past twice the limit wait.
	go func() { failed <- front.Serve(netutil.LimitListener(l, 2*h.maxConnections())) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	defer time.AfterFunc(service.Drain, abandon).Stop()
	patience, giveUp := context.WithTimeout(context.Background(), service.Drain+unwind)
	defer giveUp()
	if err := front.Shutdown(patience); err != nil {
		s.log.Warn("closed connections that outlasted the drain")
	}
	return nil
}

func (s *Server) newHTTPService(stopping, serving context.Context, service Service) *httpService {
	h := &httpService{Service: service, server: s, stopping: stopping, serving: serving, sessions: map[string]*client{}}
	options := []server.StreamableHTTPOption{
		server.WithStateful(true),
		server.WithSessionIdleTTL(sessionTTL),
		server.WithHeartbeatInterval(heartbeat),
		server.WithMaxRequestBodyBytes(s.options.MaxMessage),
		server.WithStreamableHTTPLogger(s.log),
		server.WithHTTPContextFunc(h.requestContext),
		// The token and the Origin check stop DNS rebinding; a check of Host
		// would also stop a proxy on the same machine.
		server.WithDisableLocalhostProtection(true),
	}
	if service.LastingClients {
		options = append(options, server.WithStreamableHTTPProtocolVersions(mcp.LegacyProtocolVersions()...))
	}
	h.transport = server.NewStreamableHTTPServer(s.protocol, options...)
	s.protocol.GetHooks().AddOnRegisterSession(h.keep)
	s.protocol.GetHooks().AddOnUnregisterSession(h.forget)
	return h
}

func (h *httpService) maxConnections() int { return h.MaxClients * connectionsPerClient }

func (h *httpService) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		h.connections.Add(1)
	case http.StateClosed, http.StateHijacked:
		h.connections.Add(-1)
	}
}

// A visit is one HTTP request. Unless it belongs to a session, or starts one,
// its client leaves when it ends.
type visit struct{ passing *client }

type visitKey struct{}

func (h *httpService) serveMCP(w http.ResponseWriter, r *http.Request) {
	hasSession := r.Header.Get(server.HeaderKeySessionID) != ""
	if r.Method == http.MethodGet && !hasSession {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "an event stream needs a session; POST initialize first", http.StatusMethodNotAllowed)
		return
	}
	if !hasSession && !mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion)) {
		if !h.reserveSession() {
			http.Error(w, h.full(), http.StatusServiceUnavailable)
			return
		}
		defer h.releaseSession()
	}
	v := &visit{}
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), visitKey{}, v))
	defer cancel()
	if r.Method == http.MethodGet || r.Header.Get(mcp.HeaderMethod) == string(mcp.MethodSubscriptionsListen) {
		defer context.AfterFunc(h.stopping, cancel)() // these never end by themselves
	}
	defer func() {
		if v.passing != nil {
			v.passing.leave()
		}
	}()
	h.transport.ServeHTTP(w, r.WithContext(ctx))
}

func (h *httpService) reserveSession() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.sessions)+h.opening >= h.MaxClients {
		return false
	}
	h.opening++
	return true
}

func (h *httpService) releaseSession() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.opening--
}

// requestContext gives a request its client and its exchange.
func (h *httpService) requestContext(ctx context.Context, _ *http.Request) context.Context {
	protocol := h.server.protocol
	session := server.ClientSessionFromContext(ctx)
	h.mu.Lock()
	c := h.sessions[session.SessionID()]
	h.mu.Unlock()
	if c == nil {
		c = h.server.join(h.serving, func(ctx context.Context, n mcp.JSONRPCNotification) {
			select {
			case session.NotificationChannel() <- n:
			case <-ctx.Done():
			}
		})
		ctx.Value(visitKey{}).(*visit).passing = c
	}
	x := &exchange{client: c}
	request := withExchange(withValues{ctx, c.ctx}, x)
	x.notify = func(ctx context.Context, n mcp.JSONRPCNotification) {
		_ = protocol.SendNotificationToClient(ctx, n.Method, n.Params.AdditionalFields) // progress may be dropped
	}
	if session.SessionID() == "" {
		x.notify = c.notify
		// With no session id, one client could cancel another's request of the same id.
		return protocol.WithContext(request, quietSession{c.id})
	}
	return request
}

// keep makes the client of an initialize request that of the new session.
func (h *httpService) keep(ctx context.Context, session server.ClientSession) {
	v, ok := ctx.Value(visitKey{}).(*visit)
	if !ok || v.passing == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions[session.SessionID()], v.passing = v.passing, nil
}

func (h *httpService) forget(_ context.Context, session server.ClientSession) {
	h.mu.Lock()
	c := h.sessions[session.SessionID()]
	delete(h.sessions, session.SessionID())
	h.mu.Unlock()
	if c != nil {
		c.leave()
	}
}

// withValues is a context that also has the values of another.
type withValues struct {
	context.Context
	more context.Context
}

func (c withValues) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.more.Value(key)
}
