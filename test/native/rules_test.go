package native_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestTheListing(t *testing.T) {
	t.Parallel()
	listing := e2e.NewEnv(t).SnapshotTools("testdata/tools.json")
	if len(listing) >= 16_000 {
		t.Errorf("tools/list is %d bytes", len(listing))
	}
	for _, banned := range []string{`"$ref"`, `"$defs"`, `"anyOf"`, `"oneOf"`, `"type":[`} {
		if strings.Contains(string(listing), banned) {
			t.Errorf("tools/list holds %s", banned)
		}
	}
	var listed struct {
		Tools []struct {
			Name        string
			Annotations struct{ ReadOnlyHint, DestructiveHint bool }
			InputSchema struct {
				Properties map[string]struct {
					Type  string
					Items json.RawMessage
				}
			}
		}
	}
	if err := json.Unmarshal(listing, &listed); err != nil {
		t.Fatal(err)
	}
	var readOnly, destructive []string
	for _, tool := range listed.Tools {
		if tool.Annotations.ReadOnlyHint {
			readOnly = append(readOnly, tool.Name)
		}
		if tool.Annotations.DestructiveHint {
			destructive = append(destructive, tool.Name)
		}
		e2e.Equal(t, tool.Name+"'s server", tool.InputSchema.Properties["server"].Type, "string")
		for name, property := range tool.InputSchema.Properties {
			e2e.Equal(t, tool.Name+"."+name+" having items", property.Items != nil, property.Type == "array")
		}
	}
	e2e.Equal(t, "the read-only tools", slices.Sorted(slices.Values(readOnly)), []string{"list", "read", "search", "show", "wait"})
	e2e.Equal(t, "the destructive tools", slices.Sorted(slices.Values(destructive)), []string{"buffer", "cancel", "create", "kill", "reset", "run", "send", "set", "undo"})
}

func TestArgumentsAsClientsSendThem(t *testing.T) {
	a := start(t)
	cmd := a.run("seq 5", 0, args{"timeout": "50", "suppress_history": "true", "target": nil, "wait_for_previous": true})
	e2e.Contains(t, strings.Join(cmd.Warnings, ""), "wait_for_previous")
	e2e.Equal(t, "two lines", e2e.Call[page](a, "read", args{"command_id": cmd.ID, "lines": "2"}).Text, "1\n2\n")
	e2e.Contains(t, a.OK("read", args{"line": 2}).Text, "line", "lines", "max_bytes")
	a.Fails("read", args{"lines": "abc"}, "lines")
	a.Fails("run", args{}, "command")

	a.OK("send", args{"text": "echo twice", "keys": `["Enter"]`})
	a.see("workspace", "^twice$")
	a.Fails("send", args{"keys": []string{"Bogus"}}, "Bogus", "not a key")
}

func TestBadCallsNameTheCauseAndEndNothing(t *testing.T) {
	a := start(t, "TMUX_MCP_MAX_COMMAND=1k")
	a.create(args{"kind": "session", "name": "build-2"})
	a.Fails("kill", args{"kind": "session", "target": "build"}, `"build" not found`, "list")
	a.Fails("run", args{"command": "true", "target": "%99"}, "%99", "not found")
	a.Fails("run", args{"command": "true", "server": "http://x"}, "server")
	a.Fails("run", args{"command": "true", "server": "typo"}, "no such sandbox", "typo")
	a.Fails("run", args{"command": strings.Repeat(":", 2000)}, "limit")
	a.Fails("wait", args{"command_id": "../x"}, "unknown command")
	a.Fails("wait", args{}, "command_id", "pattern")
	a.Fails("wait", args{"pattern": "("}, "pattern", "missing closing )")
	a.Fails("read", args{"cursor": "nonsense"}, "cursor")
	a.Fails("read", args{"buffer": "b", "target": "%0"}, "only one")
	a.Fails("kill", args{"kind": "sandbox", "target": "other"}, "no such sandbox")
	a.Fails("create", args{"kind": "window", "cwd": "missing"}, "missing", "does not exist")
	a.run("true", 0, args{"target": "build-2"})
}

func TestBadMessagesEndNothing(t *testing.T) {
	t.Parallel()
	lines := e2e.NewEnv(t, "TMUX_MCP_MAX_MESSAGE=64k").Spawn().Lines()
	lines.Initialize()
	for line, cause := range map[string]string{
		`{"jsonrpc":`: "JSON",
		`{"jsonrpc":"2.0","id":9,"method":"ping","params":{"x":"` + strings.Repeat("x", 100_000) + `"}}`: "limit",
	} {
		lines.Send(line)
		if reply := lines.Next(); reply.Error == nil || !strings.Contains(reply.Error.Message, cause) {
			t.Errorf("the reply to %.20s is %+v, want an error about %s", line, reply.Error, cause)
		}
	}
	e2e.Contains(t, string(lines.Request("tools/call", args{"name": "run", "arguments": args{"command": "echo fine"}}).Result), `fine\n`)
}

func TestBadStarts(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	old := e2e.WriteProgram(t, filepath.Join(env.Dir, "old", "tmux"), "#!/bin/sh\necho tmux 2.9a\n")
	for setting, cause := range map[string]string{
		"PATH=/nowhere":                "tmux",
		"PATH=" + filepath.Dir(old):    "2.9a",
		"TMUX_MCP_SANDBOX=strong":      "TMUX_MCP_SANDBOX",
		"TMUX_MCP_SANDBOX=container":   "image",
		"TMUX_MCP_TOOLS=deny:teleport": "teleport",
	} {
		got := env.RunCommand(env.Command(e2e.Vars(setting)))
		if got.Code == 0 || got.Stdout != "" || !strings.Contains(got.Stderr, cause) {
			t.Errorf("with %s: %+v, want a failure that names %s", setting, got, cause)
		}
	}
}

func TestTheInstructionsTeachTheLoop(t *testing.T) {
	t.Parallel()
	e2e.Contains(t, string(e2e.NewEnv(t).Spawn().Lines().Initialize().Result), "run", "wait", "send", "cannot install system packages")
}
