package home

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// setting is one value in a file. A key may come more than once.
type setting struct {
	// path is the key, after the sections or tables that it is in.
	path []string
	// value is a string, or whatever else TOML or YAML holds.
	value any
}

func (s setting) key() string { return strings.Join(s.path, "\x00") }

// A format reads and writes settings. It drops comments, which may hold old secrets.
type format interface {
	parse(text []byte) ([]setting, error)
	render(settings []setting) ([]byte, error)
}

// formatName is stored in the manifest. The empty one is that of a file that is not merged.
type formatName string

const (
	gitFormat  formatName = "git"
	npmFormat  formatName = "npm"
	pipFormat  formatName = "pip"
	goFormat   formatName = "Go"
	yarnFormat formatName = "yarn"
	tomlFormat formatName = "TOML"
	yamlFormat formatName = "YAML"
)

func (name formatName) syntax() format {
	return map[formatName]format{
		gitFormat:  gitSyntax{},
		npmFormat:  lineSyntax{separators: "=", inlineComments: true},
		pipFormat:  lineSyntax{separators: "=:", continues: true},
		goFormat:   lineSyntax{separators: "="},
		yarnFormat: lineSyntax{separators: " "},
		tomlFormat: treeSyntax{toml.Unmarshal, toml.Marshal},
		yamlFormat: treeSyntax{yaml.Unmarshal, yaml.Marshal},
	}[name]
}

func valuesByKey(settings []setting) map[string][]any {
	values := map[string][]any{}
	for _, s := range settings {
		values[s.key()] = append(values[s.key()], s.value)
	}
	return values
}

// overridden returns the settings of both, without the earlier ones of any key that later has.
func overridden(earlier, later []setting) []setting {
	replaced := valuesByKey(later)
	return append(slices.DeleteFunc(slices.Clone(earlier), func(s setting) bool { return replaced[s.key()] != nil }), later...)
}

// merge applies to the user's settings what the agent has changed since base.
func merge(base, agent, user []setting) []setting {
	before, after := valuesByKey(base), valuesByKey(agent)
	changed := func(s setting) bool { return !reflect.DeepEqual(before[s.key()], after[s.key()]) }
	unchanged := func(s setting) bool { return !changed(s) }
	return append(slices.DeleteFunc(slices.Clone(user), changed), slices.DeleteFunc(slices.Clone(agent), unchanged)...)
}

type gitSyntax struct{}

func (gitSyntax) parse(text []byte) ([]setting, error) {
	parsed, err := gitrepo.ParseConfig(text)
	var settings []setting
	for _, s := range parsed {
		settings = append(settings, setting{[]string{s.Key}, s.Value})
	}
	return settings, err
}

func (gitSyntax) render(settings []setting) ([]byte, error) {
	var all []gitrepo.Setting
	for _, s := range settings {
		all = append(all, gitrepo.Setting{Key: s.path[0], Value: fmt.Sprint(s.value)})
	}
	return gitrepo.FormatConfig(all), nil
}

// lineSyntax has a key and a value on each line, under optional [sections]. The
// value is kept as it is written, quotes included: each tool has rules of its own
// for those, which an INI library would not follow.
type lineSyntax struct {
	// separators can end a key. The first is written.
	separators string
	// continues says that an indented line is more of the value above.
	continues      bool
	inlineComments bool
}

func (l lineSyntax) parse(text []byte) (settings []setting, err error) {
	section := ""
	// A lone CR ends a line too, as it does for npm and pip.
	for line := range strings.Lines(strings.ReplaceAll(strings.TrimPrefix(string(text), "\ufeff"), "\r", "\n")) {
		trimmed := strings.TrimSpace(line)
		indented := line[0] == ' ' || line[0] == '\t'
		switch {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case l.continues && indented && len(settings) > 0 && settings[len(settings)-1].path[0] == section:
			last := &settings[len(settings)-1]
			last.value = fmt.Sprint(last.value, "\n    ", trimmed)
		case trimmed[0] == '[':
			section, _, _ = strings.Cut(trimmed[1:], "]")
		default:
			key, value := l.split(trimmed)
			settings = append(settings, setting{[]string{section, strings.Trim(key, `"`)}, value})
		}
	}
	return settings, nil
}

func (l lineSyntax) split(line string) (key, value string) {
	end := strings.IndexAny(line, l.separators)
	if end < 0 {
		return line, "true"
	}
	key, value = strings.TrimSpace(line[:end]), strings.TrimSpace(line[end+1:])
	if !l.inlineComments {
		return key, value
	}
	quoted := false
	for i := 0; i < len(value); i++ {
		switch value[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		case ';', '#':
			if !quoted {
				return key, strings.TrimSpace(value[:i])
			}
		}
	}
	return key, value
}

func (l lineSyntax) render(settings []setting) ([]byte, error) {
	settings = slices.Clone(settings)
	slices.SortStableFunc(settings, func(a, b setting) int { return strings.Compare(a.path[0], b.path[0]) })
	var text bytes.Buffer
	section := ""
	for _, s := range settings {
		if s.path[0] != section {
			section = s.path[0]
			fmt.Fprintf(&text, "[%s]\n", section)
		}
		key := s.path[1]
		if l.separators == " " && strings.ContainsAny(key, ":/@") {
			key = `"` + key + `"`
		}
		fmt.Fprintf(&text, "%s%c%s\n", key, l.separators[0], s.value)
	}
	return text.Bytes(), nil
}

// treeSyntax has nested tables, whose leaves are the settings.
type treeSyntax struct {
	unmarshal func([]byte, any) error
	marshal   func(any) ([]byte, error)
}

// table is a part of another program's file, of no fixed shape.
type table = map[string]any

func (t treeSyntax) parse(text []byte) ([]setting, error) {
	var top table
	err := t.unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &top)
	return leaves(nil, top), err
}

func leaves(path []string, t table) (settings []setting) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		inner := append(slices.Clip(path), name)
		if nested, ok := t[name].(table); ok {
			settings = append(settings, leaves(inner, nested)...)
		} else {
			settings = append(settings, setting{inner, t[name]})
		}
	}
	return settings
}

func (t treeSyntax) render(settings []setting) ([]byte, error) {
	top := table{}
	for _, s := range settings {
		at, last := top, len(s.path)-1
		for _, name := range s.path[:last] {
			nested, ok := at[name].(table)
			if !ok {
				nested = table{}
				at[name] = nested
			}
			at = nested
		}
		at[s.path[last]] = s.value
	}
	return t.marshal(top)
}
