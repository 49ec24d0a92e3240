package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// An offeredTool is a tool that the policy allows.
type offeredTool struct {
	*Tool
	arguments func() (*argument, error)
}

func (s *Server) offer(t *Tool) offeredTool {
	return offeredTool{t, sync.OnceValues(func() (*argument, error) {
		if _, err := s.dialect.outputSchema(t.Handler.out); err != nil {
			return nil, err
		}
		return newArguments(t.Handler.in, t.Defaults)
	})}
}

// call runs a tool. The result is what the client gets, for an error too.
func (s *Server) call(ctx context.Context, name string, arguments json.RawMessage) (Result, error) {
	start := time.Now()
	var warnings warningList
	value, err := s.invoke(context.WithValue(ctx, warningsKey{}, &warnings), name, arguments)
	var result Result
	if err == nil {
		result, err = guard(s, name, func() (Result, error) { return s.dialect.Envelope.success(value, warnings.all()) })
	}
	if err != nil {
		result = s.dialect.Envelope.failure(name, err, warnings.all())
	}
	if observe := s.dialect.Observe; observe != nil {
		observe(ctx, Call{Tool: name, Arguments: arguments, RequestID: exchangeOf(ctx).id, Err: err, Duration: time.Since(start)})
	}
	return result, err
}

func (s *Server) invoke(ctx context.Context, name string, raw json.RawMessage) (any, error) {
	t, ok := s.tools[name]
	if !ok {
		return nil, &UnknownToolError{name}
	}
	return guard(s, name, func() (any, error) {
		args, err := t.arguments()
		if err != nil {
			return nil, fmt.Errorf("tool %s is badly declared: %w", name, err)
		}
		in, warning, err := decodeArguments(args, t.Handler.in, raw, s.dialect.Arguments)
		if warning != "" {
			Warn(ctx, warning)
		}
		if err != nil {
			return nil, err
		}
		return t.Handler.call(policy.WithTool(ctx, t.facts()), in)
	})
}

// guard runs a dialect's code, and turns its panic into [ErrPanic].
func guard[T any](s *Server, what string, fn func() (T, error)) (value T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("panic", "in", what, "cause", cause, "stack", string(debug.Stack()))
			err = ErrPanic
		}
	}()
	return fn()
}

// answerCall runs a tool for a client, to which an unknown one may be an error
// of the protocol.
func (s *Server) answerCall(ctx context.Context, name string, arguments json.RawMessage) (Result, *rpcError) {
	result, err := s.call(ctx, name, arguments)
	if _, known := s.tools[name]; !known && !s.dialect.Envelope.UnknownToolIsResult {
		return Result{}, &rpcError{mcp.INVALID_PARAMS, err.Error()}
	}
	return result, nil
}

// CallTool calls another tool from a tool's handler, just as a client would. If
// the call failed it returns the error beside the result that words it.
func CallTool(ctx context.Context, name string, arguments json.RawMessage) (Result, error) {
	x := exchangeOf(ctx)
	if x.client == nil {
		return Result{}, errors.New("CallTool needs the context of a tool call")
	}
	return x.client.server.call(ctx, name, arguments)
}

// LookupTool returns, to a tool's handler, a tool that is on offer.
func LookupTool(ctx context.Context, name string) (Tool, bool) {
	if c := exchangeOf(ctx).client; c != nil {
		if t, ok := c.server.tools[name]; ok {
			return *t.Tool, true
		}
	}
	return Tool{}, false
}

// Warn adds a line to the warnings of the current call's result.
func Warn(ctx context.Context, warning string) {
	if list, ok := ctx.Value(warningsKey{}).(*warningList); ok {
		list.mu.Lock()
		defer list.mu.Unlock()
		list.lines = append(list.lines, warning)
	}
}

type warningsKey struct{}

type warningList struct {
	mu    sync.Mutex
	lines []string
}

func (l *warningList) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

// wire returns the result in mcp-go's form.
func (r Result) wire() *mcp.CallToolResult {
	result := &mcp.CallToolResult{RawStructuredContent: r.Structured, IsError: r.IsError}
	for _, block := range r.Content {
		if block.Type == mcp.ContentTypeText {
			result.Content = append(result.Content, mcp.NewTextContent(block.Text))
		} else {
			result.Content = append(result.Content, mcp.NewImageContent(block.Data, block.MIME))
		}
	}
	if len(r.Meta) > 0 {
		result.Meta = &mcp.Meta{AdditionalFields: maps.Clone(r.Meta)} // mcp-go adds to it
	}
	return result
}
