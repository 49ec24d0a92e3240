package gitstub

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
)

// sign returns the keeper's signature. For a key that is not the user's it runs the real program, and does not return.
func (s stub) sign(ctx context.Context, format gitwire.Format, key string, object io.Reader) ([]byte, error) {
	dir, _ := os.Getwd()
	var signature, stderr bytes.Buffer
	err := s.keeper.Call(ctx, gitwire.SignService, service.Call{Args: []string{dir, string(format), key}, Stdin: object, Stdout: &signature, Stderr: &stderr})
	if errors.Is(err, service.ExitError(gitwire.NotUsersKey)) {
		return nil, s.execReal()
	}
	_, _ = os.Stderr.Write(stderr.Bytes())
	if format != gitwire.SSHSignature {
		printOnTerminal(stderr.Bytes())
	}
	return signature.Bytes(), err
}

// printOnTerminal prints gpg's errors on the terminal, since git before 2.41 drops them.
func printOnTerminal(message []byte) {
	if len(message) == 0 {
		return
	}
	var major, minor int
	version, _ := git(context.Background(), nil, "version")
	if _, _ = fmt.Sscanf(string(version), "git version %d.%d", &major, &minor); major > 2 || minor >= 41 {
		return
	}
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		_, _ = terminal.Write(message)
		_ = terminal.Close()
	}
}

// signWithGPG stands in for gpg or gpgsm, which git runs as PROGRAM --status-fd=2 -bsau KEY.
func (s stub) signWithGPG(ctx context.Context) error {
	if len(s.args) != 3 || !slices.Equal(s.args[:2], []string{"--status-fd=2", "-bsau"}) {
		return s.execReal()
	}
	format := gitwire.OpenPGP
	if s.program == gitwire.SigningPrograms[gitwire.X509] {
		format = gitwire.X509
	}
	signature, err := s.sign(ctx, format, s.args[2], os.Stdin)
	if err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, "\n[GNUPG:] SIG_CREATED \n") // git looks for this line
	_, err = os.Stdout.Write(signature)
	return err
}

// signWithSSH stands in for ssh-keygen -Y sign -n git -f KEYFILE [-U] FILE, which writes FILE.sig.
func (s stub) signWithSSH(ctx context.Context) error {
	fixed := []string{"-Y", "sign", "-n", "git", "-f"}
	if len(s.args) < len(fixed)+2 || !slices.Equal(s.args[:len(fixed)], fixed) {
		return s.execReal()
	}
	key, file := s.args[len(fixed)], s.args[len(s.args)-1]
	// git writes a key that its configuration spells out to such a file.
	if strings.HasPrefix(filepath.Base(key), ".git_signing_key_tmp") {
		literal, err := os.ReadFile(key)
		if err != nil {
			return err
		}
		key = strings.TrimSpace(string(literal))
	}
	object, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	signature, err := s.sign(ctx, gitwire.SSHSignature, key, bytes.NewReader(object))
	if err != nil {
		return err
	}
	return os.WriteFile(file+".sig", signature, 0o600)
}
