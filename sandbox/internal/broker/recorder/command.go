package recorder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
)

// Commands is a directory, out of the sandbox's reach, through which tmux-mcp and the recorder
// agree on which command made a change. It has a file for each pane with its [Command], a link for
// each command that has an entry, and the recorder's socket.
type Commands string

// Command is what a pane is running.
type Command struct {
	ID string `json:"id"`
	// Started is in clock ticks since the boot, as a process's start is.
	Started uint64 `json:"started"`
	// Jobs include the children that the pane's shell had by then. They may have started within the same tick.
	Jobs []int `json:"jobs,omitempty"`
}

// maxCommand bounds a pane's file. Its first line is the command, or is empty.
const maxCommand = 1024

func (c Commands) panePath(pane int) string { return filepath.Join(string(c), strconv.Itoa(pane)) }

func (c Commands) paneFile(pane int) (*os.File, error) {
	path := c.panePath(pane)
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func firstLine(file *os.File, buffer *[maxCommand]byte) []byte {
	n, _ := unix.Pread(int(file.Fd()), buffer[:], 0)
	line, _, _ := bytes.Cut(buffer[:max(n, 0)], []byte{'\n'})
	return line
}

// update replaces a pane's command, if it has the one with an id or if that is empty.
func (c Commands) update(pane int, id string, line []byte) error {
	file, err := c.paneFile(pane)
	if err != nil {
		return err
	}
	defer file.Close()
	// The next command in a queue may begin, in another process, before this one is seen to end.
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	if id == "" || bytes.Contains(firstLine(file, new([maxCommand]byte)), []byte(strconv.Quote(id))) {
		_, err = file.WriteAt(append(line, '\n'), 0)
	}
	return err
}

// Running returns the id of a pane's command, or "".
func (c Commands) Running(panePID int) string {
	file, err := os.Open(c.panePath(panePID))
	if err != nil {
		return ""
	}
	defer file.Close()
	return parseCommand(firstLine(file, new([maxCommand]byte))).ID
}

func parseCommand(line []byte) (c Command) {
	_ = json.Unmarshal(line, &c) // an empty line is no command
	return c
}

// Begin says that a command is about to start in a pane. proc is the sandbox's procfs.
func (c Commands) Begin(proc string, pane int, id string) error {
	const ticksPerSecond, maxJobs = 100, 64
	var now unix.Timespec
	_ = unix.ClockGettime(bootClock, &now)
	command := Command{ID: id, Started: uint64(now.Nano() / (1e9 / ticksPerSecond))}
	// The shell is the pane's first process, or a child of the script that launched it.
	jobs := childrenOf(proc, pane)
	if len(jobs) == 1 {
		jobs = append(jobs, childrenOf(proc, jobs[0])...)
	}
	command.Jobs = jobs[max(0, len(jobs)-maxJobs):]
	line, _ := json.Marshal(command) // strings and numbers always encode
	return c.update(pane, "", line)
}

func childrenOf(proc string, parent int) []int {
	children, _ := procfs.Children(fmt.Sprintf("%s/%d/task/%[2]d", proc, parent)) // without them, start times decide alone
	return children
}

// link is made by the keeper. Its target is the entry's time.
func (c Commands) link(id string) string { return filepath.Join(string(c), "entry-"+filepath.Base(id)) }

// socketAddress is short enough for a socket however long the directory's path is.
func (c Commands) socketAddress() (address *net.UnixAddr, dir *os.File, err error) {
	if dir, err = os.Open(string(c)); err != nil {
		return nil, nil, err
	}
	return &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/recorder.sock", dir.Fd())}, dir, nil
}
