package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// Args are a call's arguments.
type Args = map[string]any

// A Client is a connected MCP client. It checks every result that it gets.
type Client struct {
	// Session is the SDK's own, for what the helpers do not cover.
	Session *mcp.ClientSession

	t       testing.TB
	schemas func() (map[string]*jsonschema.Resolved, error)
	seen    *notifications
	// succeeded holds the name of each tool for which OK has returned.
	succeeded *sync.Map
}

// Notifications are those that a client has had so far.
type Notifications struct {
	Progress    []*mcp.ProgressNotificationParams
	Updated     []string // the URIs of resources
	ListChanged int
}

type notifications struct {
	sync.Mutex
	Notifications
}

// A Server is the binary on stdio, with a client connected to it.
type Server struct {
	*Client
	*Process
}

// Start starts the binary and connects to it. Starting again after
// [Process.Kill] gives a server on the same state.
func (e *Env) Start(options ...Option) *Server {
	e.t.Helper()
	return StartCommand(e.t, e.Command(options...), options...)
}

// StartCommand starts any command that serves MCP on stdio, such as `docker run -i`.
func StartCommand(t testing.TB, cmd *exec.Cmd, options ...Option) *Server {
	t.Helper()
	p := Spawn(t, cmd)
	return &Server{Dial(t, &mcp.IOTransport{Reader: p.Stdout, Writer: p.Stdin}, options...), p}
}

// Dial connects a client over any transport.
func Dial(t testing.TB, transport mcp.Transport, options ...Option) *Client {
	t.Helper()
	seen := &notifications{}
	note := func(change func()) {
		seen.Lock()
		defer seen.Unlock()
		change()
	}
	sdk := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: apply(options).elicit,
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			note(func() { seen.Progress = append(seen.Progress, r.Params) })
		},
		ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) {
			note(func() { seen.Updated = append(seen.Updated, r.Params.URI) })
		},
		ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) {
			note(func() { seen.ListChanged++ })
		},
	})
	session, err := sdk.Connect(Context(t), transport, &mcp.ClientSessionOptions{ProtocolVersion: apply(options).protocol})
	if err != nil {
		t.Fatalf("connecting: %v", err)
	}
	t.Cleanup(func() { _ = session.Close() })
	c := &Client{Session: session, t: t, seen: seen, succeeded: &sync.Map{}}
	c.schemas = sync.OnceValues(c.outputSchemas)
	return c
}

// hangLimit bounds a call or a process. It is long, since the machine may be overloaded.
const hangLimit = 4 * testenv.Patience

// Context returns a context that ends with the test, or when something hangs.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	t.Cleanup(cancel)
	return ctx
}

// For returns the same client reporting to another test, such as a subtest.
func (c *Client) For(t testing.TB) *Client {
	other := *c
	other.t = t
	return &other
}

// Seen returns the notifications so far.
func (c *Client) Seen() Notifications {
	c.seen.Lock()
	defer c.seen.Unlock()
	n := c.seen.Notifications
	return Notifications{slices.Clone(n.Progress), slices.Clone(n.Updated), n.ListChanged}
}

// ToolNames lists the tools on offer.
func (c *Client) ToolNames() []string {
	c.t.Helper()
	var names []string
	for tool, err := range c.Session.Tools(Context(c.t), nil) {
		if err != nil {
			c.t.Fatalf("tools/list: %v", err)
		}
		names = append(names, tool.Name)
	}
	return names
}

// Resource reads a resource's text.
func (c *Client) Resource(uri string) string {
	c.t.Helper()
	result, err := c.Session.ReadResource(Context(c.t), &mcp.ReadResourceParams{URI: uri})
	if err != nil || len(result.Contents) != 1 {
		c.t.Fatalf("reading %s: %+v, %v", uri, result, err)
	}
	return result.Contents[0].Text
}

// A Result is a tool's answer.
type Result struct {
	*mcp.CallToolResult
	Text string // the text blocks, a line apart
}

// Decode fills a value from the structured content.
func (r Result) Decode(into any) error {
	if r.StructuredContent == nil {
		return errors.New("the result has no structured content")
	}
	return convert(r.StructuredContent, into)
}

// JSON returns the structured content, with each object's members in the order of their names.
func (r Result) JSON() string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r.StructuredContent) // it was decoded from JSON
	return text.String()
}

func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Do makes a call and checks that its result holds no NUL and fits the tool's
// output schema. It never ends the test, so any goroutine may use it.
func (c *Client) Do(ctx context.Context, params *mcp.CallToolParams) (Result, error) {
	answer, err := c.Session.CallTool(ctx, params)
	if err != nil {
		return Result{}, err
	}
	var texts []string
	for _, block := range answer.Content {
		if text, ok := block.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	result := Result{answer, strings.Join(texts, "\n")}
	if strings.Contains(result.Text+fmt.Sprint(answer.StructuredContent), "\x00") {
		return result, errors.New("the result holds a NUL")
	}
	if answer.StructuredContent == nil {
		return result, nil
	}
	schemas, err := c.schemas()
	if schema := schemas[params.Name]; schema != nil {
		var plain any // the validator takes the SDK's json.Number for a string
		if err := result.Decode(&plain); err != nil {
			return result, err
		}
		if err := schema.Validate(plain); err != nil {
			return result, fmt.Errorf("the result breaks its output schema: %w", err)
		}
	}
	return result, err
}

func (c *Client) outputSchemas() (map[string]*jsonschema.Resolved, error) {
	schemas := map[string]*jsonschema.Resolved{}
	for tool, err := range c.Session.Tools(Context(c.t), nil) {
		if err != nil {
			return nil, fmt.Errorf("tools/list: %w", err)
		}
		if tool.OutputSchema == nil {
			continue
		}
		var schema jsonschema.Schema
		err = convert(tool.OutputSchema, &schema)
		if err == nil {
			schemas[tool.Name], err = schema.Resolve(nil)
		}
		if err != nil {
			return nil, fmt.Errorf("the output schema of %s: %w", tool.Name, err)
		}
	}
	return schemas, nil
}

// Try makes a call whose result may be a tool error.
func (c *Client) Try(tool string, args Args) Result {
	c.t.Helper()
	result, err := c.Do(Context(c.t), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		c.t.Fatalf("%s %.300s: %v", tool, fmt.Sprint(args), err)
	}
	return result
}

// OK makes a call that must succeed.
func (c *Client) OK(tool string, args Args) Result {
	c.t.Helper()
	result := c.Try(tool, args)
	if result.IsError {
		c.t.Fatalf("%s %.300s failed: %s", tool, fmt.Sprint(args), result.Text)
	}
	c.succeeded.Store(tool, true)
	return result
}

// Fails makes a call that must be a tool error whose text has each of the given
// parts, and returns the text.
func (c *Client) Fails(tool string, args Args, parts ...string) string {
	c.t.Helper()
	result := c.Try(tool, args)
	if !result.IsError {
		c.t.Fatalf("%s %.300s did not fail: %s", tool, fmt.Sprint(args), result.Text)
	}
	Contains(c.t, result.Text, parts...)
	return result.Text
}

// A Caller is a [Client] or a [Server].
type Caller interface{ client() *Client }

func (c *Client) client() *Client { return c }

// Call makes a call that must succeed, and returns its structured content.
func Call[T any](caller Caller, tool string, args Args) T {
	c := caller.client()
	c.t.Helper()
	var value T
	if err := c.OK(tool, args).Decode(&value); err != nil {
		c.t.Fatalf("%s: %v", tool, err)
	}
	return value
}
