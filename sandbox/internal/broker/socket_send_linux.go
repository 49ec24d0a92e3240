package broker

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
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
func (c messageCall) sendingSocket() (s socket, a answer, isAnswered bool) {
	isAlone := c.base.hasPrivateDescriptors()
	s, err := c.base.socket()
	switch {
	case errors.Is(err, errNotKept):
		return s, c.sendUnseen(), true
	case err != nil:
		return s, result(err), true
	case s.family == unix.AF_NETLINK:
		c.broker.sockets.verdicts.noteNetlinkUse(c.call.thread)
	case s.kind == unix.SOCK_DGRAM:
		c.base.claim(s) // it gets an address, to which others may reply
	}
	isChecked := s.family == unix.AF_UNIX || s.isInternet()
	needsNoCheck := s.ignoresAddress() || !isChecked
	return s, proceed, isAlone && needsNoCheck
}

// sendUnseen answers for a socket that was not kept. That may be a datagram socket,
// which the sweep dropped while it was in a message and no process held it.
func (c messageCall) sendUnseen() answer {
	protocol := make([]byte, 32)
	n, _ := unix.Getxattr(c.base.descriptorPath(c.call.int(0)), "system.sockprotoname", protocol)
	name := string(protocol[:max(n, 0)])
	ignoresAddress := strings.Contains(name, "TCP") || strings.HasPrefix(name, "UNIX-STREAM")
	if !ignoresAddress && c.namesAddress() {
		return result(errBlocked)
	}
	return proceed
}

// namesAddress reports whether a send of any kind has a destination.
func (c messageCall) namesAddress() bool {
	count := 1
	switch c.call.number {
	case unix.SYS_SENDTO:
		return true
	case unix.SYS_SENDMMSG:
		count = c.messageCount()
	}
	for i := range uint64(count) {
		var header msghdr
		if c.call.read(c.args[1]+i*mmsghdrSize, rawBytes(&header)) == nil && header.name != 0 && header.nameSize != 0 {
			return true
		}
	}
	return false
}

func (c messageCall) messageCount() int { return int(min(uint32(c.args[2]), maxSpans)) }

func (c messageCall) sendto() answer {
	s, a, isAnswered := c.sendingSocket()
	if isAnswered {
		return a
	}
	name, err := c.base.readSockaddr(c.args[4], c.call.int(5))
	if err != nil {
		return result(err)
	}
	return c.send(s, message{name: name, data: []span{{c.args[1], c.args[2]}}}, c.call.int(3))
}

func (c messageCall) sendmsg() answer {
	s, a, isAnswered := c.sendingSocket()
	if isAnswered {
		return a
	}
	m, err := c.readMessage(c.args[1])
	if err != nil {
		return result(err)
	}
	return c.send(s, m, c.call.int(2))
}

func (c messageCall) sendmmsg() answer {
	s, a, isAnswered := c.sendingSocket()
	if isAnswered {
		return a
	}
	return c.sendFrom(s, 0)
}

// sendFrom sends the messages of a sendmmsg from an index on. It fails only if the first does.
func (c messageCall) sendFrom(s socket, index int) answer {
	if index == c.messageCount() {
		return returned(index, nil)
	}
	entry := c.args[1] + uint64(index)*mmsghdrSize
	m, err := c.readMessage(entry)
	sent := result(err)
	if err == nil {
		sent = c.send(s, m, c.call.int(3))
	}
	return sent.then(func(a answer) answer {
		length := uint32(a.value)
		switch {
		case a.continues && index == 0: // the later messages would go unchecked
			return result(unix.EOPNOTSUPP)
		case a.errno != 0 && index == 0:
			return a
		case a.errno != 0 || a.continues || c.call.write(entry+msghdrSize, rawBytes(&length)) != nil:
			return returned(index, nil)
		case int(length) < totalSize(m.data):
			return returned(index+1, nil)
		}
		return c.sendFrom(s, index+1)
	})
}

func (c messageCall) send(s socket, m message, flags int) answer {
	control, err := c.ownControl(m.control)
	isUntranslatable := errors.Is(err, errNotKept)
	switch {
	case isUntranslatable && s.family != unix.AF_UNIX: // no other family carries descriptors
		return result(unix.EINVAL)
	case err != nil && !isUntranslatable:
		return result(err)
	}
	m.control = control
	use := func(to sockaddr) answer {
		if isUntranslatable {
			return proceed
		}
		m.name = to
		return c.transmit(s, m, flags)
	}
	if len(m.name) == 0 || s.ignoresAddress() {
		return use(m.name)
	}
	return c.base.toDestination(s, m.name, use)
}

// transmit sends a message whose address has been checked.
func (c messageCall) transmit(s socket, m message, flags int) answer {
	total, sent := totalSize(m.data), 0
	size := min(total, streamChunk)
	if s.kind != unix.SOCK_STREAM {
		size = total
	}
	if size > maxDatagram {
		return result(unix.EMSGSIZE)
	}
	buffer := make([]byte, size)
	return c.base.perform(s, flags, untilWritable, func() answer {
		for {
			data := buffer[:min(size, total-sent)]
			if err := copySpans(c.call.read, m.data, sent, data); err != nil {
				return result(err)
			}
			n, _, err := s.transferMessage(unix.SYS_SENDMSG, m.name, data, m.control, flags|unix.MSG_NOSIGNAL)
			if err != nil {
				return result(err)
			}
			if sent, m.control = sent+n, nil; sent == total || s.kind != unix.SOCK_STREAM {
				return returned(sent, nil)
			}
		}
	}).then(func(a answer) answer {
		if sent > 0 {
			return returned(sent, nil)
		}
		if a.errno == unix.EPIPE && s.kind == unix.SOCK_STREAM && flags&unix.MSG_NOSIGNAL == 0 {
			_ = unix.Tgkill(c.base.processID(), int(c.call.thread), unix.SIGPIPE)
		}
		return a
	})
}
