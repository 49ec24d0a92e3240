package confine

import "golang.org/x/sys/unix"

var oldChownCalls = []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN}
