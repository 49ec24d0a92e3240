package tracking

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func punchHole(file *os.File, offset, length int64) error {
	// struct fpunchhole is laid out as the start of struct fstore.
	hole := unix.Fstore_t{Offset: offset, Length: length}
	_, _, errno := unix.Syscall(unix.SYS_FCNTL, file.Fd(), unix.F_PUNCHHOLE, uintptr(unsafe.Pointer(&hole)))
	if errno != 0 {
		return os.NewSyscallError("fcntl", errno)
	}
	return nil
}
