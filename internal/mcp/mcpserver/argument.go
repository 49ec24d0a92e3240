package mcpserver

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// An argument describes a field, from its type and tags. Both its schema and its
// decoding are derived from it, so the two always agree.
type argument struct {
	name, alias string
	description string
	index       []int // of the field in its struct

	form     form
	jsonType string
	element  *argument   // of a list or map
	members  []*argument // of a struct

	required, nullable bool
	defaultValue       json.RawMessage
	enum               []string
	min, max           *float64
}

// A form selects how an argument is decoded.
type form int

const (
	scalarForm form = iota
	textForm        // through UnmarshalText
	rawForm         // through encoding/json
	listForm
	mapForm
	structForm
)

// newArguments reads the struct type that a handler takes.
func newArguments(t reflect.Type, defaults map[string]string) (*argument, error) {
	if t == nil || t.Kind() != reflect.Struct {
		return nil, errors.New("the handler must be made by Typed, of a function that takes a struct")
	}
	args, err := newArgument(t, nil)
	if err != nil {
		return nil, err
	}
	for name, value := range defaults {
		member := args.member(name)
		if member == nil {
			return nil, fmt.Errorf("there is a default for %s, but no such argument", name)
		}
		if err := member.setDefault(t.FieldByIndex(member.index).Type, value); err != nil {
			return nil, fmt.Errorf("argument %s: %w", name, err)
		}
	}
	return args, nil
}

func newArgument(t reflect.Type, within []reflect.Type) (a *argument, err error) {
	t = deref(t)
	if slices.Contains(within, t) {
		return nil, fmt.Errorf("type %s is recursive, which a flat schema cannot describe", t)
	}
	within = append(within, t)
	switch {
	case implements[encoding.TextUnmarshaler](t):
		a = &argument{form: textForm, jsonType: "string"}
	case implements[json.Unmarshaler](t):
		a = &argument{form: rawForm, jsonType: "object"}
	case scalarType(t) != "":
		a = &argument{form: scalarForm, jsonType: scalarType(t)}
		if reflect.Zero(t).CanUint() {
			a.min = new(0.0)
		}
	case t.Kind() == reflect.Slice:
		a = &argument{form: listForm, jsonType: "array"}
		a.element, err = newArgument(t.Elem(), within)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		a = &argument{form: mapForm, jsonType: "object"}
		a.element, err = newArgument(t.Elem(), within)
	case t.Kind() == reflect.Struct:
		a = &argument{form: structForm, jsonType: "object"}
		for _, f := range fieldsOf(t) {
			if isBehindPointer(t, f.Index) {
				return nil, fmt.Errorf("argument %s: embed its struct, not a pointer to it", f.name)
			}
			member, err := newMember(f, within)
			if err != nil {
				return nil, fmt.Errorf("argument %s: %w", f.name, err)
			}
			a.members = append(a.members, member)
		}
	default:
		err = fmt.Errorf("type %s cannot be an argument", t)
	}
	return a, err
}

func newMember(f field, within []reflect.Type) (*argument, error) {
	a, err := newArgument(f.Type, within)
	if err != nil {
		return nil, err
	}
	a.name, a.index = f.name, f.Index
	a.alias = f.Tag.Get("alias")
	a.description = f.Tag.Get("desc")
	a.jsonType = cmp.Or(f.Tag.Get("type"), a.jsonType)
	a.required = f.Tag.Get("required") == "true"
	a.nullable = f.Tag.Get("nullable") == "true"
	cmp.Or(a.element, a).enum = splitList(f.Tag.Get("enum"))
	for tag, bound := range map[string]**float64{"min": &a.min, "max": &a.max} {
		if text, ok := f.Tag.Lookup(tag); ok {
			n, err := strconv.ParseFloat(text, 64)
			if err != nil {
				return nil, fmt.Errorf("tag %s: %w", tag, err)
			}
			*bound = &n
		}
	}
	if text, ok := f.Tag.Lookup("default"); ok {
		err = a.setDefault(f.Type, text)
	}
	return a, err
}

func (a *argument) setDefault(t reflect.Type, text string) error {
	a.defaultValue = json.RawMessage(text)
	if a.jsonType == "string" {
		a.defaultValue = appendString(nil, text)
	}
	if !json.Valid(a.defaultValue) {
		return errors.New("its default is not JSON")
	}
	var d decoder
	if !a.isAbsent(a.defaultValue) {
		d.decode(a, a.name, a.defaultValue, reflect.New(t).Elem())
	}
	if len(d.problems) > 0 {
		return fmt.Errorf("its default %s", d.problems[0].Reason)
	}
	return nil
}

// member finds a struct's member by its name or alias.
func (a *argument) member(name string) *argument {
	for _, m := range a.members {
		isAlias := m.alias != "" && m.alias == name
		if m.name == name || isAlias {
			return m
		}
	}
	return nil
}

func (a *argument) memberNames() []string {
	names := make([]string, len(a.members))
	for i, m := range a.members {
		names[i] = m.name
	}
	return names
}

// isAbsent reports whether a value is one of the ways that clients say "not
// given". An empty string is a value only for free text.
func (a *argument) isAbsent(value json.RawMessage) bool {
	isFreeText := a.form == scalarForm && a.jsonType == "string" && a.enum == nil
	isBlank := string(value) == `""` && !isFreeText
	return len(value) == 0 || string(value) == "null" || isBlank
}
