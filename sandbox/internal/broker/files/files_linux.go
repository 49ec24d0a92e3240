package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Broker performs the changes that Landlock keeps the callers from making.
type Broker struct {
	trap.Confinement
	writes *plan.Writes
	keeper *query.Client
	// view is the confinement's, with the roots that have been added since.
	view atomic.Pointer[plan.View]

	// changing is held for each change of a file, and while the process's umask or
	// working directory is a caller's. It guards the fields below.
	changing sync.Mutex
	guard    *guard.Guard
	// recorder wraps each change, and saves the earlier version first.
	recorder *recorder.Recorder
	// lock is shared with the brokers of other sandboxes on the workspace, so that none renames what another has just checked.
	lock   *os.File
	umasks umasks
	// pane returns the pane on whose behalf the present change is made.
	pane func() int
	// drafts are the guarded files that are being written.
	drafts []*draft
	// removed has what was at each guarded path that the sandbox has removed.
	removed map[string]content
	// wanted is the change to a guarded file that the present call lacks the user's permission for.
	wanted *query.FileChange
}

// New returns a broker that locks a file while it changes the workspace, and records each change over a connection.
func New(confinement trap.Confinement, writes *plan.Writes, keeper *query.Client, lock, journal *os.File) *Broker {
	b := &Broker{Confinement: confinement, writes: writes, keeper: keeper, guard: guard.New(writes.Guard), lock: lock, removed: map[string]content{}}
	b.recorder = recorder.New(writes.Recorded, journal, b.isUsers)
	b.view.Store(&confinement.View)
	return b
}

// call is a trapped call that names a file.
type call struct {
	*trap.Call
	broker *Broker
}

// table registers a broker's handler for each system call.
type table struct {
	*trap.Table
	broker *Broker
}

// change wraps a handler that may change a file.
func (t table) change(h func(call) trap.Answer) trap.Handler {
	return func(c *trap.Call) trap.Answer { return call{c, t.broker}.change(h) }
}

// change runs a handler that may change a file.
func (c call) change(h func(call) trap.Answer) trap.Answer {
	defer c.broker.beginChange()()
	c.broker.actFor(c.Call)
	a := h(c)
	if !a.IsLater() {
		c.Release() // or a process forked now would hold the caller's file for a moment
	}
	return a
}

// Trap restricts this thread's writes with Landlock, and traps the calls that then need the broker.
func (b *Broker) Trap(calls *trap.Table) error {
	t := table{calls, b}
	t.trapUmask()
	t.trapOpens()
	t.trapDrafts()
	t.trapEntries()
	t.trapMetadata()
	writable, readable := slices.Concat(b.writes.Direct, []string{"/dev/pts", "/proc"}), []string(nil)
	if !b.OwnMounts {
		trapTerminals(calls)
		writable, readable = b.writes.Direct, b.View.Paths()
	}
	if err := confine.RestrictWrites(writable, readable, b.LandlockABI); err != nil {
		return err
	}
	// Check that Landlock does deny writes in the roots: a bind mount could put one below a writable directory.
	for _, root := range b.writes.Brokered() {
		if fd, err := unix.Open(root, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
			return errors.Join(fmt.Errorf("%s would be writable without the broker", root), unix.Close(fd))
		}
	}
	return nil
}

// Pause keeps the broker from changing files, so that a process can be forked with our own umask.
// resume takes that process.
func (b *Broker) Pause() (resume func(pid int)) {
	b.changing.Lock()
	return func(pid int) {
		b.recorder.Started(pid)
		b.changing.Unlock()
	}
}

// actFor says on whose behalf the present change is made.
func (b *Broker) actFor(c *trap.Call) {
	b.pane = c.Pane
	b.recorder.ActFor(c)
}

func (b *Broker) beginChange() (end func()) {
	b.changing.Lock()
	lock := int(b.lock.Fd())
	for unix.Flock(lock, unix.LOCK_EX) == unix.EINTR {
		continue
	}
	b.settleClosedDrafts()
	return func() {
		b.wanted = nil
		_ = unix.Flock(lock, unix.LOCK_UN)
		b.changing.Unlock()
	}
}

// isDirect reports whether the kernel itself decides what the caller may do at a real path.
func (b *Broker) isDirect(path string) bool {
	top, _ := b.view.Load().At(path)
	switch {
	case top != "":
	case paths.Within(path, plan.SharedMemory):
		top = plan.SharedMemory
	default:
		return !filepath.IsAbs(path) || paths.WithinAny(path, []string{"/dev", "/proc", "/sys"})
	}
	return slices.Contains(b.writes.Direct, top)
}

func (b *Broker) isInRoots(path string) bool {
	top, _ := b.view.Load().At(path)
	return slices.Contains(b.writes.Guard.Roots, top)
}

// isUnguarded reports whether the sandbox can write what it likes at a real path.
func (b *Broker) isUnguarded(path string) bool {
	return !b.isInRoots(path) && (b.isWritable(path) || b.isDirect(path))
}

// isWritable reports whether the view lets the sandbox change what is at a real path.
func (b *Broker) isWritable(path string) bool {
	_, shown := b.view.Load().At(path)
	return shown.Access == plan.Write || paths.Within(path, plan.SharedMemory)
}

// changed answers with the outcome of a change at a path, and reports it if the view is what refused it.
func (c call) changed(path string, err error) trap.Answer {
	refused := errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES)
	// Python tries to cache each module that it imports, and goes on if it cannot.
	if refused && !c.broker.isWritable(path) && !strings.Contains(path, "/__pycache__") {
		c.broker.keeper.Report(spec.Blocked{Kind: spec.BlockedFile, What: path, Pane: c.Pane()})
	}
	return trap.Result(err)
}

// refuse reports a change to a guarded path, and returns the error for it.
func (b *Broker) refuse(path string) error {
	b.putBack(path)
	blocked := spec.Blocked{Kind: spec.BlockedFile, What: path, Why: guard.Explanation(path), Pane: b.pane()}
	b.keeper.Ask(query.Query{Blocked: &blocked, Wanted: b.takeWanted(path)})
	return unix.EACCES
}
