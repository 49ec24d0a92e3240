package journal

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Lstat returns what is at a name in a directory, without its hash, and its number of names.
func Lstat(dir int, name string) (v Version, names uint64, err error) {
	var stat unix.Stat_t
	switch err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return v, 0, nil
	case err != nil:
		return v, 0, err
	}
	if v = VersionOf(&stat); v.IsLink() {
		target := make([]byte, unix.PathMax)
		var n int
		n, err = unix.Readlinkat(dir, name, target)
		v.Target = string(target[:max(n, 0)])
	}
	return v, uint64(stat.Nlink), err //nolint:unconvert,nolintlint // its size depends on the system
}

// File is a regular file that is open for reading. It costs fewer system calls than an [os.File].
type File int

// Open opens the very file that [Lstat] found, even one whose mode keeps its owner from reading it.
func Open(dir int, name string, v Version) (File, error) {
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(dir, name, flags|keepAccessTime, 0)
	if errors.Is(err, unix.EPERM) { // only the owner may ask for that
		fd, err = unix.Openat(dir, name, flags, 0)
	}
	if errors.Is(err, unix.EACCES) && v.Mode&unix.S_IRUSR == 0 && Chmod(dir, name, v.Mode|unix.S_IRUSR) == nil {
		fd, err = unix.Openat(dir, name, flags, 0)
		_ = Chmod(dir, name, v.Mode) // it has just worked
	}
	if err != nil {
		return -1, err
	}
	if now, err := File(fd).Stat(); err != nil || !now.IsRegular() || now.Inode != v.Inode {
		return -1, errors.Join(unix.ESTALE, unix.Close(fd))
	}
	return File(fd), nil
}

// Stat returns the file's version, without its hash.
func (f File) Stat() (Version, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(f), &stat)
	return VersionOf(&stat), err
}

// ReadAt implements [io.ReaderAt].
func (f File) ReadAt(data []byte, offset int64) (n int, err error) {
	for n < len(data) {
		more, err := unix.Pread(int(f), data[n:], offset+int64(n))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return n, err
		case more == 0:
			return n, io.EOF
		default:
			n += more
		}
	}
	return n, nil
}

// Close closes the file.
func (f File) Close() { _ = unix.Close(int(f)) }

// Hash returns a version of the file with its hash, unless the file is too large or cannot be read.
func (f File) Hash(path string, v Version) Version {
	if v.isHashable(path) {
		if hash, err := HashOf(path, io.NewSectionReader(f, 0, v.Size)); err == nil {
			v.Hash = hash
		}
	}
	return v
}

func (v Version) isHashable(path string) bool {
	if MayBeIndex(path) {
		return v.Size <= MaxIndex
	}
	return v.Size <= MaxHashed
}

// Describe returns the version of an open regular file.
func Describe(path string, file *os.File, withHash bool) (Version, error) {
	f := File(file.Fd())
	v, err := f.Stat()
	if err == nil && withHash {
		v = f.Hash(path, v)
	}
	return v, err
}

// OpenBeneath opens a local path, and follows no link in it. It takes paths of any length.
func OpenBeneath(root int, path string, flags int) (fd int, err error) {
	first, rest, isDeeper := strings.Cut(path, "/")
	if !isDeeper {
		return unix.Openat(root, path, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	dir, err := unix.Openat(root, first, SearchFlags|unix.O_NOFOLLOW, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	return OpenBeneath(dir, rest, flags)
}
