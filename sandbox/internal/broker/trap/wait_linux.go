package trap

import (
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CheckInterval is how often a waiting call is tried again, and its caller checked for signals.
const CheckInterval = 10 * time.Millisecond

// ErrRestart is the kernel's ERESTARTSYS: after the signal, the call starts again or fails with EINTR, as the handler asks.
const ErrRestart unix.Errno = 512

// Await imitates a call that blocks, with no thread of ours blocked. It repeats try
// until that is done, or a signal arrives for the caller. It tries at once when fd,
// unless that is negative, has one of the epoll events.
func (c *Call) Await(fd int, events uint32, try func() (a Answer, done bool)) Answer {
	if a, done := try(); done {
		return a
	}
	return Later(func() Answer {
		ready, err := Watch(fd, events)
		if err != nil {
			return Result(err)
		}
		defer ready.Close()
		for {
			AwaitEvent(ready)
			if a, done := try(); done {
				return a
			}
			if c.isInterrupted() {
				return Result(ErrRestart)
			}
		}
	})
}

// Watch returns an epoll instance, which Go can wait for whether or not fd is non-blocking.
func Watch(fd int, events uint32) (*os.File, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(epoll, true)
	if fd >= 0 {
		err = errors.Join(err, unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events | unix.EPOLLET}))
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(epoll))
	}
	return os.NewFile(uintptr(epoll), "epoll"), nil
}

// AwaitEvent returns at an event of what [Watch] returned, or after [CheckInterval].
func AwaitEvent(epoll *os.File) {
	if epoll.SetReadDeadline(time.Now().Add(CheckInterval)) != nil {
		time.Sleep(CheckInterval)
		return
	}
	awaitEvent(epoll)
}

// AwaitReadable waits with no thread blocked, and leaves nothing that later events would wake. On a failure it returns at once.
func AwaitReadable(fd int) {
	if epoll, err := Watch(fd, unix.EPOLLIN); err == nil {
		awaitEvent(epoll)
		_ = epoll.Close()
	}
}

func awaitEvent(epoll *os.File) {
	raw, _ := epoll.SyscallConn()        // it fails only for a nil file
	_ = raw.Read(func(fd uintptr) bool { // it ends at the deadline too
		n, _ := unix.EpollWait(int(fd), make([]unix.EpollEvent, 1), 0)
		return n > 0
	})
}

// isInterrupted reports whether the caller is gone, or has a signal to take.
func (c *Call) isInterrupted() bool {
	if _, err := c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)); errors.Is(err, unix.ENOENT) {
		return true
	}
	s, _ := c.Status()
	pending := s.Number("SigPnd", 16)
	// The kernel gives such a signal to the main thread, unless that blocks it.
	if s.Number("Tgid", 10) == uint64(c.Thread) {
		pending |= s.Number("ShdPnd", 16)
	}
	return pending&^s.Number("SigBlk", 16) != 0
}

// Then continues with an answer once there is one.
func (a Answer) Then(next func(Answer) Answer) Answer {
	if a.later == nil {
		return next(a)
	}
	return Later(func() Answer { return a.later().Then(next) })
}
