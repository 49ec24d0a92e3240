package mcpserver

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
)

// replacement stands in for NUL and for bytes that are not UTF-8. A NUL in a
// result has broken a client's conversation for good.
const replacement = "\uFFFD"

// cleanText returns s as valid UTF-8 without NUL.
func cleanText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, replacement), "\x00", replacement)
}

// appendJSON appends a value as compact JSON that holds no NUL, and in which
// <, > and & stay as they are, since a model reads it as text.
func appendJSON(b []byte, value any) ([]byte, error) {
	buf := bytes.NewBuffer(b)
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return b, err
	}
	encoded := buf.Bytes()
	replaceNUL(encoded[len(b):])
	return encoded[:len(encoded)-len("\n")], nil
}

func appendString(b []byte, s string) []byte {
	b, _ = appendJSON(b, s) // a string always encodes
	return b
}

// replaceNUL overwrites each NUL escape of a JSON text.
func replaceNUL(encoded []byte) {
	const nul = `\u0000`
	if !bytes.Contains(encoded, []byte(nul)) {
		return
	}
	for i := 0; i < len(encoded); i++ {
		if encoded[i] != '\\' {
			continue
		}
		if bytes.HasPrefix(encoded[i:], []byte(nul)) {
			copy(encoded[i:], `\ufffd`)
		}
		i++ // the escaped character, which may be a backslash
	}
}

// encodeResult returns a handler's value as JSON that fits its output schema.
func encodeResult(value any) ([]byte, error) {
	v := reflect.New(reflect.TypeOf(value))
	v.Elem().Set(reflect.ValueOf(value))
	if fill := fillerOf(v.Elem().Type()); fill != nil {
		fill(v.Elem())
	}
	return appendJSON(nil, v.Interface())
}

// A filler makes the nil slices and maps in a value empty, since JSON would
// have null where the schema has an array or object.
type filler func(reflect.Value)

var fillers sync.Map // reflect.Type to filler

// fillerOf returns nil for a type in which there is nothing to fill.
func fillerOf(t reflect.Type) filler {
	if fill, ok := fillers.Load(t); ok {
		return fill.(filler)
	}
	fill := newFiller(t)
	fillers.Store(t, fill)
	return fill
}

func newFiller(t reflect.Type) filler {
	if encodesItself(t) {
		return nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		if fill := fillerOf(t.Elem()); fill != nil {
			return func(v reflect.Value) {
				if !v.IsNil() {
					fill(v.Elem())
				}
			}
		}
	case reflect.Slice:
		return sliceFiller(t, fillerOf(t.Elem()))
	case reflect.Map:
		return mapFiller(t, fillerOf(t.Elem()))
	case reflect.Struct:
		return structFiller(t)
	}
	return nil
}

func sliceFiller(t reflect.Type, fill filler) filler {
	return func(v reflect.Value) {
		if v.IsNil() {
			v.Set(reflect.MakeSlice(t, 0, 0))
		}
		for i := 0; fill != nil && i < v.Len(); i++ {
			fill(v.Index(i))
		}
	}
}

func mapFiller(t reflect.Type, fill filler) filler {
	return func(v reflect.Value) {
		if v.IsNil() {
			v.Set(reflect.MakeMap(t))
		}
		for entries := v.MapRange(); fill != nil && entries.Next(); {
			value := reflect.New(t.Elem()).Elem()
			value.Set(entries.Value())
			fill(value)
			v.SetMapIndex(entries.Key(), value)
		}
	}
}

func structFiller(t reflect.Type) filler {
	var fills []filler
	for _, f := range fieldsOf(t) {
		fill := fillerOf(f.Type)
		if fill == nil {
			continue
		}
		staysOut := f.optional && !isBehindPointer(t, f.Index)
		fills = append(fills, func(v reflect.Value) {
			if member, err := v.FieldByIndexErr(f.Index); err == nil && (!staysOut || !member.IsZero()) {
				fill(member)
			}
		})
	}
	if fills == nil {
		return nil
	}
	return func(v reflect.Value) {
		for _, fill := range fills {
			fill(v)
		}
	}
}
