package tmuxsvc

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// separator ends each field of a record. Paths and titles can hold tabs and
// newlines, and newer tmux rewrites control characters, so it is random text.
var separator = "|" + rand.Text()[:5]

// field pairs a format variable with the struct field that it fills.
type field[T any] struct {
	variable string
	set      func(record *T, value string) error
}

// format is a tmux format and its parser, made from one list of fields.
type format[T any] struct {
	fields []field[T]
	text   string
}

func newFormat[T any](fields ...field[T]) format[T] {
	var text strings.Builder
	for _, f := range fields {
		text.WriteString("#{" + f.variable + "}" + separator)
	}
	return format[T]{fields, text.String()}
}

// without leaves the fields of some variables unset.
func (f format[T]) without(variables ...string) format[T] {
	return newFormat(slices.DeleteFunc(slices.Clone(f.fields), func(f field[T]) bool { return slices.Contains(variables, f.variable) })...)
}

// embed lets a larger record reuse the fields of one that it contains.
func embed[T, Part any](part format[Part], at func(*T) *Part) []field[T] {
	fields := make([]field[T], len(part.fields))
	for i, f := range part.fields {
		fields[i] = field[T]{f.variable, func(r *T, v string) error { return f.set(at(r), v) }}
	}
	return fields
}

// parse reads the records that a command printed with this format.
func (f format[T]) parse(text string) ([]T, error) {
	var records []T
	for text != "" {
		var record T
		for _, field := range f.fields {
			value, rest, ok := strings.Cut(text, separator)
			if !ok {
				return nil, fmt.Errorf("tmux's answer lacks %s", field.variable)
			}
			if err := field.set(&record, value); err != nil {
				return nil, fmt.Errorf("tmux's %s: %w", field.variable, err)
			}
			text = rest
		}
		records = append(records, record)
		text = strings.TrimPrefix(text, "\n")
	}
	return records, nil
}

// parseOne reads the single record that a command printed.
func (f format[T]) parseOne(text string) (T, error) {
	records, err := f.parse(text)
	if err == nil && len(records) != 1 {
		err = fmt.Errorf("tmux answered with %d records, not one", len(records))
	}
	if err != nil {
		var none T
		return none, err
	}
	return records[0], nil
}

func textField[T any](variable string, at func(*T) *string) field[T] {
	return field[T]{variable, func(r *T, v string) error { *at(r) = v; return nil }}
}

// nameField reads a name or a title.
func nameField[T any](variable string, at func(*T) *string) field[T] {
	return field[T]{variable, func(r *T, v string) error { *at(r) = unescapeName(v); return nil }}
}

func boolField[T any](variable string, at func(*T) *bool) field[T] {
	return field[T]{variable, func(r *T, v string) error { *at(r) = v != "" && v != "0"; return nil }}
}

// intField reads a number. A variable that this tmux lacks is empty, and zero.
func intField[T any](variable string, at func(*T) *int) field[T] {
	return field[T]{variable, func(r *T, v string) (err error) {
		if v != "" {
			*at(r), err = strconv.Atoi(v)
		}
		return err
	}}
}

func timeField[T any](variable string, at func(*T) *time.Time) field[T] {
	return field[T]{variable, func(r *T, v string) error {
		if seconds, err := strconv.ParseInt(v, 10, 64); err == nil {
			*at(r) = time.Unix(seconds, 0)
		}
		return nil
	}}
}

func idField[T any, K kind](variable string, at func(*T) *ID[K]) field[T] {
	return field[T]{variable, func(r *T, v string) error { return at(r).UnmarshalText([]byte(v)) }}
}
