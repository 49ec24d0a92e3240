package core

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/shellquote"
)

// attachCommand is the simplest way in: for someone's own tmux, tmux itself.
func (c *Core) attachCommand(s *server) string {
	switch {
	case s.address.Kind() == SandboxServer:
		return c.relayCommand(s)
	case s.remote != nil:
		login := slices.Concat([]string{"ssh", "-t"}, c.sshOptions(s.address.host))
		return shellquote.Line(append(login, "ssh://"+s.address.host, shellquote.Line(s.config.AttachArgv()...))...)
	}
	return shellquote.Line(s.config.AttachArgv()...)
}

// relayCommand attaches through our relay, which alone can hand a pane back.
func (c *Core) relayCommand(s *server) string {
	attach := []string{"tmux-mcp", "attach", s.address.String()}
	if c.settings.InImage {
		if s.address.sandbox == c.home {
			attach = []string{"tmux", "attach"}
		}
		return shellquote.Line(append(intoContainer(), attach...)...)
	}
	if self, err := os.Executable(); err == nil {
		attach[0] = self
	}
	if home, _ := os.UserHomeDir(); c.settings.StateDir != filepath.Join(home, ".local/state/tmux-mcp") {
		attach = append(attach, "--state-dir", c.settings.StateDir)
	}
	return shellquote.Line(attach...)
}

// intoContainer returns the words that run a command in our container, where they are known.
func intoContainer() []string {
	if pod, namespace := os.Getenv("POD_NAME"), os.Getenv("POD_NAMESPACE"); pod != "" && namespace != "" {
		return []string{"kubectl", "exec", "-it", "-n", namespace, pod, "--"}
	}
	if id := appliance.ContainerID(); id != "" {
		return []string{"docker", "exec", "-it", id}
	}
	return nil
}
