package gitauth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

func (u *user) isWritable(path string) bool {
	resolved := paths.Resolve(path)
	return paths.WithinAny(resolved.Real, u.writable) || resolved.FollowsLinkIn(u.writable)
}

func errWritable(path string) error {
	return fmt.Errorf("the sandbox can change %s, so that is not used with the user's credentials", path)
}

// checkCommand refuses a shell command of the user's that names a file which the sandbox can change.
func (u *user) checkCommand(command string) error {
	home := strings.NewReplacer("$HOME/", "~/", "${HOME}/", "~/")
	for word := range strings.FieldsFuncSeq(home.Replace(command), func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'=;!()|&<>`, r) }) {
		path := u.expand(word)
		if !strings.Contains(word, "/") {
			path = cmp.Or(u.lookPath(word), u.lookPath("git-credential-"+word))
		}
		if filepath.IsAbs(path) && u.isWritable(path) {
			return errWritable(path)
		}
	}
	return nil
}

func (u *user) lookPath(program string) string {
	if !strings.Contains(program, "/") {
		return paths.FindProgram(program, filepath.SplitList(u.env["PATH"])...)
	}
	dir, name := filepath.Split(u.expand(program))
	return paths.FindProgram(name, dir)
}

// command returns a program that has no terminal, and whose process group ends with ctx.
func (u *user) command(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	path := u.lookPath(program)
	switch {
	case path == "":
		return nil, fmt.Errorf("%s is not installed outside the sandbox", program)
	case u.isWritable(path):
		return nil, errWritable(path)
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = u.scratch, u.env.List(), &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 200 * time.Millisecond // an agent that it starts may keep its pipes
	return cmd, nil
}

var errTimeout = fmt.Errorf("it gave no answer in %v, and may be waiting for a prompt that nobody can see", programTimeout)

// programError is a program's failure.
type programError struct {
	cause  error
	stderr string
}

func (e *programError) Error() string { return cmp.Or(strings.TrimSpace(e.stderr), e.cause.Error()) }

// run runs a program for at most [programTimeout].
func (u *user) run(ctx context.Context, stdin io.Reader, program string, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(ctx, programTimeout)
	defer cancel()
	cmd, err := u.command(ctx, program, args...)
	if err != nil {
		return "", "", err
	}
	out, errOut := &boundedBuffer{limit: 4 << 20}, &boundedBuffer{limit: 8 << 10}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, out, errOut
	switch err = cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return out.text.String(), errOut.text.String(), nil
	case ctx.Err() != nil:
		return "", "", errTimeout
	}
	return "", "", &programError{err, errOut.text.String()}
}

func (u *user) output(ctx context.Context, stdin io.Reader, program string, args ...string) (string, error) {
	stdout, _, err := u.run(ctx, stdin, program, args...)
	return stdout, err
}

// boundedBuffer drops what is written past its limit.
type boundedBuffer struct {
	text  bytes.Buffer
	limit int
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	b.text.Write(data[:min(len(data), b.limit-b.text.Len())])
	return len(data), nil
}
