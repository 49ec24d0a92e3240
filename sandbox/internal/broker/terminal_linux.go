package broker

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Without mounts, the sandbox's terminals lie among the user's in /dev/pts.
// Landlock closes all of them, and the broker opens the sandbox's own.

func trapTerminals(t *traps) {
	// It opens a terminal with no path. Callers fall back on the path.
	t.decide(unix.SYS_IOCTL, confine.Fail(unix.EPERM), confine.Is(1, unix.TIOCGPTPEER))
}

func isTerminal(f file) bool {
	return f.is(unix.S_IFCHR) && filepath.Dir(f.path) == "/dev/pts" && f.path != "/dev/pts/ptmx"
}

func (c *call) openTerminal(f file, o opening) answer {
	if !c.ownsTerminal(f) {
		c.broker.keeper.report(spec.Blocked{Kind: spec.BlockedFile, What: f.path, Pane: c.pane()})
		return result(unix.EACCES)
	}
	return c.reopen(f, o)
}

// ownsTerminal reports whether a process in the sandbox has either end of a terminal open.
func (c *call) ownsTerminal(f file) bool {
	holds := func(p procfs.Process) bool {
		dir := fmt.Sprintf("/proc/%d/", p.PID)
		descriptors, _ := os.ReadDir(dir + "fd")
		return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
			target, _ := os.Readlink(dir + "fd/" + fd.Name())
			isMaster := target == "/dev/ptmx" || target == "/dev/pts/ptmx"
			if !isMaster && target != f.path {
				return false
			}
			info, _ := os.ReadFile(dir + "fdinfo/" + fd.Name())
			if isMaster {
				return bytes.Contains(info, []byte("\ntty-index:\t"+filepath.Base(f.path)+"\n"))
			}
			flags := status(info).number("flags", 8)
			return flags != 0 && flags&unix.O_PATH == 0 // anybody can get one with O_PATH
		})
	}
	return holds(procfs.Process{PID: int(c.thread)}) || slices.ContainsFunc(procfs.All().Descendants(os.Getpid()), holds)
}
