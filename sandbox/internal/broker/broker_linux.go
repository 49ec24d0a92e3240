package broker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/files"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/sockets"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
)

// Workers is the number of threads that answer calls.
const Workers = trap.Workers

// Broker serves one sandbox.
type Broker struct {
	config Config
	// files is nil unless the broker changes files.
	files   *files.Broker
	sockets *sockets.Broker
}

// New returns a broker that asks the keeper over a connection. It locks a file while it changes
// the workspace, and records the changes over a second connection.
func New(config Config, conn io.ReadWriter, lock, journal *os.File) *Broker {
	b, keeper := &Broker{config: config}, query.NewClient(conn)
	var bindPath sockets.PathBinder
	if config.Files != nil {
		b.files = files.New(config.Confinement, config.Files, keeper, lock, journal)
		bindPath = b.files.BindPath
	}
	b.sockets = sockets.New(config.Confinement, config.Sockets, keeper, bindPath)
	return b
}

// Confine puts the calling thread, and so the processes that it starts, under the
// broker. The thread must be locked, and must not use files or sockets afterwards.
func (b *Broker) Confine() error {
	t := trap.NewTable(
		// The broker cannot read the memory of a process that is not dumpable.
		confine.On(unix.SYS_PRCTL, confine.Fail(0), confine.Is(0, unix.PR_SET_DUMPABLE), confine.Is(1, 0)),
		// A call that is newer than this program may change a file or open a connection.
		confine.After(unix.SYS_FILE_SETATTR, confine.Fail(unix.ENOSYS)),
	)
	b.trapProcesses(t)
	if b.files != nil {
		if err := b.files.Trap(t); err != nil {
			return err
		}
	}
	if err := b.sockets.Trap(t); err != nil {
		return err
	}
	return t.Install()
}

// Check reports why this machine cannot run a broker.
func Check() error {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // it is missing without Yama
	if err := checkYama(strings.TrimSpace(string(scope))); err != nil {
		return err
	}
	err := confine.Unprivileged(trap.TryListener)
	switch {
	case errors.Is(err, unix.EBUSY):
		return errors.New("a surrounding sandbox has the one seccomp listener that the kernel allows")
	case err != nil:
		return fmt.Errorf("it needs seccomp's user notification as of Linux 5.19 (%w)", err)
	}
	return nil
}

// checkYama refuses the scopes under which a process may not read even its descendants' memory.
func checkYama(scope string) error {
	if scope == "2" || scope == "3" {
		return fmt.Errorf("it has to read its callers' memory, which kernel.yama.ptrace_scope=%s forbids; 1 allows it", scope)
	}
	return nil
}

// AddRoot has a broker that changes files do so in a directory that is about to be mounted.
func (b *Broker) AddRoot(path string) { b.files.AddRoot(path) }

// Pause keeps the broker from changing files, so that a process can be forked with our own umask.
// resume takes that process.
func (b *Broker) Pause() (resume func(pid int)) {
	if b.files == nil {
		return func(int) {}
	}
	return b.files.Pause()
}
