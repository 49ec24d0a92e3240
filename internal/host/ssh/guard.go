package ssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// guardScript remembers the last list of process groups that it was sent, and
// kills them when its input ends. In bash, TMOUT would end the read.
const guardScript = `unset TMOUT
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf -- "$0"`

// maxTempDir leaves room, in a socket's 104 bytes, for our names and ssh's suffix.
const maxTempDir = 56

// guard starts the local ssh processes, and removes them and their socket
// directory when we exit. It keeps a shell reading a pipe that only we
// hold, because that works on every system, and even after SIGKILL.
type guard struct {
	dir   string
	shell *spawn.Piped

	mu     sync.Mutex
	groups map[int]bool // nil once closed
}

func newGuard(ctx context.Context) (*guard, error) {
	parent := os.TempDir()
	if len(parent) > maxTempDir {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "tmux-mcp-ssh-")
	if err != nil {
		return nil, fmt.Errorf("making a directory for ssh's control socket: %w", err)
	}
	shell, err := spawn.Open(ctx, spawn.Local{}, spawn.Command{Argv: []string{"/bin/sh", "-c", guardScript, dir}})
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &guard{dir: dir, shell: shell, groups: map[int]bool{}}, nil
}

func (g *guard) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for group := range g.groups {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	clear(g.groups)
	g.sendGroups()
	g.groups = nil
	_ = g.shell.Stdin.Close()
	_ = g.shell.Wait()
}

// sendGroups sends the shell the current list.
func (g *guard) sendGroups() {
	var line strings.Builder
	for group := range g.groups {
		fmt.Fprint(&line, group, " ")
	}
	_, _ = fmt.Fprintln(g.shell.Stdin, line.String())
}

// start starts a process in a session of its own: off our terminal, and in one
// group with any proxy that it runs.
func (g *guard) start(c spawn.Command) (spawn.Process, error) {
	program, err := exec.LookPath(c.Argv[0])
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	files := []*os.File{c.Stdin, c.Stdout, c.Stderr}
	for i := range files {
		if files[i] == nil {
			files[i] = null
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.groups == nil {
		return nil, ErrClosed
	}
	proc, err := os.StartProcess(program, c.Argv, &os.ProcAttr{
		Files: files, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: c.Terminal},
	})
	if err != nil {
		return nil, err
	}
	g.groups[proc.Pid] = true
	g.sendGroups()
	return guarded{g, proc}, nil
}

type guarded struct {
	guard *guard
	proc  *os.Process
}

func (p guarded) Kill() {
	p.guard.mu.Lock()
	defer p.guard.mu.Unlock()
	if p.guard.groups[p.proc.Pid] {
		_ = syscall.Kill(-p.proc.Pid, syscall.SIGKILL)
	}
}

func (p guarded) Wait() error {
	state, err := p.proc.Wait()
	p.guard.mu.Lock()
	if p.guard.groups != nil {
		delete(p.guard.groups, p.proc.Pid)
		p.guard.sendGroups()
	}
	p.guard.mu.Unlock()
	if err != nil || state.Success() {
		return err
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return &spawn.ExitError{Code: 128 + int(status.Signal())}
	}
	return &spawn.ExitError{Code: state.ExitCode()}
}
