package broker

import (
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
)

// pathAt is a path in the caller's memory, and the directory that it is relative to.
type pathAt struct {
	dirfd   int
	address uint64
}

// at returns the pair of arguments that starts at an index.
func (c *call) at(argument int) pathAt { return pathAt{c.int(argument), c.args[argument+1]} }

func trapEntries(t *traps) {
	t.on(unix.SYS_MKDIRAT, changing(func(c *call) answer { return c.mkdir(c.at(0), c.args[2]) }))
	t.on(unix.SYS_MKNODAT, changing(func(c *call) answer { return c.mknod(c.at(0), c.args[2], c.args[3]) }))
	t.on(unix.SYS_SYMLINKAT, changing(func(c *call) answer { return c.symlink(c.args[0], c.at(1)) }))
	t.on(unix.SYS_UNLINKAT, changing(func(c *call) answer { return c.unlink(c.at(0), c.int(2)) }))
	t.on(unix.SYS_LINKAT, changing(func(c *call) answer { return c.link(c.at(0), c.at(2), c.int(4)) }))
	t.on(unix.SYS_RENAMEAT, changing(func(c *call) answer { return c.rename(c.at(0), c.at(2), 0) }))
	t.on(unix.SYS_RENAMEAT2, changing(func(c *call) answer { return c.rename(c.at(0), c.at(2), uint(c.int(4))) }))
	trapOldEntries(t)
}

// entryAt returns an entry that the broker has to change. Where there is none, the kernel gives the caller its answer.
func (c *call) entryAt(at pathAt) (e entry, brokered bool) {
	p, err := c.readPath(at.dirfd, at.address)
	if err == nil {
		e, err = c.findEntry(p)
	}
	if name := strings.TrimRight(e.name, "/"); err != nil || name == "." || name == ".." {
		return entry{}, false
	}
	// A directory's entries are decided by the directory, also where the entry is a root.
	return e, !c.broker.isDirect(filepath.Dir(e.path))
}

// lstat returns what is at an entry.
func (c *call) lstat(e entry) (file, error) {
	return c.openFile(e.dir, strings.TrimRight(e.name, "/"), unix.O_NOFOLLOW, e.path)
}

// create makes an entry, unless the guard objects.
func (c *call) create(e entry, permitted bool, create func() error) answer {
	if permitted {
		return c.changed(e.path, c.creating(e, create))
	}
	if _, err := c.lstat(e); err == nil {
		return result(unix.EEXIST)
	}
	return result(c.broker.refuse(e.path))
}

func (c *call) mkdir(at pathAt, mode uint64) answer {
	e, brokered := c.entryAt(at)
	if !brokered {
		return proceed
	}
	return c.create(e, c.broker.files.guard.PermitsDirectory(e.path), func() error {
		return c.withUmask(func() error { return unix.Mkdirat(e.dir, e.name, uint32(mode)) })
	})
}

func (c *call) mknod(at pathAt, mode, device uint64) answer {
	e, brokered := c.entryAt(at)
	if !brokered {
		return proceed
	}
	return c.create(e, c.broker.files.guard.Rule(e.path).Kind == guard.None, func() error {
		return c.withUmask(func() error { return unix.Mknodat(e.dir, e.name, uint32(mode), int(device)) })
	})
}

func (c *call) symlink(targetAddress uint64, at pathAt) answer {
	target, err := c.readString(targetAddress, unix.PathMax)
	e, brokered := c.entryAt(at)
	if err != nil || !brokered {
		return proceed
	}
	return c.create(e, c.broker.permitsLink(e.path, target), func() error { return unix.Symlinkat(target, e.dir, e.name) })
}

// permitsLink also lets the sandbox put back a link that it has removed, as a checkout does.
func (b *Broker) permitsLink(path, target string) bool {
	was := b.files.removed[path]
	if was.isLink && string(was.data) == target {
		b.files.guard.Invalidate()
		return true
	}
	return b.files.guard.PermitsLink(path, target)
}

// bindPath makes the file of a unix socket, where Landlock keeps the caller from it. bind
// gets the caller's own path if that is safe, since the socket reports it as its address.
func (c *call) bindPath(path string, bind func(path string) error) (a answer, handled bool) {
	b := c.broker
	if b.config.Files == nil {
		return answer{}, false
	}
	defer b.beginChange()()
	b.files.pane = c.pane
	e, err := c.findEntry(pathArgument{unix.AT_FDCWD, path})
	if err != nil || b.isDirect(filepath.Dir(e.path)) {
		return answer{}, false
	}
	cwd, err := c.descriptor(unix.AT_FDCWD)
	if err != nil {
		return result(err), true
	}
	// A path through a link, or up and down again, may pass where the sandbox can swap things without the broker.
	passesElsewhere := slices.Contains(strings.Split(strings.TrimLeft(path, "./"), "/"), "..") || !filepath.IsAbs(path) && b.isDirect(pathOf(cwd))
	if passesElsewhere || e.path != lexical(pathOf(cwd), path) {
		cwd, path = e.dir, e.name
	}
	a = c.create(e, b.files.guard.Rule(e.path).Kind == guard.None, func() error {
		if err := unix.Fchdir(cwd); err != nil {
			return err
		}
		return errors.Join(c.withUmask(func() error { return bind(path) }), unix.Chdir("/"))
	})
	if a.errno == unix.EEXIST {
		a.errno = unix.EADDRINUSE
	}
	return a, true
}

