package broker

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
)

// trapProcesses keeps a sandbox with no pid namespace from other processes. A process id
// is in a register, where no other thread can change it, so these calls may continue.
func (b *Broker) trapProcesses(t *trap.Table) {
	if b.config.OwnMounts {
		return
	}
	// Setting another process's CPU limit is a way to kill it.
	t.Decide(unix.SYS_PRLIMIT64, confine.Allow, confine.IsNull(2)...)
	t.On(unix.SYS_PRLIMIT64, onProcess(0), confine.Not(confine.Is(0, 0)))
	for _, number := range []uint32{unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR} {
		t.On(number, onProcess(0), confine.Not(confine.Is(0, 0)))
	}
	// The first argument of these says whether the second is a process, a group or a user.
	for number, oneProcess := range map[uint32]uint32{unix.SYS_SETPRIORITY: unix.PRIO_PROCESS, unix.SYS_IOPRIO_SET: 1} {
		t.On(number, onProcess(1), confine.Is(0, oneProcess))
		t.Decide(number, confine.Allow, confine.Is(0, oneProcess+1), confine.Is(1, 0)) // the caller's own group
		t.Decide(number, confine.Fail(unix.EPERM))
	}
	if b.config.LandlockABI >= confine.ABIScopes {
		return
	}
	// Go's runtime sends this one all the time, ours included, and by default it does nothing.
	t.Decide(unix.SYS_TGKILL, confine.Allow, confine.Is(2, uint32(unix.SIGURG)))
	for _, number := range []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO} {
		t.On(number, onProcess(0))
	}
	t.On(unix.SYS_FCNTL, onProcess(2), confine.Is(1, unix.F_SETOWN))
	// These name the process by a descriptor or in memory.
	const setOwner = 0x8901 // FIOSETOWN
	t.Decide(unix.SYS_PIDFD_SEND_SIGNAL, confine.Fail(unix.ENOSYS))
	t.Decide(unix.SYS_FCNTL, confine.Fail(unix.EINVAL), confine.Is(1, unix.F_SETOWN_EX))
	t.Decide(unix.SYS_IOCTL, confine.Fail(unix.EPERM), confine.Is(1, setOwner))
	t.Decide(unix.SYS_IOCTL, confine.Fail(unix.EPERM), confine.Is(1, unix.SIOCSPGRP))
}

// onProcess checks an argument that is a process, a thread, or a negated process group.
func onProcess(argument int) trap.Handler {
	return func(c *trap.Call) trap.Answer {
		switch id := c.Int(argument); {
		case id == 0: // the caller's own group
			return trap.Proceed
		case id > 0 && isInside(id), id < -1 && isGroupInside(-id):
			return trap.Proceed
		case id != -1 && unix.Kill(id, 0) == unix.ESRCH:
			return trap.Result(unix.ESRCH)
		}
		return trap.Result(unix.EPERM)
	}
}

func isInside(pid int) bool {
	for p, found := procfs.Find(pid); found; p, found = procfs.Find(p.Parent) {
		if p.Parent == os.Getpid() {
			return true
		}
	}
	return false
}

// isGroupInside needs to find only one member, since the sandbox's sessions have no other processes.
func isGroupInside(group int) bool {
	return isInside(group) || slices.ContainsFunc(procfs.All().Descendants(os.Getpid()), func(p procfs.Process) bool {
		its, err := unix.Getpgid(p.PID)
		return err == nil && its == group
	})
}
