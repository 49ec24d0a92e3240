package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// A Dialect is everything that a client sees of the server.
type Dialect struct {
	Name, Title, Version string
	Instructions         string

	Tools     []Tool
	Resources Resources
	Prompts   []Prompt

	Arguments ArgumentRules
	Envelope  Envelope

	// Terse keeps tools/list small, for models that are shown all of it. It leaves
	// out hints that say nothing, the lower bounds of arguments, and all but the
	// name and type of each member of a result. [Dialect.Reference] has the rest.
	Terse bool

	// Logging offers the logging capability, which [LogWarning] needs.
	Logging bool

	// Notices, if set, gives lines to add to the warnings of each tool call that is answered.
	Notices func(context.Context) []string

	// Observe, if set, is called after every tool call, refused and nested ones
	// included.
	Observe func(context.Context, Call)
}

// ArgumentRules says where a dialect is stricter than the default.
type ArgumentRules struct {
	Unknown UnknownArguments

	// StrictStrings refuses a number or a boolean for a string.
	StrictStrings bool

	// PublishNull has the schemas say that an optional argument may be null, which
	// every dialect accepts. That takes anyOf, which some clients reject.
	PublishNull bool
}

// UnknownArguments says how to treat an argument that a tool does not take.
type UnknownArguments int

// The ways to treat an unknown argument.
const (
	// WarnUnknown names it, and the valid ones, in the result's warnings.
	WarnUnknown UnknownArguments = iota
	IgnoreUnknown
	RefuseUnknown
)

// An Envelope says how a dialect encodes results and errors. With the zero value
// a struct is sent as structured content and again as JSON text, a string as
// plain text, and an error as its message.
type Envelope struct {
	// Wrap gives a string or a slice structured content too, as
	// {"result": value}. An empty slice then has no text block.
	Wrap bool

	// WrapMeta is the _meta of a result that was wrapped.
	WrapMeta Meta

	// Stringify, if set, turns every handler's value, given also as compact
	// JSON, into the string that is the result.
	Stringify func(value any, compact []byte) string

	// PlainText has a struct's text content written by package plaintext, in place of JSON.
	PlainText bool

	// TextOnly leaves out structured content, and with it the output schemas.
	TextOnly bool

	// Error, if set, gives the text of a failed call. Beside a handler's own errors it is
	// given [*ArgumentError], [*UnknownToolError] and [ErrPanic].
	Error func(tool string, err error) (text string, meta Meta)

	// UnknownToolIsResult answers a call of an unknown or denied tool with a
	// failed result, where the protocol has a JSON-RPC error.
	UnknownToolIsResult bool
}

// Meta is the protocol's free-form _meta object.
type Meta = map[string]any

// A Call is a tool call that has ended.
type Call struct {
	Tool      string
	Arguments json.RawMessage
	RequestID string
	Err       error
	Duration  time.Duration
}

// Check reports every declaration that cannot be served.
func (d Dialect) Check() error {
	var errs []error
	seen := map[string]bool{}
	for _, t := range d.Tools {
		if seen[t.Name] {
			errs = append(errs, fmt.Errorf("tool %s is declared twice", t.Name))
		}
		seen[t.Name] = true
		if _, err := d.describe(t); err != nil {
			errs = append(errs, err)
		}
	}
	for _, p := range d.Prompts {
		if _, err := p.Arguments(); err != nil {
			errs = append(errs, fmt.Errorf("prompt %s: %w", p.Name, err))
		}
	}
	for _, r := range d.Resources.Templates {
		if _, err := r.template(); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// PolicyTools returns the dialect's tools as [policy.New] takes them.
func (d Dialect) PolicyTools() []policy.Tool {
	tools := make([]policy.Tool, len(d.Tools))
	for i, t := range d.Tools {
		tools[i] = t.policyTool()
	}
	return tools
}
