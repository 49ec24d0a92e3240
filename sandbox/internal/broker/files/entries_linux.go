package files

import (
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
)

// pathAt is a path in the caller's memory, and the directory that it is relative to.
type pathAt struct {
	dirfd   int
	address uint64
}

// at returns the pair of arguments that starts at an index.
func (c call) at(argument int) pathAt { return pathAt{c.Int(argument), c.Args[argument+1]} }

// subvolumeRequests make or remove a directory of any name, and Landlock does not see them.
var subvolumeRequests = []uint32{
	0x50009401, 0x5000940e, 0x5000940f, // BTRFS_IOC_SNAP_CREATE, _SUBVOL_CREATE and _SNAP_DESTROY
	0x50009417, 0x50009418, 0x5000943f, // their second versions
}

func (t table) trapEntries() {
	t.On(unix.SYS_MKDIRAT, t.change(func(c call) trap.Answer { return c.mkdir(c.at(0), c.Args[2]) }))
	t.On(unix.SYS_MKNODAT, t.change(func(c call) trap.Answer { return c.mknod(c.at(0), c.Args[2], c.Args[3]) }))
	t.On(unix.SYS_SYMLINKAT, t.change(func(c call) trap.Answer { return c.symlink(c.Args[0], c.at(1)) }))
	t.On(unix.SYS_UNLINKAT, t.change(func(c call) trap.Answer { return c.unlink(c.at(0), c.Int(2)) }))
	t.On(unix.SYS_LINKAT, t.change(func(c call) trap.Answer { return c.link(c.at(0), c.at(2), c.Int(4)) }))
	t.On(unix.SYS_RENAMEAT, t.change(func(c call) trap.Answer { return c.rename(c.at(0), c.at(2), 0) }))
	t.On(unix.SYS_RENAMEAT2, t.change(func(c call) trap.Answer { return c.rename(c.at(0), c.at(2), uint(c.Int(4))) }))
	t.trapOldEntries()
	for _, request := range subvolumeRequests {
		t.Decide(unix.SYS_IOCTL, confine.Fail(unix.EPERM), confine.Is(1, request))
	}
}

// errDirect says that an entry is where the kernel decides.
var errDirect = errors.New("the broker has no part in this change")

// entryAt returns an entry that the broker has to change. With errDirect, the entry is set unless its name is "." or "..".
func (c call) entryAt(at pathAt) (e trap.Entry, err error) {
	p, err := c.ReadPath(at.dirfd, at.address)
	if err == nil {
		e, err = c.FindEntry(p)
	}
	switch name := strings.TrimRight(e.Name, "/"); {
	case err != nil:
		return trap.Entry{}, err
	case name == "." || name == "..":
		return trap.Entry{}, errDirect
	case c.broker.isDirect(filepath.Dir(e.Path)): // the parent's rule applies, since that is what changes
		return e, errDirect
	}
	return e, nil
}

// isMissing reports whether a lookup failed because of what exists at this moment. The broker must
// give that error itself: by the time the kernel looked again the path could exist, and Landlock would refuse it.
func isMissing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
}

// notBrokered answers a call for which the broker has no entry to change.
func notBrokered(err error) trap.Answer {
	if isMissing(err) {
		return trap.Result(err)
	}
	return trap.Proceed
}

// create makes an entry, unless the guard objects.
func (c call) create(e trap.Entry, permitted bool, create func() error) trap.Answer {
	return c.createRecorded(e, permitted, func() error { return c.broker.recorder.Create(e, create) })
}

func (c call) createRecorded(e trap.Entry, permitted bool, create func() error) trap.Answer {
	if permitted {
		return c.changed(e.Path, c.broker.creating(e, create))
	}
	if _, err := c.Lstat(e); err == nil {
		return trap.Result(unix.EEXIST)
	}
	return trap.Result(c.broker.refuse(e.Path))
}

func (c call) mkdir(at pathAt, mode uint64) trap.Answer {
	e, err := c.entryAt(at)
	if err != nil {
		return notBrokered(err)
	}
	// Programs make each directory on the way to each file, so most of these calls end here.
	if unix.Fstatat(e.Dir, e.Name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
		return trap.Result(unix.EEXIST)
	}
	return c.create(e, c.broker.guard.PermitsDirectory(e.Path), func() error {
		return c.withUmask(func() error { return unix.Mkdirat(e.Dir, e.Name, uint32(mode)) })
	})
}

func (c call) mknod(at pathAt, mode, device uint64) trap.Answer {
	e, err := c.entryAt(at)
	if err != nil {
		return notBrokered(err)
	}
	return c.create(e, c.broker.guard.Rule(e.Path).Kind == guard.None, func() error {
		return c.withUmask(func() error { return unix.Mknodat(e.Dir, e.Name, uint32(mode), int(device)) })
	})
}

