//go:build linux

package review_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestTheLogIsOfOneWorkspace(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	const firstRelease = "2026-01-02T03:04:05+0000\tOK\tcmd_%s\t%%0\t0\t0.10s\t%s\techo old %[1]s\n"
	other := env.Workspace + "2"
	env.Write(filepath.Join(other, "f"), "")
	env.Write(filepath.Join(env.State, "commands.log"), fmt.Sprintf(firstRelease, "here", env.Workspace+"/src")+fmt.Sprintf(firstRelease, "there", other))
	a := start(t, env)
	ran := a.run("echo new here", 0)
	a.cli("exec", "--workspace", other, "echo", "elsewhere")

	own := a.cli("log")
	e2e.Contains(t, own, "old here", "new here")
	lacks(t, own, "old there", "elsewhere")
	e2e.Contains(t, a.cli("log", "--all"), "old here", "new here", "old there", "elsewhere")
	e2e.Contains(t, a.cli("log", "--workspace", other), " cli ")
	e2e.Contains(t, env.Run("log", "--workspace", env.TmuxDir).Stderr, "--all")

	e := a.logged(cmdlog.Run)[0]
	if e.CommandID != ran.ID || e.Workspace != env.Workspace || !strings.HasPrefix(e.Sandbox, "work-") || !strings.Contains(e.Client, "#") {
		t.Errorf("the entry is %+v", e)
	}
	e2e.Contains(t, own, e.Sandbox, e.Client)
	e2e.Contains(t, env.Run("log", "cmd_here").Stderr, "no longer kept")
	if out := env.Run("log", "cmd_typo"); out.Code == 0 || !strings.Contains(out.Stderr, "no command has the id") {
		t.Errorf("an unknown id gave %+v", out)
	}
}

func TestALogThatIsOffRecordsNothing(t *testing.T) {
	t.Parallel()
	a := start(t, e2e.NewEnv(t, "TMUX_MCP_COMMAND_LOG=off"))
	ran := a.run("echo pri''nted; touch .mcp.json", 1)
	a.OK("send", args{"text": "true", "enter": true})
	if files, _ := filepath.Glob(filepath.Join(a.env.State, "[ce]*.log")); files != nil {
		t.Errorf("%q exist", files)
	}
	e2e.Contains(t, a.cli("log", ran.ID), "printed\n")
	page := filepath.Join(a.env.Dir, "report.html")
	e2e.Contains(t, a.env.Run("report", "--output", page).Stderr, "TMUX_MCP_COMMAND_LOG")
	if _, err := os.Stat(page); err == nil {
		t.Error("there is a report")
	}
}

func TestRefusalsAreLogged(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	settings := env.Write(filepath.Join(env.Dir, "settings.toml"), "[security.command_filter]\nmode = 'denylist'\npatterns = ['^shred']\n")
	env.Vars = append(env.Vars, "TMUX_MCP_CONFIG="+settings)
	a := start(t, env)
	a.Fails("run", args{"command": "shred notes"})
	refused := a.run("touch .mcp.json; touch .mcp.json", 1)
	e2e.Contains(t, env.Run("log", refused.ID).Stderr, "Refused (file)", a.logged(cmdlog.Block)[1].RequestID)
	e2e.Equal(t, "the refusals", a.texts(cmdlog.Block), []string{"shred notes", env.Workspace + "/.mcp.json"})
	e2e.Contains(t, a.cli("log"), "command shred notes", a.logged(cmdlog.Block)[1].RequestID+" ")
}

func TestEachWayToRunARefusedCommandIsLogged(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	settings := env.Write(filepath.Join(env.Dir, "settings.toml"), "[security.command_filter]\nmode = 'denylist'\npatterns = ['^shred']\n")
	env.Vars = append(env.Vars, "TMUX_MCP_CONFIG="+settings)
	a := start(t, env)
	a.run("true", 0)
	a.Fails("create", args{"kind": "window", "command": "shred window"})
	e2e.Equal(t, "exec's exit code", env.Run("exec", "shred", "exec").Code, 125)
	a.Fails("send", args{"text": "shred hunter2", "enter": true})
	a.OK("send", args{"text": "shr"})
	a.Fails("send", args{"text": "ed hunter2\n"})
	a.Fails("run", args{"command": "echo on a used line"})
	want := []string{"shred window", "shred exec", "<not echoed><Enter>", "<not echoed><Enter>", "echo on a used line"}
	e2e.Equal(t, "the refusals", a.texts(cmdlog.Block), want)
	lacks(t, env.Read(env.State+"/events.log")+env.Read(env.State+"/commands.log"), "hunter2")
}
