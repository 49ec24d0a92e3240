package confine

import "golang.org/x/sys/unix"

// forbiddenCalls change mounts or namespaces, administer the machine, or open
// parts of the kernel that no build or test needs. Debuggers keep ptrace.
var forbiddenCalls = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS,
	unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
	unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_QUOTACTL, unix.SYS_SYSLOG,
}

// absentCalls hide their arguments from a filter. Programs that are told there
// is no such call fall back on older ones.
var absentCalls = []uint32{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER}

const namespaceFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// FilterSyscalls installs on this thread the seccomp filter that every confining tier has.
func FilterSyscalls() error {
	refuse := Fail(unix.EPERM)
	rules := []Rule{
		// Both type into a terminal, which may be somebody else's.
		On(unix.SYS_IOCTL, refuse, Is(1, unix.TIOCSTI)),
		On(unix.SYS_IOCTL, refuse, Is(1, unix.TIOCLINUX)),
		On(unix.SYS_CLONE, refuse, HasAny(0, namespaceFlags)),
		On(unix.SYS_UNSHARE, refuse, HasAny(0, namespaceFlags)),
		// A network namespace does not cover vsock, which reaches the hypervisor.
		On(unix.SYS_SOCKET, refuse, Is(0, unix.AF_VSOCK)),
		On(unix.SYS_SOCKET, refuse, Is(0, unix.AF_ALG)),
	}
	for _, call := range forbiddenCalls {
		rules = append(rules, On(call, refuse))
	}
	for _, call := range absentCalls {
		rules = append(rules, On(call, Fail(unix.ENOSYS)))
	}
	_, err := Filter(rules, 0)
	return err
}
