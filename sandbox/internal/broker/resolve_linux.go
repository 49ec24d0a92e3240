package broker

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// entry is a name in a directory, which need not exist. The call holds its descriptors.
type entry struct {
	dir int
	// name keeps its final slash, so that the kernel gives the caller's errors.
	name string
	// path is the real path.
	path string
}

// file is something that exists, held as an O_PATH descriptor.
type file struct {
	fd int
	// path is the real path. It is not absolute for a pipe or a socket.
	path string
	stat unix.Stat_t
}

func (f file) is(kind uint32) bool { return f.stat.Mode&unix.S_IFMT == kind }

const (
	pathFlags = unix.O_PATH | unix.O_CLOEXEC
	// maxLinks is the kernel's limit for one path.
	maxLinks = 40
)

// pathArgument is a path and the directory that it is relative to, as the *at calls take them.
type pathArgument struct {
	dirfd int
	text  string
}

func (c *call) readPath(dirfd int, address uint64) (pathArgument, error) {
	text, err := c.readString(address, unix.PathMax)
	return pathArgument{dirfd, text}, err
}

// descriptor returns what one of the caller's descriptors, or AT_FDCWD, leads to.
func (c *call) descriptor(fd int) (int, error) {
	name := "fd/" + strconv.Itoa(fd)
	if fd == unix.AT_FDCWD {
		name = "cwd"
	}
	own, err := c.hold(unix.Open(c.proc(name), pathFlags, 0))
	if err == unix.ENOENT {
		err = unix.EBADF
	}
	return own, err
}

func (c *call) start(p pathArgument) (int, error) {
	switch {
	case p.text == "":
		return -1, unix.ENOENT
	case p.text[0] == '/':
		return unix.AT_FDCWD, nil // no process in the sandbox can change its root
	}
	return c.descriptor(p.dirfd)
}

// findEntry resolves a path but for its last component, as the caller would.
func (c *call) findEntry(p pathArgument) (entry, error) {
	from, err := c.start(p)
	if err != nil {
		return entry{}, err
	}
	return c.entryFrom(from, p.text, new(int))
}

// findFile resolves a whole path. The entry is where the file is, or would be created; it
// is zero if a descriptor's link in /proc led to the file, or if the directory is missing.
func (c *call) findFile(p pathArgument, follow bool) (file, entry, error) {
	from, err := c.start(p)
	if err != nil {
		return file{}, entry{}, err
	}
	return c.fileFrom(from, p.text, follow, new(int))
}

func (c *call) entryFrom(from int, path string, links *int) (e entry, err error) {
	last := strings.LastIndexByte(strings.TrimRight(path, "/"), '/')
	dirPath, name := path[:last+1], path[last+1:]
	if strings.Trim(path, "/") == "" {
		dirPath, name = "/", "."
	}
	dir, err := c.directoryFrom(from, dirPath, links)
	if err != nil {
		return entry{}, err
	}
	return entry{dir.fd, name, filepath.Join(dir.path, name)}, nil
}

// directoryFrom leaves the walk to the kernel, unless it leads through /proc, where "self" would mean the broker.
func (c *call) directoryFrom(from int, path string, links *int) (dir file, err error) {
	if path == "" {
		return file{fd: from, path: pathOf(from)}, nil
	}
	how := unix.OpenHow{Flags: pathFlags | unix.O_DIRECTORY, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if dir.fd, err = c.hold(unix.Openat2(from, path, &how)); err == nil {
		if dir.path = pathOf(dir.fd); !paths.Within(dir.path, "/proc") {
			return dir, nil
		}
	}
	if path == "/" {
		dir.fd, err = c.hold(unix.Open(path, pathFlags, 0))
		return file{fd: dir.fd, path: path}, err
	}
	dir, _, err = c.fileFrom(from, path, true, links)
	return dir, err
}

func (c *call) fileFrom(from int, path string, follow bool, links *int) (f file, e entry, err error) {
	if e, err = c.entryFrom(from, path, links); err != nil {
		return f, e, err
	}
	name, wantsDir := strings.TrimRight(e.name, "/"), strings.HasSuffix(e.name, "/")
	f, err = c.openFile(e.dir, name, unix.O_NOFOLLOW, e.path)
	followed := follow || wantsDir
	if err == nil && followed && f.is(unix.S_IFLNK) {
		f, e, err = c.followLink(f, e, wantsDir, links)
	}
	if err == nil && wantsDir && !f.is(unix.S_IFDIR) {
		err = unix.ENOTDIR
	}
	return f, e, err
}

func (c *call) followLink(link file, e entry, wantsDir bool, links *int) (file, entry, error) {
	if *links++; *links > maxLinks {
		return file{}, entry{}, unix.ELOOP
	}
	target, err := readLink(link.fd, "")
	inProc, isInProc := paths.Below(e.path, "/proc")
	process, _, isOfProcess := strings.Cut(inProc, "/")
	switch {
	case inProc == "self", inProc == "thread-self":
		target = strconv.Itoa(int(c.thread))
	case isInProc && isOfProcess && isOwnThread(process):
		return file{}, entry{}, unix.EACCES
	case err != nil:
		return file{}, entry{}, err
	case isInProc && isOfProcess:
		f, err := c.openFile(e.dir, strings.TrimRight(e.name, "/"), 0, "")
		return f, entry{}, err
	}
	if wantsDir {
		target += "/"
	}
	return c.fileFrom(e.dir, target, true, links)
}

func isOwnThread(id string) bool { return paths.Exists("/proc/self/task/" + id) }

// openFile opens a name. Its real path is looked up unless it is given.
func (c *call) openFile(dir int, name string, flags int, path string) (f file, err error) {
	if f.fd, err = c.hold(unix.Openat(dir, name, pathFlags|flags, 0)); err != nil {
		return f, err
	}
	return describe(f.fd, path)
}

func describe(fd int, path string) (file, error) {
	f := file{fd: fd, path: path}
	if path == "" {
		f.path = pathOf(fd)
	}
	return f, unix.Fstat(fd, &f.stat)
}

// pathOf returns the real path of one of our descriptors, or "".
func pathOf(fd int) string {
	path, err := readLink(ownDescriptors(), strconv.Itoa(fd))
	if err == unix.ENAMETOOLONG {
		return longPathOf(fd)
	}
	return path
}

// ownDescriptors is /proc/self/fd, which is slow to look up each time.
var ownDescriptors = sync.OnceValue(func() int {
	dir, _ := unix.Open("/proc/self/fd", pathFlags, 0) // without it no path is found, and nothing is changed
	return dir
})

// longPathOf finds a directory by its inode in the one above, as getcwd does beyond the kernel's limit.
func longPathOf(dir int) string {
	fd, err := unix.Openat(dir, "..", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	parent := os.NewFile(uintptr(fd), "..")
	defer parent.Close()
	own, _ := describe(dir, ".")
	names, _ := parent.Readdirnames(0)
	for _, name := range names {
		var stat unix.Stat_t
		if unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Ino != own.stat.Ino || stat.Dev != own.stat.Dev {
			continue
		}
		if above := pathOf(fd); above != "" {
			return above + "/" + name
		}
	}
	return ""
}

func readLink(dir int, name string) (string, error) {
	// The small buffer nearly always does, and is quick to clear.
	for size := 256; ; size = unix.PathMax {
		buffer := make([]byte, size)
		if n, err := unix.Readlinkat(dir, name, buffer); n < size || size == unix.PathMax {
			return string(buffer[:max(n, 0)]), err
		}
	}
}
