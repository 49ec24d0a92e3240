package recorder

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// errSavedVersion is for a removed file that the sandbox still has a descriptor of, and that the journal may have linked.
var errSavedVersion = errors.New("the file is an earlier version")

// locationsOf returns the recorded locations of a file.
func (r *Recorder) locationsOf(f trap.File) (at []location, err error) {
	if f.Path == "" {
		return nil, unix.ENAMETOOLONG
	}
	isNew := func(l location) bool {
		isListed := slices.ContainsFunc(at, func(other location) bool { return other.path == l.path })
		return l.now.Exists() && l.now.Inode == f.Stat.Ino && !isListed
	}
	add := func(paths ...string) {
		for _, path := range paths {
			if l := r.scope.locatePath(path); isNew(l) {
				at = append(at, l)
			} else if l.err != nil {
				err = l.err
			}
		}
	}
	if add(f.Path); f.Is(unix.S_IFDIR) {
		return at, err
	}
	isComplete := func() bool { return uint64(len(at)) >= uint64(f.Stat.Nlink) } //nolint:unconvert // its size depends on the system
	if !isComplete() {
		add(r.links.paths[f.Stat.Ino]...)
	}
	if !isComplete() && !r.links.searched {
		r.links.search(r.scope.Roots())
		add(r.links.paths[f.Stat.Ino]...)
	}
	if len(at) == 0 && strings.HasSuffix(f.Path, " (deleted)") && f.Stat.Size >= journal.MinLinked {
		return nil, errSavedVersion
	}
	return at, err
}

// linkIndex has the real paths of files with several hard links, by inode. Some may be out of date.
type linkIndex struct {
	paths    map[uint64][]string
	searched bool
}

func (n *linkIndex) add(inode uint64, path string) {
	if n.paths == nil {
		n.paths = map[uint64][]string{}
	}
	n.paths[inode] = append(n.paths[inode], path)
}

// search walks the workspace, since nothing else says where a file's other names are.
// It happens only when a file with several names is changed in place, and once for a command.
func (n *linkIndex) search(roots []string) {
	*n = linkIndex{searched: true}
	for _, root := range roots {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil //nolint:nilerr // the sandbox cannot reach those names either
			}
			if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Nlink > 1 {
				n.add(info.Sys().(*syscall.Stat_t).Ino, path)
			}
			return nil
		})
	}
}
