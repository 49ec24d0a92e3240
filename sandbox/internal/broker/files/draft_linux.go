package files

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
)

// draft is a file in memory that the caller writes in place of a guarded one. What it
// will hold is not known at the open, so it is judged once it is closed.
type draft struct {
	path string
	// fd is ours. The caller's description of the file holds closeLock.
	fd    int
	inode uint64
	pane  int
	// caller is whose change it is.
	caller recorder.Caller
	// placeholder says that the open made an empty file at path, which a refusal removes.
	placeholder bool
}

// A draft gets one of these descriptors if one is free, so that the filter can trap its
// fstat and close alone. They are below the usual limit of 1024.
const firstDraftFD, draftFDs = 1020, 4

const maxDrafts = 64

// closeLock is on a byte that no program locks. The kernel releases it at the last close.
var closeLock = unix.Flock_t{Type: unix.F_WRLCK, Start: 1 << 62, Len: 1}

// reserveDraftFDs takes the numbers in our own process. If the forking thread closed one,
// the call would be trapped while the broker is paused: a deadlock.
func reserveDraftFDs() {
	for fd := range draftFDs {
		_ = unix.Dup3(unix.Stderr, firstDraftFD+fd, unix.O_CLOEXEC)
	}
}

func (t table) trapDrafts() {
	go reserveDraftFDs() // growing the descriptor table waits some 20 ms in the kernel
	for fd := range uint32(draftFDs) {
		isDraft := confine.Is(0, firstDraftFD+fd)
		t.On(unix.SYS_CLOSE, t.change(call.closeDraft), isDraft)
		t.On(unix.SYS_FSTAT, t.change(func(c call) trap.Answer { return c.statDraft(c.Args[1]) }), isDraft)
		t.On(unix.SYS_NEWFSTATAT, t.change(func(c call) trap.Answer { return c.statDraft(c.Args[2]) }), isDraft)
	}
}

// mayBePermitted reports whether some content could be permitted, so that the open has to succeed.
func (b *Broker) mayBePermitted(path string, o opening, exists bool) bool {
	rule := b.guard.Rule(path)
	switch {
	case rule.Kind == guard.None, rule.Kind == guard.Fixed, rule.Kind == guard.Link, len(b.drafts) == maxDrafts:
		return false
	case rule.Kind == guard.GitConfig:
		return true
	case exists:
		return !o.has(unix.O_APPEND) || b.isAllowed(query.FileChange{Path: path})
	case rule.Kind == guard.GitFile, rule.Kind == guard.CommonDir, guard.IsHuskys(path):
		return true
	}
	hasVersions := keepsVersions(rule) && b.keeper.Ask(query.Query{Known: []guard.Version{{Name: rule.Name}}}).Allowed
	return hasVersions || b.isAllowed(query.FileChange{Path: path})
}

func (c call) openDraft(e trap.Entry, o opening) trap.Answer {
	b := c.broker
	start, err := contentAt(e.Path)
	exists := err == nil
	unreadable := !exists && !errors.Is(err, unix.ENOENT)
	if unreadable || !b.mayBePermitted(e.Path, o, exists) {
		return trap.Result(b.refuse(e.Path))
	}
	// Git reads this file back before it makes another call that we see, and it has only one content.
	if known := (content{data: []byte(guard.WorktreeCommonDir), mode: 0o644}); b.guard.Rule(e.Path).Kind == guard.CommonDir {
		if !b.permits(e.Path, known) {
			return trap.Result(b.refuse(e.Path))
		}
		if err := b.put(e.Path, known); err != nil {
			return trap.Result(err)
		}
	}
	if !exists {
		mask, _ := c.umask()
		start.mode = o.mode &^ uint32(mask)
	}
	if o.has(unix.O_TRUNC) {
		start.data = nil
	}
	d, theirs, err := c.newDraft(e.Path, start, o)
	if err != nil {
		return trap.Result(err)
	}
	// An empty .git is harmless, so it can exist from the open on, as a new file usually does.
	_, wasRemoved := b.removed[e.Path]
	if !exists && !wasRemoved && b.guard.Rule(e.Path).Kind == guard.GitFile {
		d.placeholder = b.permits(e.Path, start) && b.put(e.Path, start) == nil
	}
	if len(b.drafts) == 0 {
		b.keeper.Ask(query.Query{Drafting: new(true)})
		go b.watchDrafts()
	}
	b.drafts = append(b.drafts, d)
	return c.handOverDraft(theirs, o)
}

