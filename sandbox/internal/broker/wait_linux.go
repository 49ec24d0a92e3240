package broker

import (
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// checkInterval is how often a waiting call is tried again, and its caller checked for signals.
const checkInterval = 10 * time.Millisecond

// errRestart is the kernel's ERESTARTSYS: after the signal, the call starts again or fails with EINTR, as the handler asks.
const errRestart unix.Errno = 512

// await imitates a call that blocks, with no thread of ours blocked. It repeats try
// until that is done, or a signal arrives for the caller. It tries at once when fd,
// unless that is negative, has one of the epoll events.
func (c *call) await(fd int, events uint32, try func() (a answer, done bool)) answer {
	if a, done := try(); done {
		return a
	}
	return later(func() answer {
		ready, err := watch(fd, events)
		if err != nil {
			return result(err)
		}
		defer ready.Close()
		for {
			awaitEvent(ready)
			if a, done := try(); done {
				return a
			}
			if c.isInterrupted() {
				return result(errRestart)
			}
		}
	})
}

// watch returns an epoll instance, which Go can wait for whether or not fd is non-blocking.
func watch(fd int, events uint32) (*os.File, error) {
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

func awaitEvent(epoll *os.File) {
	raw, err := epoll.SyscallConn()
	if err != nil || epoll.SetReadDeadline(time.Now().Add(checkInterval)) != nil {
		time.Sleep(checkInterval)
		return
	}
	_ = raw.Read(func(fd uintptr) bool { // it ends at the deadline too
		n, _ := unix.EpollWait(int(fd), make([]unix.EpollEvent, 1), 0)
		return n > 0
	})
}

// isInterrupted reports whether the caller is gone, or has a signal to take.
func (c *call) isInterrupted() bool {
	if _, err := c.broker.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)); err == unix.ENOENT {
		return true
	}
	s, _ := c.status()
	pending := s.number("SigPnd", 16)
	// The kernel gives such a signal to the main thread, unless that blocks it.
	if s.number("Tgid", 10) == uint64(c.thread) {
		pending |= s.number("ShdPnd", 16)
	}
	return pending&^s.number("SigBlk", 16) != 0
}
