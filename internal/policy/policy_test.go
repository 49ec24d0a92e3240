package policy

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
)

var (
	runTool     = Tool{Name: "run", Groups: Execute, Profile: ProfileStandard}
	sendTool    = Tool{Name: "send", Groups: RawInput | Capture, Profile: ProfileStandard}
	readTool    = Tool{Name: "read", Groups: Capture | Results | BufferRead, ReadOnly: true, Profile: ProfileRead}
	createTool  = Tool{Name: "create", Groups: Create | Split | Sandbox, Profile: ProfileStandard}
	killTool    = Tool{Name: "kill", Groups: Kill | Sandbox}
	optionsTool = Tool{Name: "show_options", Groups: Inspect, ReadOnly: true}
	executeTool = Tool{Name: "execute-command", Groups: Execute | RawMode, Profile: ProfileStandard}
	testTools   = []Tool{runTool, sendTool, readTool, createTool, killTool, optionsTool, executeTool}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func allowing(items ...string) ToolFilter { return must(NewToolFilter(true, items, "TOOLS")) }
func denying(items ...string) ToolFilter  { return must(NewToolFilter(false, items, "TOOLS")) }
func with(rules Rules) *Policy            { return must(New(rules, testTools)) }

func globs(patterns ...string) []Glob {
	list := []Glob{}
	for _, pattern := range patterns {
		list = append(list, must(ParseGlob(pattern)))
	}
	return list
}

// expect checks that err is nil, or else a Denial whose text holds want.
func expect(t *testing.T, what string, err error, want string) {
	t.Helper()
	_, isDenial := errors.AsType[*Denial](err)
	isWanted := isDenial && strings.HasPrefix(err.Error(), "policy denied: ") && strings.Contains(err.Error(), want)
	switch {
	case want == "" && err != nil:
		t.Errorf("%q: %v; want it allowed", what, err)
	case want != "" && !isWanted:
		t.Errorf("%q: got %v; want a denial with %q", what, err, want)
	}
}

func TestListedTools(t *testing.T) {
	for want, cases := range map[string][]Rules{
		"run send read create kill show_options execute-command": {
			{}, {Tools: denying("@split", "@capture")}, {Tools: allowing("@all")}, {Off: true, Closed: All, Tools: allowing()},
		},
		"read show_options":                    {{ReadOnly: true}, {Profile: ProfileRead}, {Tools: allowing("@read")}, {Off: true, ReadOnly: true}},
		"run send read create execute-command": {{Profile: ProfileStandard}},
		"read show_options execute-command":    {{Tools: allowing(" @READ", "Execute-Command ")}},
		"read create kill show_options":        {{Closed: Execute | RawMode | RawInput}, {Tools: denying("@execute", "send")}},
		"run send create kill execute-command": {{Tools: denying("@read")}},
		"":                                     {{Tools: allowing()}, {Tools: denying("@all")}, {Tools: allowing("run"), Closed: Execute}},
	} {
		for _, rules := range cases {
			var listed []string
			for _, tool := range testTools {
				if with(rules).CheckTool(tool) == nil {
					listed = append(listed, tool.Name)
				}
			}
			wanted := slices.DeleteFunc(strings.Fields(want), func(name string) bool { return name == "send" && !HasRawInput })
			if !slices.Equal(listed, wanted) {
				t.Errorf("%+v lists %v, want %v", rules, listed, wanted)
			}
		}
	}
}

func TestOperations(t *testing.T) {
	for _, c := range []struct {
		name  string
		rules Rules
		tool  Tool
		op    Group
		want  string
	}{
		{"split denied by group", Rules{Tools: denying("@split")}, createTool, Split, "operations in @split are not allowed by the tool filter (TOOLS)"},
		{"split denied by gate", Rules{Closed: Split, Tools: allowing("create")}, createTool, Split, "security policy"},
		{"the tool's other work", Rules{Closed: Split}, createTool, Create, ""},
		{"allowed by name", Rules{Tools: allowing("create")}, createTool, Split, ""},
		{"start command", Rules{Tools: allowing("@create")}, createTool, Create | Execute, "@execute"},
		{"look-up for a result", Rules{Closed: List}, createTool, List, ""},
		{"pane text", Rules{Closed: Capture}, readTool, Capture, "@capture"},
		{"command output", Rules{Closed: Capture}, readTool, Results, ""},
		{"denied tool", Rules{Tools: denying("read")}, readTool, Capture, "tool 'read' is not allowed by"},
		{"raw mode", Rules{Closed: RawMode}, executeTool, Execute | RawMode, "raw mode is not allowed by security policy"},
		{"raw mode types", Rules{Closed: RawInput}, executeTool, Interactive, ""},
		{"a reading tool cannot write", Rules{ReadOnly: true}, readTool, Kill, "read-only"},
	} {
		expect(t, c.name, with(c.rules).Allow(WithTool(t.Context(), c.tool), c.op), c.want)
	}
	expect(t, "no tool", with(Rules{Tools: allowing("run")}).Allow(context.Background(), Capture), "@capture")
}

func TestBuildTags(t *testing.T) {
	p := with(Rules{Off: true})
	for op, built := range map[Group]bool{Interactive: HasRawInput, SpecialKeys: HasSpecialKeys} {
		if err := p.Allow(t.Context(), op); (err == nil) != built {
			t.Errorf("%v: built is %v, yet Allow gives %v", op, built, err)
		}
	}
}

func TestUnknownFilterItems(t *testing.T) {
	if _, err := NewToolFilter(true, []string{"@reed"}, "here"); err == nil || !strings.Contains(err.Error(), "@read") {
		t.Errorf("unknown group: %v", err)
	}
	for item, want := range map[string]string{"runn": `TOOLS: unknown tool "runn"`, "split": "as @split"} {
		if _, err := New(Rules{Tools: denying(item)}, testTools); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", item, err, want)
		}
	}
}

