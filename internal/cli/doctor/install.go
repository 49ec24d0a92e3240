package doctor

import (
	"context"
	"os/exec"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (e *examination) checkTmux(ctx context.Context) {
	if e.settings.SSH != "" {
		return // the host's own is tried later
	}
	program := appliance.RealTmux(e.settings.Tmux)
	version, err := tmuxsvc.CheckProgram(ctx, spawn.Local{}, program)
	if err != nil {
		e.fail("tmux", err, install("tmux")+", or set TMUX_MCP_TMUX to the path of one")
		return
	}
	path, _ := exec.LookPath(program) // it has just run
	e.ok("tmux", "%s at %s", version, path)
}

// install says how to get a package with this machine's package manager.
func install(name string) string {
	for _, manager := range [][2]string{
		{"apt-get", "sudo apt-get install"},
		{"dnf", "sudo dnf install"},
		{"apk", "sudo apk add"},
		{"pacman", "sudo pacman -S"},
		{"zypper", "sudo zypper install"},
		{"brew", "brew install"},
	} {
		if _, err := exec.LookPath(manager[0]); err == nil {
			return "run `" + manager[1] + " " + name + "`"
		}
	}
	return "install " + name
}
