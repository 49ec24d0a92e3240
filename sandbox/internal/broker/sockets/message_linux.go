package sockets

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// msghdr is struct msghdr, with the caller's addresses.
type msghdr struct {
	name                 uint64
	nameSize             int32
	_                    int32
	spans, spanCount     uint64
	control, controlSize uint64
	flags                int32
	_                    int32
}

const (
	msghdrSize = uint64(unsafe.Sizeof(msghdr{}))
	// mmsghdrSize adds the length that was sent.
	mmsghdrSize = msghdrSize + 8
)

// span is struct iovec, with an address of the caller's.
type span struct{ address, size uint64 }

// The kernel's limits.
const (
	maxSpans       = 1024
	maxControl     = 128 << 10
	maxDescriptors = 253
)

// message is what a caller wants to send. Its data stays in the caller's memory.
type message struct {
	// name is empty if the message goes to the socket's peer.
	name    sockaddr
	data    []span
	control []byte
}

func (c messageCall) readMsghdr(address uint64) (header msghdr, data []span, err error) {
	if err := c.Read(address, rawBytes(&header)); err != nil {
		return header, nil, err
	}
	if header.spanCount > maxSpans {
		return header, nil, unix.EMSGSIZE
	}
	data = make([]span, header.spanCount)
	err = c.Read(header.spans, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(span{}))))
	if slices.ContainsFunc(data, func(s span) bool { return s.size > math.MaxInt64 }) {
		err = unix.EINVAL
	}
	return header, data, err
}

func (c messageCall) readMessage(address uint64) (m message, err error) {
	header, data, err := c.readMsghdr(address)
	if err != nil {
		return m, err
	}
	m.data = data
	if header.name != 0 {
		if m.name, err = c.readSockaddr(header.name, min(int(header.nameSize), maxSockaddr)); err != nil {
			return m, err
		}
	}
	if header.controlSize > maxControl {
		return m, unix.ENOBUFS
	}
	m.control = make([]byte, header.controlSize)
	return m, c.Read(header.control, m.control)
}

// totalSize stops at what one call can transfer.
func totalSize(spans []span) (total int) {
	for _, s := range spans {
		total = min(total+int(min(s.size, math.MaxInt32)), math.MaxInt32)
	}
	return total
}

// copySpans moves data from or to the caller's spans, starting offset bytes into them.
func copySpans(move func(address uint64, data []byte) error, spans []span, offset int, data []byte) error {
	skip := uint64(offset)
	for _, s := range spans {
		if skip >= s.size {
			skip -= s.size
			continue
		}
		part := data[:min(uint64(len(data)), s.size-skip)]
		if err := move(s.address+skip, part); err != nil {
			return err
		}
		if skip, data = 0, data[len(part):]; len(data) == 0 {
			break
		}
	}
	return nil
}

// ownControl turns the caller's control messages into ours. It writes them anew,
// so that the kernel finds in them no descriptor number that we did not see.
func (c messageCall) ownControl(given []byte) (control []byte, err error) {
	for len(given) >= unix.SizeofCmsghdr {
		var header unix.Cmsghdr
		copy(rawBytes(&header), given)
		if header.Len < unix.SizeofCmsghdr || uint64(header.Len) > uint64(len(given)) { //nolint:unconvert // it is narrower on 32 bits
			return nil, unix.EINVAL
		}
		data := slices.Clone(given[unix.SizeofCmsghdr:header.Len])
		if err := c.translateControl(header, data); err != nil {
			return nil, err
		}
		padding := make([]byte, unix.CmsgSpace(len(data))-int(header.Len))
		control = append(append(append(control, rawBytes(&header)...), data...), padding...)
		given = given[min(unix.CmsgSpace(len(data)), len(given)):]
	}
	return control, nil
}

func (c messageCall) translateControl(header unix.Cmsghdr, data []byte) error {
	type kind struct{ level, name int32 }
	switch (kind{header.Level, header.Type}) {
	case kind{unix.SOL_SOCKET, unix.SCM_RIGHTS}:
		return c.translateDescriptors(data)
	case kind{unix.SOL_SOCKET, unix.SCM_CREDENTIALS}:
		// The kernel lets a process give only its own pid.
		if len(data) == unix.SizeofUcred && int(binary.NativeEndian.Uint32(data)) == c.ProcessID() {
			binary.NativeEndian.PutUint32(data, uint32(os.Getpid()))
		}
	case kind{unix.SOL_IP, unix.IP_RETOPTS}, kind{unix.SOL_IPV6, unix.IPV6_RTHDR}, kind{unix.SOL_IPV6, unix.IPV6_2292RTHDR}:
		if c.broker.config.Restricted { // source routes
			return unix.EINVAL
		}
	}
	return nil
}

func (c messageCall) translateDescriptors(data []byte) error {
	const size = 4
	if len(data)/size > maxDescriptors {
		return unix.EINVAL
	}
	for ; len(data) >= size; data = data[size:] {
		fd, err := c.takeDescriptor(int(int32(binary.NativeEndian.Uint32(data))))
		if errors.Is(err, unix.ENOTSOCK) {
			err = errNotKept
		}
		if err != nil {
			return err
		}
		binary.NativeEndian.PutUint32(data, uint32(fd))
	}
	return nil
}

// transferMessage is sendmsg or recvmsg on our own buffers. It never blocks.
func (s socket) transferMessage(number uintptr, name sockaddr, data, control []byte, flags int) (n int, header unix.Msghdr, err error) {
	vector := unix.Iovec{Base: unsafe.SliceData(data)}
	vector.SetLen(len(data))
	header = unix.Msghdr{Iov: &vector, Iovlen: 1, Control: unsafe.SliceData(control)}
	header.SetControllen(len(control))
	if len(name) > 0 {
		header.Name, header.Namelen = &name[0], uint32(len(name))
	}
	count, _, errno := unix.Syscall(number, uintptr(s.fd), uintptr(unsafe.Pointer(&header)), uintptr(flags|unix.MSG_DONTWAIT))
	if errno != 0 {
		return 0, header, errno
	}
	return int(count), header, nil
}
