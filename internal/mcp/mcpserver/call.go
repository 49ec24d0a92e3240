package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// An allowedTool is a tool that the policy allows, with its arguments parsed on first use.
type allowedTool struct {
	*Tool
	arguments func() (*argument, error)
}

func (s *Server) newAllowedTool(t *Tool) allowedTool {
	return allowedTool{t, sync.OnceValues(func() (*argument, error) {
		if _, err := s.dialect.outputSchema(t.Handler.out); err != nil {
			return nil, err
		}
		return newArguments(t.Handler.in, t.Defaults)
	})}
}

// call runs a tool. It returns a result for the client even with an error.
func (s *Server) call(ctx context.Context, name string, arguments json.RawMessage) (Result, error) {
	start := time.Now()
	var warnings warningList
	value, err := s.invoke(context.WithValue(ctx, warningsKey{}, &warnings), name, arguments)
	if notices := s.dialect.Notices; notices != nil && ctx.Err() == nil {
		warnings.add(notices(ctx)...)
	}
	var result Result
	if err == nil {
		result, err = recoverPanic(s, name, func() (Result, error) { return s.dialect.Envelope.success(value, warnings.all()) })
	}
	if err != nil {
		result = s.dialect.Envelope.failure(name, err, warnings.all())
	}
	if observe := s.dialect.Observe; observe != nil {
		observe(ctx, Call{Tool: name, Arguments: arguments, RequestID: requestOf(ctx).id, Err: err, Duration: time.Since(start)})
	}
	return result, err
}

func (s *Server) invoke(ctx context.Context, name string, raw json.RawMessage) (any, error) {
	t, ok := s.tools[name]
	if !ok {
		return nil, &UnknownToolError{name}
	}
	return recoverPanic(s, name, func() (any, error) {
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
		return t.Handler.call(policy.WithTool(ctx, t.policyTool()), in)
	})
}

// recoverPanic runs a dialect's code, and turns its panic into [ErrPanic].
func recoverPanic[T any](s *Server, what string, fn func() (T, error)) (value T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("panic", "in", what, "cause", cause, "stack", string(debug.Stack()))
			err = ErrPanic
		}
	}()
	return fn()
}

// callForClient is call, except that an unknown tool is a JSON-RPC error unless
// the dialect says otherwise.
func (s *Server) callForClient(ctx context.Context, name string, arguments json.RawMessage) (*Result, *rpcError) {
	result, err := s.call(ctx, name, arguments)
	_, known := s.tools[name]
	if !known && !s.dialect.Envelope.UnknownToolIsResult {
		return nil, &rpcError{mcp.INVALID_PARAMS, err.Error()}
	}
	isImage := func(block Content) bool { return block.Type == mcp.ContentTypeImage }
	if slices.ContainsFunc(result.Content, isImage) && requestOf(ctx).isFromCodex() {
		result.Structured = nil
	}
	return &result, nil
}

// isFromCodex reports whether the client is Codex, which shows its model no image
// if the result has structured content. Other clients need that content, since
// they check it against the output schema.
func (req *request) isFromCodex() bool {
	const codex = "codex-mcp-client"
	return req.clientName == codex || req.client.name.Load() == codex
}

// CallTool calls another tool from a tool's handler, just as a client would. If
// the call failed it returns the error beside the result that reports it.
func CallTool(ctx context.Context, name string, arguments json.RawMessage) (Result, error) {
	req := requestOf(ctx)
	if req.client == nil {
		return Result{}, errors.New("CallTool needs the context of a tool call")
	}
	defer req.doneBuilding() // the caller may go on to wait
	return req.client.server.call(ctx, name, arguments)
}

// LookupTool returns, to a tool's handler, a tool that the policy allows.
func LookupTool(ctx context.Context, name string) (Tool, bool) {
	if c := requestOf(ctx).client; c != nil {
		if t, ok := c.server.tools[name]; ok {
			return *t.Tool, true
		}
	}
	return Tool{}, false
}

// Warn adds a line to the warnings of the current call's result.
func Warn(ctx context.Context, warning string) {
	if list, ok := ctx.Value(warningsKey{}).(*warningList); ok {
		list.add(warning)
	}
}

type warningsKey struct{}

type warningList struct {
	mu    sync.Mutex
	lines []string
}

func (l *warningList) add(lines ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, lines...)
}

func (l *warningList) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}
