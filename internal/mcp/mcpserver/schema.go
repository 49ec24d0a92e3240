package mcpserver

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// A schema is the part of JSON Schema that every client understands.
//
// google/jsonschema-go does not fit: its inference has no hook for our tags or
// for MarshalText types, and it writes an empty schema as true, which clients
// that expect an object reject.
type schema struct {
	Type        any             `json:"type,omitempty"` // a name; in results also [name, "null"]
	Description string          `json:"description,omitempty"`
	Enum        []string        `json:"enum,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`
	Minimum     *float64        `json:"minimum,omitempty"`
	Maximum     *float64        `json:"maximum,omitempty"`
	MinItems    *float64        `json:"minItems,omitempty"`
	MaxItems    *float64        `json:"maxItems,omitempty"`
	Items       *schema         `json:"items,omitempty"`
	Properties  properties      `json:"properties,omitzero"`
	Required    []string        `json:"required,omitempty"`
	AnyOf       []*schema       `json:"anyOf,omitempty"`
	Additional  any             `json:"additionalProperties,omitempty"` // a *schema or false
}

// properties keep the order of declaration, in which models tend to fill them.
type properties []property

type property struct {
	name string
	*schema
}

func (ps properties) MarshalJSON() ([]byte, error) {
	b := []byte{'{'}
	for i, p := range ps {
		value, err := json.Marshal(p.schema)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(appendString(b, p.name), ':'), value...)
	}
	return append(b, '}'), nil
}

// schema returns the input schema of an argument.
func (a *argument) schema(rules ArgumentRules) *schema {
	s := &schema{Type: a.jsonType, Description: a.description, Enum: a.enum, Default: a.defaultValue}
	switch a.form {
	case scalarForm:
		s.Minimum, s.Maximum = a.min, a.max
	case listForm:
		s.Items, s.MinItems, s.MaxItems = a.element.schema(rules), a.min, a.max
	case mapForm:
		s.Additional = a.element.schema(rules)
	case structForm:
		s.Properties = properties{}
		for _, member := range a.members {
			s.Properties = append(s.Properties, property{member.name, member.unionSchema(rules)})
			if member.required {
				s.Required = append(s.Required, member.name)
			}
		}
		if rules.Unknown == RefuseUnknown {
			s.Additional = false
		}
	}
	return s
}

// outputSchema returns the schema of the structured content that a handler's
// result type gives, or nil if it gives none.
func (d Dialect) outputSchema(t reflect.Type) (*schema, error) {
	if d.Envelope.Stringify != nil {
		t = reflect.TypeFor[string]()
	}
	t = deref(t)
	s, err := resultSchema(t, nil)
	switch {
	case err != nil:
		return nil, err
	case isRecord(t):
		s.Type = "object"
		return s, nil
	case d.Envelope.Wrap:
		return &schema{Type: "object", Properties: properties{{"result", s}}, Required: []string{"result"}}, nil
	case t.Kind() == reflect.String:
		return nil, nil
	}
	return nil, fmt.Errorf("a result of type %s needs Envelope.Wrap", t)
}

// isRecord reports whether a result type is encoded as a JSON object.
func isRecord(t reflect.Type) bool {
	kind := deref(t).Kind()
	return kind == reflect.Struct || kind == reflect.Map
}

// resultSchema describes a type's JSON encoding. within lists the enclosing types.
func resultSchema(t reflect.Type, within []reflect.Type) (*schema, error) {
	if slices.Contains(within, t) {
		return nil, fmt.Errorf("type %s is recursive, which a flat schema cannot describe", t)
	}
	within = append(within, t)
	switch {
	case t.Kind() == reflect.Pointer:
		s, err := resultSchema(t.Elem(), within)
		if err == nil && s.Type != nil {
			s.Type = []any{s.Type, "null"}
		}
		return s, err
	case t.Kind() == reflect.Interface, implements[json.Marshaler](t):
		return &schema{}, nil
	case implements[encoding.TextMarshaler](t), t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return &schema{Type: "string"}, nil
	case scalarType(t) != "":
		return &schema{Type: scalarType(t)}, nil
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		items, err := resultSchema(t.Elem(), within)
		return &schema{Type: "array", Items: items}, err
	case t.Kind() == reflect.Map:
		values, err := resultSchema(t.Elem(), within)
		return &schema{Type: "object", Additional: values}, err
	case t.Kind() == reflect.Struct:
		return recordSchema(t, within)
	}
	return nil, fmt.Errorf("type %s cannot be in a result", t)
}

func recordSchema(t reflect.Type, within []reflect.Type) (*schema, error) {
	s := &schema{Type: "object", Properties: properties{}}
	for _, f := range fieldsOf(t) {
		if f.optional {
			f.Type = deref(f.Type)
		} else {
			s.Required = append(s.Required, f.name)
		}
		member, err := resultSchema(f.Type, within)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.name, err)
		}
		member.Description = f.Tag.Get("desc")
		if f.Type.Kind() != reflect.Pointer { // an enum would rule null out
			member.Enum = splitList(f.Tag.Get("enum"))
		}
		if declared := f.Tag.Get("type"); declared != "" {
			member.Type = declared
		}
		s.Properties = append(s.Properties, property{f.name, member})
	}
	return s, nil
}

// unionSchema is the schema of a struct's member, which may have several types.
func (a *argument) unionSchema(rules ArgumentRules) *schema {
	first, types := a.schema(rules), splitList(a.jsonType)
	if rules.PublishNull && !a.required {
		types = append(types, "null")
	}
	if len(types) == 1 {
		return first
	}
	union := &schema{Description: first.Description, Default: first.Default, AnyOf: []*schema{first}}
	first.Type, first.Description, first.Default = types[0], "", nil
	for _, other := range types[1:] {
		union.AnyOf = append(union.AnyOf, &schema{Type: other})
	}
	return union
}
