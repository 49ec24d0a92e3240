// Package mcpserver serves a [Dialect], a table of tools, resources and
// prompts, on stdio, a unix socket or Streamable HTTP.
//
// A tool is declared once, and its schemas come from its handler's types:
//
//	type readIn struct {
//		Target string `json:"target" desc:"A pane id or session name."`
//		Lines  int    `json:"lines" default:"200" min:"1"`
//		Format string `json:"format" enum:"text,ansi" default:"text"`
//	}
//
//	mcpserver.Tool{
//		Name:    "read",
//		Hints:   mcpserver.ReadOnly,
//		Handler: mcpserver.Typed(d.read), // func(context.Context, readIn) (readOut, error)
//	}
//
// # Arguments
//
// Embedded structs are flattened. A field may be a string, a boolean, a number,
// a slice, a map, a struct, a type with UnmarshalText (published as a string),
// a type with UnmarshalJSON such as [encoding/json.RawMessage] (published as an
// object), or a pointer to one of these, which stays nil when the argument is
// absent. Its tags are:
//
//	json      the name
//	desc      the description
//	required  "true" if the call fails without it
//	default   its value when absent; [Tool.Defaults] holds those known only at run time
//	enum      the allowed values, comma-separated
//	min, max  bounds of a number, or of a slice's length
//	alias     another name that is accepted but not published
//	nullable  "true" on a pointer with a default: null then gives nil, not the default
//	type      the published type, for a type with UnmarshalJSON
//
// A null, or an empty string for anything but free text, counts as absent.
//
// # Results
//
// A handler returns a struct or a string, or with [Envelope.Wrap] anything. The
// value then belongs to the server, which turns its nil slices and maps into
// empty ones. A pointer without omitempty is published as nullable, which takes
// a list of types; use omitempty where schemas must have none. A value that
// implements [Shaper] has the last word on its result.
//
// # Traps
//
// Nothing looks at a handler's types before they are needed, to keep the start
// quick, so a bad declaration shows only on use. Every dialect's tests should
// call [Dialect.Check].
package mcpserver
