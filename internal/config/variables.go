package config

import (
	"cmp"
	"encoding/json"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Variables returns what the flags and the environment have set, as the
// variables that would set it for a process that starts somewhere else.
func (l *Loader) Variables() (map[string]string, error) {
	ld := loading{Loader: l, places: map[string]string{}}
	variables := map[string]string{}
	for _, d := range declarations() {
		items, err := ld.resolve(d)
		if err == nil && d.variable != "" && ld.places[d.name] != "" {
			variables[d.variable], err = spell(d.kind, items)
		}
		if err != nil {
			return nil, err
		}
	}
	if l.dialect != Native {
		variables[declared("DIALECT").variable] = string(l.dialect)
	}
	return variables, nil
}

// spell is the reverse of [written.clean].
func spell(k kind, items []string) (_ string, err error) {
	switch k.label {
	case "LIST":
		return cmp.Or(strings.Join(items, ","), ","), nil // a blank one would count as not set
	case "REGEX":
		text, err := json.Marshal(items)
		return string(text), err
	case "WORDS":
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = syntax.Quote(items[i], syntax.LangBash)
		}
	}
	return cmp.Or(strings.Join(items, " "), "none"), err
}