func TestServers(t *testing.T) {
	boxed := Rules{Sandboxed: true, Own: Server{Socket: "/own"}}
	listed := Rules{Sandboxed: true, AllowedSockets: []string{"/tmp/a"}, AllowedHosts: globs("prod-*", "*.corp", "me@box")}
	for _, c := range []struct {
		rules  Rules
		server Server
		want   string
	}{
		{Rules{}, Server{Socket: "/any"}, ""},
		{Rules{}, Server{Host: "u@[::1]:22"}, ""},
		{Rules{}, Server{Host: "-oProxyCommand=x"}, "begins with '-'"},
		{Rules{}, Server{Host: "u@-x"}, "form"},
		{Rules{}, Server{Host: "a b"}, "form"},
		{Rules{AllowedSockets: []string{}}, Server{Socket: "/any"}, "socket '/any' is not in allowed sockets list"},
		{Rules{Sandboxed: true, Off: true}, Server{Socket: "/any"}, "TMUX_MCP_ALLOWED_SOCKETS"},
		{Rules{Sandboxed: true, Own: Server{Host: "h", Socket: "/s"}}, Server{Host: "h", Socket: "/s"}, ""},
		{Rules{Sandboxed: true, Own: Server{Host: "h", Socket: "/s"}}, Server{Socket: "/s"}, "allowed sockets"},
		{boxed, Server{Socket: "/own"}, ""},
		{boxed, Server{}, "allowed sockets"},
		{boxed, Server{Host: "h"}, "TMUX_MCP_ALLOWED_HOSTS"},
		{listed, Server{Socket: "/tmp//a"}, ""},
		{listed, Server{Socket: "/tmp/link/../a"}, "allowed sockets"},
		{listed, Server{Host: "PROD-1"}, ""},
		{listed, Server{Host: "me@box"}, ""},
		{listed, Server{Host: "prod-1", Socket: "/b"}, "allowed sockets"},
		{listed, Server{Host: "prod-1@other"}, "allowed hosts"},
		{listed, Server{Host: "other:x.corp"}, "form"},
	} {
		expect(t, c.server.Host+" "+c.server.Socket, with(c.rules).CheckServer(c.server), c.want)
	}

	p := with(Rules{
		Protected:     globs("host:prod-?"),
		AllowedImages: globs("golang:*", "/images/*"),
		HostSockets:   []HostSocket{{globs("prod-*")[0], "/first"}, {globs("*")[0], "rest"}},
	})
	for host, want := range map[string]string{"prod-1": "protected", "root@Prod-1.:22": "protected", "dev": "", "": ""} {
		expect(t, host, p.CheckHostChange(host), want)
	}
	for image, want := range map[string]string{"golang:1": "", "/images/a": "", "/images/../home": "images", "node": "images"} {
		expect(t, image, p.CheckImage(image), want)
	}
	if socket, _ := p.HostSocket("root@prod-1"); socket != "/first" {
		t.Errorf("HostSocket = %q", socket)
	}
}

