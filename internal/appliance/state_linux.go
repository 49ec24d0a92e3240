package appliance

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
)

// Containers that run at the same time can have one state volume, as when two
// clients open a project. They cannot share a state directory, since each would take
// the other's sandboxes and process ids for its own. So each locks one: UID, then
// UID.2 and so on. The lock file names the container, for "docker exec" to find it.

// maxStateDirs bounds the containers that run on one volume at a time.
const maxStateDirs = 64

// stateDir returns this container's state directory under root. If it takes a
// new one, the lock is held until this process ends.
func stateDir(root string, uid int, container string) string {
	name := func(n int) string {
		if n == 1 {
			return filepath.Join(root, strconv.Itoa(uid))
		}
		return filepath.Join(root, strconv.Itoa(uid)+"."+strconv.Itoa(n))
	}
	for n := 1; n <= maxStateDirs; n++ {
		holder, err := os.ReadFile(name(n) + ".lock")
		if err != nil {
			break
		}
		if string(holder) == container {
			claim(name(n)+".lock", container) // the process that took it may have ended
			return name(n)
		}
	}
	for n := 1; n <= maxStateDirs; n++ {
		if claim(name(n)+".lock", container) {
			return name(n)
		}
	}
	return name(1)
}

// claim reports whether the directory with this lock is ours to use. Where locks do not work, it is.
func claim(lock, container string) bool {
	fd, err := unix.Open(lock, unix.O_RDWR|unix.O_CREAT|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return true
	}
	if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK {
		_ = unix.Close(fd)
		return false
	}
	_ = unix.Ftruncate(fd, 0)
	_, _ = unix.Write(fd, []byte(container))
	return true
}

// containerIdentity is the same for all of a container's processes. The kernel
// reuses a namespace's number, so it includes the start time of process 1.
func containerIdentity() string {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	first, _ := procfs.Find(1)
	return namespace + " " + strconv.FormatUint(first.Started, 10)
}
