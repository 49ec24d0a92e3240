package trap

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is one system call of a thread in the sandbox, which waits for its answer.
type Call struct {
	notification
	listener listener
	// memory is /proc/TID/mem once it is open, and -1 before.
	memory int
	// held are our descriptors that are closed before the answer is sent.
	held []int
}

// Answer is what becomes of a call.
type Answer struct {
	Value int64
	Errno unix.Errno
	// Continues has the kernel perform the call after all.
	Continues bool
	// later, unless it is nil, gives the answer on a goroutine of its own.
	later func() Answer
}

// Proceed lets the kernel perform the call, with whatever its arguments point to by then.
var Proceed = Answer{Continues: true}

// Result answers with zero, or with the errno in err.
func Result(err error) Answer { return Returned(0, err) }

// Returned answers with a value, or with the errno in err.
func Returned(value int, err error) Answer {
	if err == nil {
		return Answer{Value: int64(value)}
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EIO
	}
	return Answer{Errno: errno}
}

// Later frees the worker while something slow is done.
func Later(f func() Answer) Answer { return Answer{later: f} }

// IsLater reports whether the answer is still to come.
func (a Answer) IsLater() bool { return a.later != nil }

func (c *Call) finish(a Answer) {
	if a.later != nil {
		go func() { c.finish(a.later()) }()
		return
	}
	// Close our descriptors before answering, or the caller could get ETXTBSY for a file that it has closed.
	c.Release()
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{c.id, a.Value, -int32(a.Errno), 0}
	if a.Continues {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // the caller may have been killed
	}
}

// Hold keeps a descriptor that was just opened until the call is answered.
func (c *Call) Hold(fd int, err error) (int, error) {
	if err == nil {
		c.held = append(c.held, fd)
	}
	return fd, err
}

// Release closes the descriptors that the call holds.
func (c *Call) Release() {
	for _, fd := range c.held {
		_ = unix.Close(fd)
	}
	c.held, c.memory = nil, -1
}

// HandOver gives the caller a copy of one of our descriptors, and answers with its number.
func (c *Call) HandOver(fd int, closeOnExec bool) Answer {
	return c.addDescriptor(fd, 0, 0, closeOnExec)
}

// HandOverAs gives the caller a copy under a certain number.
func (c *Call) HandOverAs(fd, number int, closeOnExec bool) Answer {
	return c.addDescriptor(fd, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(number), closeOnExec)
}

func (c *Call) addDescriptor(fd int, flags, number uint32, closeOnExec bool) Answer {
	request := struct {
		id                           uint64
		flags, source, target, extra uint32
	}{c.id, flags, uint32(fd), number, 0}
	if closeOnExec {
		request.extra = unix.O_CLOEXEC
	}
	defer c.keepOnThisCPU()()
	for {
		number, err := c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
		if !errors.Is(err, unix.EINTR) {
			return Returned(number, err)
		}
	}
}

// Int returns an argument of C's type int.
func (c *Call) Int(argument int) int { return int(int32(c.Args[argument])) }

// Proc returns the path of one of the calling thread's files in /proc.
func (c *Call) Proc(name string) string { return "/proc/" + strconv.Itoa(int(c.Thread)) + "/" + name }

// OwnPath returns a path that leads to one of our descriptors.
func OwnPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Read fills data from the caller's memory.
func (c *Call) Read(address uint64, data []byte) error {
	return c.transfer(unix.ProcessVMReadv, unix.Pread, address, data)
}

// Write puts data into the caller's memory.
func (c *Call) Write(address uint64, data []byte) error {
	return c.transfer(unix.ProcessVMWritev, unix.Pwrite, address, data)
}

// transfer goes through /proc/TID/mem, which is slower, where the direct call is refused, as by Docker before 23.
func (c *Call) transfer(
	direct func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), byFile func(int, []byte, int64) (int, error), address uint64, data []byte,
) (err error) {
	if len(data) == 0 {
		return nil
	}
	n := 0
	if c.memory < 0 {
		local := unix.Iovec{Base: &data[0], Len: uint64(len(data))}
		n, err = direct(int(c.Thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	}
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		if c.memory, err = c.Hold(unix.Open(c.Proc("mem"), unix.O_RDWR|unix.O_CLOEXEC, 0)); err != nil {
			return unix.EACCES
		}
	}
	if c.memory >= 0 {
		n, _ = byFile(c.memory, data, int64(address))
	}
	if n != len(data) {
		return unix.EFAULT
	}
	return nil
}

// ReadString reads a C string of less than limit bytes.
func (c *Call) ReadString(address uint64, limit int) (string, error) {
	var text []byte
	var buffer [256]byte
	for len(text) < limit {
		// Never across the end of a page, since the next may not exist.
		part := buffer[:min(len(buffer), os.Getpagesize()-int(address%uint64(os.Getpagesize())), limit-len(text))]
		if err := c.Read(address, part); err != nil {
			return "", err
		}
		if last, _, ends := bytes.Cut(part, []byte{0}); ends {
			return string(text) + string(last), nil
		}
		text, address = append(text, part...), address+uint64(len(part))
	}
	return "", unix.ENAMETOOLONG
}
