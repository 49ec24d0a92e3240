package broker

import "golang.org/x/sys/unix"

// These calls are older forms of the *at ones. Newer architectures do not have them.

// here returns an argument that is a path relative to the working directory.
func (c *call) here(argument int) pathAt { return pathAt{unix.AT_FDCWD, c.args[argument]} }

func trapOldOpens(t *traps, config Config) {
	trapOpen(t, config, unix.SYS_OPEN, 1, func(c *call) opening { return opening{unix.AT_FDCWD, c.args[0], c.int(1), uint32(c.args[2])} })
	t.on(unix.SYS_CREAT, changing(func(c *call) answer {
		return c.openToWrite(opening{unix.AT_FDCWD, c.args[0], unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC, uint32(c.args[1])})
	}))
}

func trapOldEntries(t *traps) {
	t.on(unix.SYS_MKDIR, changing(func(c *call) answer { return c.mkdir(c.here(0), c.args[1]) }))
	t.on(unix.SYS_MKNOD, changing(func(c *call) answer { return c.mknod(c.here(0), c.args[1], c.args[2]) }))
	t.on(unix.SYS_SYMLINK, changing(func(c *call) answer { return c.symlink(c.args[0], c.here(1)) }))
	t.on(unix.SYS_UNLINK, changing(func(c *call) answer { return c.unlink(c.here(0), 0) }))
	t.on(unix.SYS_RMDIR, changing(func(c *call) answer { return c.unlink(c.here(0), unix.AT_REMOVEDIR) }))
	t.on(unix.SYS_LINK, changing(func(c *call) answer { return c.link(c.here(0), c.here(1), 0) }))
	t.on(unix.SYS_RENAME, changing(func(c *call) answer { return c.rename(c.here(0), c.here(1), 0) }))
}

func trapOldMetadata(t *traps, config Config) {
	t.onMetadata(unix.SYS_CHMOD, byPath, (*call).setMode, 1)
	if config.OwnMounts {
		return
	}
	t.onMetadata(unix.SYS_CHOWN, byPath, (*call).setOwner, 1)
	t.onMetadata(unix.SYS_LCHOWN, byLink, (*call).setOwner, 1)
	t.onMetadata(unix.SYS_UTIME, byPath, (*call).setSeconds, 1)
	t.onMetadata(unix.SYS_UTIMES, byPath, (*call).setMicroseconds, 1)
	t.onMetadata(unix.SYS_FUTIMESAT, orByDescriptor(byPathAt), (*call).setMicroseconds, 2)
}

func (c *call) setSeconds(f file, argument int) error {
	if c.args[argument] == 0 {
		return c.setTimes(f, argument)
	}
	times := make([]unix.Utimbuf, 1)
	if err := c.read(c.args[argument], bytesOf(times)); err != nil {
		return err
	}
	return unix.Utime(ownPath(f.fd), &times[0])
}

func (c *call) setMicroseconds(f file, argument int) error {
	if c.args[argument] == 0 {
		return c.setTimes(f, argument)
	}
	times := make([]unix.Timeval, 2)
	if err := c.read(c.args[argument], bytesOf(times)); err != nil {
		return err
	}
	return unix.Futimesat(unix.AT_FDCWD, ownPath(f.fd), times)
}
