package journal

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// SearchFlags open a directory only to look up names in it.
const SearchFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC

// keepAccessTime is a flag of open. It saves a write to the inode.
const keepAccessTime = unix.O_NOATIME

// Chmod changes the mode of a name in a directory, and fails if that is a link.
func Chmod(dir int, name string, mode uint32) error {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if v, err := File(fd).Stat(); err != nil || v.IsLink() {
		return errors.Join(unix.ELOOP, err)
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode&0o7777)
}

// HasWriters reports whether any process has the file open or mapped for writing. The kernel
// then refuses a read lease. Only a file's owner can tell, and not on every file system.
func (f File) HasWriters() (has, known bool) {
	_, err := unix.FcntlInt(uintptr(f), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(f), unix.F_SETLEASE, unix.F_UNLCK) // closing would release it too
		return false, true
	}
	// A network file system refuses a lease that its server has not given it.
	var fs unix.Statfs_t
	if !errors.Is(err, unix.EAGAIN) || unix.Fstatfs(int(f), &fs) != nil {
		return false, false
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false, false
	}
	return true, true
}

// copyRange copies in the kernel, which shares the blocks where the file system can.
func copyRange(from File, to int, offset, size int64) (copied int64) {
	for copied < size {
		source, destination := copied, offset+copied
		n, err := unix.CopyFileRange(int(from), &source, to, &destination, int(min(size-copied, 1<<30)), 0)
		if err != nil || n == 0 {
			break
		}
		copied += int64(n)
	}
	return copied
}
