package undo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// identity tells that two versions are of one file, with one content.
type identity struct {
	inode         uint64
	size, modTime int64
	mode          uint32
}

func identityOf(v journal.Version) identity { return identity{v.Inode, v.Size, v.ModTime, v.Mode} }

// prepare does all that needs space or time: it stages the earlier versions, and saves the present ones.
func (p *plan) prepare(ctx context.Context, h journal.Header, guard Guard) error {
	entry := p.store.Entry(h.ID, h.Time)
	p.Entry = &entry
	if err := p.openDirectories(); err != nil {
		return err
	}
	removed := map[identity]*Action{}
	for i, a := range p.actions {
		if a.Now.Exists() && !a.keepsContent {
			p.Renames = append(p.Renames, rename{From: a.Path, To: p.stagingFor(a.Path) + "/old" + strconv.Itoa(i), What: a.Now})
			if a.Now.IsRegular() && !a.isForced {
				a.staged, removed[identityOf(a.Now)] = p.Renames[len(p.Renames)-1].To, a
			}
		}
	}
	slices.Reverse(p.Renames)
	placed := map[identity]rename{}
	for i, a := range p.actions {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := p.stage(a, p.stagingFor(a.Path)+"/new"+strconv.Itoa(i), removed, placed); err != nil {
			return fmt.Errorf("restore %s: %w", journal.Display(a.Path), err)
		}
	}
	return p.record(h, guard)
}

// openDirectories lets us change each directory that gains or loses a name, and makes the staging directories.
func (p *plan) openDirectories() error {
	var dirs []string
	for _, a := range p.actions {
		staging := p.stagingFor(a.Path)
		if !slices.Contains(p.Staging, staging) {
			p.Staging, dirs = append(p.Staging, staging), append(dirs, filepath.Dir(staging))
		}
		if dirs = append(dirs, filepath.Dir(a.Path)); a.Now.IsDir() {
			dirs = append(dirs, a.Path)
		}
	}
	slices.Sort(dirs)
	staging := p.Staging
	p.Staging = nil
	if err := p.unlock(slices.Compact(dirs)...); err != nil {
		return err
	}
	for _, dir := range staging {
		if v, err := p.lstat(dir); err != nil || v.Exists() {
			return errors.Join(err, fmt.Errorf("%s is in the way: look at what is in it, and remove it", dir))
		}
	}
	p.Staging = staging
	err := p.save()
	for _, dir := range staging {
		if err == nil {
			err = p.at(dir, func(parent int, name string) error { return unix.Mkdirat(parent, name, 0o700) })
		}
	}
	return err
}

// stage puts an action's target at a path in the staging directory, and adds the operations that put it in place.
func (p *plan) stage(a *Action, staged string, removed map[identity]*Action, placed map[identity]rename) (err error) {
	id := identityOf(a.Target)
	if a.keepsContent {
		a.Target.Inode, a.Target.ModTime = a.Now.Inode, a.Now.ModTime
		p.Modes[a.Path] = a.Target
	}
	if a.keepsContent || !a.Target.Exists() {
		return nil
	}
	source, hardLinkSource := removed[id], placed[id]
	mayShare := a.Target.IsRegular() && !a.MustCopy && !a.WasGuarded
	switch {
	case mayShare && source != nil && source.movesTo == "" && source.stillHas(a.Target) && a.Target.Copy.In == journal.Moved:
		// It was only renamed, and is renamed back.
		source.movesTo = a.Path
		p.Renames = append(p.Renames, rename{From: source.staged, To: a.Path, What: source.Now})
		return nil
	case mayShare && hardLinkSource.From != "" && hardLinkSource.What.SameContent(a.Target):
		err = p.between(hardLinkSource.From, staged, func(fromDir int, from string, toDir int, to string) error {
			return unix.Linkat(fromDir, from, toDir, to, 0)
		})
	default:
		err = p.at(staged, func(dir int, name string) error { return create(dir, name, a) })
	}
	if err != nil {
		return err
	}
	made, err := p.lstat(staged)
	made.Hash, a.Target.Inode, a.Target.ModTime = a.Target.Hash, made.Inode, made.ModTime
	p.Renames = append(p.Renames, rename{From: staged, To: a.Path, What: made})
	if mayShare {
		placed[id] = p.Renames[len(p.Renames)-1]
	}
	if a.Target.IsDir() {
		p.Modes[a.Path] = a.Target
	}
	return err
}

