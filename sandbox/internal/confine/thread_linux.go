package confine

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// OnOwnThread runs f on a thread that ends with it. It does not wait for f.
func OnOwnThread(f func()) {
	go func() {
		runtime.LockOSThread()
		// The main thread cannot end, and /proc shows its rights as the process's.
		// While we hold it, the next attempt gets another thread.
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread()
			moved := make(chan struct{})
			OnOwnThread(func() {
				close(moved)
				f()
			})
			<-moved
			return
		}
		f()
	}()
}

// DropPrivileges takes every capability from this thread, for good.
func DropPrivileges() error {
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

// Unprivileged runs f on a thread of its own with no capabilities, and waits for it.
func Unprivileged(f func() error) error {
	done := make(chan error)
	OnOwnThread(func() {
		err := DropPrivileges()
		if err == nil {
			err = f()
		}
		done <- err
	})
	return <-done
}

// HideMemory closes our memory, environment and descriptors to other processes of the same user.
func HideMemory() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
