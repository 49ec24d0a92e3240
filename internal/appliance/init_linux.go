package appliance

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// runInit starts this program again as a child, and until that ends passes
// signals on to it and reaps orphans. It returns the child's exit code.
//
// The server cannot do this itself: waiting for any child would steal the exit
// codes of its own.
func runInit() (int, error) {
	// Each has its own channel, so that many SIGCHLDs cannot make a SIGTERM be dropped.
	exits, forwarded := make(chan os.Signal, 1), make(chan os.Signal, 16)
	signal.Notify(exits, unix.SIGCHLD)
	signal.Notify(forwarded, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT,
		unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH, unix.SIGCONT)
	server, err := startServer()
	if err != nil {
		return 0, fmt.Errorf("start the server: %w", err)
	}
	// The protocol's streams are the server's alone.
	_, _ = os.Stdin.Close(), os.Stdout.Close()
	for {
		select {
		case received := <-forwarded:
			_ = unix.Kill(server, received.(syscall.Signal))
		case <-exits:
			if code, ended := reap(server); ended {
				return code, nil
			}
		}
	}
}

func startServer() (pid int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Sandboxes may share our uid, and must not read our environment through /proc.
	if err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), forbidNewPrivileges()); err != nil {
		return 0, err
	}
	// In a group of its own, the server gets a terminal's Ctrl-C once, not twice.
	_, noTerminal := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	return syscall.ForkExec(self, os.Args, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Foreground: noTerminal == nil},
	})
}

// reap collects every child that has ended, and reports whether server is one.
func reap(server int) (code int, ended bool) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case pid <= 0:
			return 0, false
		case pid == server && status.Signaled():
			return 128 + int(status.Signal()), true
		case pid == server:
			return status.ExitStatus(), true
		}
	}
}
