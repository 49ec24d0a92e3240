//go:build !linux

package sandbox

import (
	"errors"
	"runtime"
)

// Main does nothing where there are no sandboxes.
func Main() {}

func supported() error {
	return errors.New("there is no sandbox on " + runtime.GOOS +
		": run tmux-mcp in Docker, or set TMUX_MCP_SANDBOX=off to run commands unconfined")
}

// StartInstaller does nothing here: the image is Linux.
func StartInstaller(int) error { return nil }
