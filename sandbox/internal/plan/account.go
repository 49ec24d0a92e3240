package plan

import (
	"fmt"
	"os"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
)

// addAccount gives the sandbox a passwd file in which our user exists, whatever
// the machine's name service or the image says, and has the sandbox's home and shell.
func (b *builder) addAccount() error {
	if !b.Can.Mount {
		return nil
	}
	const passwd = "/etc/passwd"
	field := func(path, otherwise string) string {
		if path == "" || strings.ContainsAny(path, ":\n") {
			return otherwise
		}
		return path
	}
	b.account = fmt.Sprintf("%s:x:%d:%d::%s:%s\n", b.Env["USER"], os.Geteuid(), os.Getegid(), field(b.Dirs.Home, "/tmp"), field(b.Env["SHELL"], "/bin/sh"))
	if b.HasPasswdInLayer() {
		return nil
	}
	others, _ := os.ReadFile(b.inRoot(passwd))
	return b.replaceFile(passwd, b.WithAccount(others))
}

// WithAccount returns the text of a passwd file with the sandbox's user in place of any with its name or uid.
func (p *Plan) WithAccount(passwd []byte) []byte {
	text, own := []byte(p.account), strings.Split(p.account, ":")
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[0] != own[0] && fields[2] != own[2] {
			text = append(text, line...)
		}
	}
	return text
}

// HasPasswdInLayer reports whether /etc/passwd is a file in the image's layer, to
// which packages can add users. Otherwise it is mounted.
func (p *Plan) HasPasswdInLayer() bool {
	return p.Packages.Method == packages.Layer && p.Packages.Manager != ""
}
