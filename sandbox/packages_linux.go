package sandbox

import "github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"

// InstallCommand returns what an agent types to install packages in a sandbox with this spec,
// or "" if it cannot. An image need not be unpacked, and so may have either manager.
func InstallCommand(s Spec) string {
	if s.Image.Reference != "" && !s.NoInstall {
		return "apt-get or apk"
	}
	if c := keeper.PackageConfig(s); c.CanInstall() {
		return c.Manager.InstallCommand()
	}
	return ""
}
