package files

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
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

// onlyEmpties reports whether an open would empty a file without opening it for writing.
// Such an open must never continue: see [confine.RestrictWrites].
func (o opening) onlyEmpties() bool {
	access := o.flags & unix.O_ACCMODE
	return o.has(unix.O_TRUNC) && access != unix.O_WRONLY && access != unix.O_RDWR
}

func (t table) trapOpens() {
	t.trapOpen(unix.SYS_OPENAT, 2, func(c call) opening { return opening{c.Int(0), c.Args[1], c.Int(2), uint32(c.Args[3])} })
	t.trapOldOpens()
	// Its flags are in memory, where a filter cannot see them. Programs fall back on openat.
	t.Decide(unix.SYS_OPENAT2, confine.Fail(unix.ENOSYS))
	// The broker would wait for a lease whose holder may be waiting for the broker. EINVAL means that there are no leases here.
	t.Decide(unix.SYS_FCNTL, confine.Fail(unix.EINVAL), confine.Is(1, unix.F_SETLEASE))
	t.On(unix.SYS_TRUNCATE, t.change(call.truncate))
}

// trapOpen traps the opens that write, and as few of those that read as will do.
func (t table) trapOpen(number, flagsArgument uint32, decode func(call) opening) {
	h := t.open(decode)
	t.Decide(number, confine.Allow, confine.HasAny(flagsArgument, unix.O_PATH))
	t.On(number, h, confine.HasAny(flagsArgument, writingFlags))
	switch {
	case len(t.broker.writes.Emptied) > 0:
		t.On(number, h, confine.Not(confine.HasAny(flagsArgument, unix.O_DIRECTORY|unix.O_NOFOLLOW)))
	case !t.broker.OwnMounts:
		// For a shell's `< /dev/stdin`. Trapping the dynamic loader's and Go's opens too would slow every program.
		t.On(number, h, confine.Not(confine.HasAny(flagsArgument, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC)))
	}
}

// open returns the handler of one of the calls that open a file.
func (t table) open(decode func(call) opening) trap.Handler {
	return func(trapped *trap.Call) trap.Answer {
		c := call{trapped, t.broker}
		o := decode(c)
		p, err := c.ReadPath(o.dirfd, o.path)
		switch onlyReads := o.flags&writingFlags == 0; {
		case onlyReads && err != nil:
			return trap.Proceed
		case err != nil:
			return trap.Result(err)
		case onlyReads:
			return c.openToRead(p, o)
		case c.opensForAHook(p, o):
			return trap.Proceed
		}
		return c.change(func(c call) trap.Answer { return c.openToWrite(p, o) })
	}
}

// opensForAHook recognises, by their text alone, the paths that a shell's hooks write for each
// command. They need no broker, and resolving them would add to each command's latency.
func (c call) opensForAHook(p trap.Path, o opening) bool {
	isHooks := p.Text == "/dev/tty" || p.Text == "/dev/null" || paths.Within(p.Text, c.broker.writes.Shared)
	return isHooks && !o.onlyEmpties()
}

// openToRead makes the exceptions to what Landlock lets the caller read.
func (c call) openToRead(p trap.Path, o opening) trap.Answer {
	emptied := c.broker.writes.Emptied
	hasName := func(path string) bool { return filepath.Base(path) == filepath.Base(p.Text) }
	mayMatter := strings.HasPrefix(p.Text, "/dev/") || strings.HasPrefix(p.Text, "/proc/") || slices.ContainsFunc(emptied, hasName)
	if !mayMatter {
		return trap.Proceed
	}
	switch f, _, err := c.FindFile(p, trap.Lookup{Follows: true}); {
	case err != nil:
	case isTerminal(f):
		return c.openTerminal(f, o)
	case slices.ContainsFunc(emptied, func(path string) bool { return paths.Real(path) == f.Path }):
		if empty, err := c.Hold(unix.MemfdCreate("empty", unix.MFD_CLOEXEC)); err == nil {
			return c.HandOver(empty, o.has(unix.O_CLOEXEC))
		}
	}
	return trap.Proceed
}

