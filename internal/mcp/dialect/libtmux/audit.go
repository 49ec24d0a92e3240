package libtmux

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
)

// audit logs a call, but never its result, nor an argument that may hold a secret.
func audit(ctx context.Context, call mcpserver.Call) {
	if !slog.Default().Enabled(ctx, slog.LevelInfo) {
		return
	}
	outcome := "ok"
	if call.Err != nil {
		outcome = "error error_type=" + classify(call.Tool, call.Err).class
	}
	slog.Info(fmt.Sprintf("tool=%s outcome=%s duration_ms=%.2f client_id=%s request_id=%s args=%s",
		logField(call.Tool), outcome, call.Duration.Seconds()*1000, cmp.Or(string(mcpserver.ClientOf(ctx)), "None"), logField(call.RequestID),
		summarize(call.Arguments)), "logger", "libtmux_mcp.audit")
}

// logField replaces spaces and '=', so that a client's text cannot forge log fields.
func logField(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r == '=' {
			return '_'
		}
		return r
	}, clip(strings.Trim(text, `"`)))
}

var secretArguments = []string{"keys", "text", "command", "value", "content", "shell", "environment"}

// summarize writes a call's arguments as a Python dict.
func summarize(arguments json.RawMessage) string {
	text := string(bytes.TrimSpace(arguments))
	if text == "" || text == "null" {
		return "{}"
	}
	return dict(arguments, func(name string, value json.RawMessage) string {
		switch {
		case slices.Contains(secretArguments, name) && typeOf(value) == "dict":
			return dict(value, func(_ string, value json.RawMessage) string { return digest(value) })
		case slices.Contains(secretArguments, name):
			return digest(value)
		case name == "operations":
			return list(value, func(op json.RawMessage) string { return dict(op, operationField) })
		case name == "arguments":
			return summarize(value)
		}
		return repr(value)
	})
}

// operationFields gives the type of each field of an operation that is safe to show.
var operationFields = map[string]string{
	"tool": "str", "pane_id": "str", "window_id": "str", "session_name": "str", "session_id": "str",
	"enter": "bool", "literal": "bool", "suppress_history": "bool",
}

func operationField(name string, value json.RawMessage) string {
	switch {
	case name == "keys":
		return digest(value)
	case name == "arguments":
		return summarize(value)
	case operationFields[name] == typeOf(value):
		return repr(value)
	}
	return redacted(value)
}

func typeOf(value json.RawMessage) string {
	switch value[0] {
	case '"':
		return "str"
	case '{':
		return "dict"
	case '[':
		return "list"
	case 't', 'f':
		return "bool"
	case 'n':
		return "NoneType"
	}
	if bytes.ContainsAny(value, ".eE") {
		return "float"
	}
	return "int"
}

func redacted(value json.RawMessage) string {
	if typeOf(value) == "NoneType" {
		return "None"
	}
	return fmt.Sprintf("{'type': '%s', 'redacted': True}", typeOf(value))
}

func digest(value json.RawMessage) string {
	var text string
	if typeOf(value) != "str" || json.Unmarshal(value, &text) != nil {
		return redacted(value)
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("{'len': %d, 'sha256_prefix': '%x'}", utf8.RuneCountInString(text), sum[:6])
}

// maxNesting bounds the depth of a logged value, since each level is parsed again.
const maxNesting = 16

func tooDeep(value json.RawMessage) bool {
	decoder := json.NewDecoder(bytes.NewReader(value))
	for depth := 0; depth <= maxNesting; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return false
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
	return true
}

// dict writes an object's members in their order. Anything else is redacted.
func dict(object json.RawMessage, write func(name string, value json.RawMessage) string) string {
	decoder := json.NewDecoder(bytes.NewReader(object))
	open, _ := decoder.Token()
	if open != json.Delim('{') || tooDeep(object) {
		return redacted(object)
	}
	var members []string
	for decoder.More() {
		key, _ := decoder.Token()
		name, _ := key.(string)
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		members = append(members, pythonString(clip(name))+": "+write(name, value))
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// list writes an array's items. Anything else is redacted.
func list(array json.RawMessage, write func(json.RawMessage) string) string {
	var items []json.RawMessage
	if typeOf(array) != "list" || json.Unmarshal(array, &items) != nil {
		return redacted(array)
	}
	written := make([]string, len(items))
	for i, item := range items {
		written[i] = write(item)
	}
	return "[" + strings.Join(written, ", ") + "]"
}

func repr(value json.RawMessage) string {
	switch typeOf(value) {
	case "str":
		var text string
		_ = json.Unmarshal(value, &text) // it is a string
		return pythonString(clip(text))
	case "dict":
		return dict(value, func(_ string, value json.RawMessage) string { return repr(value) })
	case "list":
		return list(value, repr)
	case "bool":
		return title(string(value))
	case "NoneType":
		return "None"
	}
	return clip(string(value))
}

func clip(text string) string {
	if head := fmt.Sprintf("%.200s", text); len(head) < len(text) {
		return head + "...<truncated>"
	}
	return text
}

// pythonString quotes text as a Python literal.
func pythonString(text string) string {
	quoted := strconv.Quote(text)
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		return quoted
	}
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
}
