package mcpserver

import (
	"reflect"
	"slices"
	"strings"
)

// A field is a struct field as JSON sees it.
type field struct {
	reflect.StructField
	name     string
	optional bool // left out when empty
}

// fieldsOf lists a struct's fields, with those of embedded structs in their place.
func fieldsOf(t reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.IsExported() || name == "-" || isInlined(f) || !isPromoted(t, f.Index) {
			continue
		}
		if name == "" {
			name = f.Name
		}
		omits := slices.ContainsFunc(strings.Split(options, ","), func(option string) bool {
			return option == "omitempty" || option == "omitzero"
		})
		fields = append(fields, field{f, name, omits || isBehindPointer(t, f.Index)})
	}
	return fields
}

func isInlined(f reflect.StructField) bool {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return f.Anonymous && name == "" && f.Tag.Get("json") != "-" && deref(f.Type).Kind() == reflect.Struct
}

// isPromoted reports whether every struct on the way to a field is inlined.
func isPromoted(t reflect.Type, index []int) bool {
	for i := 1; i < len(index); i++ {
		if !isInlined(t.FieldByIndex(index[:i])) {
			return false
		}
	}
	return true
}

func isBehindPointer(t reflect.Type, index []int) bool {
	for i := 1; i < len(index); i++ {
		if t.FieldByIndex(index[:i]).Type.Kind() == reflect.Pointer {
			return true
		}
	}
	return false
}

func deref(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// scalarType returns the JSON type of a string, boolean or number, or "".
func scalarType(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return "string"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt(), zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	}
	return ""
}

func splitList(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}
