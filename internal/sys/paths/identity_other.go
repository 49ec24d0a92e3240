//go:build !linux

package paths

import "golang.org/x/sys/unix"

// Identify returns the identity of what path leads to, or zero if there is nothing.
func Identify(path string) Identity {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return Identity{}
	}
	return Identity{Inode: stat.Ino}
}
