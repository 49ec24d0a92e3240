package broker

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
)

const writingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// opening is the arguments of an open.
type opening struct {
	dirfd int
	path  uint64
	flags int
	mode  uint32
}

func (o opening) has(flags int) bool { return o.flags&flags == flags }

func trapOpens(t *traps, config Config) {
	trapOpen(t, config, unix.SYS_OPENAT, 2, func(c *call) opening { return opening{c.int(0), c.args[1], c.int(2), uint32(c.args[3])} })
	trapOldOpens(t, config)
	// Its flags are in memory, where a filter cannot see them. Programs fall back on openat.
	t.decide(unix.SYS_OPENAT2, confine.Fail(unix.ENOSYS))
	t.on(unix.SYS_TRUNCATE, changing((*call).truncate))
}

// trapOpen traps the opens that write, and as few of those that read as will do.
func trapOpen(t *traps, config Config, number, flagsArgument uint32, decode func(*call) opening) {
	write := changing(func(c *call) answer { return c.openToWrite(decode(c)) })
	h := func(c *call) answer {
		if o := decode(c); o.flags&writingFlags == 0 {
			return c.openToRead(o)
		}
		return write(c)
	}
	t.decide(number, confine.Allow, confine.HasAny(flagsArgument, unix.O_PATH))
	t.on(number, h, confine.HasAny(flagsArgument, writingFlags))
	switch {
	case len(config.Files.Emptied) > 0:
		t.on(number, h, confine.Not(confine.HasAny(flagsArgument, unix.O_DIRECTORY|unix.O_NOFOLLOW)))
	case !config.OwnMounts:
		// For a shell's `< /dev/stdin`. Trapping the dynamic loader's and Go's opens too would slow every program.
		t.on(number, h, confine.Not(confine.HasAny(flagsArgument, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC)))
	}
}

// openToRead makes the exceptions to what Landlock lets the caller read.
func (c *call) openToRead(o opening) answer {
	emptied := c.broker.config.Files.Emptied
	p, err := c.readPath(o.dirfd, o.path)
	hasName := func(path string) bool { return filepath.Base(path) == filepath.Base(p.text) }
	mayMatter := strings.HasPrefix(p.text, "/dev/") || strings.HasPrefix(p.text, "/proc/") || slices.ContainsFunc(emptied, hasName)
	if err != nil || !mayMatter {
		return proceed
	}
	switch f, _, err := c.findFile(p, true); {
	case err != nil:
	case isTerminal(f):
		return c.openTerminal(f, o)
	case slices.ContainsFunc(emptied, func(path string) bool { return paths.Real(path) == f.path }):
		if empty, err := c.hold(unix.MemfdCreate("empty", unix.MFD_CLOEXEC)); err == nil {
			return c.handOver(empty, o.has(unix.O_CLOEXEC))
		}
	}
	return proceed
}

func (c *call) openToWrite(o opening) answer {
	p, err := c.readPath(o.dirfd, o.path)
	if err != nil {
		return result(err)
	}
	if o.has(unix.O_CREAT | unix.O_EXCL) {
		e, err := c.findEntry(p)
		if err != nil {
			return c.proceedUnlessEmptying(o, err)
		}
		return c.openNew(e, o)
	}
	f, e, err := c.findFile(p, !o.has(unix.O_NOFOLLOW))
	switch {
	case err == nil:
		return c.openExisting(f, e, o)
	case err == unix.ENOENT && o.has(unix.O_CREAT) && e.path != "":
		return c.openNew(e, o)
	}
	return c.proceedUnlessEmptying(o, err)
}

func (c *call) openNew(e entry, o opening) answer {
	b := c.broker
	if b.isDirect(e.path) {
		return c.proceedUnlessEmptying(o, unix.EACCES)
	}
	if b.files.guard.Rule(e.path).Kind != guard.None {
		if _, err := c.lstat(e); err == nil {
			return result(unix.EEXIST)
		}
		return c.openDraft(e, o)
	}
	var fd int
	err := c.creating(e, func() error {
		return c.withUmask(func() (err error) {
			fd, err = c.hold(unix.Openat(e.dir, e.name, o.flags|unix.O_EXCL|unix.O_CLOEXEC, o.mode))
			return err
		})
	})
	switch {
	case err == unix.EEXIST && !o.has(unix.O_EXCL): // made outside since we looked
		return c.openToWrite(o)
	case err != nil:
		return c.changed(e.path, err)
	case o.mode&0o111 == 0: // and a chmod waits until we have closed it
		return c.handOverAndAnswer(fd, o.has(unix.O_CLOEXEC))
	}
	return c.handOver(fd, o.has(unix.O_CLOEXEC))
}

// onlyEmpties reports whether an open would empty a file without opening it for writing, which old Landlock does not see.
func (c *call) onlyEmpties(o opening) bool {
	access := o.flags & unix.O_ACCMODE
	writes := access == unix.O_WRONLY || access == unix.O_RDWR
	return o.has(unix.O_TRUNC) && !writes && c.broker.config.LandlockABI < confine.ABITruncate
}

