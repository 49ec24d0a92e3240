package native_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

const denied = "policy denied"

func TestToolFilters(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	readers := startIn(t, env, e2e.Flags("--read-only"))
	e2e.Equal(t, "the read-only tools", slices.Sorted(slices.Values(readers.ToolNames())), []string{"list", "read", "search", "show", "wait"})
	readers.OK("read", args{})

	a := startIn(t, env, e2e.Vars("TMUX_MCP_TOOLS=deny:@split,@kill,@raw-input,@execute"))
	for _, tool := range []string{"kill", "send", "run"} {
		e2e.Equal(t, tool+" being listed", slices.Contains(a.ToolNames(), tool), false)
	}
	a.create(args{"kind": "window"})
	a.OK("buffer", args{"action": "set", "name": "b", "text": "x"})
	a.Fails("create", args{"kind": "pane"}, denied)
	a.Fails("create", args{"kind": "window", "command": "true"}, denied)
	a.Fails("create", args{"kind": "window", "env": []string{"BASH_ENV=x"}}, denied)
	a.Fails("arrange", args{"action": "detach"}, denied)
	a.Fails("buffer", args{"action": "paste", "name": "b"}, denied)
	a.Fails("set", args{"kind": "option", "name": "default-command", "value": "true"}, denied)
}

func TestTheCommandFilterCoversEveryPathIntoAPane(t *testing.T) {
	a := start(t, "TMUX_MCP_COMMAND_FILTER=denylist", "TMUX_MCP_COMMAND_PATTERNS=^touch")
	a.run(`echo "a && touch f"`, 0)
	a.env.Write("script", "touch f\n")
	a.OK("buffer", args{"action": "load", "name": "loaded", "path": "script"})
	for _, call := range []struct {
		tool string
		args args
	}{
		{"run", args{"command": "true && touch f"}},
		{"run", args{"command": "true\ntouch f"}},
		{"run", args{"command": "echo $(touch f)"}},
		{"send", args{"text": "touch f", "enter": true}},
		{"send", args{"text": "touch f\n", "paste": true}},
		{"send", args{"hex": "746f75636820660a"}},
		{"send", args{"keys": []string{"t", "o", "u", "c", "h", "Space", "f", "Enter"}}},
		{"buffer", args{"action": "set", "name": "b", "text": "touch f"}},
		{"buffer", args{"action": "paste", "name": "loaded"}},
		{"create", args{"kind": "window", "command": "touch f"}},
		{"set", args{"kind": "option", "name": "status-left", "value": "#(touch f)"}},
		{"set", args{"kind": "option", "name": "after-new-window", "value": "run-shell 'touch f'"}},
		{"set", args{"kind": "environment", "name": "PROMPT_COMMAND", "value": "touch f"}},
	} {
		a.Fails(call.tool, call.args, denied)
	}
	a.OK("send", args{"text": "tou"})
	a.Fails("send", args{"text": "ch f", "enter": true}, denied)
	a.OK("send", args{"keys": []string{"C-c"}})
	a.run("true", 0)
	if _, err := os.Stat(filepath.Join(a.env.Workspace, "f")); err == nil {
		t.Error("the denied command ran")
	}
}

func TestProtectedTargetsRefuseIndirectChangesToo(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	own := env.StartTmux("own")
	own.Run("split-window", "-d", "-t", "%0")
	own.Run("new-session", "-d", "-s", "free")
	own.Run("new-session", "-d", "-s", "prod-db")
	own.Run("new-window", "-d", "-t", "free:5")
	own.Run("link-window", "-d", "-s", "free:5", "-t", "prod-db:5")
	own.Run("set-option", "-w", "-t", "%0", "synchronize-panes", "on")
	a := startIn(t, env, e2e.Vars("TMUX_MCP_SOCKET="+own.Socket, "TMUX_MCP_PROTECTED_TARGETS=%1,prod-*"))

	a.OK("read", args{"target": "%1"})
	a.OK("rename", args{"target": "%2", "name": "fine"})
	for _, call := range []struct {
		tool string
		args args
	}{
		{"run", args{"target": "main:0.1", "command": "true"}},
		{"run", args{"target": "free:5", "command": "true"}},
		{"send", args{"target": "%0", "text": "x"}},
		{"kill", args{"kind": "session", "target": "main"}},
		{"kill", args{"kind": "window", "target": "%0"}},
		{"arrange", args{"action": "swap", "target": "%2", "to": "%1"}},
		{"arrange", args{"action": "move", "target": "free:0", "to": "prod-db"}},
		{"rename", args{"target": "prod-db", "name": "open"}},
		{"create", args{"kind": "window", "target": "prod-db"}},
		{"create", args{"kind": "session", "name": "prod-new"}},
		{"reset", args{"action": "clear", "target": "%1"}},
		{"set", args{"kind": "option", "global": true, "name": "destroy-unattached", "value": "on"}},
	} {
		a.Fails(call.tool, call.args, "protected")
	}
}

func TestAllowedSessionsHideTheRest(t *testing.T) {
	a := start(t)
	hidden := a.run("true", 0, args{"target": a.create(args{"kind": "session", "name": "hidden"}).Pane})
	narrow := startIn(t, a.env, e2e.Vars("TMUX_MCP_ALLOWED_SESSIONS=workspace"))
	narrow.run("true", 0)
	e2e.Equal(t, "the panes", len(narrow.panes()), 1)
	e2e.Equal(t, "the commands", len(e2e.Call[struct{ Commands []command }](narrow, "list", args{"kind": "commands"}).Commands), 1)
	narrow.Fails("read", args{"target": hidden.Pane}, denied)
	narrow.Fails("search", args{"command_id": hidden.ID, "pattern": "x"}, denied)
	narrow.Fails("rename", args{"name": "escaped"}, denied)
}

