package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// A rawValue is a value as the operator wrote it.
type rawValue struct {
	// origin names the flag, the variable, or the line of the file.
	origin string
	// texts has an entry for each use of a flag, or each element of an array.
	texts   []string
	isArray bool
}

// An item is a parsed plain value, or one element of a list.
type item struct {
	text  string
	value any
}

// parse gives the value's items. They are nil for a blank value, which counts as
// not set, and empty for an empty list or a value that is off.
func (r rawValue) parse(h host, k kind) ([]item, error) {
	texts, err := r.split(h, k)
	if texts == nil || err != nil {
		return nil, err
	}
	items := []item{}
	for _, text := range texts {
		if !k.isVerbatim() {
			text = strings.TrimSpace(text)
			if text == "" {
				continue
			}
			if first, _, joined := strings.Cut(text, "\r"); joined {
				return nil, r.invalid(k, first, errors.New("a carriage return and more text follow it"))
			}
		}
		if strings.ContainsRune(text, 0) {
			return nil, r.invalid(k, text, errForm)
		}
		value, err := k.parse(h, text)
		if err != nil {
			return nil, r.invalid(k, text, err)
		}
		if value != nil {
			items = append(items, item{text, value})
		}
	}
	return items, nil
}

func (r rawValue) split(h host, k kind) ([]string, error) {
	switch {
	case r.isArray && k.list == nil:
		return nil, fmt.Errorf("%s: it takes %s, not a list", r.origin, k.takes)
	case r.isArray:
		return append([]string{}, r.texts...), nil
	}
	var texts []string
	for _, text := range r.texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		if !k.isVerbatim() {
			text = withoutQuotes(text)
		}
		if k.list == nil {
			texts = []string{text} // The last use of a flag wins.
			continue
		}
		more, err := k.list.split(h, strings.Trim(text, "\r\n"))
		if err != nil {
			return nil, r.invalid(k, text, err)
		}
		texts = append(append([]string{}, texts...), more...)
	}
	return texts, nil
}

// withoutQuotes drops the quotes around a value, which Docker's --env-file leaves
// in. A glob with them would match nothing, and so protect nothing.
func withoutQuotes(text string) string {
	text = strings.TrimSpace(text)
	n := len(text)
	if n >= 2 && strings.IndexByte(`"'`, text[0]) >= 0 && strings.IndexByte(text[1:], text[0]) == n-2 {
		return text[1 : n-1]
	}
	return text
}

func (r rawValue) invalid(k kind, text string, cause error) error {
	if name, _, ok := strings.Cut(text, "="); ok && k.mayHoldSecret {
		text = name + "=..."
	}
	if errors.Is(cause, errForm) {
		return fmt.Errorf("%s: %q is not valid; it takes %s", r.origin, text, k.takes)
	}
	return fmt.Errorf("%s: %q is not valid (%w); it takes %s", r.origin, text, cause, k.takes)
}

// store sets a field that is at its zero value. An empty list becomes an empty
// slice, not nil, since an empty allowed list allows nothing.
func (k kind) store(field reflect.Value, items []item) error {
	switch {
	case items == nil:
	case k.finish != nil:
		value, err := k.finish(items)
		if err != nil {
			return fmt.Errorf("%w; it takes %s", err, k.takes)
		}
		field.Set(reflect.ValueOf(value))
	case k.list != nil:
		field.Set(reflect.MakeSlice(field.Type(), len(items), len(items)))
		for i, it := range items {
			field.Index(i).Set(reflect.ValueOf(it.value))
		}
	case len(items) > 0:
		field.Set(reflect.ValueOf(items[0].value).Convert(field.Type()))
	}
	return nil
}