func (c call) symlink(targetAddress uint64, at pathAt) trap.Answer {
	target, err := c.ReadString(targetAddress, unix.PathMax)
	if err != nil {
		return trap.Proceed
	}
	e, err := c.entryAt(at)
	if err != nil {
		return notBrokered(err)
	}
	return c.create(e, c.broker.permitsLink(e.Path, target), func() error { return unix.Symlinkat(target, e.Dir, e.Name) })
}

// permitsLink also lets the sandbox put back a link that it has removed, as a checkout does.
func (b *Broker) permitsLink(path, target string) bool {
	was := b.removed[path]
	if was.isLink && string(was.data) == target {
		b.guard.Invalidate()
		return true
	}
	return b.guard.PermitsLink(path, target)
}

// BindPath makes the file of a unix socket, where Landlock keeps the caller from it. bind
// gets the caller's own path if that is safe, since the socket reports it as its address.
func (b *Broker) BindPath(trapped *trap.Call, path string, bind func(path string) error) (a trap.Answer, handled bool) {
	c := call{trapped, b}
	defer b.beginChange()()
	b.actFor(trapped)
	e, err := c.FindEntry(trap.Path{Dirfd: unix.AT_FDCWD, Text: path})
	if err != nil || b.isDirect(filepath.Dir(e.Path)) {
		return notBrokered(err), isMissing(err)
	}
	cwd, err := c.Descriptor(unix.AT_FDCWD)
	if err != nil {
		return trap.Result(err), true
	}
	// A path through a link, or up and down again, may pass where the sandbox can swap things without the broker.
	passesElsewhere := slices.Contains(strings.Split(strings.TrimLeft(path, "./"), "/"), "..") || !filepath.IsAbs(path) && b.isDirect(trap.PathOf(cwd))
	if passesElsewhere || e.Path != lexical(trap.PathOf(cwd), path) {
		cwd, path = e.Dir, e.Name
	}
	a = c.create(e, b.guard.Rule(e.Path).Kind == guard.None, func() error {
		if err := unix.Fchdir(cwd); err != nil {
			return err
		}
		return errors.Join(c.withUmask(func() error { return bind(path) }), unix.Chdir("/"))
	})
	if a.Errno == unix.EEXIST {
		a.Errno = unix.EADDRINUSE
	}
	return a, true
}

func lexical(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (c call) unlink(at pathAt, flags int) trap.Answer {
	e, err := c.entryAt(at)
	if err != nil {
		return notBrokered(err)
	}
	isRmdir := flags&unix.AT_REMOVEDIR != 0
	remove := func() error {
		return c.broker.recorder.Remove(e, isRmdir, func() error { return unix.Unlinkat(e.Dir, e.Name, flags) })
	}
	// rmdir needs no guard: it removes only empty directories. Git also tries it on a linked .git.
	if isRmdir {
		return c.changed(e.Path, remove())
	}
	return c.changed(e.Path, c.broker.removing(e, remove))
}

func (c call) link(from, to pathAt, flags int) trap.Answer {
	b := c.broker
	if flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return trap.Proceed
	}
	lookup := flags & unix.AT_EMPTY_PATH
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		lookup |= unix.AT_SYMLINK_NOFOLLOW
	}
	source, err := c.FileAt(from.dirfd, from.address, lookup)
	if err != nil {
		return notBrokered(err)
	}
	e, err := c.entryAt(to)
	switch {
	case e.Path == "":
		return notBrokered(err)
	case errors.Is(err, errDirect) && b.isDirect(source.Path):
		return trap.Proceed
	case !source.Is(unix.S_IFDIR) && b.isGuardedFile(source):
		return trap.Result(b.refuse(source.Path))
	}
	return c.createRecorded(e, b.permitsFile(source, e), func() error {
		return b.recorder.Link(source, e, func() error { return linkFile(source, e.Dir, e.Name) })
	})
}

// permitsFile reports whether something other than a directory may itself get a new name.
func (b *Broker) permitsFile(source trap.File, e trap.Entry) bool {
	if !source.Is(unix.S_IFLNK) {
		return b.guard.Rule(e.Path).Kind == guard.None
	}
	target, err := trap.ReadLink(source.FD, "")
	return err == nil && b.permitsLink(e.Path, target)
}

func linkFile(source trap.File, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, trap.OwnPath(source.FD), dir, name, unix.AT_SYMLINK_FOLLOW)
}

