package spawn

import (
	"context"
	"errors"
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
	if c.Tied {
		return startTied(ctx, c)
	}
	// A session of its own keeps the process off our terminal and its signals.
	p, err := startLocal(ctx, c, syscall.SysProcAttr{Setsid: true, Setctty: c.Terminal})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func startLocal(ctx context.Context, c Command, attr syscall.SysProcAttr) (localProcess, error) {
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
	cmd.SysProcAttr = &attr
	return localProcess{cmd}, cmd.Start()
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
