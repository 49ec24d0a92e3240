package broker

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// call is one system call of a thread in the sandbox, which waits for its answer.
type call struct {
	notification
	broker *Broker
	// memory is /proc/TID/mem once it is open, and -1 before.
	memory int
	// held are our descriptors that are closed before the answer is sent.
	held []int
}

// answer is what becomes of a call.
type answer struct {
	value int64
	errno unix.Errno
	// continues has the kernel perform the call after all.
	continues bool
	// sent says that the caller has its answer already.
	sent bool
	// later, unless it is nil, gives the answer on a goroutine of its own.
	later func() answer
}

// proceed lets the kernel perform the call, with whatever its arguments point to by then.
var proceed = answer{continues: true}

// result answers with zero, or with the errno in err.
func result(err error) answer { return returned(0, err) }

// returned answers with a value, or with the errno in err.
func returned(value int, err error) answer {
	if err == nil {
		return answer{value: int64(value)}
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EIO
	}
	return answer{errno: errno}
}

// later frees the worker while something slow is done.
func later(f func() answer) answer { return answer{later: f} }

func (c *call) finish(a answer) {
	if a.later != nil {
		go func() { c.finish(a.later()) }()
		return
	}
	// First, or the caller could find a file that it has closed still open for writing.
	c.release()
	if a.sent {
		return
	}
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{c.id, a.value, -int32(a.errno), 0}
	if a.continues {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for err := error(unix.EINTR); err == unix.EINTR; {
		_, err = c.broker.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // the caller may have been killed
	}
}

// hold keeps a descriptor that was just opened until the call is answered.
func (c *call) hold(fd int, err error) (int, error) {
	if err == nil {
		c.held = append(c.held, fd)
	}
	return fd, err
}

func (c *call) release() {
	for _, fd := range c.held {
		_ = unix.Close(fd)
	}
	c.held, c.memory = nil, -1
}

// handOver gives the caller a copy of one of our descriptors, and answers with its number.
func (c *call) handOver(fd int, closeOnExec bool) answer {
	return c.addDescriptor(fd, 0, 0, closeOnExec)
}

// handOverAndAnswer saves a switch between the two processes. The caller then runs on
// before we have closed our copy, and in that moment could not execute the file.
func (c *call) handOverAndAnswer(fd int, closeOnExec bool) answer {
	a := c.addDescriptor(fd, unix.SECCOMP_ADDFD_FLAG_SEND, 0, closeOnExec)
	a.sent = a.errno == 0
	return a
}

func (c *call) addDescriptor(fd int, flags, number uint32, closeOnExec bool) answer {
	request := struct {
		id                           uint64
		flags, source, target, extra uint32
	}{c.id, flags, uint32(fd), number, 0}
	if closeOnExec {
		request.extra = unix.O_CLOEXEC
	}
	for {
		number, err := c.broker.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
		if err != unix.EINTR {
			return returned(number, err)
		}
	}
}

// int returns an argument of C's type int.
func (c *call) int(argument int) int { return int(int32(c.args[argument])) }

// proc returns the path of one of the calling thread's files in /proc.
func (c *call) proc(name string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + name }

// ownPath returns a path that leads to one of our descriptors.
func ownPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// read fills data from the caller's memory.
func (c *call) read(address uint64, data []byte) error {
	return c.transfer(unix.ProcessVMReadv, unix.Pread, address, data)
}

// write puts data into the caller's memory.
func (c *call) write(address uint64, data []byte) error {
	return c.transfer(unix.ProcessVMWritev, unix.Pwrite, address, data)
}

// transfer goes through /proc/TID/mem, which is slower, where the direct call is refused, as by Docker before 23.
func (c *call) transfer(
	direct func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), byFile func(int, []byte, int64) (int, error), address uint64, data []byte,
) (err error) {
	if len(data) == 0 {
		return nil
	}
	n := 0
	if c.memory < 0 {
		local := unix.Iovec{Base: &data[0], Len: uint64(len(data))}
		n, err = direct(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	}
	if err == unix.EPERM || err == unix.ENOSYS {
		if c.memory, err = c.hold(unix.Open(c.proc("mem"), unix.O_RDWR|unix.O_CLOEXEC, 0)); err != nil {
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

// readString reads a C string of less than limit bytes.
func (c *call) readString(address uint64, limit int) (string, error) {
	var text []byte
	var buffer [256]byte
	for len(text) < limit {
		// Never across the end of a page, since the next may not exist.
		part := buffer[:min(len(buffer), os.Getpagesize()-int(address%uint64(os.Getpagesize())), limit-len(text))]
		if err := c.read(address, part); err != nil {
			return "", err
		}
		if last, _, ends := bytes.Cut(part, []byte{0}); ends {
			return string(text) + string(last), nil
		}
		text, address = append(text, part...), address+uint64(len(part))
	}
	return "", unix.ENAMETOOLONG
}

// status is the calling thread's /proc/TID/status.
type status []byte

func (c *call) status() (status, error) {
	fd, err := unix.Open(c.proc("status"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	text := make([]byte, 4096)
	n, err := unix.Read(fd, text)
	return text[:max(n, 0)], err
}

// number returns a field, such as Tgid or Threads, or zero.
func (s status) number(field string, base int) uint64 {
	_, rest, _ := bytes.Cut(s, []byte("\n"+field+":\t"))
	digits, _, _ := bytes.Cut(rest, []byte("\n"))
	value, _ := strconv.ParseUint(string(digits), base, 64)
	return value
}
