package rs_test

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestWaysToChooseTheDialect(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	named := filepath.Join(env.Dir, "tmux-mcp-rs")
	link(t, e2e.Binary(t), named)
	for _, way := range []e2e.Option{e2e.Program(named), e2e.Vars(dialect), e2e.Flags("--dialect", "tmux-mcp-rs")} {
		e2e.Equal(t, "the number of tools", len(start(t, env, way).ToolNames()), 58)
	}
	if version := env.RunCommand(env.Command(e2e.Program(named), e2e.Flags("--version"))); !strings.HasPrefix(version.Stdout, "tmux-mcp-rs ") {
		t.Errorf("--version gave %+v", version)
	}
	e2e.Contains(t, env.RunCommand(env.Command(e2e.Program(named), e2e.Flags("--help"))).Stdout, "-t, --shell-type", "-c, --config", "-s, --socket", "-r, --ssh")
}

func TestSocketPrecedence(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sockets := map[string]string{}
	for _, name := range []string{"variable", "flag", "call"} {
		tmux := r.env.StartTmux(name)
		tmux.Run("rename-session", name)
		sockets[name] = tmux.Socket
	}
	variable := e2e.Vars("TMUX_MCP_SOCKET=" + sockets["variable"])
	flagged := start(t, r.env, variable, e2e.Flags("-s", sockets["flag"]))
	for want, a := range map[string]agent{"main": r.agent, "variable": start(t, r.env, variable), "flag": flagged, "call": flagged.on(sockets["call"])} {
		e2e.Equal(t, "the session", a.sessions()[0].Name, want)
	}
}

func TestSocketForPathStartsAServer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	socket := r.call("socket-for-path", args{"path": r.env.Workspace}).Text
	t.Cleanup(func() { _ = exec.Command("sh", "-c", `tmux -S "$0" kill-server; rm -f "$0"`, socket).Run() })
	project := r.on(socket)
	e2e.Equal(t, "the pane's server", project.run(project.newSession("project"), `echo "${TMUX%%,*}"`), socket)
	e2e.Equal(t, "the default server's sessions", len(r.sessions()), 1)
}

func TestAnyShellTypeTracksAnyShell(t *testing.T) {
	t.Parallel()
	for shell, declared := range map[string]string{"bash": "fish", "zsh": "ZSH", "fish": "bash"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, e2e.Flags("--shell-type", declared))
			r.env.Write(r.env.Home+"/.zshrc", "")
			id := r.tmux.Run("new-window", "-P", "-F", "#{pane_id}", "exec "+testenv.Need(t, shell))
			s := r.await(r.execute(id, "echo out; sh -c 'exit 4'").CommandID)
			e2e.Equal(t, "the result", []any{s.Output, s.ExitCode}, []any{"out", new(4)})
		})
	}
}

func TestBadSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	oldTmux := e2e.WriteProgram(t, filepath.Join(r.env.Dir, "old", "tmux"), "#!/bin/sh\necho tmux 2.9a\n")
	file := func(toml string) e2e.Option { return e2e.Flags("-c", r.config(toml)) }
	for cause, option := range map[string]e2e.Option{
		"2.9a":         e2e.Vars("PATH=" + filepath.Dir(oldTmux)),
		"tcsh":         e2e.Flags("-t", "tcsh"),
		"missing.toml": e2e.Flags("--config", "missing.toml"),
		"config.toml":  file("[security"),
		"allow_all":    file("[security]\nallow_all = true\n"),
		"patterns":     file("[security.command_filter]\nmode = \"denylist\"\npatterns = [\"(\"]\n"),
		"send-money":   file("[security.tools]\nitems = [\"send-money\"]\n"),
		"@nothing":     e2e.Vars("TMUX_MCP_TOOLS=deny:@nothing"),
		"permit:":      e2e.Vars("TMUX_MCP_TOOLS=permit:@read"),
		"TMUX_MCP_SSH": e2e.Vars("TMUX_MCP_SSH='127.0.0.1"),
	} {
		out := r.env.RunCommand(r.env.Command(option))
		e2e.Equal(t, "the exit code and stdout for "+cause, []any{out.Code, out.Stdout}, []any{1, ""})
		e2e.Contains(t, out.Stderr, cause)
	}
}

