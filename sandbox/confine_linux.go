package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// onOwnThread runs f on a thread that ends with it. Capabilities, Landlock and
// seccomp belong to a thread, and pass from it to what it starts.
func onOwnThread(f func()) {
	go func() {
		runtime.LockOSThread()
		// The main thread speaks for the process, and cannot end: while we hold
		// it, the next attempt lands elsewhere.
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread()
			moved := make(chan struct{})
			onOwnThread(func() {
				close(moved)
				f()
			})
			<-moved
			return
		}
		f()
	}()
}

// dropPrivileges takes every capability from this thread, for good.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	// This needs a capability itself. Where that is missing, no_new_privs alone
	// keeps root from getting any back.
	for capability := uintptr(0); ; capability++ {
		if unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) != nil {
			break
		}
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}

// startInPlace starts the spawner of a tier that has no namespaces.
func startInPlace(p *plan, group *cgroup, files []*os.File) (pid int, err error) {
	attr := &syscall.ProcAttr{
		Dir: "/", Env: spawnerEnv(), Sys: &syscall.SysProcAttr{Setsid: true},
		Files: []uintptr{0, 1, 2, files[0].Fd(), files[1].Fd()},
	}
	done := make(chan struct{})
	onOwnThread(func() {
		defer close(done)
		if err = dropPrivileges(); err != nil {
			return
		}
		if p.tier == Landlock {
			if err = errors.Join(restrictFiles(p.view, p.abi), filterSyscalls()); err != nil {
				return
			}
		}
		pid, err = syscall.ForkExec("/proc/self/exe", []string{"sandbox", spawnerRole}, attr)
	})
	<-done
	if err != nil {
		return 0, err
	}
	return pid, group.admit(pid)
}
