//go:build linux

package clients

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// tour calls every tool. It makes few calls, since the Inspector starts anew for each.
func tour(t *testing.T, s session) {
	c := newChecker(t, s)

	ran := runCommand(c)
	e2e.Contains(t, fmt.Sprint(c.call("search", e2e.Args{"command_id": ran["command_id"], "pattern": `\d+`, "mode": "regex"})["matches"]), "größe 42")

	asked := c.call("run", e2e.Args{"command": `sh -c 'printf "Name? "; read -r name; echo "hello $name"; exec sleep 600'`})
	c.has(asked, fields{"status": "waiting_for_input"})
	c.call("send", e2e.Args{"text": "Ada", "keys": []string{"Enter"}})
	c.has(c.call("wait", e2e.Args{"target": asked["pane"], "pattern": "hello Ada"}), fields{"matched": true})
	cancelled := c.call("cancel", e2e.Args{"command_id": asked["command_id"]})
	if cancelled["status"] == "running" { // it waits only a moment
		cancelled = c.call("wait", e2e.Args{"command_id": asked["command_id"]})
	}
	c.has(cancelled, fields{"status": "cancelled"})
	c.call("undo", e2e.Args{"command_id": c.call("run", e2e.Args{"command": "touch undone"})["command_id"]})

	pane := c.call("create", e2e.Args{"kind": "window", "env": []string{"A=b"}})["pane"]
	c.has(c.call("rename", e2e.Args{"kind": "window", "target": pane, "name": "second"}), fields{"pane": pane})
	c.has(c.call("arrange", e2e.Args{"action": "resize", "target": pane, "width": 90, "height": 20}), fields{"width": 90})
	c.has(c.call("reset", e2e.Args{"action": "clear", "target": pane}), fields{"pane": pane})
	e2e.Contains(t, fmt.Sprint(c.call("list", e2e.Args{})["panes"]), "window_name:second")
	c.has(c.call("kill", e2e.Args{"kind": "window", "target": pane}), fields{"ok": true})
	if result := s.call(&mcp.CallToolParams{Name: "read", Arguments: e2e.Args{"target": pane}}); !result.IsError {
		t.Errorf("reading a killed pane gave %s", text(result))
	}

	c.has(c.call("set", e2e.Args{"kind": "environment", "name": "COLOUR", "value": "green"}), fields{"ok": true})
	c.has(c.call("buffer", e2e.Args{"action": "set", "name": "note", "text": "one\ttwo"}), fields{"size": 7})
	c.has(c.call("read", e2e.Args{"buffer": "note"}), fields{"text": "one\ttwo"})
	c.has(c.call("show", e2e.Args{}), fields{"kind": "sandbox"})
	c.has(c.call("ask", e2e.Args{"reason": "To read the manuals", "path": "/usr:ro"}), fields{"status": "allowed"})
	c.has(c.call("handoff", e2e.Args{"message": "Please log in", "timeout": 0}), fields{"status": "waiting"})

	if len(c.uncalled) > 0 {
		t.Errorf("the tour leaves out %v", slices.Sorted(maps.Keys(c.uncalled)))
	}
}

func runCommand(c checker) fields {
	ran := c.call("run", e2e.Args{"command": `echo "größe $((6 * 7))"; (exit 3)`})
	c.has(ran, fields{"status": "completed", "exit_code": 3})
	e2e.Contains(c.t, fmt.Sprint(ran["output"]), "größe 42")
	return ran
}

type fields = map[string]any

// A checker validates results itself, since not every client does on every version.
type checker struct {
	t        *testing.T
	session  session
	schemas  map[string]*jsonschema.Resolved
	uncalled map[string]bool
}

func newChecker(t *testing.T, s session) checker {
	c := checker{t, s, map[string]*jsonschema.Resolved{}, map[string]bool{}}
	for _, tool := range s.Tools {
		if tool.OutputSchema == nil {
			t.Fatalf("%s has no output schema", tool.Name)
		}
		schema, err := convert[*jsonschema.Schema](t, tool.OutputSchema).Resolve(nil)
		check(t, err)
		c.schemas[tool.Name], c.uncalled[tool.Name] = schema, true
	}
	return c
}

// call makes a call that must succeed with a result that fits the tool's schema
// and whose text names each of its members.
func (c checker) call(tool string, args e2e.Args) fields {
	c.t.Helper()
	delete(c.uncalled, tool)
	result := c.session.call(&mcp.CallToolParams{Name: tool, Arguments: args})
	if result.IsError || result.StructuredContent == nil {
		c.t.Fatalf("%s %v gave no structured result: %s", tool, args, text(result))
	}
	structured := convert[fields](c.t, result.StructuredContent)
	if err := c.schemas[tool].Validate(structured); err != nil {
		c.t.Errorf("%s breaks its output schema: %v", tool, err)
	}
	ours, body, _ := strings.Cut(text(result), "\n\n")
	for name, value := range structured {
		isNamed := strings.Contains(ours, name+"=") || strings.Contains(ours, name+": ")
		tellsNothing := value == false || slices.Contains([]string{"output_bytes", "cursor", "cwd"}, name)
		if !isNamed && !tellsNothing && value != body {
			c.t.Errorf("%s: the text %s lacks %s of %v", tool, text(result), name, structured)
		}
	}
	return structured
}

func (c checker) has(got, want fields) {
	c.t.Helper()
	for name, value := range convert[fields](c.t, want) {
		if got[name] != value {
			c.t.Fatalf("%s is not %v in %v", name, value, got)
		}
	}
}

func text(result *mcp.CallToolResult) (all string) {
	for _, block := range result.Content {
		if block, ok := block.(*mcp.TextContent); ok {
			all += block.Text
		}
	}
	return all
}

func convert[T any](t *testing.T, from any) (into T) {
	t.Helper()
	data, err := json.Marshal(from)
	check(t, err)
	check(t, json.Unmarshal(data, &into))
	return into
}
