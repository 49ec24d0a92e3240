package config

import (
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Variables returns what the flags and the environment have set, as the
// variables that would set it for a process that starts somewhere else.
func (l *Loader) Variables() (map[string]string, error) {
	ld := loading{Loader: l, origins: map[string]string{}}
	variables := map[string]string{}
	for _, d := range declarations() {
		items, err := ld.resolve(d)
		if err == nil && d.variable != "" && ld.origins[d.name] != "" {
			variables[d.variable], err = d.kind.format(items)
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

// format is the reverse of [rawValue.parse].
func (k kind) format(items []item) (string, error) {
	texts := make([]string, len(items))
	for i, it := range items {
		texts[i] = it.portableText()
	}
	switch {
	case k.list != nil:
		return k.list.join(texts)
	case len(texts) == 0:
		return "off", nil
	}
	return texts[0], nil
}

// portableText is the item as it was written, but with absolute paths.
func (it item) portableText() string {
	switch value := it.value.(type) {
	case string:
		return value
	case sandbox.Mount:
		if value.ReadOnly {
			return value.Path + ":ro"
		}
		return value.Path + ":rw"
	}
	return it.text
}
