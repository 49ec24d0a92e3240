package mcpserver

import (
	"context"
	"math"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// An exchange is one request on its way to being answered. The transport puts
// it in the context.
type exchange struct {
	client *client
	id     string

	// notify sends a notification about this request, ahead of its answer.
	notify notifier

	// queued lets the next InOrder call of the stream start.
	queued func()

	progressToken any
	logLevel      mcp.LoggingLevel // the least that the client wants; none if empty

	mu       sync.Mutex
	progress float64

	// What one of mcp-go's hooks leaves for a later one, or for the transport.
	tool, uri string
	listing   []mcp.Resource
	refusal   *rpcError
}

// A notifier sends a notification. It may block until the context ends.
type notifier func(context.Context, mcp.JSONRPCNotification)

type exchangeKey struct{}

func withExchange(ctx context.Context, x *exchange) context.Context {
	return context.WithValue(ctx, exchangeKey{}, x)
}

// exchangeOf returns an empty exchange for a context that is not a request's.
func exchangeOf(ctx context.Context) *exchange {
	if x, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
		return x
	}
	return &exchange{}
}

// WantsProgress reports whether the client asked for the current call's progress.
func WantsProgress(ctx context.Context) bool {
	return exchangeOf(ctx).progressToken != nil
}

// Progress tells a client that asked how far the current call has come. A total
// of 0 is unknown. The protocol wants progress to grow, so one that does not is
// nudged up.
func Progress(ctx context.Context, progress, total float64, message string) {
	x := exchangeOf(ctx)
	if x.progressToken == nil || ctx.Err() != nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.progress = max(progress, math.Nextafter(x.progress, math.Inf(1)))
	params := Meta{"progressToken": x.progressToken, "progress": x.progress}
	if total > 0 {
		params["total"] = total
	}
	if message != "" {
		params["message"] = cleanText(message)
	}
	x.notify(ctx, notification(string(mcp.MethodNotificationProgress), params))
}

// LogWarning sends the client a log notification, if the dialect has Logging
// and the client takes warnings.
func LogWarning(ctx context.Context, message string) {
	x := exchangeOf(ctx)
	if x.client == nil || !x.client.server.dialect.Logging || ctx.Err() != nil {
		return
	}
	if mcp.LoggingLevelWarning.ShouldSendTo(x.logLevel) {
		x.notify(ctx, notification(string(mcp.MethodNotificationMessage), Meta{"level": mcp.LoggingLevelWarning, "data": cleanText(message)}))
	}
}

// Queued says that the current call has taken its place in whatever queue it
// joins, so that the next [Tool.InOrder] call need not wait for it to end.
func Queued(ctx context.Context) {
	if queued := exchangeOf(ctx).queued; queued != nil {
		queued()
	}
}

func notification(method string, params Meta) mcp.JSONRPCNotification {
	return mcp.JSONRPCNotification{
		JSONRPC:      mcp.JSONRPC_VERSION,
		Notification: mcp.Notification{Method: method, Params: mcp.NotificationParams{AdditionalFields: params}},
	}
}

// An rpcError is an error of the protocol, as opposed to a failed tool call.
type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

var _ server.JSONRPCErrorProvider = (*rpcError)(nil)

func (e *rpcError) Error() string { return e.Message }

func (e *rpcError) JSONRPCError() mcp.JSONRPCError {
	return mcp.JSONRPCError{JSONRPC: mcp.JSONRPC_VERSION, Error: mcp.NewJSONRPCErrorDetails(e.Code, cleanText(e.Message), nil)}
}
