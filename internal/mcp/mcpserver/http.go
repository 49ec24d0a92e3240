package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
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

	// sessionTTL ends a session with no request and no open event stream.
	sessionTTL = 30 * time.Minute
	heartbeat  = time.Minute

	// statefulMinIdle protects a client between two calls when ending its session
	// would lose its work. See [Service.RequireSessions].
	statefulMinIdle = 5 * time.Minute
)

// An httpService wraps mcp-go's Streamable HTTP transport with authorization,
// limits, and a client for each session.
type httpService struct {
	Service
	server    *Server
	transport *server.StreamableHTTPServer

	stopping context.Context // ends when the drain begins
	serving  context.Context // ends when the drain is over

	connections atomic.Int64
	sessions    sessionTable
}

func (s *Server) serveHTTP(ctx context.Context, l net.Listener, service Service) error {
	if service.Token == "" {
		return errors.New("HTTP needs a bearer token; set TMUX_MCP_TOKEN_FILE to a file that holds one")
	}
	serving, cancelRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelRequests()
	h := s.newHTTPService(ctx, serving, service)
	defer h.transport.Shutdown(serving) //nolint:errcheck // it fails only with a server of its own

	mux := http.NewServeMux()
	mux.HandleFunc("GET "+healthPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle(mcpPath, h.authorize(http.HandlerFunc(h.serveMCP)))
	httpServer := &http.Server{
		Handler:           closeUnlessAuthorized(mux),
		ReadHeaderTimeout: unauthenticatedTimeout,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelInfo),
		ConnState:         h.countConnection,
	}
	defer httpServer.Close()
	failed := make(chan error, 1)
	// Connections past the limit get a 503. Those past twice the limit are not accepted.
	go func() { failed <- httpServer.Serve(netutil.LimitListener(l, 2*h.maxConnections())) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	defer time.AfterFunc(service.Drain, cancelRequests).Stop()
	deadline, cancel := context.WithTimeout(context.Background(), service.Drain+cancelGrace)
	defer cancel()
	if err := httpServer.Shutdown(deadline); err != nil {
		s.log.Warn("closed connections that outlasted the drain")
	}
	return nil
}

func (s *Server) newHTTPService(stopping, serving context.Context, service Service) *httpService {
	h := &httpService{Service: service, server: s, stopping: stopping, serving: serving}
	h.sessions = sessionTable{limit: service.MaxClients, byID: map[string]*session{}}
	options := []server.StreamableHTTPOption{
		server.WithSessionIdManager(&h.sessions),
		server.WithSessionIdleTTL(sessionTTL),
		server.WithHeartbeatInterval(heartbeat),
		server.WithMaxRequestBodyBytes(s.options.MaxMessage),
		server.WithStreamableHTTPLogger(s.log),
		server.WithHTTPContextFunc(h.requestContext),
		// The token and the Origin check stop DNS rebinding; a check of Host
		// would also stop a proxy on the same machine.
		server.WithDisableLocalhostProtection(true),
	}
	if service.RequireSessions {
		h.sessions.minIdle = statefulMinIdle
		options = append(options, server.WithStreamableHTTPProtocolVersions(mcp.LegacyProtocolVersions()...))
	}
	h.transport = server.NewStreamableHTTPServer(s.protocol, options...)
	s.protocol.GetHooks().AddOnRegisterSession(h.addSession)
	s.protocol.GetHooks().AddOnUnregisterSession(func(_ context.Context, s server.ClientSession) { h.sessions.remove(s.SessionID()) })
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

func (h *httpService) serveMCP(w http.ResponseWriter, r *http.Request) {
	id := r.Header.Get(server.HeaderKeySessionID)
	if r.Method == http.MethodGet && id == "" {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "an event stream needs a session; POST initialize first", http.StatusMethodNotAllowed)
		return
	}
	if id == "" && !mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion)) {
		if !h.sessions.reserve() {
			http.Error(w, h.fullMessage(), http.StatusServiceUnavailable)
			return
		}
		defer h.sessions.release()
	}
	// Unless it belongs to a session or starts one, a request is a client of its own.
	req, done := &request{}, h.sessions.use(id)
	defer func() {
		req.doneSending()
		done(req.tool != "")
		if req.client != nil && !req.client.hasSession {
			req.client.leave()
		}
	}()
	ctx, cancel := context.WithCancel(withRequest(r.Context(), req))
	defer cancel()
	if r.Method == http.MethodGet || r.Header.Get(mcp.HeaderMethod) == string(mcp.MethodSubscriptionsListen) {
		defer context.AfterFunc(h.stopping, cancel)() // these never end by themselves
	}
	response := &bufferedResponse{ResponseWriter: w, req: req}
	h.transport.ServeHTTP(response, r.WithContext(ctx))
	if started := w.Header().Get(server.HeaderKeySessionID); started != "" {
		h.evictIdleSession(started)
	}
	if err := response.send(&h.server.backlog); err != nil {
		h.server.log.Warn("cannot send a response", "error", err)
		panic(http.ErrAbortHandler)
	}
}

// requestContext gives a request its client, once mcp-go has accepted it.
func (h *httpService) requestContext(ctx context.Context, _ *http.Request) context.Context {
	protocol, req, session := h.server.protocol, requestOf(ctx), server.ClientSessionFromContext(ctx)
	req.client = h.sessions.client(session.SessionID())
	if req.client == nil {
		req.client = h.server.join(h.serving, func(ctx context.Context, n mcp.JSONRPCNotification) {
			select {
			case session.NotificationChannel() <- n:
			case <-ctx.Done():
			}
		})
	}
	ctx = withValues{ctx, req.client.ctx}
	if session.SessionID() == "" {
		req.notify, req.sessionless = req.client.notify, true
		// With no session id, one client could cancel another's request of the same id.
		return protocol.WithContext(ctx, nopSession{req.client.id})
	}
	req.notify = func(ctx context.Context, n mcp.JSONRPCNotification) {
		_ = protocol.SendNotificationToClient(ctx, n.Method, n.Params.AdditionalFields) // progress may be dropped
	}
	return ctx
}

// addSession gives a new session the client of its initialize request.
func (h *httpService) addSession(ctx context.Context, session server.ClientSession) {
	if c := requestOf(ctx).client; c != nil {
		c.hasSession = true
		h.sessions.add(session.SessionID(), c)
	}
}

// evictIdleSession makes room for the session that has just started. The evicted
// client's next request gets a 404, which tells it to initialize again.
func (h *httpService) evictIdleSession(started string) {
	id, evicted := h.sessions.evict(started)
	if evicted == nil {
		return
	}
	h.server.log.Info("ended an idle session to admit a new client", "idle", time.Since(evicted.idleSince))
	// mcp-go has no other way to free one session's state.
	deletion := &http.Request{Method: http.MethodDelete, URL: &url.URL{Path: mcpPath}, Header: http.Header{}}
	deletion.Header.Set(server.HeaderKeySessionID, id)
	h.transport.ServeHTTP(discardResponse{}, deletion)
	evicted.client.leave()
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
