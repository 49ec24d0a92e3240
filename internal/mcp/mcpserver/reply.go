package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// A reply is an encoded JSON-RPC response, with its transport's framing.
//
// The response to a tool call holds only contentPlaceholder, and the result is
// written in its place. mcp-go would copy a result about ten times to encode it.
type reply struct {
	message []byte
	result  *Result
}

const contentPlaceholder = `"content":[]`

// size is a lower bound of the encoded size.
func (r reply) size() int64 {
	size := len(r.message)
	if r.result != nil {
		size += len(r.result.Structured)
		for _, block := range r.result.Content {
			size += len(block.Text) + len(block.Data)
		}
	}
	return int64(size)
}

var bufferedWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

func (r reply) writeTo(dst io.Writer) error {
	w := bufferedWriters.Get().(*bufio.Writer)
	defer bufferedWriters.Put(w)
	w.Reset(dst)
	defer w.Reset(nil)
	before, after, found := bytes.Cut(r.message, []byte(contentPlaceholder))
	if r.result == nil || !found {
		w.Write(r.message)
		return w.Flush()
	}
	w.Write(before)
	r.result.writeMembers(w)
	w.Write(after)
	return w.Flush()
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

// errorResponse encodes an error. If the request's id is unknown it has none:
// unlike plain JSON-RPC, MCP forbids a null id.
func errorResponse(id json.RawMessage, e *rpcError) []byte {
	if !isID(id) {
		id = nil
	}
	response, _ := appendJSON(nil, struct { // it holds only strings and a valid id
		JSONRPC string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id,omitempty"`
		Error   *rpcError       `json:"error"`
	}{mcp.JSONRPC_VERSION, id, e})
	return response
}

// withoutNullID removes the null id from an error that mcp-go encoded.
func withoutNullID(response []byte) []byte {
	const start = `{"jsonrpc":"2.0",`
	if rest, ok := bytes.CutPrefix(response, []byte(start+`"id":null,`)); ok {
		return append([]byte(start), rest...)
	}
	return response
}
