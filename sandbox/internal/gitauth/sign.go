package gitauth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
)

// signer signs with the user's key. The key that git names inside only tells whether that one is meant.
type signer struct {
	*user
	format gitwire.Format
	// key is user.signingKey. It may be empty.
	key string
}

func (s *Service) serveSignature(ctx context.Context, call *service.Call) error {
	if len(call.Args) != 3 {
		return errors.New("a signature needs a directory, a format and a key")
	}
	locals, err := s.localsFrom(call.Args[0])
	if err != nil {
		return err
	}
	u, err := s.userIn(ctx, locals[0])
	if errors.Is(err, errNoGit) {
		return service.ExitError(gitwire.NotUsersKey)
	}
	if err != nil {
		return err
	}
	own := signer{u, gitwire.Format(cmp.Or(u.get("gpg.format"), string(gitwire.OpenPGP))), u.get("user.signingkey")}
	if own.format != gitwire.Format(call.Args[1]) || !own.signs() || !own.isNamedBy(call.Args[2], s.Home) {
		return service.ExitError(gitwire.NotUsersKey)
	}
	object, err := io.ReadAll(call.Stdin)
	if err != nil {
		return err
	}
	if !gitwire.IsCommitOrTag(object) {
		return errors.New("the user's key signs commits and tags, and nothing else")
	}
	signature, err := own.sign(ctx, object)
	if err != nil {
		return fmt.Errorf("the user's key could not sign outside the sandbox, where it may not prompt: %w", err)
	}
	_, err = io.WriteString(call.Stdout, signature)
	return err
}

// signs reports whether the user's git is set up to sign.
func (s signer) signs() bool {
	isOn := func(key string) bool { return gitrepo.IsTrue(s.get(key)) }
	return s.key != "" || slices.ContainsFunc([]string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "gpg.ssh.defaultkeycommand"}, isOn)
}

func (s signer) isNamedBy(named, homeInside string) bool {
	switch {
	case s.key != "":
		return slices.Contains([]string{literalKey(s.key), s.key, gitrepo.ExpandHome(s.key, homeInside)}, named)
	case s.format == gitwire.SSHSignature:
		return named == gitwire.DefaultKey
	}
	return named == s.committer()
}

// committer is what git names as the key when none is set.
func (s signer) committer() string {
	name := cmp.Or(s.env["GIT_COMMITTER_NAME"], s.get("committer.name"), s.get("user.name"))
	return name + " <" + cmp.Or(s.env["GIT_COMMITTER_EMAIL"], s.get("committer.email"), s.get("user.email"), s.env["EMAIL"]) + ">"
}

// literalKey returns the ssh public key that a value spells out, or "" if that is a path.
func literalKey(value string) string {
	if key, ok := strings.CutPrefix(value, "key::"); ok || strings.HasPrefix(value, "ssh-") {
		return strings.TrimSpace(key)
	}
	return ""
}

func (s signer) program() string {
	keys := []string{"gpg." + string(s.format) + ".program"}
	if s.format == gitwire.OpenPGP {
		keys = append(keys, "gpg.program")
	}
	return cmp.Or(s.get(keys...), gitwire.SigningPrograms[s.format])
}

func (s signer) sign(ctx context.Context, object []byte) (string, error) {
	if s.format == gitwire.SSHSignature {
		return s.signWithSSH(ctx, object)
	}
	args := []string{"--status-fd=2", "-bsau", cmp.Or(s.key, s.committer())}
	// Other programs, such as smimesign, take only git's own arguments.
	if strings.HasPrefix(filepath.Base(s.program()), "gpg") {
		args = append([]string{"--batch", "--no-tty", "--pinentry-mode=error"}, args...)
	}
	signature, status, err := s.run(ctx, bytes.NewReader(object), s.program(), args...)
	if err == nil && !strings.Contains(status, "[GNUPG:] SIG_CREATED ") {
		err = &programError{errors.New("it made no signature"), status}
	}
	if failed, ok := errors.AsType[*programError](err); ok {
		isStatus := func(line string) bool { return strings.HasPrefix(line, "[GNUPG:]") }
		failed.stderr = strings.Join(slices.DeleteFunc(strings.Split(failed.stderr, "\n"), isStatus), "\n")
	}
	return signature, err
}

func (s signer) signWithSSH(ctx context.Context, object []byte) (string, error) {
	dir, err := s.tempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	key, err := s.sshKey(ctx)
	if err != nil {
		return "", err
	}
	keyFile := s.expand(key)
	if literal := literalKey(key); literal != "" {
		keyFile = dir + "/key"
		err = os.WriteFile(keyFile, []byte(literal+"\n"), 0o600)
	} else if s.isWritable(keyFile) {
		err = errWritable(keyFile)
	}
	if err := cmp.Or(err, os.WriteFile(dir+"/object", object, 0o600)); err != nil {
		return "", err
	}
	if _, err := s.output(ctx, nil, s.program(), "-Y", "sign", "-n", "git", "-f", keyFile, dir+"/object"); err != nil {
		return "", err
	}
	signature, err := os.ReadFile(dir + "/object.sig")
	return string(signature), err
}

func (s signer) sshKey(ctx context.Context) (string, error) {
	command := s.get("gpg.ssh.defaultkeycommand")
	if s.key != "" {
		return s.key, nil
	}
	if err := s.checkCommand(command); err != nil {
		return "", err
	}
	keys, err := s.output(ctx, nil, "/bin/sh", "-c", command)
	first, _, _ := strings.Cut(keys, "\n")
	if err == nil && literalKey(first) == "" {
		err = errors.New("gpg.ssh.defaultKeyCommand gave no key")
	}
	return first, err
}
