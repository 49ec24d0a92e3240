// Package gitstub stands in, inside a sandbox, for the programs that git runs to reach a remote or to
// sign. A stub asks the keeper, and runs the real program for whatever is not the user's. It has no
// privilege: package gitauth checks all that it says.
//
// The stubs are in the directory that GIT_EXEC_PATH names, which git puts first on its children's PATH.
package gitstub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
)

// stub is one run of a program.
type stub struct {
	keeper service.Client
	// dir holds the stubs, and realDir is git's own directory of programs.
	dir, realDir string
	program      string
	args         []string
}

// Run takes the stubs' directory, git's own, the program's path and its arguments.
func Run(ctx context.Context, keeper service.Client, args []string) error {
	if len(args) < 3 {
		return errors.New("git's stub needs two directories and a program")
	}
	s := stub{keeper, args[0], args[1], filepath.Base(args[2]), args[3:]}
	switch s.program {
	case "ssh":
		return s.ssh(ctx)
	case "git-remote-http", "git-remote-https":
		return s.remoteHTTP(ctx)
	case "git-lfs":
		return s.lfs(ctx)
	case "ssh-keygen":
		return s.signWithSSH(ctx)
	}
	return s.signWithGPG(ctx)
}

// realProgram returns the path that git would have found without the stubs.
func (s stub) realProgram() (string, error) {
	dirs := slices.Concat([]string{s.realDir}, filepath.SplitList(os.Getenv("PATH")))
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return filepath.Clean(dir) == s.dir })
	if path := paths.FindProgram(s.program, dirs...); path != "" {
		return path, nil
	}
	const notFound = 127
	fmt.Fprintf(os.Stderr, "%s: command not found\n", s.program)
	return "", service.ExitError(notFound)
}

// execReal replaces this process with the real program.
func (s stub) execReal() error {
	path, err := s.realProgram()
	if err != nil {
		return err
	}
	return syscall.Exec(path, append([]string{path}, s.args...), os.Environ())
}

// runReal runs the real program as a child that can reach the keeper's gateway, while this process holds the
// session. Each of settings is KEY=VALUE.
func (s stub) runReal(ctx context.Context, session *session, args []string, settings ...string) error {
	path, err := s.realProgram()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	for _, r := range session.routes {
		if r.URL != "" {
			settings = append(settings, "http."+r.URL+".extraheader="+gitwire.KeyHeader+": "+r.Key)
		}
	}
	parameters := []string{os.Getenv("GIT_CONFIG_PARAMETERS")}
	for _, setting := range settings {
		parameters = append(parameters, gitwire.Quote(setting))
	}
	cmd.Env = append(os.Environ(), "GIT_CONFIG_PARAMETERS="+strings.TrimSpace(strings.Join(parameters, " ")))
	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		if value := os.Getenv(name); value != "*" {
			cmd.Env = append(cmd.Env, name+"="+value+",127.0.0.1")
		}
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, session.withRealURLs(os.Stderr)
	err = cmd.Run()
	session.close()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return service.ExitError(max(exit.ExitCode(), 1))
	}
	return err
}
