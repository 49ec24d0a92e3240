package confine

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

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

// FilterSyscalls installs the seccomp filter on this thread. It is assembled
// here because the filter libraries let a foreign ABI's calls through a deny
// list, and compare all 64 bits of arguments that the kernel cuts to 32.
func FilterSyscalls() error {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	// Offsets in struct seccomp_data; an argument's low half comes first.
	const number, architecture, firstArgument, secondArgument = 0, 4, 16, 24
	const x32Calls = 0x40000000
	type code = []unix.SockFilter
	var program code
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	ret := func(action uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: action} }
	fail := func(errno unix.Errno) unix.SockFilter { return ret(unix.SECCOMP_RET_ERRNO | uint32(errno)) }
	// when runs body if the loaded word passes the test.
	when := func(test uint16, value uint32, body ...unix.SockFilter) code {
		return append(code{{Code: unix.BPF_JMP | test, K: value, Jf: uint8(len(body))}}, body...)
	}
	// refuseArgument refuses a call whose argument passes the test with any value.
	refuseArgument := func(call, argument uint32, test uint16, values ...uint32) {
		body := code{load(argument)}
		for _, value := range values {
			body = append(body, when(test, value, fail(unix.EPERM))...)
		}
		program = append(program, when(unix.BPF_JEQ, call, append(body, ret(unix.SECCOMP_RET_ALLOW))...)...)
	}

	program = code{load(architecture), {Code: unix.BPF_JMP | unix.BPF_JEQ, K: arch, Jt: 1}, fail(unix.ENOSYS), load(number)}
	program = append(program, when(unix.BPF_JGE, x32Calls, fail(unix.ENOSYS))...)
	// Both type into a terminal, which may be somebody else's.
	refuseArgument(unix.SYS_IOCTL, secondArgument, unix.BPF_JEQ, unix.TIOCSTI, unix.TIOCLINUX)
	refuseArgument(unix.SYS_CLONE, firstArgument, unix.BPF_JSET, namespaceFlags)
	refuseArgument(unix.SYS_UNSHARE, firstArgument, unix.BPF_JSET, namespaceFlags)
	// A network namespace does not cover vsock, which reaches the hypervisor.
	refuseArgument(unix.SYS_SOCKET, firstArgument, unix.BPF_JEQ, unix.AF_VSOCK, unix.AF_ALG)
	for _, call := range forbiddenCalls {
		program = append(program, when(unix.BPF_JEQ, call, fail(unix.EPERM))...)
	}
	for _, call := range absentCalls {
		program = append(program, when(unix.BPF_JEQ, call, fail(unix.ENOSYS))...)
	}
	program = append(program, ret(unix.SECCOMP_RET_ALLOW))

	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return nil
}
