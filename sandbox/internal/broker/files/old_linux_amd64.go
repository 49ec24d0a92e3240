package files

import (
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
)

// These calls are older forms of the *at ones. Newer architectures do not have them.

// here returns an argument that is a path relative to the working directory.
func (c call) here(argument int) pathAt { return pathAt{unix.AT_FDCWD, c.Args[argument]} }

func (t table) trapOldOpens() {
	t.trapOpen(unix.SYS_OPEN, 1, func(c call) opening { return opening{unix.AT_FDCWD, c.Args[0], c.Int(1), uint32(c.Args[2])} })
	t.On(unix.SYS_CREAT, t.open(func(c call) opening {
		return opening{unix.AT_FDCWD, c.Args[0], unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC, uint32(c.Args[1])}
	}))
}

func (t table) trapOldEntries() {
	t.On(unix.SYS_MKDIR, t.change(func(c call) trap.Answer { return c.mkdir(c.here(0), c.Args[1]) }))
	t.On(unix.SYS_MKNOD, t.change(func(c call) trap.Answer { return c.mknod(c.here(0), c.Args[1], c.Args[2]) }))
	t.On(unix.SYS_SYMLINK, t.change(func(c call) trap.Answer { return c.symlink(c.Args[0], c.here(1)) }))
	t.On(unix.SYS_UNLINK, t.change(func(c call) trap.Answer { return c.unlink(c.here(0), 0) }))
	t.On(unix.SYS_RMDIR, t.change(func(c call) trap.Answer { return c.unlink(c.here(0), unix.AT_REMOVEDIR) }))
	t.On(unix.SYS_LINK, t.change(func(c call) trap.Answer { return c.link(c.here(0), c.here(1), 0) }))
	t.On(unix.SYS_RENAME, t.change(func(c call) trap.Answer { return c.rename(c.here(0), c.here(1), 0) }))
}

func (t table) trapOldMetadata() {
	t.onMetadata(unix.SYS_CHMOD, byPath, setMode, 1)
	if t.broker.OwnMounts {
		return
	}
	t.onMetadata(unix.SYS_CHOWN, byPath, setOwner, 1)
	t.onMetadata(unix.SYS_LCHOWN, byLink, setOwner, 1)
	t.onTimes(unix.SYS_UTIME, byPath, setSeconds, 1)
	t.onTimes(unix.SYS_UTIMES, byPath, setMicroseconds, 1)
	t.onTimes(unix.SYS_FUTIMESAT, orByDescriptor(byPathAt), setMicroseconds, 2)
}

func setSeconds(c call, f trap.File, argument int) error {
	if c.Args[argument] == 0 {
		return setTimes(c, f, argument)
	}
	times := make([]unix.Utimbuf, 1)
	if err := c.Read(c.Args[argument], bytesOf(times)); err != nil {
		return err
	}
	return unix.Utime(trap.OwnPath(f.FD), &times[0])
}

func setMicroseconds(c call, f trap.File, argument int) error {
	if c.Args[argument] == 0 {
		return setTimes(c, f, argument)
	}
	times := make([]unix.Timeval, 2)
	if err := c.Read(c.Args[argument], bytesOf(times)); err != nil {
		return err
	}
	return unix.Futimesat(unix.AT_FDCWD, trap.OwnPath(f.FD), times)
}
