//go:build !linux

package journal

import "golang.org/x/sys/unix"

// SearchFlags open a directory to look up names in it.
const SearchFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC

const keepAccessTime = 0

// Chmod changes the mode of a name in a directory, and follows no link.
func Chmod(dir int, name string, mode uint32) error {
	return unix.Fchmodat(dir, name, mode&0o7777, unix.AT_SYMLINK_NOFOLLOW)
}

// HasWriters cannot tell on this system.
func (File) HasWriters() (has, known bool) { return false, false }

func copyRange(File, int, int64, int64) (copied int64) { return 0 }
