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
	if settings.InImage && a.sandbox == sandbox.DefaultName(settings.Workspace) {
		return shellquote.Line(append(intoContainer(), "tmux", "attach")...)
	}
	return PersonCommand(settings, "attach", a.String())
}

// PersonCommand returns the shell command with which a person runs one of our subcommands on this state directory.
func PersonCommand(settings *config.Settings, args ...string) string {
	words := append([]string{"tmux-mcp"}, args...)
	if settings.InImage {
		return shellquote.Line(append(intoContainer(), words...)...)
	}
	if self, err := os.Executable(); err == nil {
		words[0] = self
	}
	if home, _ := os.UserHomeDir(); settings.StateDir != filepath.Join(home, ".local/state/tmux-mcp") {
		words = append(words, "--state-dir", settings.StateDir)
	}
	return shellquote.Line(words...)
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
