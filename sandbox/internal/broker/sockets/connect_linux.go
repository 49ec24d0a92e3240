package sockets

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
)

func (c setupCall) connectSocket() trap.Answer {
	s, err := c.socket()
	if errors.Is(err, errNotKept) {
		return trap.Result(unix.EISCONN)
	}
	if err != nil {
		return trap.Result(err)
	}
	given, err := c.readSockaddr(c.Args[1], c.Int(2))
	if err != nil {
		return trap.Result(err)
	}
	if s.kind == unix.SOCK_DGRAM {
		c.claim(s) // it gets an address, to which others may send
	}
	return c.toDestination(s, given, func(to sockaddr) trap.Answer {
		return c.perform(s, 0, untilWritable, func() trap.Answer {
			return c.broker.withoutBlocking(s, func() trap.Answer { return trap.Result(s.withAddress(unix.SYS_CONNECT, to)) })
		})
	}).Then(func(a trap.Answer) trap.Answer {
		mayConnect := a.Errno == 0 || a.Errno == unix.EINPROGRESS || a.Errno == unix.EINTR || a.Errno == trap.ErrRestart
		if c.broker.config.Keep && s.ignoresAddress() && mayConnect {
			c.broker.table.forgetOnceConnected(s)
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
	ready, err := trap.Watch(s.fd, unix.EPOLLOUT)
	if err != nil {
		return // the sweep gets it
	}
	go func() {
		defer ready.Close()
		for t.isConnecting(s) {
			trap.AwaitEvent(ready)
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
