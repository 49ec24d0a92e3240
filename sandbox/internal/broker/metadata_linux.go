package broker

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
)

// Landlock does not cover modes, owners, times and attributes, so none of these calls ever continues.

// finder finds the file that a call names.
type finder func(*call) (file, error)

func byDescriptor(c *call) (file, error) {
	if c.int(0) < 0 {
		return file{}, unix.EBADF
	}
	return c.fileOf(c.int(0))
}

func byPath(c *call) (file, error) { return c.fileAt(unix.AT_FDCWD, c.args[0], 0) }
func byLink(c *call) (file, error) {
	return c.fileAt(unix.AT_FDCWD, c.args[0], unix.AT_SYMLINK_NOFOLLOW)
}
func byPathAt(c *call) (file, error) { return c.fileAt(c.int(0), c.args[1], 0) }

func byPathAtWithFlags(argument int) finder {
	return func(c *call) (file, error) {
		if c.int(argument)&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
			return file{}, unix.EINVAL
		}
		return c.fileAt(c.int(0), c.args[1], c.int(argument))
	}
}

// orByDescriptor is for the calls that take a null path to mean the directory's descriptor itself.
func orByDescriptor(find finder) finder {
	return func(c *call) (file, error) {
		if c.args[1] == 0 {
			return byDescriptor(c)
		}
		return find(c)
	}
}

// setter changes a file, with the arguments that start at an index.
type setter func(c *call, f file, argument int) error

func (t *traps) onMetadata(number uint32, find finder, set setter, argument int) {
	t.on(number, changing(func(c *call) answer {
		f, err := find(c)
		if err != nil {
			return result(err)
		}
		if !c.broker.config.OwnMounts && !c.mayChange(f) {
			return c.changed(f.path, unix.EACCES)
		}
		return c.changed(f.path, set(c, f, argument))
	}))
}

// mayChange is the check that read-only mounts make in the other tier.
func (c *call) mayChange(f file) bool {
	isNameless := f.stat.Nlink == 0 || strings.HasPrefix(f.path, "pipe:") || strings.HasPrefix(f.path, "socket:")
	if isTerminal(f) {
		return c.ownsTerminal(f)
	}
	return isNameless || c.broker.isWritable(f.path)
}

func trapMetadata(t *traps, config Config) {
	t.onMetadata(unix.SYS_FCHMOD, byDescriptor, (*call).setMode, 1)
	t.onMetadata(unix.SYS_FCHMODAT, byPathAt, (*call).setMode, 2)
	t.onMetadata(unix.SYS_FCHMODAT2, byPathAtWithFlags(3), (*call).setMode, 2)
	t.onMetadata(unix.SYS_SETXATTR, byPath, (*call).setAttribute, 1)
	t.onMetadata(unix.SYS_LSETXATTR, byLink, (*call).setAttribute, 1)
	t.onMetadata(unix.SYS_FSETXATTR, byDescriptor, (*call).setAttribute, 1)
	trapOldMetadata(t, config)
	for _, number := range []uint32{unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT, unix.SYS_FILE_SETATTR} {
		t.decide(number, confine.Fail(unix.ENOSYS))
	}
	if config.OwnMounts {
		return // the rest cannot make a guarded file run
	}
	t.onMetadata(unix.SYS_FCHOWN, byDescriptor, (*call).setOwner, 1)
	t.onMetadata(unix.SYS_FCHOWNAT, byPathAtWithFlags(4), (*call).setOwner, 2)
	t.onMetadata(unix.SYS_UTIMENSAT, orByDescriptor(byPathAtWithFlags(3)), (*call).setTimes, 2)
	t.onMetadata(unix.SYS_REMOVEXATTR, byPath, (*call).removeAttribute, 1)
	t.onMetadata(unix.SYS_LREMOVEXATTR, byLink, (*call).removeAttribute, 1)
	t.onMetadata(unix.SYS_FREMOVEXATTR, byDescriptor, (*call).removeAttribute, 1)
	// These change a file through a descriptor that was opened to read.
	const setExtendedFlags = 0x401c5820 // FS_IOC_FSSETXATTR
	for _, request := range []uint32{unix.FS_IOC_SETFLAGS, setExtendedFlags, unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY} {
		t.decide(unix.SYS_IOCTL, confine.Fail(unix.EOPNOTSUPP), confine.Is(1, request))
	}
}

func (c *call) setMode(f file, argument int) error {
	b, mode := c.broker, uint32(c.args[argument])&0o7777
	if f.is(unix.S_IFLNK) {
		return unix.EOPNOTSUPP
	}
	const readAndSearch = 0o500
	closes := f.stat.Mode &^ mode & readAndSearch
	if f.is(unix.S_IFREG) {
		closes &= 0o400
	}
	if closes != 0 {
		if b.files.guard.MustStayReadable(f.path) {
			return b.refuse(f.path)
		}
		b.files.guard.Invalidate()
	}
	if f.is(unix.S_IFREG) && b.isGuardedFile(f) && !b.permitsMode(f, mode) {
		return b.refuse(f.path)
	}
	return unix.Chmod(ownPath(f.fd), mode)
}

func (b *Broker) permitsMode(f file, mode uint32) bool {
	const executable, openToAll = 0o100, 0o002
	changed := mode ^ f.stat.Mode
	if changed&mode&openToAll != 0 {
		return false
	}
	if changed&executable == 0 {
		return true
	}
	next, err := contentOf(f)
	next.mode = mode
	return err == nil && b.permits(f.path, next)
}

func (c *call) setOwner(f file, argument int) error {
	return unix.Fchownat(f.fd, "", c.int(argument), c.int(argument+1), unix.AT_EMPTY_PATH)
}

func (c *call) setTimes(f file, argument int) error {
	var times []unix.Timespec
	if c.args[argument] != 0 {
		times = make([]unix.Timespec, 2)
		if err := c.read(c.args[argument], bytesOf(times)); err != nil {
			return err
		}
	}
	return unix.UtimesNanoAt(f.fd, "", times, unix.AT_EMPTY_PATH)
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0])))
}

const maxAttributeName, maxAttribute = 256, 64 << 10

func (c *call) readAttributeName(argument int) (string, error) {
	name, err := c.readString(c.args[argument], maxAttributeName)
	if err == unix.ENAMETOOLONG {
		err = unix.ERANGE
	}
	return name, err
}

func (c *call) setAttribute(f file, argument int) error {
	name, err := c.readAttributeName(argument)
	isACL := strings.HasPrefix(name, "system.")
	switch {
	case err != nil:
		return err
	case c.args[argument+2] > maxAttribute:
		return unix.E2BIG
	case isACL && c.broker.files.guard.MustStayReadable(f.path), isACL && c.broker.isLinkedToGuarded(f):
		return unix.EOPNOTSUPP // an ACL sets the mode too, and programs fall back on chmod
	}
	if isACL {
		c.broker.files.guard.Invalidate()
	}
	value := make([]byte, c.args[argument+2])
	if err := c.read(c.args[argument+1], value); err != nil {
		return err
	}
	return unix.Setxattr(ownPath(f.fd), name, value, c.int(argument+3))
}

func (c *call) removeAttribute(f file, argument int) error {
	name, err := c.readAttributeName(argument)
	if err != nil {
		return err
	}
	return unix.Removexattr(ownPath(f.fd), name)
}
