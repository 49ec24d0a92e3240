package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// Options are what the operator, not the dialect, decides.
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

	Log *slog.Logger
}

// A Server serves one dialect to any number of clients.
type Server struct {
	dialect   Dialect
	options   Options
	log       *slog.Logger
	tools     map[string]offeredTool
	resources []Resource // those on offer
	protocol  *server.MCPServer
}

// router is the one tool and the one resource that mcp-go is told of. Its hooks
// send every call and read there, so that lookup and wording stay with us, and
// no schema is built before a client asks for the listing.
const router = "tmux-mcp:router"

// New returns a server for a dialect.
func New(d Dialect, o Options) *Server {
	o.MaxMessage = cmp.Or(o.MaxMessage, 16<<20)
	o.Grace = cmp.Or(o.Grace, 2*time.Second)
	s := &Server{dialect: d, options: o, log: cmp.Or(o.Log, slog.Default()), tools: make(map[string]offeredTool, len(d.Tools))}
	for i := range d.Tools {
		if t := &d.Tools[i]; s.check(t.facts()) == nil {
			s.tools[t.Name] = s.offer(t)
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
		hooks.AddAfterSetLevel(func(ctx context.Context, _ any, request *mcp.SetLevelRequest, _ *mcp.EmptyResult) {
			exchangeOf(ctx).client.logLevel.Store(request.Params.Level)
		})
	}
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
	hooks.AddBeforeCallTool(func(ctx context.Context, id any, request *mcp.CallToolRequest) {
		x := exchangeOf(ctx)
		x.id, x.tool = fmt.Sprint(id), request.Params.Name
		if meta := request.Params.Meta; meta != nil {
			x.progressToken = meta.ProgressToken
		}
		x.logLevel = x.client.wantedLogLevel(server.IsModernRequest(ctx), request.Params.Meta.LogLevel())
		request.Params.Name = router
	})
	s.protocol.AddTool(
		mcp.Tool{Name: router, RawInputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			x := exchangeOf(ctx)
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(x.client.ctx, cancel)()
			result, err := s.answerCall(ctx, x.tool, request.Params.RawArguments)
			if err != nil {
				return nil, server.NewHandlerError(err)
			}
			return result.wire(), nil
		})
}

func (s *Server) listTools() []mcp.Tool {
	tools := make([]mcp.Tool, 0, len(s.tools))
	for _, t := range s.dialect.Tools {
		if _, offered := s.tools[t.Name]; !offered {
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
