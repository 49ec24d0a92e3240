package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

const imageWorkspace = "/workspace"

// directories fills in the paths whose defaults depend on the machine.
func (ld *loading) directories(s *Settings) error {
	if s.StateDir == "" {
		var ok bool
		s.StateDir, ok = ld.host.xdg("XDG_STATE_HOME", ".local/state")
		if !ok {
			return errors.New("TMUX_MCP_STATE_DIR: HOME is not set, so it has no default; it takes a path")
		}
	}
	if s.CommandLog == "" && ld.origins["COMMAND_LOG"] == "" {
		s.CommandLog = filepath.Join(s.StateDir, "commands.log")
	}
	s.SocketDir = filepath.Join(cmp.Or(ld.host.env["TMUX_TMPDIR"], "/tmp"), "tmux-"+strconv.Itoa(os.Getuid()))
	return ld.workspace(s)
}

func (ld *loading) workspace(s *Settings) error {
	switch {
	case s.Workspace == "/" && s.Sandboxed():
		return fmt.Errorf("%s: with / as the workspace a sandbox would confine nothing; it takes the project's directory",
			ld.origins["WORKSPACE"])
	case s.Workspace != "":
		return nil
	case ld.inImage:
		s.Workspace = imageWorkspace
		return nil
	}
	dir, err := ld.host.directory(".")
	if err != nil {
		return fmt.Errorf("cannot use the current directory as the workspace (%w); set TMUX_MCP_WORKSPACE", err)
	}
	home, err := ld.host.directory("~")
	holdsHome := err == nil && paths.Within(home, dir)
	exposesHome := dir == "/" || holdsHome
	// An unsandboxed compatible dialect starts where the program that it replaces would.
	likeOriginal := ld.dialect != Native && !s.Sandboxed()
	if !exposesHome || likeOriginal {
		s.Workspace = dir
		return nil
	}
	// Not under the state directory, which sandboxes cannot see.
	data, ok := ld.host.xdg("XDG_DATA_HOME", ".local/share")
	if !ok {
		data = s.StateDir + "-data"
	}
	scratch := filepath.Join(data, "scratch")
	err = os.MkdirAll(scratch, 0o700)
	if err == nil {
		s.Workspace, err = filepath.EvalSymlinks(scratch)
	}
	if err != nil {
		return fmt.Errorf("started in %s, and cannot make a scratch workspace (%w); set TMUX_MCP_WORKSPACE", dir, err)
	}
	s.Scratch = true
	ld.warn("started in %s, so the workspace is the scratch directory %s; set TMUX_MCP_WORKSPACE to work on a project",
		dir, s.Workspace)
	return nil
}

// programs finds the shell, and tmux if the operator named one.
func (ld *loading) programs(s *Settings) error {
	if s.Tmux != "" {
		path, ok := ld.host.find(s.Tmux)
		if !ok {
			return fmt.Errorf("%s: cannot find the program %q; it takes the name or path of tmux", ld.origins["TMUX"], s.Tmux)
		}
		s.Tmux = path
	}
	if s.Shell != "" {
		path, ok := ld.host.find(s.Shell)
		if !ok && !filepath.IsAbs(s.Shell) {
			path, ok = ld.host.find(strings.ToLower(s.Shell))
		}
		// An image or another host has shells of its own.
		if !ok && s.Image == "" && s.Remote.Host == "" {
			return fmt.Errorf("%s: cannot find the program %q; it takes the name or path of a shell", ld.origins["SHELL"], s.Shell)
		}
		s.Shell, s.ShellAsked = cmp.Or(path, s.Shell), true
		return nil
	}
	s.Shell = "/bin/sh"
	for _, shell := range []string{ld.host.env["SHELL"], "bash"} {
		if !isOneOf(filepath.Base(shell), "bash", "zsh", "fish") {
			continue
		}
		if path, ok := ld.host.find(shell); ok {
			s.Shell = path
			break
		}
	}
	return nil
}

// servers picks the default server, and makes socket and buffer paths absolute unless that server is remote.
func (ld *loading) servers(s *Settings) error {
	s.SSH, s.OwnSSHOptions = s.Remote.Host, s.Remote.Options
	if s.Socket != "" && s.SocketName != "" {
		if ld.dialect == Python {
			s.Socket = ""
		} else {
			s.SocketName = ""
		}
	}
	s.Rules.Own.Host, s.Rules.Own.Socket = s.SSH, cmp.Or(s.Socket, s.SocketName)
	if s.SSH != "" {
		return nil
	}
	var err error
	switch {
	case s.SocketName != "":
		s.Rules.Own.Socket = s.SocketPath(s.SocketName)
	case s.Socket != "":
		s.Socket, err = ld.host.absolute(s.Socket)
		if err != nil {
			return fmt.Errorf("%s: %w", ld.origins["SOCKET"], err)
		}
		s.Rules.Own.Socket = s.Socket
	}
	for name, list := range map[string][]string{"ALLOWED_SOCKETS": s.AllowedSockets, "ALLOWED_BUFFER_PATHS": s.AllowedBufferPaths} {
		for i := range list {
			list[i], err = ld.host.absolute(list[i])
			if err != nil {
				return fmt.Errorf("%s: %w", ld.origins[name], err)
			}
		}
	}
	return nil
}

// confinement refuses a restriction that would be ignored.
func (ld *loading) confinement(s *Settings) error {
	s.pidsAsked = ld.origins["PIDS"] != ""
	s.Network.Optional = ld.origins["NETWORK"] == ""
	if len(s.Secrets) > 0 && s.Network.String() == "none" {
		ld.warn("%s has no effect, since %s is none; to allow only the secrets' hosts, list them there", ld.origins["SECRETS"], ld.origins["NETWORK"])
	}
	if s.Sandboxed() {
		return nil
	}
	for _, restriction := range []struct {
		name  string
		asked bool
	}{
		{"NETWORK", s.Network.IsRequired()},
		{"PUBLISH", s.Publish != nil && !s.Publish.All},
		{"SECRETS", len(s.Secrets) > 0},
		{"WORKSPACE_MODE", s.WorkspaceMode != sandbox.ReadWrite},
		{"IMAGE", s.Image != ""},
		{"MEMORY", s.Memory != 0},
		{"CPUS", s.CPUs != 0},
		{"PIDS", s.pidsAsked && s.Pids != 0},
		{"SANDBOX_PER_CLIENT", s.SandboxPerClient},
	} {
		if restriction.asked {
			return fmt.Errorf("%s needs a sandbox, and sandboxing is off; set TMUX_MCP_SANDBOX=auto or remove it",
				ld.origins[restriction.name])
		}
	}
	return nil
}
