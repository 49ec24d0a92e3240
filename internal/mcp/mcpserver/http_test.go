package mcpserver_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestCORS(t *testing.T) {
	t.Parallel()
	const origin = "https://app.example"
	f := newFixture()
	f.service.Origins = []string{origin}
	address, _ := f.listen(t, "http")
	preflight := func(origin string) response {
		return send(t, http.MethodOptions, address, "", "Authorization: ", "Origin: "+origin,
			"Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization,mcp-session-id")
	}
	r := preflight(origin)
	e2e.Equal(t, "the preflight's status", r.status, http.StatusNoContent)
	e2e.Equal(t, "the allowed origin", r.header.Get("Access-Control-Allow-Origin"), origin)
	e2e.Equal(t, "the allowed headers", r.header.Get("Access-Control-Allow-Headers"), "authorization,mcp-session-id")
	e2e.Contains(t, r.header.Get("Access-Control-Allow-Methods"), "GET", "POST", "DELETE")

	r = preflight("https://other.example")
	e2e.Equal(t, "the status for another origin", r.status, http.StatusForbidden)
	e2e.Equal(t, "the allowed origin", r.header.Get("Access-Control-Allow-Origin"), "")

	// A page must be able to read both its session's id and a refusal.
	for authorization, status := range map[string]int{"Bearer open-sesame": http.StatusOK, "": http.StatusUnauthorized} {
		r = send(t, http.MethodPost, address, initialize, "Origin: "+origin, "Authorization: "+authorization)
		e2e.Equal(t, "the status", r.status, status)
		e2e.Equal(t, "the allowed origin", r.header.Get("Access-Control-Allow-Origin"), origin)
		e2e.Contains(t, r.header.Get("Access-Control-Expose-Headers"), "Mcp-Session-Id")
	}
}

func startSession(t *testing.T, address mcpserver.Address) (header string) {
	t.Helper()
	r := send(t, http.MethodPost, address, initialize)
	if r.status != http.StatusOK {
		t.Fatalf("initialize: %d %s", r.status, r.text)
	}
	return "Mcp-Session-Id: " + r.header.Get("Mcp-Session-Id")
}

func TestHTTPErrorsHaveNoNullID(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.options.MaxMessage = 1000
	address, _ := f.listen(t, "http")
	session := startSession(t, address)
	for body, id := range map[string]string{
		`{`:                       "",
		`[]`:                      "",
		`{}`:                      "",
		strings.Repeat(" ", 2000): "",
		`{"jsonrpc":"2.0","id":null,"method":"ping"}`: "",
		`{"jsonrpc":"2.0","id":{},"method":"ping"}`:   "",
		`{"jsonrpc":"2.0","id":7,"method":"nope"}`:    "7",
	} {
		_, text := post(t, address, body, session)
		var m e2e.Message
		if err := json.Unmarshal([]byte(text), &m); err != nil || m.Error == nil || string(m.ID) != id {
			t.Errorf("%.50s gave %s", body, text)
		}
	}
}

func TestIdleSessionGivesWay(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.service.MaxClients = 3
	var left atomic.Int32
	f.options.Join = func(ctx context.Context, _ mcpserver.ClientID) (context.Context, func()) {
		return ctx, func() { left.Add(1) }
	}
	address, _ := f.listen(t, "http")
	status := func(session string) int {
		status, _ := post(t, address, callLine(1, "draw", `{}`), session)
		return status
	}
	busy := startSession(t, address)
	answer := make(chan string)
	go func() {
		_, text := post(t, address, callLine(9, "wait", `{}`), busy)
		answer <- text
	}()
	await(t, "waiting", &f.waiting, 1)
	recent, longIdle := startSession(t, address), startSession(t, address)
	status(recent)
	post(t, address, "{") // starts no session, and so must end none
	e2e.Equal(t, "clients that left", left.Load(), 0)

	newest := startSession(t, address)
	e2e.Equal(t, "clients that left", left.Load(), 1)
	e2e.Equal(t, "the longest idle session", status(longIdle), http.StatusNotFound)
	e2e.Equal(t, "the recently used session", status(recent), http.StatusOK)
	e2e.Equal(t, "the new session", status(newest), http.StatusOK)
	close(f.release)
	e2e.Contains(t, <-answer, "released")
}

func TestSessionWithStateIsKeptBetweenCalls(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.service.MaxClients, f.service.RequireSessions = 1, true
	address, _ := f.listen(t, "http")
	startSession(t, address) // it calls no tool, and so has nothing to lose
	post(t, address, callLine(1, "draw", `{}`), startSession(t, address))
	status, text := post(t, address, initialize)
	e2e.Equal(t, "the status", status, http.StatusServiceUnavailable)
	e2e.Contains(t, text, "TMUX_MCP_MAX_CLIENTS")
}
