package mcpserver

import (
	"net/http"
)

// A bufferedResponse holds back the JSON-RPC response that mcp-go writes, so
// that it goes through the backlog. Events before the response pass through.
type bufferedResponse struct {
	http.ResponseWriter
	req  *request
	body []byte
}

func (w *bufferedResponse) Write(p []byte) (int, error) {
	if !w.req.handled.Load() && w.Header().Get("Content-Type") != "application/json" {
		return w.ResponseWriter.Write(p)
	}
	w.body = append(w.body, p...)
	return len(p), nil
}

// Flush lets mcp-go stream events.
func (w *bufferedResponse) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() }

// send writes what was held back. A client that has gone is not an error.
func (w *bufferedResponse) send(b *backlog) error {
	if w.body == nil {
		return nil
	}
	response := withoutNullID(w.body)
	w.body = nil
	queued, err := b.add(w.req, response)
	if err != nil {
		return err
	}
	defer queued.free()
	_ = queued.writeTo(w.ResponseWriter)
	return nil
}

type discardResponse struct{}

func (discardResponse) Header() http.Header         { return http.Header{} }
func (discardResponse) Write(p []byte) (int, error) { return len(p), nil }
func (discardResponse) WriteHeader(int)             {}
