package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 1 << 20

// file holds a TOML file's values by their dotted keys.
type file map[string]rawValue

func readFile(path string) (file, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// Windows editors save with a byte order mark, and some as UTF-16.
	text := transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MB", path)
	}
	return parseFile(path, data)
}

func parseFile(path string, data []byte) (file, error) {
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	var tables map[string]any
	if err := toml.Unmarshal(data, &tables); err != nil {
		if syntaxErr, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntaxErr.Position()
			return nil, fmt.Errorf("%s:%d: %w", path, line, err)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r := fileReader{path: path, lines: keyLines(data), known: knownKeys(), values: file{}}
	return r.values, r.table("", tables)
}

type fileReader struct {
	path   string
	lines  map[string]int
	known  []string
	values file
}

func (r fileReader) table(prefix string, table map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := prefix + name
		inner, isTable := table[name].(map[string]any)
		var err error
		switch {
		case slices.Contains(r.known, key):
			err = r.value(key, table[name])
		case isTable && len(r.keysUnder(key)) > 0:
			err = r.table(key+".", inner)
		default:
			err = fmt.Errorf("%s: unknown key; %s", r.origin(key), r.suggest(prefix, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r fileReader) value(key string, value any) error {
	raw := rawValue{origin: r.origin(key)}
	items, isArray := value.([]any)
	raw.isArray = isArray
	if !isArray {
		items = []any{value}
	}
	for _, item := range items {
		switch item.(type) {
		case string, bool, int64, float64:
			raw.texts = append(raw.texts, fmt.Sprint(item))
		default:
			return fmt.Errorf("%s: it takes a plain value or a list of them, not a table, a date or a nested list", raw.origin)
		}
	}
	r.values[key] = raw
	return nil
}

// origin names a key with its line, or that of the inline table that holds it.
func (r fileReader) origin(key string) string {
	for outer := key; ; outer = outer[:max(strings.LastIndexByte(outer, '.'), 0)] {
		if line, ok := r.lines[outer]; ok {
			return fmt.Sprintf("%s:%d: %s", r.path, line, key)
		}
		if outer == "" {
			return r.path + ": " + key
		}
	}
}

func (r fileReader) keysUnder(table string) []string {
	return slices.DeleteFunc(slices.Clone(r.known), func(key string) bool { return !strings.HasPrefix(key, table+".") })
}

func (r fileReader) suggest(prefix, name string) string {
	plain := strings.ToLower(strings.ReplaceAll(name, "-", "_"))
	for _, d := range declarations() {
		similar := strings.EqualFold(d.name, plain) || strings.HasSuffix("."+d.key, "."+plain)
		if d.key != "" && similar {
			return "did you mean " + d.key + "?"
		}
	}
	var siblings []string
	for _, key := range r.known {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			first, _, _ := strings.Cut(rest, ".")
			siblings = append(siblings, first)
		}
	}
	slices.Sort(siblings)
	return "the keys here are " + strings.Join(slices.Compact(siblings), ", ")
}

func knownKeys() []string {
	var keys []string
	for _, d := range declarations() {
		if d.key != "" {
			keys = append(keys, d.key)
		}
	}
	for _, a := range allAliases {
		if a.source == fromFile {
			keys = append(keys, a.name)
		}
	}
	return keys
}

// keyLines finds the line of each key and table in a valid document.
func keyLines(data []byte) map[string]int {
	lines := map[string]int{}
	var parser unstable.Parser
	parser.Reset(data)
	var table []string
	line, counted := 1, 0
	for parser.NextExpression() {
		expression := parser.Expression()
		var key []string
		for parts := expression.Key(); parts.Next(); {
			key = append(key, string(parts.Node().Data))
			offset := int(parts.Node().Raw.Offset)
			if offset > counted {
				line, counted = line+bytes.Count(data[counted:offset], []byte("\n")), offset
			}
		}
		if expression.Kind == unstable.KeyValue {
			key = slices.Concat(table, key)
		} else {
			table = key
		}
		lines[strings.Join(key, ".")] = line
	}
	return lines
}
