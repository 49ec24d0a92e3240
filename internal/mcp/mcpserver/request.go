package mcpserver

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
)

// A request is the state of one JSON-RPC request until it is answered. The
// transport puts it in the context.
type request struct {
	client *client
	id     string

	// notify sends a notification about this request, ahead of its response.
	notify notifier

	// queued lets the next InOrder call of the stream start.
	queued func()

	clientName string // since protocol 2026-07-28; before, see client.name
	// sessionless marks an HTTP request that is a client of its own.
	sessionless   bool
	progressToken any
	logLevel      mcp.LoggingLevel // the lowest that the client wants; none if empty

	elicitation elicitation

	mu       sync.Mutex
	progress float64

	// unreadLarge is held by the stream's one large reply until it is written. It
	// is nil over HTTP, where a client may read its responses in any order.
	unreadLarge                semaphore
	holdsUnread, holdsBuilding bool

	// handled is set once the tool or resource handler has returned.
	handled atomic.Bool

	// Values passed from an mcp-go hook to a later hook, or to the transport.
	tool, uri string
	listing   []mcp.Resource
	result    *Result
	err       *rpcError
}

// A notifier sends a notification. It may block until the context ends.
type notifier func(context.Context, mcp.JSONRPCNotification)

type requestKey struct{}

func withRequest(ctx context.Context, req *request) context.Context {
	return context.WithValue(ctx, requestKey{}, req)
}

// requestOf returns the context's request, or an empty one if it has none.
func requestOf(ctx context.Context) *request {
	if req, ok := ctx.Value(requestKey{}).(*request); ok {
		return req
	}
	return &request{}
}

// WantsProgress reports whether the client asked for the current call's progress.
func WantsProgress(ctx context.Context) bool {
	return requestOf(ctx).progressToken != nil
}

// Progress sends a progress notification, if the client asked for them. A total
// of 0 is unknown. The protocol requires progress to increase, so a value that
// does not is raised just above the previous one.
func Progress(ctx context.Context, progress, total float64, message string) {
	req := requestOf(ctx)
	if req.progressToken == nil || ctx.Err() != nil {
		return
	}
	req.mu.Lock()
	defer req.mu.Unlock()
	req.progress = max(progress, math.Nextafter(req.progress, math.Inf(1)))
	params := Meta{"progressToken": req.progressToken, "progress": req.progress}
	if total > 0 {
		params["total"] = total
	}
	if message != "" {
		params["message"] = cleanText(message)
	}
	req.notify(ctx, notification(string(mcp.MethodNotificationProgress), params))
}

// LogWarning sends the client a log notification, if the dialect has Logging
// and the client's log level includes warnings.
func LogWarning(ctx context.Context, message string) {
	req := requestOf(ctx)
	if req.client == nil || !req.client.server.dialect.Logging || ctx.Err() != nil {
		return
	}
	if mcp.LoggingLevelWarning.ShouldSendTo(req.logLevel) {
		req.notify(ctx, notification(string(mcp.MethodNotificationMessage), Meta{"level": mcp.LoggingLevelWarning, "data": cleanText(message)}))
	}
}

// Queued reports that the current call has joined its queue, so that the next
// [Tool.InOrder] call need not wait for it to return.
func Queued(ctx context.Context) {
	if queued := requestOf(ctx).queued; queued != nil {
		queued()
	}
}

func notification(method string, params Meta) mcp.JSONRPCNotification {
	return mcp.JSONRPCNotification{
		JSONRPC:      mcp.JSONRPC_VERSION,
		Notification: mcp.Notification{Method: method, Params: mcp.NotificationParams{AdditionalFields: params}},
	}
}
