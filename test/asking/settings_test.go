package asking_test

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestNewSettingsTakeEffectAtOnceWhereTheyCan(t *testing.T) {
	eachSetup(t, 2, func(t *testing.T, w *world, tier string) {
		first, connectFirst := database(t)
		second, connectSecond := database(t)
		w.start(e2e.Vars("TMUX_MCP_NETWORK=public," + first)).works("kept=yes; sleep 600 &")
		vars := []string{"TMUX_MCP_NETWORK=public," + second}
		read := "true"
		if tier == "namespaces" {
			docs := w.directory("docs")
			vars, read = append(vars, "TMUX_MCP_MOUNTS="+docs+":ro"), "test -r ~/docs/hello"
		}
		w.start(e2e.Vars(vars...))
		e2e.Equal(t, "the shell's variable", w.works(read+" && "+connectSecond+" && kill -0 $! && echo $kept"), "yes")
		w.stopped(connectFirst)
	})
}

func TestOtherSettingsRestartAnIdleSandbox(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, w *world, _ string) {
		w.start().works("kept=yes; echo home >~/file")
		running := e2e.Call[result](w.agent, "run", e2e.Args{"command": "read -r line", "timeout": 0})

		// While a command runs, the new server can see it and end it, and nothing else.
		w.start(e2e.Vars("TMUX_MCP_WORKSPACE_MODE=ro"))
		w.agent.Fails("run", e2e.Args{"command": "touch written"}, "TMUX_MCP_WORKSPACE_MODE is rw there and ro here", "tmux-mcp restart")
		w.agent.Fails("send", e2e.Args{"text": "touch written"}, "other settings")
		e2e.Contains(t, w.agent.OK("list", e2e.Args{"kind": "commands"}).JSON(), running.CommandID)
		w.agent.OK("cancel", e2e.Args{"command_id": running.CommandID, "force": true})

		r := w.run(`cat ~/file; echo "[$kept]"; touch written`)
		e2e.Contains(t, r.Output, "home", "[]")
		e2e.Contains(t, r.notes(), "shell were restarted", "TMUX_MCP_WORKSPACE_MODE", "gone")
		e2e.Absent(t, w.Workspace+"/written")
	})
}

func TestSettingsStayWhileAServerHasTheSandboxOpen(t *testing.T) {
	t.Parallel()
	entry, connect := database(t)
	other, _ := database(t)
	w := newWorld(t).start(e2e.Vars("TMUX_MCP_NETWORK=" + entry))
	w.works("kept=yes")

	// With no settings of its own, exec has the sandbox's.
	w.person("exec", "--", "bash", "-c", connect)
	w.personFails("another tmux-mcp has it open", "exec", "--network", other, "--", "true")
	e2e.Equal(t, "the shell's variable", w.works(connect+" && echo $kept"), "yes")

	w.server.Stop()
	w.person("exec", "--", "bash", "-c", connect)
	w.personFails("blocked", "exec", "--network", other, "--", "bash", "-c", connect)
}
