package files

import (
	"errors"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
)

// Landlock does not cover modes, owners, times and attributes, so none of these calls ever continues.

// finder finds the file that a call names.
type finder func(call) (trap.File, error)

func byDescriptor(c call) (trap.File, error) {
	if c.Int(0) < 0 {
		return trap.File{}, unix.EBADF
	}
	return c.FileOf(c.Int(0))
}

func byPath(c call) (trap.File, error) { return c.FileAt(unix.AT_FDCWD, c.Args[0], 0) }
func byLink(c call) (trap.File, error) {
	return c.FileAt(unix.AT_FDCWD, c.Args[0], unix.AT_SYMLINK_NOFOLLOW)
}
func byPathAt(c call) (trap.File, error) { return c.FileAt(c.Int(0), c.Args[1], 0) }

func byPathAtWithFlags(argument int) finder {
	return func(c call) (trap.File, error) {
		if c.Int(argument)&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
			return trap.File{}, unix.EINVAL
		}
		return c.FileAt(c.Int(0), c.Args[1], c.Int(argument))
	}
}

// orByDescriptor is for the calls that take a null path to mean the directory's descriptor itself.
func orByDescriptor(find finder) finder {
	return func(c call) (trap.File, error) {
		if c.Args[1] == 0 {
			return byDescriptor(c)
		}
		return find(c)
	}
}

// setter changes a file, with the arguments that start at an index.
type setter func(c call, f trap.File, argument int) error

func (t table) onMetadata(number uint32, find finder, set setter, argument int) {
	t.trapSetter(number, find, set, argument, call.changed)
}

// onTimes reports no refusal: git tries to touch the objects that it borrows, and goes on if it cannot.
func (t table) onTimes(number uint32, find finder, set setter, argument int) {
	t.trapSetter(number, find, set, argument, func(_ call, _ string, err error) trap.Answer { return trap.Result(err) })
}

func (t table) trapSetter(number uint32, find finder, set setter, argument int, answer func(c call, path string, err error) trap.Answer) {
	t.On(number, t.change(func(c call) trap.Answer {
		f, err := find(c)
		if err != nil {
			return trap.Result(err)
		}
		if !c.broker.OwnMounts && !c.mayChange(f) {
			return answer(c, f.Path, unix.EACCES)
		}
		return answer(c, f.Path, set(c, f, argument))
	}))
}

// mayChange is the check that read-only mounts make in the other tier.
func (c call) mayChange(f trap.File) bool {
	isNameless := f.Stat.Nlink == 0 || strings.HasPrefix(f.Path, "pipe:") || strings.HasPrefix(f.Path, "socket:")
	if isTerminal(f) {
		return c.ownsTerminal(f)
	}
	return isNameless || c.broker.isWritable(f.Path)
}

func (t table) trapMetadata() {
	t.onMetadata(unix.SYS_FCHMOD, byDescriptor, setMode, 1)
	t.onMetadata(unix.SYS_FCHMODAT, byPathAt, setMode, 2)
	t.onMetadata(unix.SYS_FCHMODAT2, byPathAtWithFlags(3), setMode, 2)
	t.onMetadata(unix.SYS_SETXATTR, byPath, setAttribute, 1)
	t.onMetadata(unix.SYS_LSETXATTR, byLink, setAttribute, 1)
	t.onMetadata(unix.SYS_FSETXATTR, byDescriptor, setAttribute, 1)
	t.trapOldMetadata()
	for _, number := range []uint32{unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT, unix.SYS_FILE_SETATTR} {
		t.Decide(number, confine.Fail(unix.ENOSYS))
	}
	if t.broker.OwnMounts {
		return // the rest cannot make a guarded file run
	}
	t.onMetadata(unix.SYS_FCHOWN, byDescriptor, setOwner, 1)
	t.onMetadata(unix.SYS_FCHOWNAT, byPathAtWithFlags(4), setOwner, 2)
	t.onTimes(unix.SYS_UTIMENSAT, orByDescriptor(byPathAtWithFlags(3)), setTimes, 2)
	t.onMetadata(unix.SYS_REMOVEXATTR, byPath, removeAttribute, 1)
	t.onMetadata(unix.SYS_LREMOVEXATTR, byLink, removeAttribute, 1)
	t.onMetadata(unix.SYS_FREMOVEXATTR, byDescriptor, removeAttribute, 1)
	// These change a file through a descriptor that was opened to read.
	const setExtendedFlags = 0x401c5820 // FS_IOC_FSSETXATTR
	for _, request := range []uint32{unix.FS_IOC_SETFLAGS, setExtendedFlags, unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY} {
		t.Decide(unix.SYS_IOCTL, confine.Fail(unix.EOPNOTSUPP), confine.Is(1, request))
	}
}

