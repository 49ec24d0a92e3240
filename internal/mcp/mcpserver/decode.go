package mcpserver

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	jsonv1 "github.com/go-json-experiment/json/v1"
)

// maxProblems keeps the answer to a huge bad call short.
const maxProblems = 10

// A decoder fills a handler's struct from a call's arguments. It accepts the
// wrong types that clients and models often send, such as a number in a string.
type decoder struct {
	rules    ArgumentRules
	problems []Problem
	ignored  []string // unknown arguments to warn about
}

// decodeArguments returns a pointer to a filled value of type t, and a warning
// if arguments were ignored.
func decodeArguments(args *argument, t reflect.Type, raw json.RawMessage, rules ArgumentRules) (in any, warning string, err error) {
	raw = bytes.TrimSpace(raw)
	if args.isAbsent(raw) {
		raw = json.RawMessage("{}")
	}
	d := decoder{rules: rules}
	value := reflect.New(t)
	d.decode(args, "", raw, value.Elem())
	if len(d.ignored) > 0 {
		warning = fmt.Sprintf("ignored unknown argument %s; %s", strings.Join(d.ignored, ", "), validArguments(args.memberNames()))
	}
	if len(d.problems) > 0 {
		return nil, warning, &ArgumentError{Problems: d.problems, Valid: args.memberNames()}
	}
	return value.Interface(), warning, nil
}

func (d *decoder) fail(p Problem) {
	if p.Path == "" {
		p.Path = "arguments"
	}
	if len(d.problems) < maxProblems {
		d.problems = append(d.problems, p)
	}
}

func (d *decoder) decode(a *argument, path string, raw json.RawMessage, into reflect.Value) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	var reason string
	switch a.form {
	case scalarForm, textForm:
		reason = d.decodeScalar(a, raw, into)
	case rawForm:
		reason = decodeRaw(a, raw, into)
	case listForm:
		reason = d.decodeList(a, path, raw, into)
	case mapForm, structForm:
		var members map[string]json.RawMessage
		switch err := jsonv1.Unmarshal(unwrap(raw, '{'), &members); {
		case err != nil || members == nil:
			reason = "must be an object"
		case a.form == mapForm:
			d.decodeMap(a, path, members, into)
		default:
			d.decodeStruct(a, path, members, into)
		}
	}
	if reason != "" {
		d.fail(Problem{Path: path, Reason: reason})
	}
}

func (d *decoder) decodeStruct(a *argument, path string, members map[string]json.RawMessage, into reflect.Value) {
	for _, m := range a.members {
		raw, ok := members[m.name]
		if !ok && m.alias != "" {
			raw = members[m.alias]
		}
		if m.isAbsent(raw) {
			if m.required {
				d.fail(Problem{Path: join(path, m.name), Reason: "is required"})
			}
			explicitNull := m.nullable && string(raw) == "null"
			if explicitNull || m.isAbsent(m.defaultValue) {
				continue
			}
			raw = m.defaultValue
		}
		d.decode(m, join(path, m.name), raw, into.FieldByIndex(m.index))
	}
	if d.rules.Unknown == IgnoreUnknown {
		return
	}
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return a.member(name) != nil })
	for _, name := range slices.Sorted(maps.Keys(members)) {
		name = join(path, clip(name))
		if d.rules.Unknown == RefuseUnknown {
			d.fail(Problem{Path: name, Reason: "is unknown", Unknown: true})
		} else if len(d.ignored) < maxProblems {
			d.ignored = append(d.ignored, strconv.Quote(name))
		}
	}
}

func (d *decoder) decodeMap(a *argument, path string, members map[string]json.RawMessage, into reflect.Value) {
	t := into.Type()
	into.Set(reflect.MakeMapWithSize(t, len(members)))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		value := reflect.New(t.Elem()).Elem()
		d.decode(a.element, join(path, clip(key)), members[key], value)
		into.SetMapIndex(reflect.ValueOf(key).Convert(t.Key()), value)
	}
}

func (d *decoder) decodeList(a *argument, path string, raw json.RawMessage, into reflect.Value) (reason string) {
	var items []json.RawMessage
	list := unwrap(raw, '[')
	if list[0] == '"' && a.element.jsonType == "string" {
		items = append(items, raw) // a single string is a list of one
	} else if json.Unmarshal(list, &items) != nil || items == nil {
		return "must be an array"
	}
	if bound := a.checkBounds(float64(len(items))); bound != "" {
		return "must have a length of " + bound
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if len(d.problems) == maxProblems {
			break
		}
		d.decode(a.element, path+"["+strconv.Itoa(i)+"]", item, into.Index(i))
	}
	return ""
}

