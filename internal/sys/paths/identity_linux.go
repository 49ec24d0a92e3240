package paths

import (
	"time"

	"golang.org/x/sys/unix"
)

// Identify returns the identity of what path leads to, or zero if there is nothing.
func Identify(path string) Identity {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return Identity{}
	}
	id := Identity{Inode: stat.Ino}
	if stat.Mask&unix.STATX_BTIME != 0 {
		id.Created = time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
	}
	return id
}
