package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/mark3labs/mcp-go/mcp"
)

// A message is what a stream needs of a JSON-RPC message, read in one pass: the
// whole of a tool call, and enough of anything else to pass it to mcp-go.
type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  mcp.MCPMethod   `json:"method"`
	Params  struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
		RequestID json.RawMessage `json:"requestId"`
		Meta      requestMeta     `json:"_meta"`
	} `json:"params"`

	line      []byte
	wellTyped bool
}

type requestMeta struct {
	ProgressToken json.RawMessage  `json:"progressToken"`
	Version       string           `json:"io.modelcontextprotocol/protocolVersion"`
	Capabilities  *struct{}        `json:"io.modelcontextprotocol/clientCapabilities"`
	LogLevel      mcp.LoggingLevel `json:"io.modelcontextprotocol/logLevel"`
}

// parseMessage reads one line that is not blank.
func parseMessage(line []byte) (*message, *rpcError) {
	m := &message{line: line}
	err := json.Unmarshal(line, m)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, &rpcError{mcp.PARSE_ERROR, fmt.Sprintf("the message is not valid JSON at byte %d; send one JSON-RPC message on each line", syntax.Offset)}
	}
	if line[0] != '{' {
		return nil, &rpcError{mcp.INVALID_REQUEST, "the message is not a JSON object; send one JSON-RPC message on each line, and no batches"}
	}
	m.wellTyped = err == nil
	return m, nil
}

func (m *message) isRequest() bool { return m.Method != "" && isID(m.ID) }

// isSoundCall reports whether the message is a tool call in which mcp-go would
// find nothing to refuse.
func (m *message) isSoundCall() bool {
	meta := m.Params.Meta
	knownVersion := meta.Version == "" || mcp.IsValidProtocolVersion(meta.Version) && meta.Capabilities != nil
	return m.wellTyped && m.JSONRPC == mcp.JSONRPC_VERSION && m.Method == mcp.MethodToolsCall && knownVersion
}

// isID reports whether a value is a string or a number, as ids and progress
// tokens must be.
func isID(value json.RawMessage) bool {
	return len(value) > 0 && (value[0] == '"' || value[0] == '-' || '0' <= value[0] && value[0] <= '9')
}

// A lineReader reads lines of a bounded size.
type lineReader struct {
	r     *bufio.Reader
	limit int64
}

// A tooLongError is a line past the limit, which was read to its end and dropped.
type tooLongError struct {
	size, limit int64
	id          json.RawMessage // of the request, if that could be told
}

func (e *tooLongError) Error() string {
	return fmt.Sprintf("the message has %d bytes and the limit is %d; send large text in parts, or raise TMUX_MCP_MAX_MESSAGE", e.size, e.limit)
}

// edge is how much of each end of an oversized line is searched for its id.
const edge = 4096

// next returns the next line that is not blank, without the space around it.
func (l lineReader) next() ([]byte, error) {
	for {
		line, err := l.read()
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		if len(line) > 0 {
			return line, nil // a last line may lack its newline; the next read fails again
		}
		if err != nil {
			return nil, err
		}
	}
}

func (l lineReader) read() ([]byte, error) {
	var line, head []byte
	var size int64
	for {
		chunk, err := l.r.ReadSlice('\n')
		if !errors.Is(err, bufio.ErrBufferFull) {
			chunk = bytes.TrimRight(chunk, "\r\n")
		}
		size += int64(len(chunk))
		line = append(line, chunk...)
		if size > l.limit {
			if head == nil {
				head = bytes.Clone(line[:min(len(line), edge)])
			}
			line = bytes.Clone(line[max(0, len(line)-edge):])
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case size > l.limit:
			return nil, &tooLongError{size, l.limit, findID(head, line)}
		case err != nil && !errors.Is(err, io.EOF):
			return nil, err
		default:
			return line, err
		}
	}
}

// findID looks for a request's id in the two ends of its text, so that the
// client's call fails at once and does not wait for an answer that never comes.
// SDKs put the id either before the params or last.
func findID(head, tail []byte) json.RawMessage {
	if id := leadingID(head); id != nil {
		return id
	}
	if i := bytes.LastIndex(tail, []byte(`"id"`)); i >= 0 {
		if last := append([]byte{'{'}, tail[i:]...); json.Valid(last) {
			return leadingID(last)
		}
	}
	return nil
}

// leadingID returns the id among the members that the start of an object holds whole.
func leadingID(start []byte) json.RawMessage {
	dec := json.NewDecoder(bytes.NewReader(start))
	if token, _ := dec.Token(); token != json.Delim('{') {
		return nil
	}
	for {
		var value json.RawMessage
		name, err := dec.Token()
		if err != nil || dec.Decode(&value) != nil || dec.InputOffset() == int64(len(start)) {
			return nil
		}
		if name == "id" && isID(value) {
			return value
		}
	}
}