func (c call) newDraft(path string, start content, o opening) (d *draft, theirs int, err error) {
	memory, err := c.Hold(unix.MemfdCreate("draft", unix.MFD_CLOEXEC))
	if err != nil {
		return nil, -1, err
	}
	f, err := trap.Describe(memory, path)
	if err == nil {
		err = os.WriteFile(trap.OwnPath(memory), start.data, 0)
	}
	if err == nil {
		theirs, err = c.Hold(openAgain(f, o.flags&unix.O_APPEND|unix.O_RDWR))
	}
	if lock := closeLock; err == nil {
		err = unix.FcntlFlock(uintptr(theirs), unix.F_OFD_SETLK, &lock)
	}
	if err == nil {
		err = unix.Fchmod(memory, start.mode&0o777)
	}
	if err != nil {
		return nil, -1, err
	}
	own, err := unix.FcntlInt(uintptr(memory), unix.F_DUPFD_CLOEXEC, 0)
	return &draft{path, own, f.Stat.Ino, c.Pane(), c.broker.recorder.Caller(), false}, theirs, err
}

func (c call) handOverDraft(fd int, o opening) trap.Answer {
	for number := firstDraftFD; number < firstDraftFD+draftFDs; number++ {
		if _, err := c.Descriptor(number); !errors.Is(err, unix.EBADF) {
			continue
		}
		// This fails if the caller's RLIMIT_NOFILE is below the number.
		if a := c.HandOverAs(fd, number, o.has(unix.O_CLOEXEC)); a.Errno == 0 {
			return a
		}
	}
	return c.HandOver(fd, o.has(unix.O_CLOEXEC))
}

// draftAt returns the draft that one of the caller's descriptors leads to, or nil.
func (c call) draftAt(fd int) *draft {
	var stat, own unix.Stat_t
	if unix.Stat(c.Proc("fd/"+strconv.Itoa(fd)), &stat) != nil {
		return nil
	}
	for _, d := range c.broker.drafts {
		if d.inode == stat.Ino && unix.Fstat(d.fd, &own) == nil && own.Dev == stat.Dev {
			return d
		}
	}
	return nil
}

func (d *draft) content() (content, error) {
	f, err := trap.Describe(d.fd, d.path)
	if err != nil {
		return content{}, err
	}
	return contentOf(f)
}

// statDraft answers with the real file's status if the draft can take effect as it
// is. Git keeps that in its index, and would otherwise take the file for modified.
func (c call) statDraft(address uint64) trap.Answer {
	b, d := c.broker, c.draftAt(c.Int(0))
	if d == nil {
		return trap.Proceed
	}
	var stat unix.Stat_t
	next, err := d.content()
	if err != nil || len(next.data) == 0 || !b.permits(d.path, next) || b.put(d.path, next) != nil || unix.Lstat(d.path, &stat) != nil {
		return trap.Proceed
	}
	return trap.Result(c.Write(address, bytesOf([]unix.Stat_t{stat})))
}

// closeDraft settles a draft before its close returns, so that a refusal is the close's error.
func (c call) closeDraft() trap.Answer {
	d := c.draftAt(c.Int(0))
	if d == nil {
		return trap.Proceed
	}
	// A shell closes it at once, and writes through a duplicate.
	descriptors, _ := os.ReadDir(c.Proc("fd"))
	isDuplicate := func(other os.DirEntry) bool {
		fd, _ := strconv.Atoi(other.Name())
		return fd != c.Int(0) && c.draftAt(fd) == d
	}
	if slices.ContainsFunc(descriptors, isDuplicate) {
		return trap.Proceed
	}
	if err := c.broker.settle(d); err != nil && !guard.IsHuskys(d.path) {
		return trap.Result(err)
	}
	return trap.Proceed
}

// settle puts a draft in place, or refuses it.
func (b *Broker) settle(d *draft) error {
	b.pane = func() int { return d.pane }
	b.recorder.ActAs(d.caller)
	next, err := d.content()
	if err == nil && b.permits(d.path, next) {
		err = b.put(d.path, next)
	} else {
		if now, err := contentAt(d.path); d.placeholder && err == nil && len(now.data) == 0 {
			_ = b.recorder.Replace(d.path, func() error { return os.Remove(d.path) })
		}
		err = b.refuse(d.path)
	}
	_ = unix.Close(d.fd)
	if b.drafts = slices.DeleteFunc(b.drafts, func(other *draft) bool { return other == d }); len(b.drafts) == 0 {
		b.keeper.Ask(query.Query{Drafting: new(false)})
	}
	return err
}

func (b *Broker) settleClosedDrafts() {
	for _, d := range slices.Clone(b.drafts) {
		if lock := closeLock; unix.FcntlFlock(uintptr(d.fd), unix.F_OFD_GETLK, &lock) == nil && lock.Type == unix.F_UNLCK {
			_ = b.settle(d) // nobody is left to tell but the keeper
		}
	}
}

// watchDrafts settles the drafts whose last close we do not see, until there are none.
func (b *Broker) watchDrafts() {
	for pause, open := 100*time.Microsecond, true; open; pause = min(pause+pause/4, trap.CheckInterval) {
		time.Sleep(pause)
		end := b.beginChange()
		open = len(b.drafts) > 0
		end()
	}
}
