package trap

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// keepOnThisCPU confines the caller to our CPU until release, which must come before its answer.
//
// The caller has to run for a moment to take a descriptor. The kernel would wake it on an
// idle CPU, and then us on another, which in a virtual machine costs more than the whole open.
func (c *Call) keepOnThisCPU() (release func()) {
	var cpu uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	var own, ours unix.CPUSet
	ours.Set(int(cpu))
	thread := int(c.Thread)
	mayRunHere := unix.SchedGetaffinity(thread, &own) == nil && own.IsSet(int(cpu))
	if !mayRunHere || own == ours || unix.SchedSetaffinity(thread, &ours) != nil {
		return func() {}
	}
	return func() {
		// Keep any other CPUs that another thread has chosen for it meanwhile.
		var now unix.CPUSet
		if unix.SchedGetaffinity(thread, &now) == nil && now == ours {
			_ = unix.SchedSetaffinity(thread, &own) // it may have been killed
		}
	}
}
