package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// A Tool is one tool's whole declaration.
type Tool struct {
	Name, Title, Description string

	// Policy is what the policy needs to know to allow the tool. Its name
	// defaults to the tool's, and the ReadOnly hint makes it ReadOnly.
	Policy policy.Tool

	Hints Hints
	Meta  Meta

	// Defaults holds, by argument name, the defaults that depend on settings,
	// written as in a default tag.
	Defaults map[string]string

	// NoOutputSchema leaves the output schema out of the listing.
	NoOutputSchema bool

	// InOrder holds a call back until the InOrder call that came before it on
	// the same stream has returned or called [Queued], so that commands sent
	// back to back join their queue in the order of sending.
	InOrder bool

	Handler Handler
}

// Hints are a tool's annotations. All four are published, because the
// protocol takes an absent Destructive or OpenWorld for true.
type Hints uint8

// The annotations of the protocol.
const (
	ReadOnly Hints = 1 << iota
	Destructive
	Idempotent
	OpenWorld
)

// A Handler is a function with the types of its arguments and result.
type Handler struct {
	in, out reflect.Type
	call    func(ctx context.Context, in any) (any, error)
}

// Typed makes a handler of a function whose argument is a struct.
func Typed[In, Out any](fn func(context.Context, In) (Out, error)) Handler {
	return Handler{
		in:  reflect.TypeFor[In](),
		out: reflect.TypeFor[Out](),
		call: func(ctx context.Context, in any) (any, error) {
			return fn(ctx, *in.(*In))
		},
	}
}

// policyTool returns Policy with its defaults filled in.
func (t Tool) policyTool() policy.Tool {
	p := t.Policy
	p.Name = cmp.Or(p.Name, t.Name)
	p.ReadOnly = p.ReadOnly || t.Hints&ReadOnly != 0
	return p
}

// describe returns a tool's entry in tools/list.
func (d Dialect) describe(t Tool) (mcp.Tool, error) {
	input, output, err := d.schemas(t)
	if err != nil {
		return mcp.Tool{}, fmt.Errorf("tool %s: %w", t.Name, err)
	}
	listed := mcp.Tool{
		Name:        t.Name,
		Title:       t.Title,
		Description: t.Description,
		Annotations: mcp.ToolAnnotation{
			ReadOnlyHint:    new(t.Hints&ReadOnly != 0),
			DestructiveHint: new(t.Hints&Destructive != 0),
			IdempotentHint:  new(t.Hints&Idempotent != 0),
			OpenWorldHint:   new(t.Hints&OpenWorld != 0),
		},
	}
	if t.Meta != nil {
		listed.Meta = &mcp.Meta{AdditionalFields: t.Meta}
	}
	if d.Terse {
		shorten(&listed.Annotations, input, output)
	}
	listed.RawInputSchema, err = json.Marshal(input)
	if err != nil {
		return mcp.Tool{}, fmt.Errorf("tool %s: %w", t.Name, err)
	}
	if output != nil {
		listed.RawOutputSchema, err = json.Marshal(output)
	}
	return listed, err
}

// shorten implements [Dialect.Terse].
func shorten(hints *mcp.ToolAnnotation, input, output *schema) {
	if *hints.ReadOnlyHint {
		hints.DestructiveHint = nil // the protocol ignores it
	}
	for _, hint := range []**bool{&hints.ReadOnlyHint, &hints.IdempotentHint} {
		if !**hint {
			*hint = nil
		}
	}
	for _, member := range input.Properties {
		member.Minimum = nil
	}
	if output == nil {
		return
	}
	output.Required = nil
	for _, member := range output.Properties {
		*member.schema = schema{Type: member.Type}
	}
}

// schemas returns a tool's input schema, and its output schema if it has one.
func (d Dialect) schemas(t Tool) (input, output *schema, err error) {
	args, err := newArguments(t.Handler.in, t.Defaults)
	if err != nil {
		return nil, nil, err
	}
	output, err = d.outputSchema(t.Handler.out)
	if t.NoOutputSchema || d.Envelope.TextOnly {
		output = nil
	}
	return args.schema(d.Arguments), output, err
}
