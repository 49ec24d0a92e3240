package mcpserver_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func onEachListener(t *testing.T, test func(t *testing.T, f *fixture, scheme string)) {
	t.Parallel()
	for _, scheme := range []string{"unix", "http"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(), scheme)
		})
	}
}

func TestFiftyClientsKeepTheirIdentities(t *testing.T) {
	onEachListener(t, func(t *testing.T, f *fixture, scheme string) {
		var present, identities sync.Map
		f.service.RequireSessions = true
		f.options.Join = func(ctx context.Context, id mcpserver.ClientID) (context.Context, func()) {
			present.Store(string(id), true)
			return context.WithValue(ctx, joinedKey{}, id), func() { present.Delete(string(id)) }
		}
		address, _ := f.listen(t, scheme)
		var clients sync.WaitGroup
		for i := range 50 {
			c := e2e.Dial(t, f.transport(t, address))
			who := c.OK("whoami", nil).Text
			id := strings.Fields(who)[1]
			if _, taken := identities.LoadOrStore(id, true); taken || who != "whoami "+id+" "+id {
				t.Errorf("client %d is %q", i, who)
			}
			clients.Go(func() {
				for j := range 5 {
					text := fmt.Sprint(i, "/", j)
					echoed, err := c.Do(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: e2e.Args{"text": text}})
					again, _ := c.Do(t.Context(), &mcp.CallToolParams{Name: "whoami"})
					if err != nil || echoed.Text != `{"text":"`+text+`"}` || again.Text != who {
						t.Errorf("%s (%s) got %q and %q, %v", who, text, echoed.Text, again.Text, err)
					}
				}
				if _, ok := present.Load(id); !ok {
					t.Errorf("%s left early", id)
				}
				_ = c.Session.Close()
			})
		}
		clients.Wait()
		testenv.Eventually(t, "every client to leave", func() bool {
			empty := true
			present.Range(func(any, any) bool { empty = false; return false })
			return empty
		})
	})
}

func TestClientLimit(t *testing.T) {
	onEachListener(t, func(t *testing.T, f *fixture, scheme string) {
		f.service.MaxClients = 1
		address, _ := f.listen(t, scheme)
		first := e2e.Dial(t, f.transport(t, address), e2e.Protocol(e2e.Legacy))
		var calls sync.WaitGroup
		calls.Go(func() { _, _ = first.Do(t.Context(), &mcp.CallToolParams{Name: "wait"}) })
		await(t, "waiting", &f.waiting, 1)
		connect := func() error {
			session, err := mcp.NewClient(&mcp.Implementation{Name: "second"}, nil).
				Connect(t.Context(), f.transport(t, address), &mcp.ClientSessionOptions{ProtocolVersion: e2e.Legacy})
			if err == nil {
				_ = session.Close()
			}
			return err
		}
		e2e.Contains(t, fmt.Sprint(connect()), map[string]string{"unix": "already serves 1 clients", "http": "Service Unavailable"}[scheme])
		if err := mcpserver.CheckHealth(t.Context(), address); err != nil {
			t.Errorf("a full service is healthy, but: %v", err)
		}
		close(f.release)
		calls.Wait()
		_ = first.Session.Close()
		testenv.Eventually(t, "the slot to be free", func() bool { return connect() == nil })
	})
}

func TestDrain(t *testing.T) {
	for _, version := range []string{e2e.Legacy, e2e.Newest} {
		for want, drain := range map[string]time.Duration{"released": testenv.Patience, "cut off": time.Millisecond} {
			t.Run(version+"/"+want, func(t *testing.T) {
				onEachListener(t, func(t *testing.T, f *fixture, scheme string) {
					f.service.Drain = drain
					address, server := f.listen(t, scheme)
					c := e2e.Dial(t, f.transport(t, address), e2e.Protocol(version))
					var work sync.WaitGroup
					work.Go(func() {
						result, err := c.Session.CallTool(t.Context(), &mcp.CallToolParams{Name: "wait"})
						if err != nil || result.IsError != (want == "cut off") {
							t.Errorf("wait = %+v, %v", result, err)
						}
					})
					await(t, "waiting", &f.waiting, 1)
					work.Go(func() { _ = server.stop() })
					testenv.Eventually(t, "the listener to close", func() bool { return mcpserver.CheckHealth(t.Context(), address) != nil })
					if want == "released" {
						close(f.release)
					}
					work.Wait()
				})
			})
		}
	}
}

