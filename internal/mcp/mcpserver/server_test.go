package mcpserver_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func wantRPCError(t *testing.T, err error, code int64, part string) {
	t.Helper()
	if e, ok := errors.AsType[*jsonrpc.Error](err); !ok || e.Code != code || !strings.Contains(e.Message, part) {
		t.Errorf("error = %v, want code %d and %q", err, code, part)
	}
}

func TestCalls(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture, connect func() *e2e.Client) {
		if err := f.dialect.Check(); err != nil {
			t.Fatal(err)
		}
		c := connect()
		info := c.Session.InitializeResult()
		if !strings.HasSuffix(t.Name(), info.ProtocolVersion) || info.ServerInfo.Name != "fixture" || info.Instructions != "Use echo." {
			t.Errorf("handshake = %+v", info)
		}
		if got, want := c.ToolNames(), []string{"echo", "wait", "fail", "panic", "draw", "whoami"}; !slices.Equal(got, want) {
			t.Errorf("tools = %v, want %v", got, want)
		}
		if got := c.OK("echo", e2e.Args{"text": "a<b\x00é"}).Text; got != `{"text":"a<b\ufffdé"}` {
			t.Errorf("text = %s", got)
		}
		if got := e2e.Call[textOut](c, "echo", e2e.Args{"text": 5}); got.Text != "5" {
			t.Errorf("structured = %+v", got)
		}
		c.Fails("fail", nil, "no pane %9; try list")
		c.Fails("echo", e2e.Args{"txt": "x"}, `"text" is required`, `unknown argument "txt"`)
		if text := c.Fails("panic", nil, "internal error"); strings.Contains(text, "hunter2") {
			t.Errorf("the panic's value leaked: %s", text)
		}
		image, ok := c.OK("draw", nil).Content[1].(*mcp.ImageContent)
		if !ok || image.MIMEType != "image/png" || !bytes.Equal(image.Data, []byte{0x89, 0, 1}) {
			t.Errorf("image = %+v", image)
		}
		for _, name := range []string{"nope", "tmux-mcp:router"} {
			_, err := c.Do(t.Context(), &mcp.CallToolParams{Name: name})
			wantRPCError(t, err, -32602, "tool not found")
		}
	})
}

func TestOldestProtocol(t *testing.T) {
	t.Parallel()
	c := newFixture().client(t, e2e.Protocol(e2e.Oldest))
	if got := c.Session.InitializeResult().ProtocolVersion; got != e2e.Oldest {
		t.Errorf("version = %s", got)
	}
	e2e.Contains(t, c.OK("echo", e2e.Args{"text": "old"}).Text, "old")
}

func TestDeniedToolIsNeitherListedNorCallable(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture, connect func() *e2e.Client) {
		f.dialect.Tools[5].Hints, f.dialect.Tools[5].Policy = mcpserver.ReadOnly, policy.Tool{Groups: policy.List}
		var err error
		f.options.Policy, err = policy.New(policy.Rules{ReadOnly: true}, f.dialect.PolicyTools())
		if err != nil {
			t.Fatal(err)
		}
		c := connect()
		if got := c.ToolNames(); !slices.Equal(got, []string{"whoami"}) {
			t.Errorf("tools = %v", got)
		}
		e2e.Contains(t, c.OK("whoami", nil).Text, "whoami ")
		_, err = c.Do(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: e2e.Args{"text": "x"}})
		wantRPCError(t, err, -32602, "tool not found")

		if _, err := c.Session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "job://secret/1"}); err == nil {
			t.Error("read a resource whose tool is denied")
		}
		if got := resourceURIs(t, c); !slices.Equal(got, []string{"job://one/%12", "job://all"}) {
			t.Errorf("resources = %v", got)
		}
		templates, err := c.Session.ListResourceTemplates(t.Context(), nil)
		if err != nil || len(templates.ResourceTemplates) != 2 {
			t.Errorf("templates = %+v, %v", templates, err)
		}
	})
}

func TestProgressAndCancellation(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture, connect func() *e2e.Client) {
		c := connect()
		var calls sync.WaitGroup
		calls.Go(func() {
			if result, err := c.Do(t.Context(), &mcp.CallToolParams{Name: "wait"}); err != nil || result.Text != "released" {
				t.Errorf("the other call = %q, %v", result.Text, err)
			}
		})
		ctx, cancel := context.WithCancel(t.Context())
		calls.Go(func() {
			_, _ = c.Do(ctx, &mcp.CallToolParams{Name: "wait", Meta: mcp.Meta{"progressToken": "p"}})
		})
		await(t, "waiting", &f.waiting, 2)
		testenv.Eventually(t, "progress", func() bool { return len(c.Seen().Progress) >= 2 })
		cancel()
		await(t, "cancelled", &f.cancelled, 1)
		close(f.release)
		calls.Wait()
		p := c.Seen().Progress
		if len(p) != 2 || p[0].ProgressToken != "p" || p[0].Total != 4 || p[0].Message != "started" || p[1].Progress <= p[0].Progress {
			t.Errorf("progress = %+v, %+v of %d", p[0], p[1], len(p))
		}
	})
}

func TestWaitsStarveNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture, connect func() *e2e.Client) {
		const waits = 120
		c := connect()
		var calls sync.WaitGroup
		for range waits {
			calls.Go(func() {
				if result, err := c.Do(t.Context(), &mcp.CallToolParams{Name: "wait"}); err != nil || result.IsError {
					t.Errorf("wait = %q, %v", result.Text, err)
				}
			})
		}
		await(t, "waiting", &f.waiting, waits)
		c.OK("echo", e2e.Args{"text": "x"})
		close(f.release)
		calls.Wait()
	})
}

func resourceURIs(t *testing.T, c *e2e.Client) (uris []string) {
	t.Helper()
	for r, err := range c.Session.Resources(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		uris = append(uris, r.URI)
	}
	return uris
}

func TestResources(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture, connect func() *e2e.Client) {
		c := connect()
		if got := resourceURIs(t, c); !slices.Equal(got, []string{"job://one/%12", "job://secret/1", "job://all"}) {
			t.Errorf("resources = %v", got)
		}
		for uri, want := range map[string]string{
			"job://all":                      `{}`,
			"job://one/%12":                  `{"id":"%12"}`,
			"job://one/%1":                   `{"id":"%1"}`,
			"job://secret/$1?socket=a%2Fb&x": `{"id":"$1","socket":"a/b"}`,
		} {
			if got := c.Resource(uri); got != want {
				t.Errorf("%s = %s, want %s", uri, got, want)
			}
		}
		notFound := map[bool]int64{false: -32002, true: -32602}[strings.HasSuffix(t.Name(), e2e.Newest)]
		for _, uri := range []string{"job://one/gone", "job://one/", "job://one/1/2", "tmux-mcp:router"} {
			_, err := c.Session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})
			wantRPCError(t, err, notFound, "not found")
		}
		f.listErr.Store(new(errors.New("tmux is down")))
		if _, err := c.Session.ListResources(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "tmux is down") {
			t.Errorf("a failed listing gave %v", err)
		}
	})
}

func TestResourceOptions(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.dialect.Resources.Decode, f.dialect.Resources.List = true, nil
	f.dialect.Resources.ReadError = func(uri string, _ error) (string, bool) { return "Unknown resource " + uri, true }
	c := f.client(t)
	for uri, want := range map[string]string{
		"job://one/%2510": `{"id":"%10"}`,
		"job://one/%1":    `{"id":"%1"}`,
		"job://one/a%2Fb": `{"id":"a/b"}`,
		"x://y":           "Unknown resource x://y",
	} {
		if got := c.Resource(uri); got != want {
			t.Errorf("%s = %s, want %s", uri, got, want)
		}
	}
	if got := resourceURIs(t, c); !slices.Equal(got, []string{"job://all"}) {
		t.Errorf("resources = %v", got)
	}
}

func TestSubscriptions(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture, connect func() *e2e.Client) {
		c, bystander := connect(), connect()
		subscribe := func(uri string) {
			t.Helper()
			if err := c.Session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: uri}); err != nil {
				t.Fatal(err)
			}
		}
		updated := func(want ...string) {
			t.Helper()
			testenv.Eventually(t, "updates", func() bool { return slices.Equal(c.Seen().Updated, want) })
		}
		subscribe("job://one/%12")
		await(t, "watching", &f.watching, 1)
		f.finish()
		updated("job://one/%12")
		subscribe("job://one/late") // it finished first
		updated("job://one/%12", "job://one/late")
		testenv.Eventually(t, "list_changed", func() bool { return c.Seen().ListChanged == 1 })

		if err := c.Session.Unsubscribe(t.Context(), &mcp.UnsubscribeParams{URI: "job://one/late"}); err != nil {
			t.Fatal(err)
		}
		await(t, "watching", &f.watching, 1)
		_ = c.Session.Close()
		await(t, "watching", &f.watching, 0)

		bystander.OK("echo", e2e.Args{"text": "x"})
		seen := bystander.Seen()
		unaskedListChange := strings.HasSuffix(t.Name(), e2e.Legacy) && seen.ListChanged > 0
		if len(seen.Updated) > 0 || unaskedListChange {
			t.Errorf("a client that asked for nothing got %+v", seen)
		}
	})
}

func TestPrompts(t *testing.T) {
	t.Parallel()
	c := newFixture().client(t)
	list, err := c.Session.ListPrompts(t.Context(), nil)
	if err != nil || len(list.Prompts) != 1 || len(list.Prompts[0].Arguments) != 2 || !list.Prompts[0].Arguments[0].Required {
		t.Fatalf("prompts = %+v, %v", list, err)
	}
	got, err := c.Session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "greet", Arguments: map[string]string{"name": "Ada", "times": "1.5"}})
	if err != nil || got.Messages[0].Content.(*mcp.TextContent).Text != "Ada x1.5" {
		t.Errorf("prompt = %+v, %v", got, err)
	}
	_, err = c.Session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "greet"})
	wantRPCError(t, err, -32602, `"name" is required`)
}
