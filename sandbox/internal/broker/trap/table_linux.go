package trap

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
)

// Handler answers a trapped call.
type Handler func(*Call) Answer

// Table collects the rules of a filter, and the handlers of the calls that they trap. The first rule that matches decides.
type Table struct {
	rules    []confine.Rule
	handlers map[int32]Handler
}

// NewTable returns a table that starts with some rules.
func NewTable(rules ...confine.Rule) *Table { return &Table{rules, map[int32]Handler{}} }

// On has the calls that pass the tests go to h.
func (t *Table) On(number uint32, h Handler, tests ...confine.Test) {
	t.rules, t.handlers[int32(number)] = append(t.rules, confine.On(number, confine.Notify, tests...)), h
}

// Decide has the filter itself deal with the calls that pass the tests.
func (t *Table) Decide(number uint32, action confine.Action, tests ...confine.Test) {
	t.rules = append(t.rules, confine.On(number, action, tests...))
}

// Install puts the calling thread under the filter, and starts goroutines that answer its calls.
func (t *Table) Install() error {
	l, err := listen(t.rules)
	if err != nil {
		return err
	}
	// Caller and broker take turns, so each is woken on the other's CPU. Linux before 6.6 refuses this.
	_ = unix.IoctlSetInt(int(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	startWorkers(l.receive, func(c *Call) { c.finish(t.handlers[c.Number](c)) })
	return nil
}

// TryListener installs an empty filter with a listener on the calling thread, and closes the listener.
func TryListener() error {
	l, err := listen(nil)
	if err != nil {
		return err
	}
	return unix.Close(int(l))
}

// listener is the descriptor on which the kernel delivers a filter's calls.
type listener int

// listen installs a filter with a listener. Once the broker has received a call,
// only a fatal signal interrupts it, so that no call is performed twice.
func listen(rules []confine.Rule) (listener, error) {
	fd, err := confine.Filter(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	return listener(fd), err
}

// notification is struct seccomp_notif.
type notification struct {
	id     uint64
	Thread uint32
	_      uint32
	Number int32
	_      uint32
	_      uint64
	Args   [6]uint64
}

func (l listener) receive() *Call {
	for {
		c := &Call{listener: l, memory: -1}
		switch _, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification)); {
		case err == nil:
			return c
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.ENOENT): // the caller was interrupted first
		default:
			fmt.Fprintln(os.Stderr, "the broker cannot receive calls:", err)
			os.Exit(1)
		}
	}
}

func (l listener) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(argument))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}
