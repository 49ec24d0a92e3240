package home

import (
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
)

// WithGitStubs returns a setting so that git runs a stub, for which the keeper runs the user's program.
func WithGitStubs(s gitrepo.Setting) gitrepo.Setting {
	switch s.Key {
	case "core.sshcommand":
		if !strings.HasPrefix(s.Value+" ", "ssh ") {
			s.Value = "ssh"
		}
	case "ssh.variant":
		s.Value = "ssh"
	case "gpg.program":
		s.Value = gitwire.SigningPrograms[gitwire.OpenPGP]
	case "gpg.openpgp.program", "gpg.x509.program", "gpg.ssh.program":
		_, format, _ := s.Split()
		s.Value = gitwire.SigningPrograms[gitwire.Format(format)]
	case "gpg.ssh.defaultkeycommand":
		s.Value = "echo key::" + gitwire.DefaultKey
	}
	return s
}
