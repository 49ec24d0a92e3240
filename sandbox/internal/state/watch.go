package state

import (
	"os"

	"golang.org/x/sys/unix"
)

// KeeperWatch holds a keeper's FIFO open, so that checking it for each tool call takes no lookup of a path.
type KeeperWatch struct{ control *os.File }

// WatchKeeper returns a watch on the keeper that lives now, or the zero one.
func (d Dir) WatchKeeper() KeeperWatch {
	fd, err := d.openControl()
	if err != nil {
		return KeeperWatch{}
	}
	return KeeperWatch{os.NewFile(uintptr(fd), d.Control())}
}

// Alive reports whether the keeper is known to live. A zero or closed watch knows nothing.
func (w KeeperWatch) Alive() (alive bool) {
	conn, err := w.control.SyscallConn()
	if err != nil {
		return false
	}
	_ = conn.Control(func(fd uintptr) { // it fails once closed
		poll := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		_, _ = unix.Poll(poll, 0)
		alive = poll[0].Revents == unix.POLLOUT // a FIFO with no reader has an error too
	})
	return alive
}

// Close ends the watch.
func (w KeeperWatch) Close() { _ = w.control.Close() }