// stillHas reports whether the present file has a version's content. A write may have left the size and the time as they were.
func (a *Action) stillHas(v journal.Version) bool {
	s := journal.Step{Before: v, After: a.Now, Settled: true, Rewritten: a.isRewritten}
	return !s.Changed()
}

func create(dir int, name string, a *Action) (err error) {
	v := a.Target
	switch {
	case v.IsDir():
		err = unix.Mkdirat(dir, name, 0o700)
	case v.IsLink():
		err = unix.Symlinkat(v.Target, dir, name)
	case v.IsRegular():
		err = createFile(dir, name, a)
	default:
		err = makeNode(dir, name, v.Mode)
	}
	if err != nil {
		return err
	}
	_ = unix.Fchownat(dir, name, int(v.UID), int(v.GID), unix.AT_SYMLINK_NOFOLLOW) // only root can give a file away
	if v.IsDir() || v.IsLink() {
		return nil
	}
	// Build tools go by the time, so a file whose content changes must look new. Without
	// a hash, though, the time is how the journal knows it.
	if !a.Now.Exists() || !v.IsHashed() {
		old := unix.NsecToTimespec(v.ModTime)
		_ = unix.UtimesNanoAt(dir, name, []unix.Timespec{old, old}, unix.AT_SYMLINK_NOFOLLOW) // not every file system has times
	}
	return journal.Chmod(dir, name, v.Mode)
}

func createFile(dir int, name string, a *Action) error {
	content, err := a.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	if !a.Target.IsHashed() {
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}
	hash, err := journal.HashOf(a.Path, io.TeeReader(content, file))
	if err == nil && hash != a.Target.Hash {
		err = errors.New("its copy is damaged")
	}
	return errors.Join(err, file.Close())
}

// record writes the undo's own entry, with the versions that it replaces.
func (p *plan) record(h journal.Header, guard Guard) error {
	log, err := p.store.CreateLog(*p.Entry)
	if err != nil {
		return err
	}
	w := journal.NewWriter(p.store, log, h)
	defer func() { p.Links = w.Links() }()
	now := time.Now().UnixNano()
	for i, s := range p.steps() {
		a := p.actions[i]
		if s.Before, err = p.keep(w, a); err != nil {
			return errors.Join(err, w.Close())
		}
		s.Time, s.Guarded = now, guard != nil && a.Now.Exists() && !a.Now.IsDir() && s.Before.IsExact() && guard.IsGuarded(a.Path)
		w.Update(w.Start(&s), &s)
	}
	return w.Close()
}

func (p *plan) keep(w *journal.Writer, a *Action) (v journal.Version, err error) {
	switch v = a.Now; {
	case !v.IsRegular():
	case a.keepsContent:
		v.Copy = journal.Copy{In: journal.Moved, Path: a.Path}
	case a.movesTo != "":
		v.Copy = journal.Copy{In: journal.Moved, Path: a.movesTo}
	default:
		err = p.at(a.Path, func(dir int, name string) error {
			file, err := journal.Open(dir, name, v)
			if err == nil {
				v = w.Keep(a.Path, file, v, a.linkCount == 1)
				file.Close()
			}
			return err
		})
		if a.isForced && v.Size > 0 && v.Copy.In == journal.NotKept {
			return v, errors.Join(err, fmt.Errorf("there is no room to keep the present %s (TMUX_MCP_MAX_UNDO): move it away first", journal.Display(a.Path)))
		}
	}
	return v, nil
}