var (
	groups = map[string]string{
		"socket":       "socket-for-path",
		"list":         "list-sessions find-session list-windows list-panes list-clients list-buffers get-current-session",
		"execute":      "execute-command get-command-result",
		"capture":      "capture-pane wait-for-pane-change",
		"buffer-read":  "list-buffers show-buffer search-buffer subsearch-buffer",
		"buffer-write": "save-buffer load-buffer delete-buffer set-buffer append-buffer rename-buffer",
		"create":       "create-session create-window",
		"split":        "split-pane",
		"rename":       "rename-session rename-window rename-pane",
		"move":         "move-window select-window select-pane resize-pane zoom-pane select-layout join-pane break-pane swap-pane set-synchronize-panes",
		"kill":         "kill-session kill-window kill-pane detach-client",
		"interactive":  "send-keys send-hex paste-text",
		"special-keys": "send-cancel send-eof send-escape send-enter send-tab send-backspace send-up send-down send-left send-right " +
			"send-page-up send-page-down send-home send-end",
	}
	readTools = toolsOf("socket", "list", "capture", "buffer-read", "get-command-result")
	rawTools  = toolsOf("interactive", "special-keys")
)

// toolsOf expands the names of groups, and sorts.
func toolsOf(items ...string) (tools []string) {
	for _, item := range items {
		if members, ok := groups[item]; ok {
			item = members
		}
		tools = append(tools, strings.Fields(item)...)
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

func without(tools, dropped []string) []string {
	return slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return slices.Contains(dropped, tool) })
}

func TestToolSurface(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	all := toolsOf(r.ToolNames()...)
	type surface struct {
		variable, toml string
		want           []string
	}
	const readAndExecute = "[security.tools]\nmode = \"allow\"\nitems = [\"@read\", \"execute-command\"]\n"
	cases := []surface{
		{"allow:@all", "", all},
		{"allow:@read", "", readTools},
		{"send-keys, Paste-Text", "", without(all, toolsOf("send-keys", "paste-text"))},
		{"deny:@raw-input", "", without(all, rawTools)},
		{"allow:@read,execute-command", "", toolsOf(append(slices.Clone(readTools), "execute-command")...)},
		{" ", readAndExecute, toolsOf(append(slices.Clone(readTools), "execute-command")...)},
		{"deny:@kill", readAndExecute, without(all, toolsOf("kill"))},
		{"allow:@kill,@split", "[security]\nallow_kill = false\n", toolsOf("split")},
		{"deny:@kill", "[security]\nenabled = false\nallow_split = false\n", all},
	}
	for group := range groups {
		cases = append(cases, surface{"allow:@" + group, "", toolsOf(group)})
	}
	for gate, closed := range map[string][]string{
		"execute_command": toolsOf("execute"), "raw_mode": nil, "send_keys": rawTools, "kill": toolsOf("kill"), "create": toolsOf("create"),
		"split": toolsOf("split"), "rename": toolsOf("rename"), "move": toolsOf("move"), "list": toolsOf("list", "socket"),
		"capture": without(toolsOf("capture", "buffer-read", "buffer-write"), toolsOf("list-buffers")),
	} {
		cases = append(cases, surface{"", "[security]\nallow_" + gate + " = false\n", without(all, closed)})
	}
	for _, c := range cases {
		a := r.configured(c.toml, e2e.Vars("TMUX_MCP_TOOLS="+c.variable))
		e2e.Equal(t, fmt.Sprintf("the tools under %q and %q", c.variable, c.toml), toolsOf(a.ToolNames()...), c.want)
		if denied := without(all, c.want); len(denied) > 0 {
			_, err := a.Do(e2e.Context(t), &mcp.CallToolParams{Name: denied[0]})
			e2e.Contains(t, fmt.Sprint(err), "tool not found")
		}
	}
}

func TestEachToolWorksWhenAllowedAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.setBuffer("b", "text")
	r.split("%0")
	for tool, in := range map[string]args{
		"search-buffer":   {"query": "x", "mode": "literal"},
		"execute-command": {"paneId": "%0", "command": "true", "waitMs": 30000},
		"send-keys":       {"paneId": "%1", "keys": "true", "enter": true},
		"break-pane":      {"paneId": "%1"},
		"create-session":  {"name": "alone"},
	} {
		alone := r.configured("[security]\nallow_list = false\n", e2e.Vars("TMUX_MCP_TOOLS=allow:"+tool))
		e2e.Equal(t, tool+" warns", strings.Contains(alone.call(tool, in).Text, "warning"), false)
	}
}

