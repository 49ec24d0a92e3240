package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// ErrNoResource reports that a URI matches no resource. Alone or wrapped, it gives the
// protocol's own error code for that.
var ErrNoResource = errors.New("resource not found")

// Resources is what a dialect offers to be read.
type Resources struct {
	// Templates are the kinds of resource. The first that matches a URI wins.
	Templates []Resource

	// Decode percent-decodes the parts of a URI. Without it they are taken
	// literally, so that tmux://pane/%12 is pane %12.
	Decode bool

	// List, if set, gives the whole of resources/list, which otherwise has the
	// templates without variables. Entries that match no allowed template are
	// dropped.
	List func(context.Context) ([]Entry, error)

	// WatchList, if set, arranges for changed to be called whenever List would
	// give something else, until the context ends. It must not block.
	WatchList func(ctx context.Context, changed func())

	// ReadError, if set, may turn a failed read into a text that is served as
	// if it were the resource. Beside Read's errors it is given [ErrNoResource]
	// and the policy's denial of one of Needs.
	ReadError func(uri string, err error) (text string, ok bool)
}

// A Resource is one kind of resource.
type Resource struct {
	// URI is a template in which a {variable} is a whole part between slashes.
	// It may end in optional query variables, as in {?socket_name}.
	URI string

	Name, Title, Description, MIME string

	// Needs are the tools that must all be allowed for the resource to be
	// available. The first is the calling tool in the context of Read and Watch.
	Needs []policy.Tool

	Read func(context.Context, Variables) (string, error)

	// Watch, if set, lets clients subscribe. It arranges for changed, which
	// never blocks, to be called on each change until the context ends, and
	// returns without waiting. If the resource is already final it calls
	// changed at once, so that no subscriber misses a completion.
	Watch func(ctx context.Context, v Variables, changed func()) error
}

// Variables are the values that a URI gives to its template's variables.
type Variables map[string]string

// An Entry is one line of resources/list. Its MIME type is its template's.
type Entry struct {
	URI, Name, Description string
}

// match returns the variables of a URI that fits the template.
func (r Resource) match(uri string, decode bool) (Variables, bool) {
	variables := Variables{}
	template, names, hasQuery := strings.Cut(r.URI, "{?")
	if hasQuery {
		var rawQuery string
		uri, rawQuery, _ = strings.Cut(uri, "?")
		query, err := url.ParseQuery(rawQuery)
		if err != nil {
			return nil, false
		}
		for _, name := range splitList(strings.TrimSuffix(names, "}")) {
			if query.Has(name) {
				variables[name] = query.Get(name)
			}
		}
	}
	if strings.Count(template, "/") != strings.Count(uri, "/") {
		return nil, false
	}
	parts := strings.Split(uri, "/")
	for i, want := range strings.Split(template, "/") {
		part := parts[i]
		name, isVariable := strings.CutPrefix(want, "{")
		switch {
		case !isVariable && part == want:
			continue
		case !isVariable || part == "":
			return nil, false
		}
		// A part that does not decode, such as %1, is taken literally.
		decoded, err := url.PathUnescape(part)
		if decode && err == nil {
			part = decoded
		}
		variables[strings.TrimSuffix(name, "}")] = part
	}
	return variables, true
}

func (r Resource) template() (mcp.ResourceTemplate, error) {
	var uri mcp.URITemplate
	if err := uri.UnmarshalJSON(appendString(nil, r.URI)); err != nil {
		return mcp.ResourceTemplate{}, fmt.Errorf("resource %s: %w", r.URI, err)
	}
	return mcp.ResourceTemplate{URITemplate: &uri, Name: r.Name, Title: r.Title, Description: r.Description, MIMEType: r.MIME}, nil
}

func (r Resource) context(ctx context.Context) context.Context {
	if len(r.Needs) == 0 {
		return ctx
	}
	return policy.WithTool(ctx, r.Needs[0])
}

func (s *Server) findResource(uri string) (Resource, Variables, error) {
	for _, r := range s.dialect.Resources.Templates {
		if variables, ok := r.match(uri, s.dialect.Resources.Decode); ok {
			return r, variables, s.check(r.Needs...)
		}
	}
	return Resource{}, nil, fmt.Errorf("%w: %q; resources/templates/list lists the available kinds", ErrNoResource, clip(uri))
}

