package confine

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// identityCalls read or change a process's ids, or a file's owner.
var identityCalls = []uint32{
	unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID, unix.SYS_GETEGID,
	unix.SYS_SETUID, unix.SYS_SETGID, unix.SYS_SETREUID, unix.SYS_SETREGID, unix.SYS_SETRESUID, unix.SYS_SETRESGID,
	unix.SYS_SETFSUID, unix.SYS_SETFSGID, unix.SYS_SETGROUPS, unix.SYS_CAPSET, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT,
}

// EmulateRoot makes each of those calls return 0 and do nothing, for this thread. Its
// programs then take themselves for root, which is all that a package manager needs
// in a tree that the user owns. It grants nothing.
func EmulateRoot() error {
	var rules []Rule
	for _, call := range slices.Concat(identityCalls, oldChownCalls) {
		rules = append(rules, On(call, Fail(0)))
	}
	_, err := Filter(rules, 0)
	return err
}

// BecomeSubreaper makes this process the parent of its orphaned descendants.
func BecomeSubreaper() error {
	return os.NewSyscallError("become a subreaper", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}