func TestTargets(t *testing.T) {
	pane := Target{SessionID: "$4", SessionName: "a/b", WindowID: "@51", WindowName: "web", WindowIndex: 3, PaneID: "%88", PaneIndex: 1}
	other := Target{SessionID: "$1", SessionName: "dev", WindowID: "@1", PaneID: "%1"}
	for _, pattern := range []string{"a/b", "a*", "a/b:3", "a/b:web", "a/b:3.1", "*:web.[!0]", "%88", "@5?", "$4"} {
		p := with(Rules{Protected: globs(pattern)})
		expect(t, pattern, p.CheckChange(other, pane), "protected by the pattern '"+pattern)
		expect(t, pattern, p.CheckChange(other), "")
		expect(t, pattern, p.CheckReach(pane), "")
	}
	for _, pattern := range []string{"A/B", "a", "%8", "web", "a/b:3.0"} {
		expect(t, pattern, with(Rules{Protected: globs(pattern)}).CheckChange(pane), "")
	}

	p := with(Rules{AllowedSessions: []string{"$4", "new"}, Protected: globs("*:db")})
	expect(t, "by id", p.CheckChange(pane), "")
	expect(t, "unlisted", p.CheckReach(other), "session 'dev' is not in allowed sessions list")
	expect(t, "listed name", p.CheckSessionName("new"), "")
	expect(t, "unlisted name", p.CheckSessionName("x"), "allowed sessions")
	expect(t, "window name", p.CheckWindowName("new", "db"), "protected")

	p = with(Rules{AllowedPanes: []string{"%88"}})
	expect(t, "whole window", p.CheckChange(pane, other), "pane '%1' is not in allowed panes list")
	expect(t, "split", p.CheckSplit(), "allowed panes")
	if p.Visible(other) || !p.Visible(Target{SessionName: "dev"}) {
		t.Error("allowed panes must hide panes, and not sessions")
	}
}

func TestFormats(t *testing.T) {
	p := with(Rules{Off: true})
	for _, format := range []string{"#(id)", "a##(id)", "#{?1,#(id),}", "#{E:@x}", "#{T:@x}", "#{s/a/(/;E:@x}", "#{E;=9:@x}", "#%Z(id)"} {
		expect(t, format, p.CheckFormat(format), "run")
	}
	for _, format := range []string{"#{pane_id} (#S) %H:%M", "#{?pane_active,E,T}", "#{=9:@x}", "E: T;"} {
		expect(t, format, p.CheckFormat(format), "")
	}
}

func TestOptionsAndEnvironment(t *testing.T) {
	open, filtered := with(Rules{}), filtering(Denylist, "^touch")
	protecting, noRun := with(Rules{Protected: globs("prod")}), with(Rules{Tools: denying("@execute")})
	for _, name := range []string{"default-command", "default-comm", "lock-command", "after-new-window", "pane-died[0]", "command-alias[9]"} {
		expect(t, name, filtered.CheckOption(name, "x"), "bypass")
		expect(t, name, noRun.CheckOption(name, "x"), "bypass")
		if notBuilt == 0 {
			expect(t, name, open.CheckOption(name, "x"), "")
		}
	}
	for _, name := range []string{"status", "history-limit", "window-size", "mouse", "automatic-rename", "@mine"} {
		expect(t, name, filtered.CheckOption(name, "on"), "")
	}
	expect(t, "hook", protecting.CheckOption("session-created", "kill-server"), "bypass")
	expect(t, "shell", protecting.CheckOption("default-shell", "/bin/zsh"), "")
	expect(t, "format", open.CheckOption("status-left", "#(id)"), "#(")
	expect(t, "format as name", open.CheckOption("#{l:editor}", "x"), "format")
	expect(t, "kill", with(Rules{Closed: Kill}).CheckOption("destroy-unattached", "on"), "@kill")
	for _, name := range []string{"BASH_ENV", "PROMPT_COMMAND", "LD_PRELOAD", "BASH_FUNC_ls%%", "PATH", "GIT_SSH_COMMAND"} {
		expect(t, name, filtered.CheckEnv(name), "load code")
		expect(t, name, protecting.CheckEnv(name), "")
	}
	expect(t, "plain", filtered.CheckEnv("NODE_ENV"), "")
}