func (c call) openToWrite(p trap.Path, o opening) trap.Answer {
	if o.has(unix.O_CREAT | unix.O_EXCL) {
		e, err := c.FindEntry(p)
		if err != nil {
			return o.notFound(err)
		}
		return c.openNew(p, e, o)
	}
	f, e, err := c.FindFile(p, trap.Lookup{Follows: !o.has(unix.O_NOFOLLOW), Creates: o.has(unix.O_CREAT)})
	switch {
	case err == nil:
		return c.openExisting(f, e, o)
	case errors.Is(err, unix.ENOENT) && o.has(unix.O_CREAT) && e.Path != "":
		return c.openNew(p, e, o)
	}
	return o.notFound(err)
}

// notFound answers an open whose lookup failed.
func (o opening) notFound(err error) trap.Answer {
	if isMissing(err) || o.onlyEmpties() {
		return o.fail(err)
	}
	return trap.Proceed
}

// fail answers with an error, unless the kernel would object to the flags first.
func (o opening) fail(err error) trap.Answer {
	if _, flagsErr := unix.Open("", o.flags, 0); errors.Is(flagsErr, unix.EINVAL) {
		err = flagsErr
	}
	return trap.Result(err)
}

func (c call) openNew(p trap.Path, e trap.Entry, o opening) trap.Answer {
	b := c.broker
	isDirect := b.isDirect(e.Path)
	if isDirect && !o.onlyEmpties() {
		return trap.Proceed
	}
	if isClosed := isDirect && !b.isWritable(e.Path); isClosed || b.guard.Rule(e.Path).Kind != guard.None {
		switch _, err := c.Lstat(e); {
		case err == nil:
			return trap.Result(unix.EEXIST)
		case isClosed:
			return c.changed(e.Path, unix.EACCES)
		}
		return c.openDraft(e, o)
	}
	var fd int
	err := b.creating(e, func() (err error) {
		fd, err = b.recorder.CreateFile(e, o.flags, c.opener(e.Dir, e.Name, o.flags|unix.O_EXCL, o.mode))
		return err
	})
	switch {
	case errors.Is(err, unix.EEXIST) && !o.has(unix.O_EXCL): // made outside since we looked
		return c.openToWrite(p, o)
	case err != nil:
		return c.changed(e.Path, err)
	}
	return c.HandOver(fd, o.has(unix.O_CLOEXEC))
}

// opener opens a new file with the caller's umask.
func (c call) opener(dir int, name string, flags int, mode uint32) recorder.Opener {
	return func() (fd int, err error) {
		err = c.withUmask(func() error {
			fd, err = c.Hold(unix.Openat(dir, name, flags|unix.O_CLOEXEC, mode))
			return err
		})
		return fd, err
	}
}

func (c call) openExisting(f trap.File, e trap.Entry, o opening) trap.Answer {
	b := c.broker
	switch {
	case isTerminal(f) && !b.OwnMounts:
		return c.openTerminal(f, o)
	case b.isDirect(f.Path) && !o.onlyEmpties():
		return trap.Proceed
	case f.Is(unix.S_IFDIR) && o.has(unix.O_TMPFILE):
		return c.openUnnamed(f, o)
	case f.Is(unix.S_IFDIR):
		return o.fail(unix.EISDIR)
	case o.has(unix.O_DIRECTORY):
		return o.fail(unix.ENOTDIR)
	case o.onlyEmpties() && !b.isWritable(f.Path) && f.Path != os.DevNull:
		return c.changed(f.Path, unix.EACCES)
	case f.Is(unix.S_IFIFO):
		return c.openFIFO(f, o)
	case o.flags&writingFlags == unix.O_CREAT || !f.Is(unix.S_IFREG):
		return c.reopen(f, o)
	case b.guard.Rule(f.Path).Kind != guard.None:
		if e.Path == "" {
			e, _ = c.FindEntry(trap.Path{Dirfd: unix.AT_FDCWD, Text: f.Path}) // without one, the draft is refused
		}
		return c.openDraft(e, o)
	case b.isLinkedToGuarded(f):
		return trap.Result(b.refuse(f.Path))
	}
	return c.reopen(f, o)
}

