package sockets

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
)

const (
	// streamChunk is how much of a stream's data is copied at a time.
	streamChunk = 128 << 10
	maxDatagram = 8 << 20
)

// sendingSocket returns the call's socket, unless the answer is clear without it.
//
// A filter cannot see whether sendmsg has an address, so it traps streams too. Those
// ignore one, and the kernel may perform the call, provided that no other thread
// can put a datagram socket at the descriptor first. Where the broker may not take
// descriptors it has no choice, and only Landlock stops that thread.
func (c messageCall) sendingSocket() (s socket, a trap.Answer, isAnswered bool) {
	isAlone := c.hasPrivateDescriptors()
	s, err := c.socket()
	switch {
	case errors.Is(err, errNotKept):
		return s, c.sendUnseen(), true
	case err != nil:
		return s, trap.Result(err), true
	case s.family == unix.AF_NETLINK:
		c.broker.table.verdicts.noteNetlinkUse(c.Thread)
	case s.kind == unix.SOCK_DGRAM:
		c.claim(s) // it gets an address, to which others may reply
	}
	isChecked := s.family == unix.AF_UNIX || s.isInternet()
	needsNoCheck := s.ignoresAddress() || !isChecked
	return s, trap.Proceed, isAlone && needsNoCheck
}

// sendUnseen answers for a socket that was not kept. That may be a datagram socket,
// which the sweep dropped while it was in a message and no process held it.
func (c messageCall) sendUnseen() trap.Answer {
	protocol := make([]byte, 32)
	n, _ := unix.Getxattr(c.descriptorPath(c.Int(0)), "system.sockprotoname", protocol)
	name := string(protocol[:max(n, 0)])
	ignoresAddress := strings.Contains(name, "TCP") || strings.HasPrefix(name, "UNIX-STREAM")
	if !ignoresAddress && c.namesAddress() {
		return trap.Result(errBlocked)
	}
	return trap.Proceed
}

// namesAddress reports whether a send of any kind has a destination.
func (c messageCall) namesAddress() bool {
	count := 1
	switch c.Number {
	case unix.SYS_SENDTO:
		return true
	case unix.SYS_SENDMMSG:
		count = c.messageCount()
	}
	for i := range uint64(count) {
		var header msghdr
		if c.Read(c.Args[1]+i*mmsghdrSize, rawBytes(&header)) == nil && header.name != 0 && header.nameSize != 0 {
			return true
		}
	}
	return false
}

func (c messageCall) messageCount() int { return int(min(uint32(c.Args[2]), maxSpans)) }

func (c messageCall) sendto() trap.Answer {
	s, a, isAnswered := c.sendingSocket()
	if isAnswered {
		return a
	}
	name, err := c.readSockaddr(c.Args[4], c.Int(5))
	if err != nil {
		return trap.Result(err)
	}
	return c.send(s, message{name: name, data: []span{{c.Args[1], c.Args[2]}}}, c.Int(3))
}

func (c messageCall) sendmsg() trap.Answer {
	s, a, isAnswered := c.sendingSocket()
	if isAnswered {
		return a
	}
	m, err := c.readMessage(c.Args[1])
	if err != nil {
		return trap.Result(err)
	}
	return c.send(s, m, c.Int(2))
}

func (c messageCall) sendmmsg() trap.Answer {
	s, a, isAnswered := c.sendingSocket()
	if isAnswered {
		return a
	}
	return c.sendFrom(s, 0)
}

// sendFrom sends the messages of a sendmmsg from an index on. It fails only if the first does.
func (c messageCall) sendFrom(s socket, index int) trap.Answer {
	if index == c.messageCount() {
		return trap.Returned(index, nil)
	}
	entry := c.Args[1] + uint64(index)*mmsghdrSize
	m, err := c.readMessage(entry)
	sent := trap.Result(err)
	if err == nil {
		sent = c.send(s, m, c.Int(3))
	}
	return sent.Then(func(a trap.Answer) trap.Answer {
		length := uint32(a.Value)
		switch {
		case a.Continues && index == 0: // the later messages would go unchecked
			return trap.Result(unix.EOPNOTSUPP)
		case a.Errno != 0 && index == 0:
			return a
		case a.Errno != 0 || a.Continues || c.Write(entry+msghdrSize, rawBytes(&length)) != nil:
			return trap.Returned(index, nil)
		case int(length) < totalSize(m.data):
			return trap.Returned(index+1, nil)
		}
		return c.sendFrom(s, index+1)
	})
}

func (c messageCall) send(s socket, m message, flags int) trap.Answer {
	control, err := c.ownControl(m.control)
	isUntranslatable := errors.Is(err, errNotKept)
	switch {
	case isUntranslatable && s.family != unix.AF_UNIX: // no other family carries descriptors
		return trap.Result(unix.EINVAL)
	case err != nil && !isUntranslatable:
		return trap.Result(err)
	}
	m.control = control
	use := func(to sockaddr) trap.Answer {
		if isUntranslatable {
			return trap.Proceed
		}
		m.name = to
		return c.transmit(s, m, flags)
	}
	if len(m.name) == 0 || s.ignoresAddress() {
		return use(m.name)
	}
	return c.toDestination(s, m.name, use)
}

// transmit sends a message whose address has been checked.
func (c messageCall) transmit(s socket, m message, flags int) trap.Answer {
	total, sent := totalSize(m.data), 0
	size := min(total, streamChunk)
	if s.kind != unix.SOCK_STREAM {
		size = total
	}
	if size > maxDatagram {
		return trap.Result(unix.EMSGSIZE)
	}
	buffer := make([]byte, size)
	return c.perform(s, flags, untilWritable, func() trap.Answer {
		for {
			data := buffer[:min(size, total-sent)]
			if err := copySpans(c.Read, m.data, sent, data); err != nil {
				return trap.Result(err)
			}
			n, _, err := s.transferMessage(unix.SYS_SENDMSG, m.name, data, m.control, flags|unix.MSG_NOSIGNAL)
			if err != nil {
				return trap.Result(err)
			}
			c.noteLookup(s, m.name, data)
			if sent, m.control = sent+n, nil; sent == total || s.kind != unix.SOCK_STREAM {
				return trap.Returned(sent, nil)
			}
		}
	}).Then(func(a trap.Answer) trap.Answer {
		if sent > 0 {
			return trap.Returned(sent, nil)
		}
		if a.Errno == unix.EPIPE && s.kind == unix.SOCK_STREAM && flags&unix.MSG_NOSIGNAL == 0 {
			c.Signal(unix.SIGPIPE)
		}
		return a
	})
}