func lexical(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (c *call) unlink(at pathAt, flags int) answer {
	e, brokered := c.entryAt(at)
	if !brokered {
		return proceed
	}
	return c.changed(e.path, c.removing(e, func() error { return unix.Unlinkat(e.dir, e.name, flags) }))
}

func (c *call) link(from, to pathAt, flags int) answer {
	b := c.broker
	if flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return proceed
	}
	lookup := flags & unix.AT_EMPTY_PATH
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		lookup |= unix.AT_SYMLINK_NOFOLLOW
	}
	source, err := c.fileAt(from.dirfd, from.address, lookup)
	e, brokered := c.entryAt(to)
	switch {
	case err != nil || e.path == "":
		return proceed
	case !brokered && b.isDirect(source.path):
		return proceed
	case !source.is(unix.S_IFDIR) && b.isGuardedFile(source):
		return result(b.refuse(source.path))
	}
	return c.create(e, b.permitsFile(source, e), func() error { return linkFile(source, e.dir, e.name) })
}

// permitsFile reports whether something other than a directory may itself get a new name.
func (b *Broker) permitsFile(source file, e entry) bool {
	if !source.is(unix.S_IFLNK) {
		return b.files.guard.Rule(e.path).Kind == guard.None
	}
	target, err := readLink(source.fd, "")
	return err == nil && b.permitsLink(e.path, target)
}

func linkFile(source file, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, ownPath(source.fd), dir, name, unix.AT_SYMLINK_FOLLOW)
}

func (c *call) rename(fromAt, toAt pathAt, flags uint) answer {
	b := c.broker
	from, fromBrokered := c.entryAt(fromAt)
	to, toBrokered := c.entryAt(toAt)
	eitherBrokered := fromBrokered || toBrokered
	if from.path == "" || to.path == "" || !eitherBrokered {
		return proceed
	}
	source, err := c.lstat(from)
	if err != nil {
		return proceed
	}
	rename := func() error { return unix.Renameat2(from.dir, from.name, to.dir, to.name, flags) }
	switch {
	case from.path == to.path:
		return c.changed(to.path, rename())
	case flags&unix.RENAME_EXCHANGE != 0 && fromBrokered != toBrokered:
		return result(unix.EXDEV)
	case flags&unix.RENAME_EXCHANGE != 0:
		return c.exchange(source, from, to, rename)
	case !fromBrokered && b.isInRoots(to.path):
		rename = func() error { return moveIn(source, from, to, flags) }
	}
	if err := c.checkMove(source, from, to); err == errNeedsCopy {
		rename = func() error { return c.moveByCopy(source, from, to, flags) }
	} else if err != nil {
		return result(err)
	}
	err = c.removing(from, func() error { return c.creating(to, rename) })
	if !b.isWritable(from.path) {
		return c.changed(from.path, err)
	}
	return c.changed(to.path, err)
}

var errNeedsCopy = errors.New("a guarded file is only ever a copy, which the sandbox has neither open nor linked")

// checkMove asks the guard whether something may be moved to an entry.
func (c *call) checkMove(source file, from, to entry) error {
	b := c.broker
	switch {
	case source.is(unix.S_IFDIR) && b.files.guard.PermitsMove(from.path, to.path):
		b.files.guard.Invalidate()
		return nil
	case source.is(unix.S_IFDIR) && b.files.guard.Rule(from.path).Kind != guard.None:
		return b.refuse(from.path)
	case source.is(unix.S_IFDIR):
		return b.refuse(to.path)
	case b.permitsFile(source, to):
		return nil
	case source.is(unix.S_IFREG):
		return errNeedsCopy
	}
	return b.refuse(to.path)
}

func (c *call) exchange(source file, from, to entry, exchange func() error) answer {
	other, err := c.lstat(to)
	if err != nil {
		return proceed
	}
	err = c.checkMove(source, from, to)
	if err == nil {
		err = c.checkMove(other, to, from)
	}
	if err == errNeedsCopy {
		err = c.broker.refuse(to.path)
	}
	if err != nil {
		return result(err)
	}
	return c.changed(to.path, c.removing(from, func() error { return c.removing(to, exchange) }))
}

// moveIn renames from a place where the sandbox could swap the source after it was checked.
// So it links the checked file, and leaves a directory to be copied, as between file systems.
func moveIn(source file, from, to entry, flags uint) error {
	if source.is(unix.S_IFDIR) {
		return unix.EXDEV
	}
	temporary := temporaryName()
	if err := linkFile(source, to.dir, temporary); err != nil {
		return err
	}
	err := unix.Renameat2(to.dir, temporary, to.dir, to.name, flags)
	_ = unix.Unlinkat(to.dir, temporary, 0) // it stays if the rename failed, or if both names are one file
	if err != nil {
		return err
	}
	return unix.Unlinkat(from.dir, from.name, 0)
}

func temporaryName() string { return ".tmux-mcp-" + rand.Text()[:12] }
