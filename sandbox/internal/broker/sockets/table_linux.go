package sockets

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/netstat"
)

// The broker is not told when a socket is closed, so it searches /proc. A kept socket
// stays open until then, and is looked for soon; any other only takes memory.
const (
	keptSweepDelay = 200 * time.Millisecond
	maxSweepDelay  = 10 * time.Second
	// sweepBatch is the number of newly kept sockets at which the sweep does not wait.
	sweepBatch = 256
)

// socketTable is what the broker knows of the sandbox's sockets.
type socketTable struct {
	// sharedDescriptors says that two processes may have one table of descriptors.
	sharedDescriptors atomic.Bool
	// switching is held while a socket's O_NONBLOCK is not what the caller set.
	switching sync.Mutex
	verdicts  verdictCache

	mu sync.Mutex
	// own has the sockets that can be connected or sent to, and those that are kept.
	own map[netstat.Inode]*ownSocket
	// redirected counts the sockets with a redirection, and newlyKept those kept since the last sweep.
	redirected, newlyKept int
	timer                 *time.Timer
	// due is when the timer fires, or zero.
	due time.Time
}

type ownSocket struct {
	// kept is our descriptor, or -1.
	kept int
	// holder is a descriptor in /proc at which the socket was last seen.
	holder string
	// redirection is nil unless the socket's DNS queries go to the keeper.
	redirection *redirection
}

func newSocketTable() *socketTable { return &socketTable{own: map[netstat.Inode]*ownSocket{}} }

// entry returns a socket's entry, which it adds if need be. It needs the lock.
func (t *socketTable) entry(inode netstat.Inode, holder string) *ownSocket {
	if t.own[inode] == nil {
		t.own[inode] = &ownSocket{kept: -1, holder: holder}
		t.sweepWithin(maxSweepDelay)
	}
	return t.own[inode]
}

// claim records the call's socket as the sandbox's own.
func (c call) claim(s socket) {
	t := c.broker.table
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entry(s.inode, c.descriptorPath(c.Int(0)))
}

func (t *socketTable) areOwn(inodes []netstat.Inode) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !slices.ContainsFunc(inodes, func(inode netstat.Inode) bool { return t.own[inode] == nil })
}

// keep stores our descriptor of a socket, and owns it from then on.
func (t *socketTable) keep(inode netstat.Inode, fd int, holder string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entry(inode, holder).kept = fd
	t.sweepWithin(keptSweepDelay)
	if t.newlyKept++; t.newlyKept == sweepBatch {
		t.sweepWithin(0)
	}
}

func (t *socketTable) duplicate(inode netstat.Inode) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.own[inode]
	if s == nil || s.kept < 0 {
		return -1, errNotKept
	}
	return unix.FcntlInt(uintptr(s.kept), unix.F_DUPFD_CLOEXEC, 0)
}

// letGo closes our descriptor of a listener, so that it closes when the sandbox closes it.
func (t *socketTable) letGo(inode netstat.Inode) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.own[inode]; s != nil {
		s.close()
	}
}

// forget is [socketTable.letGo] for a socket that nothing can connect to.
func (t *socketTable) forget(inode netstat.Inode) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.own[inode]
	if s == nil {
		return
	}
	if s.redirection != nil {
		t.redirected--
	}
	s.close()
	delete(t.own, inode)
}

func (s *ownSocket) close() {
	if s.kept >= 0 {
		_ = unix.Close(s.kept)
		s.kept = -1
	}
}

// sweepWithin needs the lock.
func (t *socketTable) sweepWithin(delay time.Duration) {
	due := time.Now().Add(delay)
	if !t.due.IsZero() && t.due.Before(due) {
		return
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	t.due, t.timer = due, time.AfterFunc(delay, func() { t.sweepAll(delay) })
}

// sweepAll sweeps, and reschedules itself with backoff for as long as a socket is kept.
func (t *socketTable) sweepAll(lastDelay time.Duration) {
	t.mu.Lock()
	t.due, t.newlyKept = time.Time{}, 0
	all := slices.Collect(maps.Keys(t.own))
	t.mu.Unlock()
	t.sweep(all)
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.keptInodes()) > 0 || t.redirected > 0 {
		t.sweepWithin(min(max(2*lastDelay, keptSweepDelay), maxSweepDelay))
	}
}

// keptInodes needs the lock.
func (t *socketTable) keptInodes() (inodes []netstat.Inode) {
	for inode, s := range t.own {
		if s.kept >= 0 {
			inodes = append(inodes, inode)
		}
	}
	return inodes
}

// sweepKept closes the kept sockets that the sandbox has closed, and reports whether there were any.
func (t *socketTable) sweepKept() bool {
	t.mu.Lock()
	kept := t.keptInodes()
	t.mu.Unlock()
	return t.sweep(kept)
}

// sweep forgets those of the sockets that no process holds, and reports whether there were any.
func (t *socketTable) sweep(inodes []netstat.Inode) bool {
	missing := slices.DeleteFunc(slices.Clone(inodes), t.isWhereLastSeen)
	// Twice, since one search can miss a descriptor that is being moved or inherited.
	for range 2 {
		if len(missing) > 0 {
			missing = t.search(missing)
		}
	}
	for _, inode := range missing {
		t.forget(inode)
	}
	return len(missing) > 0
}

// isWhereLastSeen is also true for a socket that is not ours.
func (t *socketTable) isWhereLastSeen(inode netstat.Inode) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.own[inode]
	if s == nil {
		return true
	}
	found, _ := netstat.At(s.holder)
	return found == inode
}

// search looks through the sandbox's descriptors, and returns the sockets that it did not find.
func (t *socketTable) search(inodes []netstat.Inode) []netstat.Inode {
	held := map[netstat.Inode]string{}
	for _, p := range procfs.All().Descendants(os.Getpid()) {
		maps.Copy(held, netstat.Held("/proc/"+strconv.Itoa(p.PID)))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(inodes, func(inode netstat.Inode) bool {
		holder, found := held[inode]
		if found && t.own[inode] != nil {
			t.own[inode].holder = holder
		}
		return found
	})
}
