package files

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Without mounts, the sandbox's terminals lie among the user's in /dev/pts.
// Landlock closes all of them, and the broker opens the sandbox's own.

func trapTerminals(t *trap.Table) {
	// It opens a terminal with no path. Callers fall back on the path.
	t.Decide(unix.SYS_IOCTL, confine.Fail(unix.EPERM), confine.Is(1, unix.TIOCGPTPEER))
}

func isTerminal(f trap.File) bool {
	return f.Is(unix.S_IFCHR) && filepath.Dir(f.Path) == "/dev/pts" && f.Path != "/dev/pts/ptmx"
}

func (c call) openTerminal(f trap.File, o opening) trap.Answer {
	if !c.ownsTerminal(f) {
		c.broker.keeper.Report(spec.Blocked{Kind: spec.BlockedFile, What: f.Path, Pane: c.Pane()})
		return trap.Result(unix.EACCES)
	}
	return c.reopen(f, o)
}

// ownsTerminal reports whether a process in the sandbox has either end of a terminal open.
func (c call) ownsTerminal(f trap.File) bool {
	holds := func(p procfs.Process) bool {
		dir := fmt.Sprintf("/proc/%d/", p.PID)
		descriptors, _ := os.ReadDir(dir + "fd")
		return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
			target, _ := os.Readlink(dir + "fd/" + fd.Name())
			isMaster := target == "/dev/ptmx" || target == "/dev/pts/ptmx"
			if !isMaster && target != f.Path {
				return false
			}
			info, _ := os.ReadFile(dir + "fdinfo/" + fd.Name())
			if isMaster {
				return bytes.Contains(info, []byte("\ntty-index:\t"+filepath.Base(f.Path)+"\n"))
			}
			flags := trap.Status(info).Number("flags", 8)
			return flags != 0 && flags&unix.O_PATH == 0 // anybody can get one with O_PATH
		})
	}
	return holds(procfs.Process{PID: int(c.Thread)}) || slices.ContainsFunc(procfs.All().Descendants(os.Getpid()), holds)
}