func setMode(c call, f trap.File, argument int) error {
	b, mode := c.broker, uint32(c.Args[argument])&0o7777
	if f.Is(unix.S_IFLNK) {
		return unix.EOPNOTSUPP
	}
	const readAndSearch = 0o500
	closes := f.Stat.Mode &^ mode & readAndSearch
	if f.Is(unix.S_IFREG) {
		closes &= 0o400
	}
	if closes != 0 {
		if b.guard.MustStayReadable(f.Path) {
			return b.refuse(f.Path)
		}
		b.guard.Invalidate()
	}
	if f.Is(unix.S_IFREG) && b.isGuardedFile(f) && !b.permitsMode(f, mode) {
		return b.refuse(f.Path)
	}
	chmod := func() error { return unix.Chmod(trap.OwnPath(f.FD), mode) }
	if mode == f.Stat.Mode&0o7777 {
		return chmod()
	}
	return b.recorder.SetMode(f, chmod)
}

func (b *Broker) permitsMode(f trap.File, mode uint32) bool {
	const executable, openToAll = 0o100, 0o002
	changed := mode ^ f.Stat.Mode
	if changed&mode&openToAll != 0 {
		return false
	}
	if changed&executable == 0 {
		return true
	}
	next, err := contentOf(f)
	next.mode = mode
	return err == nil && b.permits(f.Path, next)
}

func setOwner(c call, f trap.File, argument int) error {
	return unix.Fchownat(f.FD, "", c.Int(argument), c.Int(argument+1), unix.AT_EMPTY_PATH)
}

func setTimes(c call, f trap.File, argument int) error {
	var times []unix.Timespec
	if c.Args[argument] != 0 {
		times = make([]unix.Timespec, 2)
		if err := c.Read(c.Args[argument], bytesOf(times)); err != nil {
			return err
		}
	}
	return unix.UtimesNanoAt(f.FD, "", times, unix.AT_EMPTY_PATH)
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0])))
}

const maxAttributeName, maxAttribute = 256, 64 << 10

func readAttributeName(c call, argument int) (string, error) {
	name, err := c.ReadString(c.Args[argument], maxAttributeName)
	if errors.Is(err, unix.ENAMETOOLONG) {
		err = unix.ERANGE
	}
	return name, err
}

func setAttribute(c call, f trap.File, argument int) error {
	name, err := readAttributeName(c, argument)
	isACL := strings.HasPrefix(name, "system.")
	switch {
	case err != nil:
		return err
	case c.Args[argument+2] > maxAttribute:
		return unix.E2BIG
	case isACL && c.broker.guard.MustStayReadable(f.Path), isACL && c.broker.isLinkedToGuarded(f):
		return unix.EOPNOTSUPP // an ACL sets the mode too, and programs fall back on chmod
	}
	if isACL {
		c.broker.guard.Invalidate()
	}
	value := make([]byte, c.Args[argument+2])
	if err := c.Read(c.Args[argument+1], value); err != nil {
		return err
	}
	set := func() error { return unix.Setxattr(trap.OwnPath(f.FD), name, value, c.Int(argument+3)) }
	if isACL {
		return c.broker.recorder.SetMode(f, set)
	}
	return set()
}

func removeAttribute(c call, f trap.File, argument int) error {
	name, err := readAttributeName(c, argument)
	if err != nil {
		return err
	}
	return unix.Removexattr(trap.OwnPath(f.FD), name)
}