// A response is an HTTP response that has been read.
type response struct {
	status int
	text   string
	header http.Header
}

// send makes an authorized request. Headers are written as "Name: value".
func send(t *testing.T, method string, address mcpserver.Address, body string, headers ...string) response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address.String(), strings.NewReader(body))
	if err != nil {
		return response{text: err.Error()}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer open-sesame")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	r, err := direct.Do(request)
	if err != nil {
		return response{text: err.Error()}
	}
	defer r.Body.Close()
	data, _ := io.ReadAll(r.Body)
	return response{r.StatusCode, string(data), r.Header}
}

func post(t *testing.T, address mcpserver.Address, body string, headers ...string) (status int, text string) {
	t.Helper()
	r := send(t, http.MethodPost, address, body, headers...)
	return r.status, r.text
}

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`

func TestHTTPGuards(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.options.MaxMessage = 1000
	f.service.Origins = []string{"https://App.example/"}
	address, _ := f.listen(t, "http")
	e2e.Contains(t, address.String(), "http://127.0.0.1:")
	for header, want := range map[string]int{
		"Authorization: bearer  open-sesame": 200,
		"Authorization: ":                    401,
		"Authorization: Bearer ":             401,
		"Authorization: Bearer open-sesam":   401,
		"Authorization: Basic open-sesame":   401,
		"Origin: http://localhost:6274":      200,
		"Origin: http://[::1]":               200,
		"Origin: https://app.example":        200,
		"Origin: http://app.example":         403,
		"Origin: http://localhost.example":   403,
		"Origin: null":                       403,
	} {
		if status, text := post(t, address, initialize, header); status != want || strings.Contains(text, "sesam") {
			t.Errorf("%s: %d %s, want %d", header, status, text, want)
		}
	}
	if status, text := post(t, address, initialize+strings.Repeat(" ", 1000)); status != 413 || !strings.Contains(text, "1000") {
		t.Errorf("a large body: %d %s", status, text)
	}
	if status, text := post(t, address, callLine(1, "fail", `{}`), "Mcp-Session-Id: made-up"); status != 404 {
		t.Errorf("an unknown session: %d %s", status, text)
	}
	if err := mcpserver.CheckHealth(t.Context(), address); err != nil {
		t.Error(err)
	}
}

func TestHTTPConnectionLimit(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.service.MaxClients = 1
	address, _ := f.listen(t, "http")
	for range 8 {
		conn, err := net.Dial("tcp", strings.Split(address.String(), "/")[2])
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	if status, text := post(t, address, initialize); status != 503 || !strings.Contains(text, "more than 8 connections") {
		t.Errorf("%d %s", status, text)
	}
}

func TestHTTPNeedsAToken(t *testing.T) {
	t.Parallel()
	l, err := mustParse(t, "http://:0").Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	err = mcpserver.New(mcpserver.Dialect{}, mcpserver.Options{}).Serve(t.Context(), l, mcpserver.Service{})
	e2e.Contains(t, fmt.Sprint(err), "TMUX_MCP_TOKEN_FILE")
}

func TestStatelessClientCannotCancelAnother(t *testing.T) {
	t.Parallel()
	f := newFixture()
	address, _ := f.listen(t, "http")
	const (
		meta    = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
		version = "Mcp-Protocol-Version: 2026-07-28"
	)
	answer := make(chan string)
	go func() {
		_, text := post(t, address, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wait",`+meta+`}}`, version, "Mcp-Method: tools/call", "Mcp-Name: wait")
		answer <- text
	}()
	await(t, "waiting", &f.waiting, 1)
	status, text := post(t, address, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,`+meta+`}}`, version, "Mcp-Method: notifications/cancelled")
	if status != 202 {
		t.Errorf("cancelling: %d %s", status, text)
	}
	close(f.release)
	e2e.Contains(t, <-answer, "released")
}

func TestSocketFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(testenv.ShortDir(t), "new", "s")
	address := mustParse(t, path)
	l, err := address.Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info.Mode(), err)
	}
	_, err = address.Listen(t.Context())
	e2e.Contains(t, fmt.Sprint(err), "another program listens")

	l.(*net.UnixListener).SetUnlinkOnClose(false) // as SIGKILL leaves it
	l.Close()
	l, err = address.Listen(t.Context())
	if err != nil {
		t.Fatalf("over a stale socket: %v", err)
	}
	l.Close()

	if err := os.WriteFile(path, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = address.Listen(t.Context())
	e2e.Contains(t, fmt.Sprint(err), "not a socket")
}

func TestConnect(t *testing.T) {
	t.Parallel()
	f := newFixture()
	address, server := f.listen(t, "unix")
	var out strings.Builder
	if err := mcpserver.Connect(t.Context(), address, 0, strings.NewReader(callLine(1, "echo", `{"text":"bridged"}`)), &out); err != nil {
		t.Error(err)
	}
	e2e.Contains(t, out.String(), "bridged")

	lost := make(chan error, 1)
	r, w, _ := piped(t, func(ctx context.Context, in, out *os.File) error {
		lost <- mcpserver.Connect(ctx, address, 0, in, out)
		return nil
	})
	e2e.Dial(t, &mcp.IOTransport{Reader: r, Writer: w}).OK("draw", nil)
	_ = server.stop()
	e2e.Contains(t, fmt.Sprint(<-lost), "closed the connection")
	e2e.Contains(t, fmt.Sprint(mcpserver.Connect(t.Context(), address, 0, nil, nil)), "nothing listens", "tmux-mcp serve")
}

func TestParseAddress(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"unix:///run/a b.sock":                "unix:///run/a b.sock",
		"/run/s":                              "unix:///run/s",
		"http://:80":                          "http://127.0.0.1:80/mcp",
		"HTTP://[::1]:80/mcp/":                "http://[::1]:80/mcp",
		"http://0.0.0.0:80":                   "http://0.0.0.0:80/mcp",
		"":                                    "an address is",
		":8080":                               "an address is",
		"https://h:1":                         "TLS",
		"http://h":                            "needs a port",
		"http://h:70000":                      "needs a port",
		"http://h:1/api":                      "always /mcp",
		"http://u:s3cret@h:1":                 "no user",
		"unix:///" + strings.Repeat("x", 200): "shorter",
	} {
		a, err := mcpserver.ParseAddress(" " + text + "\r\n")
		wrongAddress := err == nil && a.String() != want
		wrongError := err != nil && !strings.Contains(err.Error(), want)
		if wrongAddress || wrongError {
			t.Errorf("%q = %v, %v; want %s", text, a, err, want)
		}
	}
}

func TestReadToken(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "token")
	for content, want := range map[string]string{"s3cret": "s3cret", "\uFEFF s3cret\r\n\r\n": "s3cret", "\n": "", "s3cret\nother": ""} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := mcpserver.ReadToken(path)
		if got != want || (err != nil) != (want == "") || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%q = %q, %v", content, got, err)
		}
	}
}

func TestOnlyCodexGetsAnImageWithoutStructuredContent(t *testing.T) {
	onEachListener(t, func(t *testing.T, f *fixture, scheme string) {
		address, _ := f.listen(t, scheme)
		for _, version := range []string{e2e.Legacy, e2e.Newest} {
			for client, structured := range map[string]bool{"codex-mcp-client": false, "other": true} {
				session, err := mcp.NewClient(&mcp.Implementation{Name: client}, nil).
					Connect(t.Context(), f.transport(t, address), &mcp.ClientSessionOptions{ProtocolVersion: version})
				if err != nil {
					t.Fatal(err)
				}
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "draw"})
				if err != nil || len(result.Content) != 2 || (result.StructuredContent != nil) != structured {
					t.Errorf("%s on %s got %+v, %v", client, version, result, err)
				}
				_ = session.Close()
			}
		}
	})
}
