package journal

import "golang.org/x/sys/unix"

// searchFlags open a directory only to look up names in it.
const searchFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
