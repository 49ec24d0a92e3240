package broker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// files is the state of the file half. [Broker.changing] guards all of it.
type files struct {
	guard *guard.Guard
	// lock is shared with the brokers of other sandboxes on the workspace, so that none renames what another has just checked.
	lock   *os.File
	umasks umasks
	// pane returns the pane on whose behalf the present change is made.
	pane func() int
	// drafts are the guarded files that are being written.
	drafts []*draft
	// removed has what was at each guarded path that the sandbox has removed.
	removed map[string]content
}

// trapFiles restricts this thread's writes with Landlock, and traps the calls that then need the broker.
func (b *Broker) trapFiles(t *traps) error {
	config := b.config.Files
	if config == nil {
		return nil
	}
	b.files = files{guard: guard.New(config.Guard), lock: b.files.lock, removed: map[string]content{}}
	b.files.umasks.trap(t)
	trapOpens(t, b.config)
	trapDrafts(t)
	trapEntries(t)
	trapMetadata(t, b.config)
	writable, readable := slices.Concat(config.Direct, []string{"/dev/pts", "/proc"}), []string(nil)
	if !b.config.OwnMounts {
		trapTerminals(t)
		writable, readable = config.Direct, b.config.View.Paths()
	}
	if err := confine.RestrictWrites(writable, readable, b.config.LandlockABI); err != nil {
		return err
	}
	// All rests on this, and a mount of the user's could make a writable directory a root's parent.
	for _, root := range config.Guard.Roots {
		if fd, err := unix.Open(root, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
			return errors.Join(fmt.Errorf("%s would be writable without the broker", root), unix.Close(fd))
		}
	}
	return nil
}

// ShareLock gives the broker a file that it locks while it changes the workspace.
func (b *Broker) ShareLock(lock *os.File) { b.files.lock = lock }

// changing wraps a handler that may change a file.
func changing(h handler) handler {
	return func(c *call) answer {
		defer c.broker.beginChange()()
		c.broker.files.pane = c.pane
		a := h(c)
		if a.later == nil {
			c.release() // or a process forked now would hold the caller's file for a moment
		}
		return a
	}
}

func (b *Broker) beginChange() (end func()) {
	b.changing.Lock()
	lock := int(b.files.lock.Fd())
	for unix.Flock(lock, unix.LOCK_EX) == unix.EINTR {
		continue
	}
	b.settleClosedDrafts()
	return func() {
		_ = unix.Flock(lock, unix.LOCK_UN)
		b.changing.Unlock()
	}
}

// isDirect reports whether the kernel itself decides what the caller may do at a real path.
func (b *Broker) isDirect(path string) bool {
	top, _ := b.config.View.At(path)
	switch {
	case top != "":
	case paths.Within(path, plan.SharedMemory):
		top = plan.SharedMemory
	default:
		return !filepath.IsAbs(path) || paths.WithinAny(path, []string{"/dev", "/proc", "/sys"})
	}
	return slices.Contains(b.config.Files.Direct, top)
}

func (b *Broker) isInRoots(path string) bool {
	top, _ := b.config.View.At(path)
	return slices.Contains(b.config.Files.Guard.Roots, top)
}

// isWritable reports whether the view lets the sandbox change what is at a real path.
func (b *Broker) isWritable(path string) bool {
	_, entry := b.config.View.At(path)
	return entry.Access == plan.Write || paths.Within(path, plan.SharedMemory)
}

// changed answers with the outcome of a change at a path, and reports it if the view is what refused it.
func (c *call) changed(path string, err error) answer {
	refused := errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES)
	// Python tries to cache each module that it imports, and goes on if it cannot.
	if refused && !c.broker.isWritable(path) && !strings.Contains(path, "/__pycache__") {
		c.broker.keeper.report(spec.Blocked{Kind: spec.BlockedFile, What: path, Pane: c.pane()})
	}
	return result(err)
}

// refuse reports a change to a guarded path, and returns the error for it.
func (b *Broker) refuse(path string) error {
	b.putBack(path)
	b.keeper.report(spec.Blocked{Kind: spec.BlockedFile, What: path, Why: guard.Explanation(path), Pane: b.files.pane()})
	return unix.EACCES
}
