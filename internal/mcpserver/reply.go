package mcpserver

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/mark3labs/mcp-go/mcp"
)

// call answers a tool call without mcp-go, which would parse it again and
// scan its encoded result several times.
func (st *stream) call(ctx context.Context, m *message, x *exchange) []byte {
	meta := m.Params.Meta
	modern := meta.Version >= mcp.ProtocolVersion20260728
	x.id, _ = unquote(m.ID)
	x.logLevel = st.wantedLogLevel(modern, meta.LogLevel)
	if isID(meta.ProgressToken) {
		x.progressToken = meta.ProgressToken
	}
	result, refusal := st.server.answerCall(ctx, m.Params.Name, m.Params.Arguments)
	if refusal != nil {
		return errorReply(m.ID, refusal)
	}
	b := make([]byte, 0, 512+len(result.Structured)*9/4)
	b = append(append(append(b, `{"jsonrpc":"2.0","id":`...), m.ID...), `,"result":{`...)
	if modern {
		d := &st.server.dialect
		b = append(b, `"resultType":"complete",`...)
		withInfo := Meta{mcp.MetaKeyServerInfo: mcp.Implementation{Name: d.Name, Title: d.Title, Version: d.Version}}
		maps.Copy(withInfo, result.Meta)
		result.Meta = withInfo
	}
	b, err := result.appendMembers(b)
	if err != nil {
		return errorReply(m.ID, &rpcError{mcp.INTERNAL_ERROR, err.Error()})
	}
	return append(b, "}}"...)
}

// delegate has mcp-go answer a message, and returns nil if it needs no answer.
func (st *stream) delegate(ctx context.Context, m *message, x *exchange) []byte {
	protocol := st.server.protocol
	ctx = protocol.WithContext(withExchange(ctx, x), quietSession{st.id})
	reply, err := guard(st.server, string(m.Method), func() ([]byte, error) {
		if response := protocol.HandleMessage(ctx, m.line); response != nil {
			return appendJSON(nil, response)
		}
		return nil, nil
	})
	switch {
	case err != nil:
		return errorReply(m.ID, &rpcError{mcp.INTERNAL_ERROR, err.Error()})
	case x.refusal != nil: // mcp-go gives every refusal by a hook the same code
		return errorReply(m.ID, x.refusal)
	}
	return reply
}

func errorReply(id json.RawMessage, e *rpcError) []byte {
	if !isID(id) {
		id = nil
	}
	reply, _ := appendJSON(nil, struct { // it holds only strings and a valid id
		JSONRPC string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   *rpcError       `json:"error"`
	}{mcp.JSONRPC_VERSION, id, e})
	return reply
}
