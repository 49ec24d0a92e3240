package config

import (
	"reflect"
	"strings"
	"sync"
)

const envPrefix = "TMUX_MCP_"

// declaration is one setting, as its field's tags give it. A way in that it lacks is empty.
type declaration struct {
	name                string
	variable, flag, key string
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
				all = append(all, declare(field.Tag, section.Tag.Get("title")))
			}
		}
	}
	return all
})

func declare(tag reflect.StructTag, section string) declaration {
	name := tag.Get("env")
	d := declaration{
		name:     name,
		variable: envPrefix + name,
		flag:     strings.ToLower(strings.ReplaceAll(name, "_", "-")),
		key:      strings.ToLower(name),
		kind:     kinds()[tag.Get("takes")],
		fallback: tag.Get("envDefault"),
		unset:    tag.Get("unset"),
		help:     tag.Get("help"),
		section:  section,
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