func TestASocketIsAWayOutUnlessListed(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	listed, unlisted := env.StartTmux("listed"), env.StartTmux("unlisted")
	a := startIn(t, env, e2e.Vars("TMUX_MCP_ALLOWED_SOCKETS="+listed.Socket))
	a.Fails("list", args{"server": "unix://" + unlisted.Socket}, denied, "TMUX_MCP_ALLOWED_SOCKETS")

	there := args{"server": "unix://" + listed.Socket}
	e2e.Equal(t, "a pane that we did not start", a.run("echo $TMUX_PANE", 0, there, args{"target": "main"}).Output, "%0\n")
	report := e2e.Call[struct{ Kind, Tier, Attach string }](a, "show", there)
	e2e.Equal(t, "the server", []string{report.Kind, report.Tier}, []string{"socket", "off"})
	e2e.Contains(t, report.Attach, listed.Socket)
	e2e.Contains(t, a.OK("list", args{"kind": "servers"}).JSON(), `"kind":"sandbox"`, "unix://"+listed.Socket)
}

func TestAnOptionIsGuardedWhereTmuxPutsIt(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	own := env.StartTmux("own")
	own.Run("split-window", "-d", "-t", "%0")
	own.Run("new-window", "-d", "-t", "main")
	own.Run("new-session", "-d", "-s", "free")
	a := startIn(t, env, e2e.Vars("TMUX_MCP_SOCKET="+own.Socket, "TMUX_MCP_PROTECTED_TARGETS=%1"))
	set := func(target, name string) args {
		return args{"kind": "option", "target": target, "name": name, "value": "on"}
	}
	a.Fails("set", set("free", "exit-unattached"), "protected")
	a.Fails("set", set("free", "exit-unatt"), "protected")
	a.Fails("set", set("%2", "destroy-unattached"), "protected")
	a.Fails("set", set("%0", "monitor-activity"), "protected")
	a.OK("set", set("%0", "@mine"))
	a.OK("set", set("%2", "remain-on-exit"))
	a.OK("set", set("free", "mouse"))
}

func TestAFormatReadsNothingThatIsHidden(t *testing.T) {
	a := start(t, "TMUX_MCP_ALLOWED_SESSIONS=workspace", "TMUX_MCP_TOOLS=deny:@capture,@buffer-read")
	for _, format := range []string{
		"#{S:#{session_name}}", "#{=99;S:#S}", "#{W:#{P:#{pane_title}}}", "#{N/s:other}", "#{C/r:secret}", "#{buffer_sample}",
	} {
		a.Fails("show", args{"kind": "format", "name": format}, denied)
		a.Fails("set", args{"kind": "option", "name": "automatic-rename-format", "value": format}, denied)
	}
	e2e.Equal(t, "a plain format", a.format("", "#{session_name}:#{=1:session_name}"), "workspace:w")
}

func TestARefusedCallLeavesNoTrace(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	own := env.StartTmux("own")
	env.Vars = append(env.Vars, "TMUX_MCP_SOCKET="+own.Socket)

	a := startIn(t, env, e2e.Vars("TMUX_MCP_COMMAND_FILTER=denylist", "TMUX_MCP_COMMAND_PATTERNS=^touch", "TMUX_MCP_PROTECTED_TARGETS=prod"))
	a.Fails("run", args{"command": "touch f"}, denied)
	a.Fails("send", args{"text": "touch f\n"}, denied)
	a.Fails("create", args{"kind": "window", "command": "touch f"}, denied)
	a.Fails("create", args{"kind": "pane", "command": "touch f"}, denied)
	a.Fails("set", args{"kind": "option", "name": "default-command", "value": "x"}, denied)
	a.Fails("set", args{"kind": "environment", "name": "BASH_ENV", "value": "x"}, denied)
	a.Fails("rename", args{"name": "prod"}, denied)
	a.Fails("kill", args{"kind": "pane"}, "not found")
	a.OK("send", args{"target": "main", "text": "tou"})
	own.Run("copy-mode", "-t", "%0")
	a.Fails("send", args{"target": "main", "text": "ch f\n", "exit_copy_mode": true}, denied)
	e2e.Equal(t, "the pane being in its mode", own.Run("display-message", "-p", "-t", "%0", "#{pane_in_mode}"), "1")
	own.Run("send-keys", "-X", "-t", "%0", "cancel")
	// The same socket under another spelling has the same line.
	a.Fails("send", args{"server": "unix:///." + own.Socket, "target": "main", "text": "ch f\n"}, "denylist")

	startIn(t, env, e2e.Vars("TMUX_MCP_PROTECTED_TARGETS=work*")).Fails("run", args{"command": "true"}, "protected")
	narrow := startIn(t, env, e2e.Vars("TMUX_MCP_ALLOWED_PANES=%0"))
	narrow.Fails("run", args{"command": "true"}, "allowed panes")
	narrow.Fails("create", args{"kind": "session", "command": "sleep 1000"}, "allowed panes")
	narrow.Fails("create", args{"kind": "window", "target": "main", "command": "sleep 1000"}, "allowed panes")
	e2e.Equal(t, "the panes", own.Run("list-panes", "-a", "-F", "#{pane_id}"), "%0")
}

func TestOnlyCreateMakesASandbox(t *testing.T) {
	t.Parallel()
	startIn(t, e2e.NewEnv(t), e2e.Flags("--read-only")).Fails("list", args{"server": "socket-0123456789ab"}, "no such sandbox")
}
