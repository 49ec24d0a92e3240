package sandbox

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Main takes over, and never returns, when this process was started as part of
// a sandbox. Call it first in main, and in TestMain.
func Main() {
	containerInit()
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == keeperRole:
		err = runKeeper(place(os.Args[2]))
	case len(os.Args) == 2 && os.Args[1] == spawnerRole:
		err = runSpawner()
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, os.Args[1]+":", err)
		os.Exit(1)
	}
	// Not os.Exit, which lingers for a second under the race detector.
	unix.Exit(0)
}

func supported() error { return nil }

// hideMemory closes our memory, environment and descriptors to other processes
// of the same user.
func hideMemory() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// inherited adopts a descriptor that our parent passed, for us alone.
func inherited(fd int, name string) *os.File {
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), name)
}

// closeStrays closes what our parent let us inherit without meaning to. In a
// sandbox such a descriptor would be a way out.
func closeStrays() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > 2 && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	return err
}

// setName changes what ps shows, and what killing by name matches.
func setName(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }
