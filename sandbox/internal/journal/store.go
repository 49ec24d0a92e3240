package journal

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// The bounds on a journal's logs. Past them the oldest entries go, with all that they kept.
const (
	maxEntries  = 10_000
	maxLogBytes = 256 << 20
)

// spareSpace is what kept content leaves free on its disk.
const spareSpace = 32 << 20

// Store makes a journal's files, and keeps them within their bounds. Several processes may have
// one for a journal. It is not safe for concurrent use.
type Store struct {
	Journal
	// Max is the most bytes of content to keep.
	Max int64
	// IsOverlay says that no file can be kept by a link, since the mount is not to be changed from below.
	IsOverlay bool
	// free is what may be granted before the directory is read again, and created counts the entries since it was.
	free    int64
	created int
}

// CreateLog starts an entry.
func (s *Store) CreateLog(e Entry) (*os.File, error) {
	const checkEvery = 500
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	if s.created%checkEvery == 0 {
		s.makeRoom(e, 0, false)
	}
	s.created++
	return s.create(s.inStore(e).file(logSuffix))
}

// inStore returns an entry that a broker named, with its files in the store's directory whatever its id is.
func (s *Store) inStore(e Entry) Entry { return Entry{filepath.Base(e.ID), e.Time, s.Dir} }

func (s *Store) create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

// CreatePack implements [Storage].
func (s *Store) CreatePack(e Entry, c Copy) (*os.File, error) {
	return s.create(s.inStore(e).copyFile(c))
}

// Link implements [Storage].
func (s *Store) Link(e Entry, c Copy, path string, inode uint64) error {
	if s.IsOverlay {
		return unix.EXDEV
	}
	kept := s.inStore(e).copyFile(c)
	if err := unix.Linkat(unix.AT_FDCWD, paths.From(s.Tree, path), unix.AT_FDCWD, kept, 0); err != nil {
		return err
	}
	if v, _, err := Lstat(unix.AT_FDCWD, kept); err != nil || v.Inode != inode || v.Mode&unix.S_IRUSR == 0 {
		return errors.Join(unix.ESTALE, os.Remove(kept))
	}
	return nil
}

// Unlink implements [Storage].
func (s *Store) Unlink(e Entry, c Copy) { _ = os.Remove(s.inStore(e).copyFile(c)) }

// MarkIncomplete notes that some of an entry's steps were not written. It needs no free block.
func (s *Store) MarkIncomplete(e Entry) {
	_ = os.WriteFile(s.inStore(e).file(incompleteSuffix), nil, 0o600)
}

// Remove removes an entry that has this many linked files.
func (s *Store) Remove(e Entry, links int64) {
	e = s.inStore(e)
	_ = os.Remove(e.file(logSuffix))
	for _, rebuildable := range []bool{false, true} {
		_ = os.Remove(e.copyFile(Copy{In: Pack, Rebuildable: rebuildable}))
		for number := range links {
			_ = os.Remove(e.copyFile(Copy{In: Linked, At: number, Rebuildable: rebuildable}))
		}
	}
}

// Reserve implements [Storage].
func (s *Store) Reserve(e Entry, need, want int64, rebuildable bool) (granted int64) {
	if need > max(s.free, 0) && need <= s.Max {
		s.makeRoom(e, need, rebuildable)
	}
	if need > s.free {
		return 0
	}
	granted = min(want, s.free)
	s.free -= granted
	return granted
}

// part is the files of an entry that are dropped together.
type part struct {
	entry Entry
	files []string
	bytes int64
}

func (p *part) drop() {
	for _, file := range p.files {
		_ = os.Remove(file)
	}
	p.files, p.bytes = nil, 0
}

// usage is an entry's files.
type usage struct{ log, kept, rebuildable, written part }

// usage returns that of each entry, oldest first.
func (j Journal) usage() (all []*usage) {
	files, _ := os.ReadDir(j.Dir)
	for _, file := range files {
		e, suffix, ok := j.parseName(file.Name())
		info, err := file.Info()
		if !ok || err != nil {
			continue
		}
		if len(all) == 0 || all[len(all)-1].log.entry != e {
			all = append(all, &usage{part{entry: e}, part{entry: e}, part{entry: e}, part{entry: e}})
		}
		u := all[len(all)-1]
		p := &u.log
		switch {
		case strings.HasPrefix(suffix, keptSuffix):
			p = &u.kept
		case strings.HasPrefix(suffix, rebuildableSuffix):
			p = &u.rebuildable
		case suffix == writtenSuffix:
			p = &u.written
		}
		p.files, p.bytes = append(p.files, filepath.Join(j.Dir, file.Name())), p.bytes+info.Size()
	}
	return all
}

func (u *usage) drop() {
	u.log.drop()
	u.kept.drop()
	u.rebuildable.drop()
	u.written.drop()
}

// makeRoom drops content until an entry can keep need bytes more: what only diffs need, then the
// rebuildable, and then the oldest. It drops nothing if that would not be enough.
func (s *Store) makeRoom(e Entry, need int64, rebuildable bool) {
	all := s.usage()
	var used, logBytes int64
	var written, first, then []*part
	for i, u := range slices.Backward(all) {
		if len(all)-i > maxEntries || logBytes > maxLogBytes {
			u.drop()
		}
		logBytes += u.log.bytes
	}
	for _, u := range all {
		used += u.kept.bytes + u.rebuildable.bytes + u.written.bytes
		written = append(written, &u.written)
		isOwn := u.log.entry.ID == e.ID
		if !isOwn || !rebuildable {
			first = append(first, &u.rebuildable)
		}
		if !isOwn && !rebuildable {
			then = append(then, &u.kept)
		}
	}
	limit := min(s.Max, used+s.available()-spareSpace)
	droppable, least := slices.Concat(written, first, then), used
	for _, p := range droppable {
		least -= p.bytes
	}
	if need > 0 && least+need <= limit {
		// Somewhat more than is needed, so that a full journal is not read for each command.
		for goal := limit - need; used > goal && len(droppable) > 0; droppable = droppable[1:] {
			used, goal = used-droppable[0].bytes, max(limit-need-limit/32, least)
			droppable[0].drop()
		}
	}
	// Other sandboxes on the workspace use room too, so look again before long.
	s.free = min(limit-used, max(need, limit/8))
}

func (s *Store) available() int64 {
	var fs unix.Statfs_t
	if unix.Statfs(s.Dir, &fs) != nil || fs.Blocks == 0 {
		return math.MaxInt64 / 2
	}
	return int64(fs.Bavail) * int64(fs.Bsize) //nolint:unconvert,nolintlint // its type depends on the system
}

// Expire removes the entries that are older than age, and the journal if that leaves nothing.
func (j Journal) Expire(age time.Duration) {
	files, _ := os.ReadDir(j.Dir)
	expired := 0
	for _, file := range files {
		if e, _, ok := j.parseName(file.Name()); ok && time.Since(e.Time) > age && os.Remove(filepath.Join(j.Dir, file.Name())) == nil {
			expired++
		}
	}
	if expired > 0 && expired == len(files) {
		_ = os.Remove(j.Dir)
	}
}