// proceedUnlessEmptying leaves to the kernel an open that needs no broker, or that is bound to fail.
func (c *call) proceedUnlessEmptying(o opening, otherwise error) answer {
	if c.onlyEmpties(o) {
		return result(otherwise)
	}
	return proceed
}

func (c *call) openExisting(f file, e entry, o opening) answer {
	b := c.broker
	switch {
	case isTerminal(f) && !b.config.OwnMounts:
		return c.openTerminal(f, o)
	case b.isDirect(f.path) && !c.onlyEmpties(o):
		return proceed
	case c.onlyEmpties(o) && !b.isWritable(f.path):
		return c.changed(f.path, unix.EACCES)
	case f.is(unix.S_IFDIR) && o.has(unix.O_TMPFILE):
		return c.openUnnamed(f, o)
	case f.is(unix.S_IFDIR), o.has(unix.O_DIRECTORY):
		return c.proceedUnlessEmptying(o, unix.EISDIR)
	case f.is(unix.S_IFIFO):
		return c.openFIFO(f, o)
	case o.flags&writingFlags == unix.O_CREAT || !f.is(unix.S_IFREG):
		return c.reopen(f, o)
	case b.files.guard.Rule(f.path).Kind != guard.None:
		if e.path == "" {
			e, _ = c.findEntry(pathArgument{unix.AT_FDCWD, f.path}) // without one, the draft is refused
		}
		return c.openDraft(e, o)
	case b.isLinkedToGuarded(f):
		return result(b.refuse(f.path))
	}
	return c.reopen(f, o)
}

// isLinkedToGuarded reports whether a file is a guarded one under another name, which may have been removed.
func (b *Broker) isLinkedToGuarded(f file) bool {
	hasOtherName := f.stat.Nlink > 1 || strings.HasSuffix(f.path, " (deleted)")
	return hasOtherName && b.files.guard.IsLinked(paths.Identify(ownPath(f.fd)))
}

// reopen opens the very file that was checked.
func (c *call) reopen(f file, o opening) answer {
	fd, err := c.hold(openAgain(f, o.flags))
	if err != nil {
		return c.changed(f.path, err)
	}
	return c.handOver(fd, o.has(unix.O_CLOEXEC))
}

func openAgain(f file, flags int) (int, error) {
	return unix.Open(ownPath(f.fd), flags&^(unix.O_CREAT|unix.O_NOFOLLOW)|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
}

func (c *call) openUnnamed(dir file, o opening) answer {
	var fd int
	err := c.withUmask(func() (err error) {
		fd, err = c.hold(unix.Openat(dir.fd, ".", o.flags|unix.O_CLOEXEC, o.mode))
		return err
	})
	if err != nil {
		return c.changed(dir.path, err)
	}
	return c.handOver(fd, o.has(unix.O_CLOEXEC))
}

// openFIFO waits for a reader by trying again, since an open that blocks would hold a thread.
func (c *call) openFIFO(f file, o opening) answer {
	return c.await(-1, 0, func() (answer, bool) {
		fd, err := c.hold(openAgain(f, o.flags|unix.O_NONBLOCK))
		if err == unix.ENXIO && !o.has(unix.O_NONBLOCK) {
			return answer{}, false
		}
		if err == nil {
			err = unix.SetNonblock(fd, o.has(unix.O_NONBLOCK))
		}
		if err != nil {
			return c.changed(f.path, err), true
		}
		return c.handOver(fd, o.has(unix.O_CLOEXEC)), true
	})
}

func (c *call) truncate() answer {
	b := c.broker
	if int64(c.args[1]) < 0 {
		return result(unix.EINVAL)
	}
	f, err := c.fileAt(unix.AT_FDCWD, c.args[0], 0)
	switch {
	case err != nil:
		return result(err)
	case b.isDirect(f.path) && b.config.LandlockABI >= confine.ABITruncate:
		return proceed
	case !b.config.OwnMounts && !b.isWritable(f.path):
		return c.changed(f.path, unix.EACCES)
	case f.is(unix.S_IFREG) && b.isGuardedFile(f):
		return result(b.refuse(f.path))
	}
	return c.changed(f.path, unix.Truncate(ownPath(f.fd), int64(c.args[1])))
}

func (b *Broker) isGuardedFile(f file) bool {
	return b.files.guard.Rule(f.path).Kind != guard.None || b.isLinkedToGuarded(f)
}

// fileAt resolves a path in the caller's memory, with the flags AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
func (c *call) fileAt(dirfd int, address uint64, flags int) (file, error) {
	p, err := c.readPath(dirfd, address)
	if err != nil {
		return file{}, err
	}
	if p.text == "" && flags&unix.AT_EMPTY_PATH != 0 {
		return c.fileOf(dirfd)
	}
	f, _, err := c.findFile(p, flags&unix.AT_SYMLINK_NOFOLLOW == 0)
	return f, err
}

// fileOf returns what one of the caller's descriptors leads to.
func (c *call) fileOf(fd int) (file, error) {
	own, err := c.descriptor(fd)
	if err != nil {
		return file{}, err
	}
	return describe(own, "")
}
