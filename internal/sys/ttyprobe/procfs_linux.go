package ttyprobe

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
)

const (
	ptyMajor = 136
	// controllingTerminal is /dev/tty, device 5:0.
	controllingTerminal = 5 << 8
)

// task is the procfs directory of a process or a thread.
type task string

func process(procDir string, pid int) task { return task(filepath.Join(procDir, strconv.Itoa(pid))) }

func (t task) path(name string) string { return string(t) + "/" + name }

func (t task) exists() bool { return unix.Access(string(t), unix.F_OK) == nil }

func (t task) read(name string) ([]byte, error) { return procfs.ReadFile(t.path(name)) }

// memory returns n bytes of the task's memory.
func (t task) memory(address uint64, n int) ([]byte, error) {
	fd, err := unix.Open(t.path("mem"), procfs.OpenFlags, 0)
	if err != nil {
		return nil, procfs.PathError(t.path("mem"), err)
	}
	defer unix.Close(fd)
	data := make([]byte, n)
	n, err = unix.Pread(fd, data, int64(address))
	if err != nil {
		return nil, procfs.PathError(t.path("mem"), err)
	}
	return data[:n], nil
}

func (t task) stat() (procfs.Process, error) { return procfs.Read(string(t)) }

func (t task) argv() []string {
	data, _ := t.read("cmdline")
	data = bytes.TrimRight(data, "\x00")
	if len(data) == 0 {
		return nil
	}
	return strings.Split(string(data), "\x00")
}

func (t task) threads() []string {
	dir, err := os.OpenFile(t.path("task"), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	ids, _ := dir.Readdirnames(maxThreads + 1)
	return ids
}

// isTerminal reports whether a descriptor of the task is its terminal.
func (t task) isTerminal(fd, terminal int) bool {
	var st unix.Stat_t
	return unix.Stat(t.path("fd/"+strconv.Itoa(fd)), &st) == nil &&
		(isDevice(&st, terminal) || isDevice(&st, controllingTerminal))
}

func isDevice(st *unix.Stat_t, device int) bool {
	return st.Mode&unix.S_IFMT == unix.S_IFCHR && int(st.Rdev) == device
}

// terminalModes returns the modes of the task's terminal, or nil.
func (t task) terminalModes(terminal int) *unix.Termios {
	fd, ok := t.openTerminal(terminal, unix.O_RDONLY)
	if !ok {
		return nil
	}
	defer unix.Close(fd)
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return nil
	}
	return modes
}

func (t task) openTerminal(terminal, access int) (fd int, ok bool) {
	if unix.Major(uint64(terminal)) != ptyMajor {
		return 0, false
	}
	// Shells that have redirected the standard streams keep it on 10 or 255.
	for _, number := range []string{"0", "1", "2", "10", "255"} {
		if fd, ok := openPty(t.path("fd/"+number), terminal, access); ok {
			return fd, true
		}
	}
	return 0, false
}

// openPty checks the file through an O_PATH descriptor and then reopens that, so
// that it cannot be swapped for another device after the check.
func openPty(path string, terminal, access int) (fd int, ok bool) {
	pin, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	defer unix.Close(pin)
	var st unix.Stat_t
	if unix.Fstat(pin, &st) != nil || !isDevice(&st, terminal) {
		return 0, false
	}
	fd, err = unix.Open("/proc/self/fd/"+strconv.Itoa(pin), access|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	return fd, err == nil
}
