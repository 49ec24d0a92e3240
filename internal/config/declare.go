package config

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

const envPrefix = "TMUX_MCP_"

// declaration is one setting, as its field's tags give it. A variable, flag or key that it lacks is empty.
type declaration struct {
	name                string
	variable, flag, key string
	field               []int // its index in Settings
	kind                kind
	fallback            string
	unset               string
	help, section       string
}

var declarations = sync.OnceValue(func() []declaration {
	var all []declaration
	for section := range reflect.TypeFor[Settings]().Fields() {
		if !section.Anonymous {
			continue
		}
		for field := range section.Type.Fields() {
			if field.Tag.Get("env") != "-" {
				all = append(all, declare(section, field))
			}
		}
	}
	return all
})

func declare(section, field reflect.StructField) declaration {
	tag := field.Tag
	name := tag.Get("env")
	d := declaration{
		name:     name,
		variable: envPrefix + name,
		flag:     strings.ToLower(strings.ReplaceAll(name, "_", "-")),
		key:      strings.ToLower(name),
		kind:     kinds()[tag.Get("takes")],
		fallback: tag.Get("default"),
		unset:    tag.Get("unset"),
		help:     tag.Get("help"),
		section:  section.Tag.Get("title"),
		field:    slices.Concat(section.Index, field.Index),
	}
	if key, ok := tag.Lookup("key"); ok {
		d.key = strings.TrimPrefix(key, "-")
	}
	switch tag.Get("only") {
	case "file":
		d.variable, d.flag = "", ""
	case "alias":
		d.variable, d.flag, d.key = "", "", ""
	}
	return d
}

func declared(name string) declaration {
	for _, d := range declarations() {
		if d.name == name {
			return d
		}
	}
	panic("config: no setting " + name)
}