func TestAllowedSocketsCoverTheDefault(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	isolated := r.env.StartTmux("agent").Socket
	a := r.configured(fmt.Sprintf("[security]\nallowed_sockets = [%q]\n", isolated))
	e2e.Equal(t, "the refusal", a.Fails("list-sessions", nil), "policy denied: socket '"+r.tmux.Socket+"' is not in allowed sockets list")
	e2e.Equal(t, "the resources", a.listed(), nil)
	a.cannotRead("tmux://server/info", "policy denied")
	e2e.Equal(t, "a command on the listed one", a.on(isolated).run("%0", "echo allowed"), "allowed")
}

func TestScopesHaveNoGaps(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux.Run("split-window", "-t", "%0", ";", "new-session", "-d", "-s", "other")
	elsewhere := r.execute("%2", "true").CommandID
	tty := r.attach("other")

	bySession := r.configured("[security]\nallowed_sessions = [\"main\"]\n")
	e2e.Equal(t, "the sessions", bySession.sessions(), []session{{"$0", "main", false, 1}})
	e2e.Equal(t, "the clients", bySession.call("list-clients", nil).Text, `{"clients":[]}`)
	for tool, in := range map[string]args{
		"find-session": {"name": "other"}, "get-current-session": {}, "create-session": {"name": "new"}, "rename-session": {"sessionId": "main", "name": "new"},
		"move-window": {"windowId": "@0", "targetSessionId": "$1"}, "swap-pane": {"sourcePaneId": "%0", "targetPaneId": "%2"},
		"detach-client": {"clientTty": tty}, "get-command-result": {"commandId": elsewhere},
	} {
		bySession.Fails(tool, in, "policy denied: session '", "is not in allowed sessions list")
	}

	const onePane = "[security]\nallowed_panes = [\"%0\"]\n"
	byPane := r.configured(onePane)
	e2e.Equal(t, "the panes", len(byPane.panes("@0")), 1)
	for tool, in := range map[string]args{
		"kill-session": {"sessionId": "main"}, "kill-window": {"windowId": "@0"}, "move-window": {"windowId": "@0", "targetSessionId": "$1"},
		"select-layout": {"windowId": "@0", "layout": "tiled"}, "set-synchronize-panes": {"windowId": "@0", "enabled": true}, "split-pane": {"paneId": "%0"},
	} {
		byPane.Fails(tool, in, "policy denied: ", "is not in allowed panes list")
	}
	r.has("%0", "#{session_name} #{window_panes}", "main 2")
	e2e.Equal(t, "a split with the policy off", r.configured(onePane+"enabled = false\n").split("%0"), "%3")
}

func TestCommandFilterCoversEveryWayIn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id, received := r.recorder()
	a := r.configured("[security.command_filter]\nmode = \"denylist\"\npatterns = [\"^touch \"]\n")
	for _, command := range []string{"true; touch x", "echo $(touch x)", `"touch" x`, "A=1 touch x", "if true; then touch x; fi", "eval touch x"} {
		a.Fails("execute-command", args{"paneId": "%0", "command": command}, "policy denied: ", "is in the denylist")
	}
	a.Fails("execute-command", args{"paneId": "%0", "command": "bash -lc true"}, "command filter rejects shell -c wrappers")
	a.Fails("execute-command", args{"paneId": "%0", "command": `echo $'a'`}, "command filter rejects ANSI-C")
	a.Fails("execute-command", args{"paneId": id, "command": "touch x", "rawMode": true}, "is in the denylist")
	for tool, in := range map[string]args{
		"execute-command": {"command": "touch x", "noEnter": true, "delayMs": 1}, "send-keys": {"keys": "touch x"},
		"send-hex": {"hex": "74 6f 75 63 68 20 78 0d"}, "paste-text": {"content": "touch x"},
		"set-buffer": {"content": "touch x"}, "append-buffer": {"content": "touch x"},
	} {
		in["paneId"], in["name"] = id, "b"
		a.Fails(tool, in, "is in the denylist")
	}
	a.call("send-keys", args{"paneId": id, "keys": "tou"})
	a.Fails("send-keys", args{"paneId": id, "keys": "ch x", "enter": true}, "is in the denylist")
	received("tou")
	e2e.Equal(t, "an allowed command", a.run("%0", "ls"), "input")
}

