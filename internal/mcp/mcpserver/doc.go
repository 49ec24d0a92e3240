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
//	type      the published types, comma-separated, for a type that decodes itself
//
// A null, or an empty string for anything but free text, counts as absent.
//
// # Results
//
// A handler returns a struct or a string, or with [Envelope.Wrap] anything. Nil
// slices and maps are encoded as empty ones. A pointer without omitempty is
// published with the types [T, "null"]; use omitempty for clients that reject
// such lists. A value that implements [Shaper] can change its result.
//
// A handler whose result may be large calls [ReserveResult] first, which keeps
// memory bounded while clients are slow to read.
//
// # Traps
//
// To keep start-up quick, a handler's types are inspected on first use, so a bad
// declaration shows only then. Every dialect's tests should call [Dialect.Check].
package mcpserver
