package trap

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// Entry is a name in a directory, which need not exist. The call holds its descriptors.
type Entry struct {
	Dir int
	// Name keeps its final slash, so that the kernel gives the caller's errors.
	Name string
	// Path is the real path.
	Path string
}

// File is something that exists, held as an O_PATH descriptor.
type File struct {
	FD int
	// Path is the real path. It is not absolute for a pipe or a socket.
	Path string
	Stat unix.Stat_t
}

// Is reports whether the file is of a kind, such as S_IFDIR.
func (f File) Is(kind uint32) bool { return f.Stat.Mode&unix.S_IFMT == kind }

const (
	// PathFlags open a file only to refer to it.
	PathFlags = unix.O_PATH | unix.O_CLOEXEC
	// maxLinks is the kernel's limit for one path.
	maxLinks = 40
)

// Path is a path and the directory that it is relative to, as the *at calls take them.
type Path struct {
	Dirfd int
	Text  string
}

// ReadPath reads a path from the caller's memory.
func (c *Call) ReadPath(dirfd int, address uint64) (Path, error) {
	text, err := c.ReadString(address, unix.PathMax)
	return Path{Dirfd: dirfd, Text: text}, err
}

// Descriptor returns what one of the caller's descriptors, or AT_FDCWD, leads to.
func (c *Call) Descriptor(fd int) (int, error) {
	name := "fd/" + strconv.Itoa(fd)
	if fd == unix.AT_FDCWD {
		name = "cwd"
	}
	own, err := c.Hold(unix.Open(c.Proc(name), PathFlags, 0))
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	}
	return own, err
}

func (c *Call) start(p Path) (int, error) {
	switch {
	case p.Text == "":
		return -1, unix.ENOENT
	case p.Text[0] == '/':
		return unix.AT_FDCWD, nil // no process in the sandbox can change its root
	}
	return c.Descriptor(p.Dirfd)
}

// FindEntry resolves a path but for its last component, as the caller would.
func (c *Call) FindEntry(p Path) (Entry, error) {
	from, err := c.start(p)
	if err != nil {
		return Entry{}, err
	}
	return c.entryFrom(from, p.Text, new(int))
}

// Lookup says how a path's last component is treated.
type Lookup struct {
	// Follows follows a link there.
	Follows bool
	// Creates is for O_CREAT, under which a final slash gives EISDIR whatever is there.
	Creates bool
}

// FindFile resolves a whole path. The entry is where the file is, or would be created; it
// is zero if a descriptor's link in /proc led to the file, or if the directory is missing.
func (c *Call) FindFile(p Path, how Lookup) (File, Entry, error) {
	from, err := c.start(p)
	if err != nil {
		return File{}, Entry{}, err
	}
	return c.fileFrom(from, p.Text, how, new(int))
}

func (c *Call) entryFrom(from int, path string, links *int) (e Entry, err error) {
	last := strings.LastIndexByte(strings.TrimRight(path, "/"), '/')
	dirPath, name := path[:last+1], path[last+1:]
	if strings.Trim(path, "/") == "" {
		dirPath, name = "/", "."
	}
	dir, err := c.directoryFrom(from, dirPath, links)
	if err != nil {
		return Entry{}, err
	}
	if dir.Path == "" { // too long, below a directory that cannot be listed
		return Entry{}, unix.ENAMETOOLONG
	}
	return Entry{dir.FD, name, filepath.Join(dir.Path, name)}, nil
}

