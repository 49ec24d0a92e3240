package mcpserver

import (
	"context"
	"fmt"
	"maps"

	"github.com/mark3labs/mcp-go/mcp"
)

// dispatch handles a message from a stream, and returns the response, or nil if
// it needs none. A tool's result is left in req.
func (s *Server) dispatch(ctx context.Context, m *message, req *request) []byte {
	ctx = withRequest(ctx, req)
	handle := s.handleWithLibrary
	if m.isValidToolCall() {
		handle = s.handleToolCall
	}
	response, err := recoverPanic(s, string(m.Method), func() ([]byte, error) { return handle(ctx, m, req) })
	switch {
	case err != nil:
		return errorResponse(m.ID, &rpcError{mcp.INTERNAL_ERROR, err.Error()})
	case req.err != nil:
		return errorResponse(m.ID, req.err)
	}
	return response
}

func (s *Server) handleWithLibrary(ctx context.Context, m *message, req *request) ([]byte, error) {
	response := s.protocol.HandleMessage(s.protocol.WithContext(ctx, nopSession{req.client.id}), m.line)
	if response == nil {
		return nil, nil
	}
	encoded, err := appendJSON(nil, response)
	return withoutNullID(encoded), err
}

// handleToolCall is a fast path around mcp-go, which parses a message several
// more times. Without it BenchmarkCall takes 1.6 times as long.
func (s *Server) handleToolCall(ctx context.Context, m *message, req *request) (response []byte, err error) {
	meta := m.Params.Meta
	modern := meta.Version >= mcp.ProtocolVersion20260728
	req.id, _ = unquote(m.ID)
	req.clientName = meta.Client.Name
	req.logLevel = req.client.wantedLogLevel(modern, meta.LogLevel)
	if isID(meta.ProgressToken) {
		req.progressToken = meta.ProgressToken
	}
	if modern {
		req.elicitation = elicitation{modern: true, capability: meta.Capabilities.Elicitation, replies: m.Params.Replies}
	}
	req.result, req.err = s.callForClient(ctx, m.Params.Name, m.Params.Arguments)
	if asks := req.elicitation.asks; asks != nil {
		req.result = nil
		return inputRequiredResponse(m.ID, asks)
	}
	if req.err != nil {
		return nil, nil
	}
	response = fmt.Appendf(make([]byte, 0, 256), `{"jsonrpc":"2.0","id":%s,"result":{%s`, []byte(m.ID), contentPlaceholder)
	resultMeta := req.result.Meta
	if modern {
		d := &s.dialect
		response = append(response, `,"resultType":"complete"`...)
		resultMeta = Meta{mcp.MetaKeyServerInfo: mcp.Implementation{Name: d.Name, Title: d.Title, Version: d.Version}}
		maps.Copy(resultMeta, req.result.Meta)
	}
	if len(resultMeta) > 0 {
		response, err = appendJSON(append(response, `,"_meta":`...), resultMeta)
	}
	return append(response, "}}"...), err
}
