package libtmux

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

type filtersIn struct {
	Filters json.RawMessage `json:"filters" type:"object,string" desc:"Tests that must all hold, as in {\"pane_current_command__contains\": \"vim\"}. A key is a tmux format variable or a field of the result, alone or with __ and one of exact, contains, startswith, endswith, regex (each also after an i, to ignore case), eq, in, nin"`
}

// A filter is a list of conditions that must all hold.
type filter []condition

type condition struct {
	field string
	holds func(value string) bool
}

var comparisons = map[string]func(value, wanted string) bool{
	"exact":      func(value, wanted string) bool { return value == wanted },
	"contains":   strings.Contains,
	"startswith": strings.HasPrefix,
	"endswith":   strings.HasSuffix,
}

// parseObject reads an argument that is an object, or a string that holds one.
// Its errors never show the value, which may be a secret.
func parseObject(name string, raw json.RawMessage) (members map[string]json.RawMessage, err error) {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		raw = bytes.TrimSpace([]byte(text))
	}
	switch {
	case len(raw) == 0:
		return nil, nil
	case !json.Valid(raw):
		return nil, refuse("Invalid %s JSON: give an object, or a string that holds one", name)
	case typeOf(raw) != "dict":
		return nil, refuse("%s must be a JSON object, got %s", name, typeOf(raw))
	}
	err = json.Unmarshal(raw, &members)
	return members, err
}

func (in filtersIn) parse() (filter, error) {
	tests, err := parseObject("filters", in.Filters)
	if err != nil {
		return nil, err
	}
	var f filter
	for _, key := range slices.Sorted(maps.Keys(tests)) {
		field, operator := key, "exact"
		if i := strings.LastIndex(key, "__"); i >= 0 {
			field, operator = key[:i], key[i+len("__"):]
		}
		wanted := operand(tests[key])
		on, err := strconv.ParseBool(wanted)
		if field == "is_caller" && err == nil {
			wanted = flag(on)
		}
		holds, err := test(operator, wanted)
		if err != nil {
			return nil, err
		}
		var members []json.RawMessage
		testsMembership := operator == "in" || operator == "nin"
		if testsMembership && json.Unmarshal(tests[key], &members) == nil {
			holds = func(value string) bool {
				return slices.ContainsFunc(members, func(member json.RawMessage) bool { return operand(member) == value }) == (operator == "in")
			}
		}
		f = append(f, condition{field, holds})
	}
	return f, nil
}

// operand formats a JSON value as tmux would.
func operand(raw json.RawMessage) string {
	var text string
	var on bool
	if json.Unmarshal(raw, &text) == nil {
		return text
	} else if json.Unmarshal(raw, &on) == nil {
		return flag(on)
	}
	return string(raw)
}

func test(operator, wanted string) (func(string) bool, error) {
	switch operator {
	case "eq":
		operator = "exact"
	case "in":
		operator = "contains"
	case "nin":
		return func(value string) bool { return !strings.Contains(value, wanted) }, nil
	case "regex", "iregex":
		pattern, err := patternOptions{Regex: true, MatchCase: operator == "regex"}.compile(wanted)
		return pattern.MatchString, err
	}
	if compare, ok := comparisons[operator]; ok {
		return func(value string) bool { return compare(value, wanted) }, nil
	} else if compare, ok := comparisons[strings.TrimPrefix(operator, "i")]; ok {
		return func(value string) bool { return compare(strings.ToLower(value), strings.ToLower(wanted)) }, nil
	}
	return nil, refuse("Invalid filter operator '%.40s'. Use exact, contains, startswith, endswith or regex, each also after an i; or eq, in or nin.", operator)
}

var variableName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// variables returns the fields that tmux could know.
func (f filter) variables() []string {
	var names []string
	for _, c := range f {
		if variableName.MatchString(c.field) {
			names = append(names, c.field)
		}
	}
	return names
}

// accepts looks each field up in the record and then among tmux's variables. One that is empty matches nothing.
func (f filter) accepts(record any, variables tmuxsvc.Variables) bool {
	if len(f) == 0 {
		return true
	}
	var fields map[string]json.RawMessage
	encoded, _ := json.Marshal(record) // a record always encodes
	_ = json.Unmarshal(encoded, &fields)
	return !slices.ContainsFunc(f, func(c condition) bool {
		value := variables[c.field]
		if own, ok := fields[c.field]; ok {
			value = operand(own)
		}
		return value == "" || !c.holds(value)
	})
}