func TestSlowTypingUnderTheFilter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id, received := r.recorder()
	a := r.configured("[security.command_filter]\nmode = \"denylist\"\npatterns = [\"^touch \"]\n")
	typing, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, _ = a.Do(typing, &mcp.CallToolParams{Name: "send-keys", Arguments: args{"paneId": id, "keys": "true", "literal": true, "enter": true, "delayMs": 600000}})
	}()
	received("t")
	e2e.Equal(t, "a command in another pane", a.run("%0", "echo free"), "free")
	cancel()
	a.Fails("send-keys", args{"paneId": id, "keys": "ouch x"}, "send C-c")
	a.call("send-cancel", args{"paneId": id})
	a.enter(id, "true")
	received("\x03true\r")
}

// remote is a tmux server behind a real sshd, with session workspace and pane %1 in it.
type remote struct {
	*sshtest.Server
	socket string
}

func (r *rig) remote() remote {
	sshd := sshtest.Start(r.t, sshtest.Config{})
	tmux := r.env.StartTmux("remote")
	tmux.Run("new-session", "-d", "-s", "workspace")
	r.env.Vars = append(r.env.Vars, "TMUX_MCP_REMOTE_TMP_DIR="+sshd.Home)
	return remote{sshd, tmux.Socket}
}

func TestSSHPrecedence(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	host := r.remote()
	as := func(user string) string { return strings.Join(host.Options, " ") + " " + user + "@127.0.0.1" }
	variable, file := e2e.Vars("TMUX_MCP_SSH="+as("variable")), fmt.Sprintf("[ssh]\nremote = %q\n", as("file"))
	for want, a := range map[string]agent{
		"variable": start(t, r.env, variable), "file": r.configured(file, variable), "flag": r.configured(file, variable, e2e.Flags("-r", as("flag"))),
	} {
		e2e.Contains(t, a.Resource("tmux://server/info"), `"ssh": "`+want+`@127.0.0.1"`)
	}
}

func TestRemoteServer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	host := r.remote()
	a := start(t, r.env, e2e.Flags("--ssh", host.Connection(), "--socket", host.socket))
	e2e.Equal(t, "the pane's server", a.run("%1", `echo "${TMUX%%,*}"`), host.socket)
	a.setBuffer("b", "far")
	a.call("save-buffer", args{"name": "b", "path": "file"})
	e2e.Equal(t, "the file", r.env.Read(host.Home+"/tmux-mcp-buffers/file"), "far")
	a.refusesPath(host.Home+"/file", "must be relative")
	e2e.Equal(t, "the connections", host.Connections(), 1)

	t.Cleanup(func() {
		_ = exec.Command("sh", "-c", `tmux -S "$0"/tmux-*/default kill-server`, host.Home).Run()
	})
	plain := start(t, r.env, e2e.Flags("--ssh", host.Connection()))
	e2e.Equal(t, "a new pane's home", plain.run(plain.newSession("new"), "echo $HOME"), host.Home)

	host.Refuse(true)
	start(t, r.env, e2e.Flags("--ssh", host.Connection())).Fails("list-sessions", nil, "Error listing sessions: tmux error: ")
}

func TestAConfigFileWithEveryKey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	host := r.remote()
	files := filepath.Dir(r.env.Write(host.Home+"/buffers/in", "text"))
	a := r.configured(fmt.Sprintf(r.env.Read(filepath.Join(e2e.ModuleRoot(t), "test/rs/testdata/every-key.toml")), host.Connection(), host.socket, files),
		e2e.Flags("--shell-type", "zsh", "--socket", host.socket), e2e.Vars("RUST_LOG=tmux_mcp_rs=debug"))
	e2e.Equal(t, "the sessions", a.sessions(), []session{{"$1", "workspace", false, 1}})
	e2e.Equal(t, "raw input is offered", slices.Contains(a.ToolNames(), "send-keys"), false)
	e2e.Equal(t, "an allowed command", a.run("%1", "sed -n p "+files+"/in"), "text")
	a.Fails("execute-command", args{"paneId": "%1", "command": "sed -n p x; id"}, "command 'id' is not in the allowlist")
	a.Fails("capture-pane", args{"paneId": "%0"}, "policy denied: ")
	a.Fails("list-sessions", args{"socket": r.tmux.Socket}, "is not in allowed sockets list")
	a.call("load-buffer", args{"name": "b", "path": files + "/in"})
	a.call("save-buffer", args{"name": "b", "path": "buffers/out"})
	e2e.Equal(t, "the saved file", r.env.Read(files+"/out"), "text")
	a.refusesPath(r.env.Write(host.Home+"/canary", ""), "is not under allowed buffer paths")
}
