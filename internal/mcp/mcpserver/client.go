package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
)

// A ClientID identifies one client while it is connected: a stream, or an HTTP
// session. It is random, made of lower-case letters and digits, and no secret.
type ClientID string

// ClientOf returns the client that a request came from.
func ClientOf(ctx context.Context) ClientID {
	if c := requestOf(ctx).client; c != nil {
		return c.id
	}
	return ""
}

// ClientName returns what a request's client calls itself, and enough of its id to tell
// two such clients apart, as in "codex#k3f7". It is empty outside a request.
func ClientName(ctx context.Context) string {
	req := requestOf(ctx)
	if req.client == nil {
		return ""
	}
	atStart, _ := req.client.name.Load().(string)
	return fmt.Sprintf("%.40s#%.4s", cmp.Or(req.clientName, atStart, "client"), req.client.id)
}

// A client is the state shared by one client's requests.
type client struct {
	server *Server
	id     ClientID

	// ctx has the values that Options.Join gave, and ends when the client leaves.
	ctx   context.Context
	leave func()

	// notify sends a notification that belongs to no request.
	notify notifier

	// stream is nil over HTTP.
	stream *stream
	// elicitation is the capability from initialize.
	elicitation atomic.Pointer[mcp.ElicitationCapability]

	// hasSession keeps an HTTP client alive after its first request.
	hasSession bool

	name      atomic.Value // string, from initialize
	logLevel  atomic.Value // mcp.LoggingLevel
	listWatch sync.Once

	mu            sync.Mutex
	subscriptions map[string]context.CancelFunc
}

func (s *Server) join(ctx context.Context, notify notifier) *client {
	c := &client{server: s, id: ClientID(strings.ToLower(rand.Text()[:16])), notify: notify}
	c.logLevel.Store(mcp.LoggingLevelDebug)
	left := func() {}
	if s.options.Join != nil {
		ctx, left = s.options.Join(ctx, c.id)
	}
	ctx, cancel := context.WithCancel(ctx)
	c.ctx = withRequest(ctx, &request{client: c})
	c.leave = sync.OnceFunc(func() {
		cancel()
		left()
	})
	return c
}

// wantedLogLevel returns the lowest level of log notification to send for a
// request. Since protocol 2026-07-28 each request carries its own.
func (c *client) wantedLogLevel(modern bool, ofRequest mcp.LoggingLevel) mcp.LoggingLevel {
	if modern {
		return ofRequest
	}
	return c.logLevel.Load().(mcp.LoggingLevel)
}
