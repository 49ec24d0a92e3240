package host

import (
	"os"
	"path/filepath"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// relayCommand returns [Info.Relay].
func relayCommand(settings *config.Settings, a Address) string {
	attach := []string{"tmux-mcp", "attach", a.String()}
	if settings.InImage {
		if a.sandbox == sandbox.DefaultName(settings.Workspace) {
			attach = []string{"tmux", "attach"}
		}
		return shellquote.Line(append(intoContainer(), attach...)...)
	}
	if self, err := os.Executable(); err == nil {
		attach[0] = self
	}
	if home, _ := os.UserHomeDir(); settings.StateDir != filepath.Join(home, ".local/state/tmux-mcp") {
		attach = append(attach, "--state-dir", settings.StateDir)
	}
	return shellquote.Line(attach...)
}

// intoContainer returns the words that run a command in our container, where they are known.
func intoContainer() []string {
	pod, namespace := os.Getenv("POD_NAME"), os.Getenv("POD_NAMESPACE")
	if pod != "" && namespace != "" {
		return []string{"kubectl", "exec", "-it", "-n", namespace, pod, "--"}
	}
	if id := appliance.ContainerID(); id != "" {
		return []string{"docker", "exec", "-it", id}
	}
	return nil
}
