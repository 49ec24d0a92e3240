package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/mark3labs/mcp-go/mcp"
)

// A message is what a stream needs of a JSON-RPC message, read in one pass: the
// whole of a tool call, and enough of anything else to pass it to mcp-go.
type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  mcp.MCPMethod   `json:"method"`
	Params  struct {
		Name      string             `json:"name"`
		Arguments json.RawMessage    `json:"arguments"`
		RequestID json.RawMessage    `json:"requestId"`
		Replies   mcp.InputResponses `json:"inputResponses"`
		Meta      requestMeta        `json:"_meta"`
	} `json:"params"`

	line      []byte
	wellTyped bool
}

type requestMeta struct {
	ProgressToken json.RawMessage `json:"progressToken"`
	Version       string          `json:"io.modelcontextprotocol/protocolVersion"`
	Capabilities  *struct {
		Elicitation *mcp.ElicitationCapability `json:"elicitation"`
	} `json:"io.modelcontextprotocol/clientCapabilities"`
	Client struct {
		Name string `json:"name"`
	} `json:"io.modelcontextprotocol/clientInfo"`
	LogLevel mcp.LoggingLevel `json:"io.modelcontextprotocol/logLevel"`
}

// parseMessage reads one line that is not blank.
func parseMessage(line []byte) (*message, *rpcError) {
	m := &message{line: line}
	err := jsonv1.Unmarshal(line, m)
	if syntax, ok := errors.AsType[*jsonv1.SyntaxError](err); ok {
		return nil, &rpcError{mcp.PARSE_ERROR, fmt.Sprintf("the message is not valid JSON at byte %d; send one JSON-RPC message on each line", syntax.Offset)}
	}
	if line[0] != '{' {
		return nil, &rpcError{mcp.INVALID_REQUEST, "the message is not a JSON object; send one JSON-RPC message on each line, and no batches"}
	}
	m.wellTyped = err == nil
	return m, nil
}

func (m *message) isRequest() bool { return m.Method != "" && isID(m.ID) }

// isValidToolCall reports whether the message is a tool call that passes all of
// mcp-go's checks.
func (m *message) isValidToolCall() bool {
	meta := m.Params.Meta
	validMeta := mcp.IsValidProtocolVersion(meta.Version) && meta.Capabilities != nil
	validVersion := meta.Version == "" || validMeta
	return m.wellTyped && m.isRequest() && m.JSONRPC == mcp.JSONRPC_VERSION && m.Method == mcp.MethodToolsCall && validVersion
}

// isID reports whether a value is a string or a number, as ids and progress
// tokens must be.
func isID(value json.RawMessage) bool {
	return len(value) > 0 && strings.IndexByte(`"-0123456789`, value[0]) >= 0
}

// A lineReader reads lines of a bounded size.
type lineReader struct {
	r     *bufio.Reader
	limit int64
}

// A tooLongError is a line past the limit, which was read to its end and dropped.
type tooLongError struct {
	size, limit int64
	id          json.RawMessage // of the request, if it could be found
}

func (e *tooLongError) Error() string {
	return fmt.Sprintf("the message has %d bytes and the limit is %d; send large text in parts, or raise TMUX_MCP_MAX_MESSAGE", e.size, e.limit)
}

// idSearchBytes is how much of each end of an oversized line is searched for its id.
const idSearchBytes = 4096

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
				head = bytes.Clone(line[:min(len(line), idSearchBytes)])
			}
			line = bytes.Clone(line[max(0, len(line)-idSearchBytes):])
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
// client's call fails at once instead of timing out.
// SDKs put the id either before the params or last.
func findID(head, tail []byte) json.RawMessage {
	if id := leadingID(head); id != nil {
		return id
	}
	if i := bytes.LastIndex(tail, []byte(`"id"`)); i >= 0 {
		last := append([]byte{'{'}, tail[i:]...)
		if json.Valid(last) {
			return leadingID(last)
		}
	}
	return nil
}

// leadingID returns the id among the complete members at the start of an object.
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
