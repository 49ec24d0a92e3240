package trap

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
)

// Status is the calling thread's /proc/TID/status.
type Status []byte

// Status reads the calling thread's status.
func (c *Call) Status() (Status, error) { return procfs.ReadFile(c.Proc("status")) }

// Number returns a field, such as Tgid or Threads, or zero.
func (s Status) Number(field string, base int) uint64 {
	_, rest, _ := bytes.Cut(s, []byte("\n"+field+":\t"))
	digits, _, _ := bytes.Cut(rest, []byte("\n"))
	value, _ := strconv.ParseUint(string(digits), base, 64)
	return value
}

// ProcessID returns the id of the calling thread's process, or zero.
func (c *Call) ProcessID() int {
	s, _ := c.Status()
	return int(s.Number("Tgid", 10))
}

// Signal sends the calling thread a signal that the kernel would send with the call's error.
func (c *Call) Signal(signal unix.Signal) { _ = unix.Tgkill(c.ProcessID(), int(c.Thread), signal) }

// Pane returns the first process of the caller's pane, or zero.
func (c *Call) Pane() int {
	return procfs.PaneOf(int(c.Thread), func(pid int) bool { return pid == os.Getpid() })
}
