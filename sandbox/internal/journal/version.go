package journal

import (
	"crypto/sha256"
	"io"
	"io/fs"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// Version is what was at a path at one moment. The zero value is nothing.
type Version struct {
	// Mode is stat's st_mode: the type and all twelve permission bits.
	Mode uint32
	Size int64
	// Target is a symbolic link's.
	Target string
	// Hash identifies a regular file's content. It is zero where reading the file would have cost too much.
	Hash Hash
	// ModTime is in Unix nanoseconds.
	ModTime  int64
	Inode    uint64
	UID, GID uint32
	// Copy says where the content of an earlier version is kept.
	Copy Copy
}

// Hash is a SHA-256 sum. That of a git index leaves out what a refresh changes.
type Hash [sha256.Size]byte

// MaxHashed is the size above which a file is identified by its size and time instead.
const MaxHashed = 16 << 20

// MaxIndex is that size for a git index, whose time says nothing of its content.
const MaxIndex = gitrepo.MaxIndex

// Copy is the place of a regular file's content in an entry's files.
type Copy struct {
	In CopyKind
	// At is an offset in a [Pack], or the number of a [Linked] file.
	At int64
	// Rebuildable content is kept apart, since it is dropped first.
	Rebuildable bool
	// Path is where a [Moved] file went.
	Path string
}

// CopyKind is a way to keep content.
type CopyKind byte

// The ways to keep content.
const (
	NotKept CopyKind = iota
	// Pack is a file that holds many versions, one after another.
	Pack
	// Linked is the removed file itself, under a new name.
	Linked
	// Moved content needs no copy while it is at the path that it was renamed to.
	Moved
)

// VersionOf returns a version without its Target and Hash.
func VersionOf(stat *unix.Stat_t) Version {
	return Version{
		Mode: uint32(stat.Mode), Size: stat.Size, ModTime: stat.Mtim.Nano(), //nolint:unconvert,nolintlint // 16 bits on macOS
		Inode: stat.Ino, UID: stat.Uid, GID: stat.Gid,
	}
}

// Exists reports whether there was anything at the path.
func (v Version) Exists() bool { return v.Mode != 0 }

// IsDir reports whether it was a directory.
func (v Version) IsDir() bool { return v.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsRegular reports whether it was a regular file.
func (v Version) IsRegular() bool { return v.Mode&unix.S_IFMT == unix.S_IFREG }

// IsLink reports whether it was a symbolic link.
func (v Version) IsLink() bool { return v.Mode&unix.S_IFMT == unix.S_IFLNK }

// FileMode returns the type and the nine permission bits.
func (v Version) FileMode() fs.FileMode {
	perm := fs.FileMode(v.Mode) & fs.ModePerm
	switch {
	case v.IsDir():
		return perm | fs.ModeDir
	case v.IsLink():
		return perm | fs.ModeSymlink
	case v.IsRegular(), !v.Exists():
		return perm
	}
	return perm | fs.ModeIrregular
}

// Same reports whether two versions have the same type, mode and content.
func (v Version) Same(other Version) bool { return v.Mode == other.Mode && v.SameContent(other) }

// SameContent is [Version.Same] but for the permissions.
func (v Version) SameContent(other Version) bool {
	switch {
	case !v.IsRegular() || !other.IsRegular():
		return v.Mode&unix.S_IFMT == other.Mode&unix.S_IFMT && v.Target == other.Target
	case v.IsHashed() && other.IsHashed():
		return v.Hash == other.Hash
	}
	return v.Size == other.Size && v.ModTime == other.ModTime
}

// IsHashed reports whether the version has a Hash.
func (v Version) IsHashed() bool { return v.Hash != Hash{} }

// IsExact reports whether no other content can pass for a saved version's, as one of the same size and time could.
func (v Version) IsExact() bool { return !v.IsRegular() || v.IsHashed() || v.Copy.In == Pack }

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// HashOf returns the hash of the content of the file at a path.
func HashOf(path string, content io.Reader) (hash Hash, err error) {
	if MayBeIndex(path) {
		data, err := io.ReadAll(content)
		return HashBytes(path, data), err
	}
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	sum := sha256.New()
	_, err = io.CopyBuffer(sum, struct{ io.Reader }{content}, buffer[:])
	sum.Sum(hash[:0])
	return hash, err
}

// HashBytes is [HashOf] for content in memory.
func HashBytes(path string, data []byte) Hash {
	if MayBeIndex(path) {
		if digest, ok := gitrepo.IndexDigest(data); ok {
			return digest
		}
	}
	return sha256.Sum256(data)
}

// MayBeIndex reports whether a path is where git keeps an index.
func MayBeIndex(path string) bool {
	return filepath.Base(path) == "index" && InGitDir(path)
}
