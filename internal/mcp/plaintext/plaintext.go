// Package plaintext writes a tool's result for a model to read:
//
//	[command_id=cmd_4f2a status=completed exit_code=2 pane=%0]
//	blocked: kind=network what=10.0.0.1:80
//	notes:
//	  The first.
//	  The second.
//
//	the body, such as a command's output, exactly as it is
//
// The input is the result's JSON, so a member is in the text unless its [Layout]
// leaves it out. Nothing before the body is blank or has an unescaped line break,
// and nothing follows the body, so no value can pass for a line of ours.
package plaintext

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// Layout names the top-level members that are not written in the usual way.
type Layout struct {
	// Body is a string that comes last, unquoted.
	Body string
	// Omit holds those that tell a reader nothing.
	Omit []string
}

// Render returns the text of a JSON object.
func Render(object []byte, layout Layout) (string, error) {
	root, err := parse(jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true)), "")
	if err != nil {
		return "", err
	}
	var body string
	var members []value
	for _, m := range root.members {
		switch {
		case m.kind == stringKind && m.name == layout.Body:
			body = m.text
		case !slices.Contains(layout.Omit, m.name):
			members = append(members, m)
		}
	}
	var w writer
	w.Grow(len(object))
	fields, nested := split(members)
	switch {
	case len(fields) > 0:
		w.WriteString("[" + pairs(fields) + "]")
	case len(nested) == 0 || body != "":
		w.WriteString("[ok]")
	}
	w.members(nested, 0)
	if body != "" {
		w.WriteString("\n\n")
		w.WriteString(body)
	}
	return w.String(), nil
}

const (
	stringKind jsontext.Kind = '"'
	objectKind jsontext.Kind = '{'
	arrayKind  jsontext.Kind = '['
	nullKind   jsontext.Kind = 'n'
)

// A value is JSON with its members in order.
type value struct {
	name    string // empty in an array
	kind    jsontext.Kind
	text    string
	members []value
}

func parse(d *jsontext.Decoder, name string) (value, error) {
	token, err := d.ReadToken()
	if err != nil {
		return value{}, err
	}
	v := value{name: name, kind: token.Kind()}
	if !v.isNested() {
		v.text = token.String()
		return v, nil
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		var name string
		if v.kind == objectKind {
			if token, err = d.ReadToken(); err != nil {
				return v, err
			}
			name = token.String()
		}
		member, err := parse(d, name)
		if err != nil {
			return v, err
		}
		v.members = append(v.members, member)
	}
	_, err = d.ReadToken()
	return v, err
}

func (v value) isNested() bool { return v.kind == objectKind || v.kind == arrayKind }

// split separates the members that share a line from those that need their own.
func split(members []value) (fields, nested []value) {
	for _, m := range members {
		if m.isNested() {
			nested = append(nested, m)
		} else if m.kind != nullKind {
			fields = append(fields, m)
		}
	}
	return fields, nested
}

func pairs(fields []value) string {
	words := make([]string, len(fields))
	for i, f := range fields {
		words[i] = word(f.name) + "=" + word(f.text)
	}
	return strings.Join(words, " ")
}

// word quotes text that would not read as one value among others.
func word(text string) string {
	if strings.ContainsAny(text, " \t\"=]") {
		return strconv.Quote(text)
	}
	return restOfLine(text)
}

// restOfLine quotes text only if it is blank, or could start another line.
func restOfLine(text string) string {
	isHidden := func(r rune) bool { return r != '\t' && !unicode.IsGraphic(r) }
	if strings.TrimSpace(text) == "" || strings.ContainsFunc(text, isHidden) {
		return strconv.Quote(text)
	}
	return text
}

type writer struct{ strings.Builder }

func (w *writer) newLine(depth int) {
	if w.Len() > 0 {
		w.WriteByte('\n')
	}
	w.WriteString(strings.Repeat("  ", depth))
}

func (w *writer) members(nested []value, depth int) {
	for _, m := range nested {
		w.newLine(depth)
		w.WriteString(word(m.name) + ": ")
		w.value(m, depth)
	}
}

// value continues a line of that depth.
func (w *writer) value(v value, depth int) {
	switch {
	case !v.isNested():
		w.WriteString(restOfLine(v.text))
	case len(v.members) == 0:
		w.WriteString("none")
	case v.kind == objectKind:
		w.object(v, depth)
	case len(v.members) == 1:
		w.value(v.members[0], depth)
	default:
		w.WriteString(strconv.Itoa(len(v.members)))
		for _, element := range v.members {
			w.newLine(depth + 1)
			w.value(element, depth+1)
		}
	}
}

// object puts a member named text last, where a line of output needs no quotes.
func (w *writer) object(v value, depth int) {
	fields, nested := split(v.members)
	var line string
	if i := slices.IndexFunc(fields, func(f value) bool { return f.name == "text" }); i >= 0 {
		line = " text: " + restOfLine(fields[i].text)
		fields = slices.Delete(fields, i, i+1)
	}
	if line = strings.TrimPrefix(pairs(fields)+line, " "); line == "" {
		line = "-"
	}
	w.WriteString(line)
	w.members(nested, depth+1)
}
