package ttyprobe

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxWatched bounds the descriptors of one select, poll or epoll that we check.
const maxWatched = 1024

// wait is a way of blocking on descriptors.
type wait int

const (
	otherWait wait = iota
	readWait
	selectWait
	pollWait
	epollWait
)

func waitOf(number uint64) wait {
	switch number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_SPLICE:
		return readWait
	case unix.SYS_PSELECT6:
		return selectWait
	case unix.SYS_PPOLL:
		return pollWait
	case unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
		return epollWait
	}
	// Newer architectures have neither these calls nor names for them.
	if runtime.GOARCH == "amd64" {
		switch number {
		case 23:
			return selectWait
		case 7:
			return pollWait
		case 232:
			return epollWait
		}
	}
	return otherWait
}

// call is the system call in which a thread is blocked.
type call struct {
	number uint64
	args   [3]uint64
}

// parseCall reads proc_pid_syscall(5). It fails for a thread that is running,
// or blocked outside a system call.
func parseCall(data []byte) (c call, ok bool) {
	fields := strings.Fields(string(data))
	if len(fields) < 4 {
		return call{}, false
	}
	for i, field := range []*uint64{&c.number, &c.args[0], &c.args[1], &c.args[2]} {
		var err error
		*field, err = strconv.ParseUint(fields[i], 0, 64)
		if err != nil {
			return call{}, false
		}
	}
	return c, true
}

// input says whether the thread waits for the terminal.
func (t task) input(terminal int) Input {
	data, err := t.read("syscall")
	if err != nil {
		return t.inputIfHidden()
	}
	c, ok := parseCall(data)
	if !ok {
		return Busy
	}
	isTerminal := func(fd int) bool { return t.isTerminal(fd, terminal) }
	var watched []int
	switch first := int(int32(c.args[0])); t.waitIn(c) {
	case readWait:
		// A stopped thread still shows the call that it was in.
		if isTerminal(first) && t.asleep() {
			return Reading
		}
	case selectWait:
		watched, err = t.selected(c.args[1], first)
	case pollWait:
		watched, err = t.polled(c.args[0], int(int32(c.args[1])))
	case epollWait:
		watched, err = t.epolled(first)
	}
	switch {
	case err != nil:
		return t.inputIfHidden()
	case slices.ContainsFunc(watched, isTerminal) && t.asleep():
		return Polling
	}
	return Busy
}

func (t task) readsOneByte() bool {
	data, _ := t.read("syscall")
	c, ok := parseCall(data)
	return ok && c.number == unix.SYS_READ && c.args[2] == 1
}

// waitIn classifies the thread's call. After a stop or a suspend, poll and nanosleep
// both show as restart_syscall, with their arguments unchanged.
func (t task) waitIn(c call) wait {
	if c.number == unix.SYS_RESTART_SYSCALL {
		if where, _ := t.read("wchan"); strings.Contains(string(where), "poll") {
			return pollWait
		}
	}
	return waitOf(c.number)
}

// inputIfHidden classifies a thread whose system call we may not read: it may be
// waiting, unless it is running or has ended.
func (t task) inputIfHidden() Input {
	if t.asleep() {
		return Unknown
	}
	return Busy
}

// asleep reports whether the thread may be in an interruptible sleep.
func (t task) asleep() bool {
	st, err := t.stat()
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return st.State == 'S'
}

// selected returns the members of the fd_set at address.
func (t task) selected(address uint64, count int) ([]int, error) {
	if address == 0 || count <= 0 {
		return nil, nil
	}
	count = min(count, maxWatched)
	set, err := t.memory(address, (count+7)/8)
	var fds []int
	for fd := range min(count, 8*len(set)) {
		if set[fd/8]&(1<<(fd%8)) != 0 {
			fds = append(fds, fd)
		}
	}
	return fds, err
}

// polled returns the descriptors that the pollfd array at address reads.
func (t task) polled(address uint64, count int) ([]int, error) {
	const size = 8
	if count <= 0 {
		return nil, nil
	}
	array, err := t.memory(address, size*min(count, maxWatched))
	var fds []int
	for ; len(array) >= size; array = array[size:] {
		if binary.NativeEndian.Uint16(array[4:])&unix.POLLIN != 0 {
			fds = append(fds, int(int32(binary.NativeEndian.Uint32(array))))
		}
	}
	return fds, err
}

// epolled returns the descriptors that an epoll instance reads.
func (t task) epolled(epoll int) ([]int, error) {
	data, err := t.read("fdinfo/" + strconv.Itoa(epoll))
	return parseEpoll(data), err
}

func parseEpoll(fdinfo []byte) []int {
	var fds []int
	for line := range strings.Lines(string(fdinfo)) {
		f := strings.Fields(line) // tfd: 5 events: 19 data: ...
		if len(f) < 4 || f[0] != "tfd:" || len(fds) == maxWatched {
			continue
		}
		fd, fdErr := strconv.Atoi(f[1])
		events, eventsErr := strconv.ParseUint(f[3], 16, 32)
		// Go's runtime registers whatever it opens, in both directions and
		// permanently, so that says nothing about waiting.
		const goRuntimeEvents = unix.EPOLLET | unix.EPOLLOUT
		if fdErr == nil && eventsErr == nil && events&unix.EPOLLIN != 0 && events&goRuntimeEvents != goRuntimeEvents {
			fds = append(fds, fd)
		}
	}
	return fds
}
