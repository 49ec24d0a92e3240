package ttyprobe

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
)

// maxThreads bounds the threads that one probe looks at.
const maxThreads = 4096

// Probe describes the foreground of the terminal of panePID, a process of the
// procfs at procDir. If that process has ended, the error is [fs.ErrNotExist].
func Probe(procDir string, panePID int) (Foreground, error) {
	pane, err := paneStat(procDir, panePID)
	if err != nil {
		return Foreground{}, err
	}
	w := walk{procDir: procDir, pane: pane, budget: maxThreads}
	w.visit(panePID)
	if !w.sawMember {
		// An orphan is not a descendant of the pane's process.
		w.visit(pane.Foreground)
	}
	fg := Foreground{Leader: pane.Foreground, PID: pane.Foreground, Input: w.input}
	if w.input >= Polling {
		fg.PID = w.waiter
	}
	fg.OneByte = w.input == Reading && process(procDir, fg.PID).readsOneByte()
	fg.Argv = process(procDir, fg.PID).argv()
	for _, pid := range []int{panePID, fg.PID} {
		if modes := process(procDir, pid).terminalModes(pane.Terminal); modes != nil {
			fg.Raw, fg.Echo, fg.ModesKnown = modes.Lflag&unix.ICANON == 0, modes.Lflag&unix.ECHO != 0, true
			break
		}
	}
	return fg, nil
}

// Print writes text to the terminal of panePID, after all that its programs
// have printed. It never blocks.
func Print(procDir string, panePID int, text string) error {
	pane, err := paneStat(procDir, panePID)
	if err != nil {
		return err
	}
	fd, ok := process(procDir, panePID).openTerminal(pane.Terminal, unix.O_WRONLY)
	if !ok {
		return fmt.Errorf("the terminal of process %d: %w", panePID, fs.ErrPermission)
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(text))
	return err
}

func paneStat(procDir string, pid int) (procfs.Process, error) {
	st, err := process(procDir, pid).stat()
	noForeground := st.Terminal == 0 || st.Foreground <= 0
	if err == nil && noForeground {
		err = fmt.Errorf("process %d has no terminal: %w", pid, fs.ErrNotExist)
	}
	return st, err
}

// walk searches the descendants of a pane for the strongest sign of waiting,
// so that its cost does not depend on what else the machine runs.
type walk struct {
	procDir string
	pane    procfs.Process
	budget  int

	sawMember bool
	input     Input
	waiter    int
}

func (w *walk) visit(pid int) {
	proc := process(w.procDir, pid)
	st, err := proc.stat()
	// Another session has another terminal, and so have its descendants.
	if err != nil || st.Session != w.pane.Session {
		return
	}
	member := st.Group == w.pane.Foreground
	w.sawMember = w.sawMember || member
	threads := []string{strconv.Itoa(pid)}
	if st.Threads > 1 {
		threads = proc.threads()
	}
	for _, id := range threads {
		if w.input == Reading {
			return
		}
		w.budget--
		if w.budget < 0 {
			w.note(Unknown, pid)
			return
		}
		thread := task(filepath.Join(string(proc), "task", id))
		if member {
			w.note(thread.input(w.pane.Terminal), pid)
		}
		children, err := procfs.Children(string(thread))
		if err != nil && thread.exists() {
			w.note(Unknown, pid) // the kernel lacks CONFIG_PROC_CHILDREN
		}
		for _, child := range children {
			w.visit(child)
		}
	}
}

// note keeps the strongest evidence. In a tie the later process wins: a child that
// polls is more likely to be the one that asks than its parent.
func (w *walk) note(input Input, pid int) {
	if input >= w.input {
		w.input, w.waiter = input, pid
	}
}
