package recorder

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// location is a name in a directory, and what is there.
type location struct {
	dir  int
	name string
	// path is the journal's. It is empty where changes are not recorded.
	path  string
	now   journal.Version
	links uint64
	err   error
}

// scope turns real paths into the journal's, and back.
type scope struct{ journal.Scope }

// journalPath returns the journal's name for a real path, or "".
func (s scope) journalPath(path string) string {
	if name, ok := paths.Below(path, s.Workspace); ok {
		return name
	}
	switch {
	case path == s.Workspace && path != "":
		return "."
	case paths.WithinAny(path, s.GitDirs):
		return path
	}
	return ""
}

func (s scope) realPath(path string) string { return paths.From(s.Workspace, path) }

func (s scope) locate(e trap.Entry) (l location) {
	l = location{dir: e.Dir, name: strings.TrimRight(e.Name, "/"), path: s.journalPath(e.Path)}
	if l.path != "" {
		l.refresh()
	}
	return l
}

func (s scope) locatePath(path string) location {
	return s.locate(trap.Entry{Dir: unix.AT_FDCWD, Name: path, Path: path})
}

func (l *location) refresh() { l.now, l.links, l.err = journal.Lstat(l.dir, l.name) }

// openToSave opens the file, and returns its version. It waits for a lease, whose holder may write before giving it up.
func (l location) openToSave() (journal.File, journal.Version, error) {
	file, err := journal.Open(l.dir, l.name, l.now)
	if !errors.Is(err, unix.EWOULDBLOCK) {
		return file, l.now, err
	}
	fd, err := unix.Openat(l.dir, l.name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, l.now, err
	}
	v, err := journal.File(fd).Stat()
	if err != nil || !v.IsRegular() {
		return -1, l.now, errors.Join(unix.ESTALE, unix.Close(fd))
	}
	v.Copy = l.now.Copy
	return journal.File(fd), v, nil
}

// identified returns what is at a location, with its hash.
func (l location) identified() journal.Version {
	if !l.now.IsRegular() {
		return l.now
	}
	file, err := journal.Open(l.dir, l.name, l.now)
	if err != nil {
		return l.now
	}
	defer file.Close()
	return file.Hash(l.path, l.now)
}
