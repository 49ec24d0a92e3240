//go:build full && linux

package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// A call is a tool call that the mock model makes. With no tool, it ends its turn.
type call struct {
	id, tool string
	args     e2e.Args
}

// A model makes the calls of a script, one in each turn, and keeps the tool
// results that the client sends it.
type model struct {
	url    string
	script []call

	mu      sync.Mutex
	results []string // as JSON, in the form of the model's API
}

func startModel(t *testing.T, script []call) *model {
	m := &model{script: script}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// A conversation is a request to any of the three APIs.
type conversation struct {
	Tools    []json.RawMessage
	Input    []json.RawMessage                   // OpenAI
	Messages []struct{ Content json.RawMessage } // Anthropic
	Contents []struct{ Parts json.RawMessage }   // Gemini
}

func (c conversation) toolResults() (results []string) {
	keep := func(item json.RawMessage, mark string) {
		if strings.Contains(string(item), mark) {
			results = append(results, string(item))
		}
	}
	for _, item := range c.Input {
		keep(item, `_call_output"`)
	}
	for _, message := range c.Messages {
		keep(message.Content, `"tool_result"`)
	}
	for _, content := range c.Contents {
		keep(content.Parts, `"functionResponse"`)
	}
	return results
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short one fails to parse
	var c conversation
	if json.Unmarshal(body, &c) != nil {
		http.NotFound(w, r)
		return
	}
	// Requests without tools are the client's own, such as for a title.
	var next call
	if len(c.Tools) > 0 {
		results := c.toolResults()
		m.mu.Lock()
		m.results = results
		m.mu.Unlock()
		if len(results) < len(m.script) {
			next = m.script[len(results)]
			next.id = fmt.Sprint("call_", len(results))
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	switch {
	case strings.HasSuffix(r.URL.Path, "/responses"):
		streamOpenAI(w, next)
	case strings.HasSuffix(r.URL.Path, "/messages"):
		streamAnthropic(w, next)
	case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
		streamGemini(w, next)
	default:
		http.NotFound(w, r)
	}
}

func (m *model) received() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.results
}

func encode(value any) string {
	text, _ := json.Marshal(value) // maps of strings and numbers always encode
	return string(text)
}

func sendEvent(w io.Writer, kind string, event e2e.Args) {
	event["type"] = kind
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(event))
}

func streamOpenAI(w io.Writer, c call) {
	item := e2e.Args{"type": "message", "role": "assistant", "content": []e2e.Args{{"type": "output_text", "text": "Done."}}}
	if c.tool != "" {
		item = e2e.Args{"type": "function_call", "call_id": c.id, "namespace": "mcp__tmux", "name": c.tool, "arguments": encode(c.args)}
	}
	sendEvent(w, "response.created", e2e.Args{"response": e2e.Args{"id": "response"}})
	sendEvent(w, "response.output_item.done", e2e.Args{"item": item})
	sendEvent(w, "response.completed", e2e.Args{"response": e2e.Args{"id": "response"}})
}

func streamAnthropic(w io.Writer, c call) {
	block, delta, reason := e2e.Args{"type": "text", "text": ""}, e2e.Args{"type": "text_delta", "text": "Done."}, "end_turn"
	if c.tool != "" {
		block = e2e.Args{"type": "tool_use", "id": c.id, "name": c.tool, "input": e2e.Args{}}
		delta, reason = e2e.Args{"type": "input_json_delta", "partial_json": encode(c.args)}, "tool_use"
	}
	usage := e2e.Args{"input_tokens": 1, "output_tokens": 1}
	sendEvent(w, "message_start", e2e.Args{"message": e2e.Args{
		"id": "message_" + c.id, "type": "message", "role": "assistant", "model": "mock", "content": []e2e.Args{}, "usage": usage,
	}})
	sendEvent(w, "content_block_start", e2e.Args{"index": 0, "content_block": block})
	sendEvent(w, "content_block_delta", e2e.Args{"index": 0, "delta": delta})
	sendEvent(w, "content_block_stop", e2e.Args{"index": 0})
	sendEvent(w, "message_delta", e2e.Args{"delta": e2e.Args{"stop_reason": reason}, "usage": usage})
	sendEvent(w, "message_stop", e2e.Args{})
}

func streamGemini(w io.Writer, c call) {
	part := e2e.Args{"text": "Done."}
	if c.tool != "" {
		part = e2e.Args{"functionCall": e2e.Args{"name": c.tool, "args": c.args}}
	}
	candidate := e2e.Args{"content": e2e.Args{"role": "model", "parts": []e2e.Args{part}}, "finishReason": "STOP"}
	fmt.Fprintf(w, "data: %s\n\n", encode(e2e.Args{"candidates": []e2e.Args{candidate}}))
}
