package broker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
)

// Workers is the number of threads that wait for calls. With two, one slow disk operation holds up no connection.
const Workers = 2

// Broker serves one sandbox.
type Broker struct {
	config   Config
	keeper   *keeperClient
	listener int
	handlers map[int32]handler
	sockets  *socketTable

	// changing is held for each change of a file, and while the process's umask or
	// working directory is a caller's.
	changing sync.Mutex
	files    files
}

type handler func(*call) answer

// traps collects the rules of the filter, and the handlers of the calls that they trap.
type traps struct {
	rules    []confine.Rule
	handlers map[int32]handler
}

// on has the calls that pass the tests go to h.
func (t *traps) on(number uint32, h handler, tests ...confine.Test) {
	t.rules, t.handlers[int32(number)] = append(t.rules, confine.On(number, confine.Notify, tests...)), h
}

// decide has the filter itself deal with the calls that pass the tests.
func (t *traps) decide(number uint32, action confine.Action, tests ...confine.Test) {
	t.rules = append(t.rules, confine.On(number, action, tests...))
}

// New returns a broker that asks the keeper over a connection.
func New(config Config, keeper io.ReadWriter) *Broker {
	return &Broker{config: config, keeper: newKeeperClient(keeper)}
}

// Confine puts the calling thread, and so the processes that it starts, under the
// broker. The thread must be locked, and must not use files or sockets afterwards.
func (b *Broker) Confine() (err error) {
	t := &traps{handlers: map[int32]handler{}}
	// The broker cannot read the memory of a process that is not dumpable.
	t.decide(unix.SYS_PRCTL, confine.Fail(0), confine.Is(0, unix.PR_SET_DUMPABLE), confine.Is(1, 0))
	// A call that is newer than this program may change a file or open a connection.
	t.rules = append(t.rules, confine.After(unix.SYS_FILE_SETATTR, confine.Fail(unix.ENOSYS)))

	b.trapProcesses(t)
	if err := errors.Join(b.trapFiles(t), b.trapSockets(t)); err != nil {
		return err
	}

	b.handlers = t.handlers
	if b.listener, err = listen(t.rules); err != nil {
		return err
	}
	for range Workers {
		go b.serve()
	}
	return nil
}

// listen installs a filter with a listener. Once the broker has received a call,
// only a fatal signal interrupts it, so that no call is performed twice.
func listen(rules []confine.Rule) (listener int, err error) {
	return confine.Filter(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
}

// Check reports why this machine cannot run a broker.
func Check() error {
	err := confine.Unprivileged(func() error {
		listener, err := listen(nil)
		if err != nil {
			return err
		}
		return unix.Close(listener)
	})
	switch {
	case errors.Is(err, unix.EBUSY):
		return errors.New("a surrounding sandbox has the one seccomp listener that the kernel allows")
	case err != nil:
		return fmt.Errorf("it needs seccomp's user notification as of Linux 5.19 (%w)", err)
	}
	return nil
}

// Pause keeps the broker from changing files, so that a process can be forked with our own umask.
func (b *Broker) Pause() (resume func()) {
	b.changing.Lock()
	return b.changing.Unlock
}

// notification is struct seccomp_notif.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

func (b *Broker) serve() {
	// Caller and broker take turns, so each is woken on the other's CPU. Linux before 6.6 refuses this.
	_ = unix.IoctlSetInt(b.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		c := &call{broker: b, memory: -1}
		switch _, err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification)); err {
		case nil:
			c.finish(b.handlers[c.number](c))
		case unix.EINTR, unix.ENOENT: // the caller was interrupted first
		default:
			fmt.Fprintln(os.Stderr, "the broker cannot receive calls:", err)
			os.Exit(1)
		}
	}
}

func (b *Broker) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(b.listener), request, uintptr(argument))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}
