package broker

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (c socketCall) connectSocket() answer {
	s, err := c.socket()
	if errors.Is(err, errNotKept) {
		return result(unix.EISCONN)
	}
	if err != nil {
		return result(err)
	}
	given, err := c.readSockaddr(c.args[1], c.call.int(2))
	if err != nil {
		return result(err)
	}
	if s.kind == unix.SOCK_DGRAM {
		c.claim(s) // it gets an address, to which others may send
	}
	return c.toDestination(s, given, func(to sockaddr) answer {
		return c.perform(s, 0, untilWritable, func() answer {
			return c.withoutBlocking(s, func() answer { return result(s.withAddress(unix.SYS_CONNECT, to)) })
		})
	}).then(func(a answer) answer {
		mayConnect := a.errno == 0 || a.errno == unix.EINPROGRESS || a.errno == unix.EINTR || a.errno == errRestart
		if c.broker.config.Sockets.Keep && s.ignoresAddress() && mayConnect {
			c.broker.sockets.forgetOnceConnected(s)
		}
		return a
	})
}

// forgetOnceConnected closes our descriptor of a stream, so that its peer sees it close when
// the sandbox closes it. One that fails to connect stays, since it can be connected again.
func (t *socketTable) forgetOnceConnected(s socket) {
	if s.isConnected() {
		t.forget(s.inode)
		return
	}
	// An epoll instance does not hold the socket open.
	ready, err := watch(s.fd, unix.EPOLLOUT)
	if err != nil {
		return // the sweep gets it
	}
	go func() {
		defer ready.Close()
		for t.isConnecting(s) {
			awaitEvent(ready)
		}
	}()
}

// isConnecting forgets a kept socket that has connected.
func (t *socketTable) isConnecting(s socket) bool {
	var err error
	if s.fd, err = t.duplicate(s.inode); err != nil {
		return false
	}
	defer unix.Close(s.fd)
	const stateSynSent, stateClose = 2, 7
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.State == stateClose {
		return false
	}
	if info.State != stateSynSent {
		t.forget(s.inode)
	}
	return info.State == stateSynSent
}
