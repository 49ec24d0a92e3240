package store

import (
	"os"

	"golang.org/x/sys/unix"
)

func punchHole(file *os.File, offset, length int64) error {
	// struct fpunchhole is laid out as the start of struct fstore.
	hole := unix.Fstore_t{Offset: offset, Length: length}
	return os.NewSyscallError("fcntl", unix.FcntlFstore(file.Fd(), unix.F_PUNCHHOLE, &hole))
}
