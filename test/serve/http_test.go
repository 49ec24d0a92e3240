//go:build linux

package serve_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":` +
	`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`

// request returns a response's status and body. Headers come as name and value in turn.
func request(t *testing.T, method, url, body string, headers ...string) (int, string) {
	t.Helper()
	r, err := http.NewRequestWithContext(e2e.Context(t), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestHTTPGuards(t *testing.T) {
	t.Parallel()
	s := start(t, "http", "TMUX_MCP_ALLOWED_ORIGINS=https://app.example", "TMUX_MCP_MAX_MESSAGE=8KB", "TMUX_MCP_MAX_CLIENTS=2", "TMUX_MCP_LOG_LEVEL=debug")
	if !strings.HasPrefix(s.address, "http://127.0.0.1:") {
		t.Errorf("with no host it listens on %s", s.address)
	}
	if status, _ := request(t, http.MethodGet, strings.TrimSuffix(s.address, "/mcp")+"/healthz", ""); status != http.StatusOK {
		t.Errorf("the health check gave %d", status)
	}
	const bearer = "Bearer " + token
	for _, c := range []struct {
		name, authorization, origin, body string
		status                            int
	}{
		{"no token", "", "", initialize, http.StatusUnauthorized},
		{"a wrong token", bearer + "x", "", initialize, http.StatusUnauthorized},
		{"a foreign origin", bearer, "https://other.example", initialize, http.StatusForbidden},
		{"an origin that only starts right", bearer, "https://app.example.org", initialize, http.StatusForbidden},
		{"a large body", bearer, "", initialize + strings.Repeat(" ", 10_000), http.StatusRequestEntityTooLarge},
		{"no JSON", bearer, "", "{", http.StatusBadRequest},
		{"a listed origin", bearer, "https://app.example", initialize, http.StatusOK},
		{"no origin", bearer, "", initialize, http.StatusOK},
		{"a third client, after two idle ones", bearer, "", initialize, http.StatusOK},
	} {
		status, body := request(t, http.MethodPost, s.address, c.body, "Authorization", c.authorization, "Origin", c.origin)
		if status != c.status || strings.Contains(body, token) {
			t.Errorf("%s gave %d, want %d: %s", c.name, status, c.status, body)
		}
	}
	if strings.Contains(s.Stderr(), token) {
		t.Error("the token is in the log")
	}
}

func TestOnlyAClientKeepsItsConnection(t *testing.T) {
	t.Parallel()
	s := start(t, "http")
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	for _, c := range []struct {
		path, token string
		closes      bool
	}{{"/healthz", "", true}, {"/other", "", true}, {"/mcp", "wrong", true}, {"/mcp", token, false}} {
		r, err := http.NewRequestWithContext(e2e.Context(t), http.MethodGet, strings.TrimSuffix(s.address, "/mcp")+c.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		r.Header.Set("Authorization", "Bearer "+c.token)
		response, err := transport.RoundTrip(r)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.Close != c.closes {
			t.Errorf("%+v: the connection closes: %t", c, response.Close)
		}
	}
}