func (c call) rename(fromAt, toAt pathAt, flags uint) trap.Answer {
	b := c.broker
	from, fromErr := c.entryAt(fromAt)
	to, toErr := c.entryAt(toAt)
	fromBrokered, toBrokered := fromErr == nil, toErr == nil
	if from.Path == "" {
		return notBrokered(fromErr)
	}
	source, err := c.Lstat(from)
	switch {
	case err != nil && !isMissing(err):
		return trap.Proceed
	case to.Path == "":
		return notBrokered(toErr)
	case !fromBrokered && !toBrokered:
		return trap.Proceed
	case err != nil: // a name that is surely missing too gets the errors that come before ENOENT
		return trap.Result(unix.Renameat2(from.Dir, temporaryName(), to.Dir, to.Name, flags))
	}
	rename := func() error {
		return b.recorder.Rename(from, to, flags, func() error { return unix.Renameat2(from.Dir, from.Name, to.Dir, to.Name, flags) })
	}
	enters, leaves := b.isUnguarded(from.Path) && b.isInRoots(to.Path), b.isInRoots(from.Path) && b.isUnguarded(to.Path)
	crosses := enters || leaves || fromBrokered != toBrokered
	switch {
	case from.Path == to.Path:
		return c.changed(to.Path, rename())
	case flags&unix.RENAME_EXCHANGE != 0 && crosses:
		return trap.Result(unix.EXDEV)
	case flags&unix.RENAME_EXCHANGE != 0:
		return c.exchange(source, from, to, rename)
	case leaves && b.mayHoldLinked(source):
		return trap.Result(unix.EXDEV)
	case enters && source.Is(unix.S_IFDIR): // the sandbox could change what is in it after a check, so it has to be copied
		return trap.Result(unix.EXDEV)
	case enters:
		rename = func() error {
			return b.recorder.Rename(from, to, flags, func() error { return moveByLink(source, from, to, flags) })
		}
	}
	if err := b.checkMove(source, from, to); errors.Is(err, errNeedsCopy) {
		rename = func() error { return b.moveByCopy(source, from, to, flags) }
	} else if err != nil {
		return trap.Result(err)
	}
	err = b.removing(from, func() error { return b.creating(to, rename) })
	if !b.isWritable(from.Path) {
		return c.changed(from.Path, err)
	}
	return c.changed(to.Path, err)
}

// mayHoldLinked reports whether something is, or may contain, another name of a guarded file.
func (b *Broker) mayHoldLinked(f trap.File) bool {
	if f.Is(unix.S_IFDIR) {
		return b.guard.HasLinked()
	}
	return b.isGuardedFile(f) && f.Stat.Nlink > 1
}

var errNeedsCopy = errors.New("a guarded file is only ever a copy, which the sandbox has neither open nor linked")

// checkMove asks the guard whether something may be moved to an entry.
func (b *Broker) checkMove(source trap.File, from, to trap.Entry) error {
	switch {
	case source.Is(unix.S_IFDIR) && b.guard.PermitsMove(from.Path, to.Path):
		b.guard.Invalidate()
		return nil
	case source.Is(unix.S_IFDIR) && b.guard.Rule(from.Path).Kind != guard.None:
		return b.refuse(from.Path)
	case source.Is(unix.S_IFDIR):
		return b.refuse(to.Path)
	case b.permitsFile(source, to):
		return nil
	case source.Is(unix.S_IFREG):
		return errNeedsCopy
	}
	return b.refuse(to.Path)
}

func (c call) exchange(source trap.File, from, to trap.Entry, exchange func() error) trap.Answer {
	other, err := c.Lstat(to)
	if err != nil {
		return notBrokered(err)
	}
	err = c.broker.checkMove(source, from, to)
	if err == nil {
		err = c.broker.checkMove(other, to, from)
	}
	if errors.Is(err, errNeedsCopy) {
		err = c.broker.refuse(to.Path)
	}
	if err != nil {
		return trap.Result(err)
	}
	return c.changed(to.Path, c.broker.removing(from, func() error { return c.broker.removing(to, exchange) }))
}

// moveByLink renames from a place where the sandbox could swap the source after it was checked.
// So it links the checked file.
func moveByLink(source trap.File, from, to trap.Entry, flags uint) error {
	temporary := temporaryName()
	if err := linkFile(source, to.Dir, temporary); err != nil {
		return err
	}
	err := unix.Renameat2(to.Dir, temporary, to.Dir, to.Name, flags)
	_ = unix.Unlinkat(to.Dir, temporary, 0) // it stays if the rename failed, or if both names are one file
	if err != nil {
		return err
	}
	return unix.Unlinkat(from.Dir, from.Name, 0)
}

func temporaryName() string { return ".tmux-mcp-" + rand.Text()[:12] }
