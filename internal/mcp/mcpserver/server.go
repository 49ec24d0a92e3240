package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// Options are the operator's settings, which apply to any dialect.
type Options struct {
	// Policy hides the tools and resources that it denies. Nil allows all.
	Policy *policy.Policy

	// MaxMessage is the size in bytes of the largest request: 16 MB if zero.
	MaxMessage int64

	// Grace is how long requests may still take once a stream's input has
	// closed: 2 s if zero.
	Grace time.Duration

	// Join, if set, is called for each new client. The values of the context
	// that it returns reach all the client's requests, and leave is called
	// when the client has gone and its requests have been cancelled.
	Join func(context.Context, ClientID) (_ context.Context, leave func())

	// TempDir is for the unlinked files that hold replies while clients are slow
	// to read them: the system's if empty.
	TempDir string

	Log *slog.Logger
}

// A Server serves one dialect to any number of clients.
type Server struct {
	dialect   Dialect
	options   Options
	log       *slog.Logger
	tools     map[string]allowedTool
	resources []Resource // those that the policy allows
	protocol  *server.MCPServer
	backlog   backlog
}

// router is the only tool and the only resource registered with mcp-go. Hooks
// redirect every call and read to it. Registering the real ones would build all
// schemas at start-up, sort the listing by name, and fix the wording of errors,
// which each dialect defines.
const router = "tmux-mcp:router"

// New returns a server for a dialect.
func New(d Dialect, o Options) *Server {
	o.MaxMessage = cmp.Or(o.MaxMessage, 16<<20)
	o.Grace = cmp.Or(o.Grace, 2*time.Second)
	s := &Server{dialect: d, options: o, log: cmp.Or(o.Log, slog.Default()), tools: make(map[string]allowedTool, len(d.Tools))}
	s.backlog.dir, s.backlog.building = o.TempDir, newSemaphore()
	for i := range d.Tools {
		t := &d.Tools[i]
		if s.check(t.policyTool()) == nil {
			s.tools[t.Name] = s.newAllowedTool(t)
		}
	}
	for _, r := range d.Resources.Templates {
		if s.check(r.Needs...) == nil {
			s.resources = append(s.resources, r)
		}
	}

	hooks := &server.Hooks{}
	options := []server.ServerOption{
		server.WithTitle(d.Title),
		server.WithInstructions(d.Instructions),
		server.WithToolCapabilities(false),
		server.WithHooks(hooks),
	}
	if len(d.Resources.Templates) > 0 {
		watchable := slices.ContainsFunc(d.Resources.Templates, func(r Resource) bool { return r.Watch != nil })
		options = append(options, server.WithResourceCapabilities(watchable, d.Resources.WatchList != nil))
	}
	if d.Logging {
		options = append(options, server.WithLogging())
		hooks.AddAfterSetLevel(func(ctx context.Context, _ any, set *mcp.SetLevelRequest, _ *mcp.EmptyResult) {
			requestOf(ctx).client.logLevel.Store(set.Params.Level)
		})
	}
	hooks.AddBeforeInitialize(func(ctx context.Context, _ any, initialize *mcp.InitializeRequest) {
		requestOf(ctx).client.name.Store(initialize.Params.ClientInfo.Name)
		requestOf(ctx).client.elicitation.Store(initialize.Params.Capabilities.Elicitation)
	})
	s.protocol = server.NewMCPServer(d.Name, d.Version, options...)
	s.routeTools(hooks)
	s.routeResources(hooks)
	hooks.AddBeforeSubscriptionsListen(s.listen)
	s.addPrompts()
	return s
}

// check returns the policy's first denial of the tools.
func (s *Server) check(tools ...policy.Tool) error {
	if s.options.Policy == nil {
		return nil
	}
	for _, t := range tools {
		if err := s.options.Policy.CheckTool(t); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) routeTools(hooks *server.Hooks) {
	listing := sync.OnceValue(s.listTools)
	hooks.AddAfterListTools(func(_ context.Context, _ any, _ *mcp.ListToolsRequest, result *mcp.ListToolsResult) {
		result.Tools = listing()
	})
	hooks.AddBeforeCallTool(func(ctx context.Context, id any, call *mcp.CallToolRequest) {
		req := requestOf(ctx)
		req.id, req.tool = fmt.Sprint(id), call.Params.Name
		if meta := call.Params.Meta; meta != nil {
			req.progressToken = meta.ProgressToken
		}
		if info := call.Params.Meta.ClientInfo(); info != nil {
			req.clientName = info.Name
		}
		req.logLevel = req.client.wantedLogLevel(server.IsModernRequest(ctx), call.Params.Meta.LogLevel())
		if declared := call.Params.Meta.ClientCapabilities(); declared != nil && server.IsModernRequest(ctx) {
			req.elicitation = elicitation{modern: true, capability: declared.Elicitation, replies: call.Params.InputResponses}
		}
		call.Params.Name = router
	})
	s.protocol.AddTool(mcp.Tool{Name: router, RawInputSchema: json.RawMessage(`{"type":"object"}`)}, s.serveTool)
}

// serveTool leaves the result in the request, and gives mcp-go an empty one to
// encode. See [reply].
func (s *Server) serveTool(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	req := requestOf(ctx)
	defer req.handled.Store(true)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(req.client.ctx, cancel)()
	req.result, req.err = s.callForClient(ctx, req.tool, call.Params.RawArguments)
	if req.err != nil {
		return nil, server.NewHandlerError(req.err)
	}
	empty := &mcp.CallToolResult{}
	if asks := req.elicitation.asks; asks != nil {
		req.result, empty.ResultType, empty.InputRequests = nil, mcp.ResultTypeInputRequired, asks
		return empty, nil
	}
	if len(req.result.Meta) > 0 {
		empty.Meta = &mcp.Meta{AdditionalFields: maps.Clone(req.result.Meta)} // mcp-go adds to it
	}
	return empty, nil
}

func (s *Server) listTools() []mcp.Tool {
	tools := make([]mcp.Tool, 0, len(s.tools))
	for _, t := range s.dialect.Tools {
		if _, allowed := s.tools[t.Name]; !allowed {
			continue
		}
		listed, err := s.dialect.describe(t)
		if err != nil {
			s.log.Error("cannot list a tool", "error", err)
			continue
		}
		tools = append(tools, listed)
	}
	return tools
}
