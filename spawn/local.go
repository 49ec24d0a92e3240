package spawn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Local starts unconfined processes on this machine, with our environment.
type Local struct{}

// Start implements [Starter].
func (Local) Start(ctx context.Context, c Command) (Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), c.Argv[0], c.Argv[1:]...)
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.Dir = c.Dir
	// A nil *os.File in an interface would not read as absent.
	if c.Stdin != nil {
		cmd.Stdin = c.Stdin
	}
	if c.Stdout != nil {
		cmd.Stdout = c.Stdout
	}
	if c.Stderr != nil {
		cmd.Stderr = c.Stderr
	}
	// A session of its own keeps the process off our terminal and its signals.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: c.Terminal}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if c.Tied {
		return tie(ctx, localProcess{cmd})
	}
	return localProcess{cmd}, nil
}

// watchScript kills a process after its own input has ended. A pipe that only
// we hold tells of our death on every system, and even after SIGKILL.
const watchScript = `read -r line; sleep "$1"; kill -s KILL "$0"`

// tiedProcess is a process with a shell that runs [watchScript] for it.
type tiedProcess struct {
	localProcess
	watcher  Process
	lifeline *os.File
}

func tie(ctx context.Context, p localProcess) (Process, error) {
	var watcher Process
	theirs, lifeline, err := os.Pipe()
	if err == nil {
		argv := []string{"/bin/sh", "-c", watchScript, fmt.Sprint(p.cmd.Process.Pid), fmt.Sprint(TiedGrace.Seconds())}
		watcher, err = Local{}.Start(ctx, Command{Argv: argv, Dir: "/", Stdin: theirs})
		_ = theirs.Close()
	}
	if err != nil {
		p.Kill()
		_, _ = p.Wait(), lifeline.Close()
		return nil, err
	}
	return tiedProcess{p, watcher, lifeline}, nil
}

func (p tiedProcess) Wait() error {
	err := p.localProcess.Wait()
	p.watcher.Kill()
	_, _ = p.watcher.Wait(), p.lifeline.Close()
	return err
}

type localProcess struct{ cmd *exec.Cmd }

func (p localProcess) Kill() { _ = p.cmd.Process.Kill() }

func (p localProcess) Wait() error {
	err := p.cmd.Wait()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return &ExitError{Code: 128 + int(status.Signal())}
	}
	return &ExitError{Code: exit.ExitCode()}
}
