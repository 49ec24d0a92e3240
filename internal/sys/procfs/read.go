package procfs

import (
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
)

// OpenFlags open a file of the kernel's, and cannot be made to block.
const OpenFlags = syscall.O_RDONLY | syscall.O_CLOEXEC | syscall.O_NOFOLLOW | syscall.O_NONBLOCK | syscall.O_NOCTTY

const maxFile = 256 << 10

// ReadFile reads the start of a file of the kernel's. A small one takes four system calls, where [os.ReadFile] takes ten.
func ReadFile(path string) ([]byte, error) {
	fd, err := syscall.Open(path, OpenFlags, 0)
	if err != nil {
		return nil, PathError(path, err)
	}
	defer syscall.Close(fd)
	data, err := io.ReadAll(io.LimitReader(descriptor(fd), maxFile))
	if err != nil {
		return nil, PathError(path, err)
	}
	return data, nil
}

// PathError describes a failure to read a process's file. That of a process that has ended does not exist.
func PathError(path string, err error) error {
	if errors.Is(err, syscall.ESRCH) {
		err = fs.ErrNotExist
	}
	return &fs.PathError{Op: "read", Path: path, Err: err}
}

type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	n, err := syscall.Read(int(d), p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

// Children returns the children of the thread with this directory. Not every kernel lists them.
func Children(thread string) (pids []int, err error) {
	list, err := ReadFile(thread + "/children")
	for field := range strings.FieldsSeq(string(list)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}