// directoryFrom leaves the walk to the kernel, unless it leads through /proc, where "self" would mean the broker.
func (c *Call) directoryFrom(from int, path string, links *int) (dir File, err error) {
	if path == "" {
		return File{FD: from, Path: PathOf(from)}, nil
	}
	how := unix.OpenHow{Flags: PathFlags | unix.O_DIRECTORY, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if dir.FD, err = c.Hold(unix.Openat2(from, path, &how)); err == nil {
		if dir.Path = PathOf(dir.FD); !paths.Within(dir.Path, "/proc") {
			return dir, nil
		}
	}
	if path == "/" {
		dir.FD, err = c.Hold(unix.Open(path, PathFlags, 0))
		return File{FD: dir.FD, Path: path}, err
	}
	dir, _, err = c.fileFrom(from, path, Lookup{Follows: true}, links)
	return dir, err
}

func (c *Call) fileFrom(from int, path string, how Lookup, links *int) (f File, e Entry, err error) {
	if e, err = c.entryFrom(from, path, links); err != nil {
		return f, e, err
	}
	name, wantsDir := strings.TrimRight(e.Name, "/"), strings.HasSuffix(e.Name, "/")
	if wantsDir && how.Creates {
		return f, e, unix.EISDIR
	}
	f, err = c.openFile(e.Dir, name, unix.O_NOFOLLOW, e.Path)
	how.Follows = how.Follows || wantsDir
	if err == nil && how.Follows && f.Is(unix.S_IFLNK) {
		f, e, err = c.followLink(f, e, how, links)
	}
	if err == nil && wantsDir && !f.Is(unix.S_IFDIR) {
		err = unix.ENOTDIR
	}
	return f, e, err
}

func (c *Call) followLink(link File, e Entry, how Lookup, links *int) (File, Entry, error) {
	if *links++; *links > maxLinks {
		return File{}, Entry{}, unix.ELOOP
	}
	target, err := ReadLink(link.FD, "")
	inProc, isInProc := paths.Below(e.Path, "/proc")
	process, _, isOfProcess := strings.Cut(inProc, "/")
	switch {
	case inProc == "self", inProc == "thread-self":
		target = strconv.Itoa(int(c.Thread))
	case isInProc && isOfProcess && isOwnThread(process):
		return File{}, Entry{}, unix.EACCES
	case err != nil:
		return File{}, Entry{}, err
	case isInProc && isOfProcess:
		f, err := c.openFile(e.Dir, strings.TrimRight(e.Name, "/"), 0, "")
		return f, Entry{}, err
	}
	if strings.HasSuffix(e.Name, "/") {
		target += "/"
	}
	return c.fileFrom(e.Dir, target, how, links)
}

func isOwnThread(id string) bool { return paths.Exists("/proc/self/task/" + id) }

// openFile opens a name. Its real path is looked up unless it is given.
func (c *Call) openFile(dir int, name string, flags int, path string) (f File, err error) {
	if f.FD, err = c.Hold(unix.Openat(dir, name, PathFlags|flags, 0)); err != nil {
		return f, err
	}
	return Describe(f.FD, path)
}

// Describe returns the file of one of our descriptors. Its real path is looked up unless it is given.
func Describe(fd int, path string) (File, error) {
	f := File{FD: fd, Path: path}
	if path == "" {
		f.Path = PathOf(fd)
	}
	return f, unix.Fstat(fd, &f.Stat)
}

// PathOf returns the real path of one of our descriptors, or "".
func PathOf(fd int) string {
	path, err := ReadLink(ownDescriptors(), strconv.Itoa(fd))
	if errors.Is(err, unix.ENAMETOOLONG) {
		return longPathOf(fd)
	}
	return path
}

// ownDescriptors is /proc/self/fd, which is slow to look up each time.
var ownDescriptors = sync.OnceValue(func() int {
	dir, _ := unix.Open("/proc/self/fd", PathFlags, 0) // without it no path is found, and nothing is changed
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
	own, _ := Describe(dir, ".")
	names, _ := parent.Readdirnames(0)
	for _, name := range names {
		var stat unix.Stat_t
		if unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Ino != own.Stat.Ino || stat.Dev != own.Stat.Dev {
			continue
		}
		if above := PathOf(fd); above != "" {
			return above + "/" + name
		}
	}
	return ""
}

// ReadLink is readlinkat(2).
func ReadLink(dir int, name string) (string, error) {
	// Try a small buffer first: most targets fit, and it is cheaper to allocate.
	for size := 256; ; size = unix.PathMax {
		buffer := make([]byte, size)
		if n, err := unix.Readlinkat(dir, name, buffer); n < size || size == unix.PathMax {
			return string(buffer[:max(n, 0)]), err
		}
	}
}

// FileAt resolves a path in the caller's memory, with the flags AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
func (c *Call) FileAt(dirfd int, address uint64, flags int) (File, error) {
	p, err := c.ReadPath(dirfd, address)
	if err != nil {
		return File{}, err
	}
	if p.Text == "" && flags&unix.AT_EMPTY_PATH != 0 {
		return c.FileOf(dirfd)
	}
	f, _, err := c.FindFile(p, Lookup{Follows: flags&unix.AT_SYMLINK_NOFOLLOW == 0})
	return f, err
}

// FileOf returns what one of the caller's descriptors leads to.
func (c *Call) FileOf(fd int) (File, error) {
	own, err := c.Descriptor(fd)
	if err != nil {
		return File{}, err
	}
	return Describe(own, "")
}

// Lstat returns what is at an entry.
func (c *Call) Lstat(e Entry) (File, error) {
	return c.openFile(e.Dir, strings.TrimRight(e.Name, "/"), unix.O_NOFOLLOW, e.Path)
}