func (s *Server) routeResources(hooks *server.Hooks) {
	if len(s.dialect.Resources.Templates) == 0 {
		return
	}
	hooks.AddOnRequestInitialization(s.prepareResourceRequest)
	hooks.AddAfterListResources(func(ctx context.Context, _ any, _ *mcp.ListResourcesRequest, result *mcp.ListResourcesResult) {
		result.Resources = requestOf(ctx).listing
	})
	hooks.AddAfterListResourceTemplates(func(_ context.Context, _ any, _ *mcp.ListResourceTemplatesRequest, result *mcp.ListResourceTemplatesResult) {
		result.ResourceTemplates = s.listTemplates()
	})
	hooks.AddBeforeReadResource(func(ctx context.Context, _ any, read *mcp.ReadResourceRequest) {
		requestOf(ctx).uri, read.Params.URI = read.Params.URI, router
	})
	s.protocol.AddResource(mcp.Resource{URI: router}, func(ctx context.Context, _ mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		req := requestOf(ctx)
		defer req.handled.Store(true)
		return s.readResource(ctx, req.uri)
	})
}

// prepareResourceRequest serves list, subscribe and unsubscribe. mcp-go takes no
// handler for them, and this is its only hook that can fail a request. It gives
// every such failure the same code, so the real error is left in the request.
func (s *Server) prepareResourceRequest(ctx context.Context, _, message any) error {
	var m struct {
		Method mcp.MCPMethod `json:"method"`
		Params struct {
			URI  string      `json:"uri"`
			Meta requestMeta `json:"_meta"`
		} `json:"params"`
	}
	raw, _ := message.(json.RawMessage)
	wellFormed := json.Unmarshal(raw, &m) == nil // if not, mcp-go reports it
	if !wellFormed || !strings.HasPrefix(string(m.Method), "resources/") {
		return nil
	}
	req := requestOf(ctx)
	legacy := !mcp.IsModernProtocol(m.Params.Meta.Version)
	if legacy {
		req.client.startListWatch()
	}
	var err error
	code := mcp.INTERNAL_ERROR
	switch {
	case m.Method == mcp.MethodResourcesList:
		req.listing, err = recoverPanic(s, "resources/list", func() ([]mcp.Resource, error) { return s.listResources(ctx) })
	case m.Method == mcp.MethodResourcesSubscribe && legacy:
		code, err = mcp.INVALID_PARAMS, req.client.subscribe(m.Params.URI)
	case m.Method == mcp.MethodResourcesUnsubscribe && legacy:
		req.client.unsubscribe(m.Params.URI)
	}
	if err != nil {
		req.err = &rpcError{code, cleanText(err.Error())}
		return req.err
	}
	return nil
}

func (s *Server) listTemplates() []mcp.ResourceTemplate {
	templates := []mcp.ResourceTemplate{}
	for _, r := range s.resources {
		template, err := r.template()
		if err != nil {
			s.log.Error("cannot list a resource", "error", err)
			continue
		}
		templates = append(templates, template)
	}
	return templates
}

func (s *Server) listResources(ctx context.Context) ([]mcp.Resource, error) {
	listing := []mcp.Resource{}
	if s.dialect.Resources.List == nil {
		for _, r := range s.resources {
			if !strings.Contains(r.URI, "{") {
				listing = append(listing, mcp.Resource{URI: r.URI, Name: r.Name, Title: r.Title, Description: r.Description, MIMEType: r.MIME})
			}
		}
		return listing, nil
	}
	entries, err := s.dialect.Resources.List(ctx)
	for _, e := range entries {
		if r, _, err := s.findResource(e.URI); err == nil {
			listing = append(listing, mcp.Resource{URI: e.URI, Name: cleanText(e.Name), Description: cleanText(e.Description), MIMEType: r.MIME})
		}
	}
	return listing, err
}

func (s *Server) readResource(ctx context.Context, uri string) ([]mcp.ResourceContents, error) {
	r, variables, err := s.findResource(uri)
	var text string
	if err == nil {
		text, err = recoverPanic(s, r.URI, func() (string, error) { return r.Read(r.context(ctx), variables) })
	}
	if err != nil && s.dialect.Resources.ReadError != nil {
		if message, ok := s.dialect.Resources.ReadError(uri, err); ok {
			text, r.MIME, err = message, "text/plain", nil
		}
	}
	if err == nil {
		return []mcp.ResourceContents{mcp.TextResourceContents{URI: uri, MIMEType: r.MIME, Text: cleanText(text)}}, nil
	}
	code := mcp.INTERNAL_ERROR
	if errors.Is(err, ErrNoResource) {
		code = mcp.RESOURCE_NOT_FOUND
		if server.IsModernRequest(ctx) {
			code = mcp.INVALID_PARAMS
		}
	}
	return nil, server.NewHandlerError(&rpcError{code, err.Error()})
}
