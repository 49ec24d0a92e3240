package home

import (
	"cmp"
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

// NetrcLogin returns what git would take from a netrc file for a host, and for a user unless that is empty.
func NetrcLogin(text, host, user string) (name, password string) {
	for _, entry := range parseNetrc(text) {
		if strings.EqualFold(entry.machine, host) && cmp.Or(user, entry.login) == entry.login {
			return entry.login, entry.password
		}
	}
	return "", ""
}
