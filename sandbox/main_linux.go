package sandbox

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages/installer"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
)

// Main takes over, and never returns, when this process was started as part of
// a sandbox. Call it first in main, and in TestMain.
func Main() {
	tier.ContainerInit()
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == keeper.Role:
		err = keeper.Main(state.Dir(os.Args[2]))
	case len(os.Args) == 2 && os.Args[1] == spawner.Role:
		err = spawner.Main()
	case len(os.Args) == 4 && os.Args[1] == spawner.CloneRole:
		err = spawner.CloneMain(os.Args[2], os.Args[3] == "true")
	case len(os.Args) >= 4 && os.Args[1] == service.Role:
		unix.Exit(runStub(os.Args[2], os.Args[3], os.Args[4:]))
	case len(os.Args) == 2 && os.Args[1] == installer.DaemonRole:
		err = installer.RunDaemon()
	case len(os.Args) == 2 && os.Args[1] == installer.WorkerRole:
		err = installer.RunWorker()
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, os.Args[1]+":", err)
		os.Exit(1)
	}
	// Not os.Exit, which lingers for a second under the race detector.
	unix.Exit(0)
}

// StartInstaller starts the process that installs packages into our container for
// the sandboxes of the user with this uid. Call it while still root.
func StartInstaller(uid int) error { return installer.Start(uid) }

func supported() error { return nil }