func decodeRaw(a *argument, raw json.RawMessage, into reflect.Value) (reason string) {
	if a.jsonType == "object" && a.name != "" {
		raw = unwrap(raw, '{')
		if raw[0] != '{' {
			return "must be an object"
		}
	}
	if json.Unmarshal(raw, into.Addr().Interface()) != nil {
		return "is not a valid " + a.jsonType
	}
	return ""
}

func (d *decoder) decodeScalar(a *argument, raw json.RawMessage, into reflect.Value) (reason string) {
	text, quoted := unquote(raw)
	if !quoted {
		strict := d.rules.StrictStrings && a.form == scalarForm && a.jsonType == "string"
		if strict || raw[0] == '{' || raw[0] == '[' || text == "null" {
			return a.mustBe()
		}
	}
	if a.enum != nil {
		i := slices.Index(a.enum, text)
		if i < 0 {
			i = slices.IndexFunc(a.enum, func(value string) bool { return strings.EqualFold(value, strings.TrimSpace(text)) })
		}
		if i < 0 {
			return a.mustBe()
		}
		text = a.enum[i]
	}
	switch {
	case a.form == textForm:
		if err := into.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text)); err != nil {
			return "is not valid" + explainWithout(err, text)
		}
	case into.Kind() == reflect.String:
		into.SetString(text)
	case into.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
		if err != nil {
			return a.mustBe()
		}
		into.SetBool(b)
	default:
		return a.decodeNumber(strings.TrimSpace(text), into)
	}
	return ""
}

func (a *argument) decodeNumber(text string, into reflect.Value) (reason string) {
	n, err := strconv.ParseFloat(text, 64)
	losesFraction := !into.CanFloat() && n != math.Trunc(n)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) || losesFraction {
		return a.mustBe()
	}
	if bound := a.checkBounds(n); bound != "" {
		return "must be " + bound
	}
	if into.CanFloat() {
		into.SetFloat(n)
		return ""
	}
	whole, err := strconv.ParseInt(text, 10, 64)
	if err != nil { // 5.0 or 1e3, or too large
		if math.Abs(n) >= 1<<53 {
			return "is out of range"
		}
		whole = int64(n)
	}
	switch {
	case into.CanInt() && !into.OverflowInt(whole):
		into.SetInt(whole)
	case into.CanUint() && !into.OverflowUint(uint64(whole)):
		into.SetUint(uint64(whole))
	default:
		return "is out of range"
	}
	return ""
}

func (a *argument) mustBe() string {
	switch {
	case a.enum != nil:
		return "must be one of " + strings.Join(a.enum, ", ")
	case a.jsonType == "integer":
		return "must be an integer"
	case a.jsonType == "boolean":
		return "must be true or false"
	}
	return "must be a " + a.jsonType
}

// checkBounds returns the bound that n exceeds, or "".
func (a *argument) checkBounds(n float64) string {
	switch {
	case a.min != nil && n < *a.min:
		return "at least " + strconv.FormatFloat(*a.min, 'f', -1, 64)
	case a.max != nil && n > *a.max:
		return "at most " + strconv.FormatFloat(*a.max, 'f', -1, 64)
	}
	return ""
}

// explainWithout returns a parser's error text with the rejected value, which
// may be a secret, removed. It returns "" if the value cannot be removed.
func explainWithout(err error, value string) string {
	const tooShortForASecret = 3
	message := strings.ReplaceAll(err.Error(), strconv.Quote(value), "the value")
	value = strings.TrimSpace(value)
	if len(value) > tooShortForASecret && strings.Contains(message, value) {
		return ""
	}
	return ": " + message
}

// unquote returns the text of a JSON string, or any other value as it is written.
func unquote(raw json.RawMessage) (text string, quoted bool) {
	if len(raw) == 0 || raw[0] != '"' {
		return string(raw), false
	}
	if len(raw) > 1 && bytes.IndexByte(raw, '\\') < 0 && utf8.Valid(raw) {
		return string(raw[1 : len(raw)-1]), true
	}
	_ = jsonv1.Unmarshal(raw, &text) // what is not JSON gives no text
	return text, true
}

// unwrap returns the array or object that a JSON string holds, or else raw.
func unwrap(raw json.RawMessage, opener byte) json.RawMessage {
	if raw[0] != '"' {
		return raw
	}
	text, _ := unquote(raw)
	inner := bytes.TrimSpace([]byte(text))
	if len(inner) > 0 && inner[0] == opener && json.Valid(inner) {
		return inner
	}
	return raw
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