// isLinkedToGuarded reports whether a file is a guarded one under another name, which may have been removed.
func (b *Broker) isLinkedToGuarded(f trap.File) bool {
	hasOtherName := f.Stat.Nlink > 1 || strings.HasSuffix(f.Path, " (deleted)")
	return hasOtherName && b.guard.IsLinked(paths.Identify(trap.OwnPath(f.FD)))
}

// reopen opens the very file that was checked.
func (c call) reopen(f trap.File, o opening) trap.Answer {
	fd, err := c.broker.recorder.Open(f, o.flags, func() (int, error) { return c.Hold(openAgain(f, o.flags)) })
	if err != nil {
		return c.changed(f.Path, err)
	}
	return c.HandOver(fd, o.has(unix.O_CLOEXEC))
}

func openAgain(f trap.File, flags int) (int, error) {
	return unix.Open(trap.OwnPath(f.FD), flags&^(unix.O_CREAT|unix.O_NOFOLLOW)|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
}

func (c call) openUnnamed(dir trap.File, o opening) trap.Answer {
	fd, err := c.broker.recorder.OpenUnnamed(dir, c.opener(dir.FD, ".", o.flags, o.mode))
	if err != nil {
		return c.changed(dir.Path, err)
	}
	return c.HandOver(fd, o.has(unix.O_CLOEXEC))
}

// openFIFO waits for a reader by trying again, since an open that blocks would hold a thread.
func (c call) openFIFO(f trap.File, o opening) trap.Answer {
	// Trying cannot tell a reader when a writer has come.
	switch waitsForWriter := o.flags&(unix.O_ACCMODE|unix.O_NONBLOCK) == unix.O_RDONLY; {
	case waitsForWriter && o.onlyEmpties():
		return trap.Result(unix.EINVAL)
	case waitsForWriter:
		return trap.Proceed
	}
	return c.Await(-1, 0, func() (trap.Answer, bool) {
		fd, err := c.Hold(openAgain(f, o.flags|unix.O_NONBLOCK))
		if errors.Is(err, unix.ENXIO) && !o.has(unix.O_NONBLOCK) {
			return trap.Answer{}, false
		}
		if err == nil {
			err = unix.SetNonblock(fd, o.has(unix.O_NONBLOCK))
		}
		if err != nil {
			return c.changed(f.Path, err), true
		}
		return c.HandOver(fd, o.has(unix.O_CLOEXEC)), true
	})
}

// truncate never continues: see [confine.RestrictWrites].
func (c call) truncate() trap.Answer {
	b, size := c.broker, int64(c.Args[1])
	if size < 0 {
		return trap.Result(unix.EINVAL)
	}
	f, err := c.FileAt(unix.AT_FDCWD, c.Args[0], 0)
	switch {
	case err != nil:
		return trap.Result(err)
	case f.Is(unix.S_IFREG) && !b.OwnMounts && !b.isWritable(f.Path):
		return c.changed(f.Path, unix.EACCES)
	case f.Is(unix.S_IFREG) && b.isGuardedFile(f):
		return trap.Result(b.refuse(f.Path))
	case f.Is(unix.S_IFREG) && c.growsPastLimit(f, size):
		c.Signal(unix.SIGXFSZ)
		return trap.Result(unix.EFBIG)
	}
	return c.changed(f.Path, b.recorder.Write(f, func() error { return unix.Truncate(trap.OwnPath(f.FD), size) }))
}

// growsPastLimit applies the caller's `ulimit -f`, since the kernel would apply ours. A file that cannot be written has another error.
func (c call) growsPastLimit(f trap.File, size int64) bool {
	var limit unix.Rlimit
	if size <= f.Stat.Size || unix.Prlimit(int(c.Thread), unix.RLIMIT_FSIZE, nil, &limit) != nil {
		return false
	}
	return uint64(size) > limit.Cur && unix.Access(trap.OwnPath(f.FD), unix.W_OK) == nil
}

// isGuardedFile is also true for a file whose path is too long to tell.
func (b *Broker) isGuardedFile(f trap.File) bool {
	return f.Path == "" || b.guard.Rule(f.Path).Kind != guard.None || b.isLinkedToGuarded(f)
}
