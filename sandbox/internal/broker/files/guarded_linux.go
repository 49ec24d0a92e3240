package files

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
)

// content is a regular file's bytes and permissions, or a link's target.
type content struct {
	data   []byte
	mode   uint32
	isLink bool
}

func (c content) isExecutable() bool { return c.mode&0o100 != 0 }

func (c content) equals(other content) bool {
	return bytes.Equal(c.data, other.data) && c.isExecutable() == other.isExecutable() && c.isLink == other.isLink
}

func (c content) versions(rule guard.Rule) []guard.Version {
	return guard.VersionsOf(rule.Name, c.data, c.isExecutable())
}

func contentOf(f trap.File) (content, error) {
	if f.Is(unix.S_IFLNK) {
		target, err := trap.ReadLink(f.FD, "")
		return content{data: []byte(target), isLink: true}, err
	}
	if !f.Is(unix.S_IFREG) {
		return content{}, unix.EISDIR
	}
	reader, err := os.Open(trap.OwnPath(f.FD))
	if err != nil {
		return content{}, err
	}
	defer reader.Close()
	data, err := io.ReadAll(io.LimitReader(reader, guard.MaxContent+1))
	if len(data) > guard.MaxContent {
		err = unix.EFBIG
	}
	return content{data: data, mode: f.Stat.Mode & 0o777}, err
}

// contentAt reads what is at a real path. The error is ENOENT if there is nothing.
func contentAt(path string) (content, error) {
	fd, err := unix.Open(path, trap.PathFlags|unix.O_NOFOLLOW, 0)
	if err != nil {
		return content{}, err
	}
	defer unix.Close(fd)
	f, err := trap.Describe(fd, path)
	if err != nil {
		return content{}, err
	}
	return contentOf(f)
}

// keepsVersions reports whether a file is judged by the versions that the user has had, and not by what it says.
func keepsVersions(rule guard.Rule) bool { return rule.Name != "" }

// remember records what is at a guarded path before it goes, if that is the user's.
func (b *Broker) remember(path string, was content) {
	if rule := b.guard.Rule(path); keepsVersions(rule) && !was.isLink && b.isUsers(path) {
		b.keeper.Ask(query.Query{Remember: was.versions(rule)[:1]})
	}
}

// removing runs a change that takes away whatever is at an entry, unless the guard objects.
func (b *Broker) removing(e trap.Entry, remove func() error) error {
	if b.guard.Rule(e.Path).Kind == guard.None {
		return remove()
	}
	was, err := contentAt(e.Path)
	if !errors.Is(err, unix.ENOENT) && !b.guard.PermitsRemoval(e.Path) && !b.isAllowed(query.FileChange{Path: e.Path, Removes: true}) {
		return b.refuse(e.Path)
	}
	if err := remove(); err != nil {
		return err
	}
	if b.guard.Invalidate(); err == nil {
		b.removed[e.Path] = was
		b.remember(e.Path, was)
	}
	return nil
}

// putBack undoes the removal of a guarded file, once what was to replace it has been refused.
func (b *Broker) putBack(path string) {
	was, removed := b.removed[path]
	switch {
	case !removed || b.guard.Exists(path):
	case was.isLink:
		_ = b.recorder.Replace(path, func() error { return os.Symlink(string(was.data), path) })
	default:
		_ = b.writeCopy(path, was)
	}
}

// creating runs a change that makes an entry. If that turns its directory into one that
// git obeys, what is there already has to be harmless, and to stay so.
func (b *Broker) creating(e trap.Entry, create func() error) error {
	if !b.guard.CompletesGitDir(e.Path) {
		return create()
	}
	dir := filepath.Dir(e.Path)
	config, err := contentAt(dir + "/config")
	target, harmless := b.guard.IsHarmlessGitDir(dir, config.data)
	unreadable := err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EISDIR)
	if !harmless || unreadable || config.isLink {
		return b.refuse(e.Path)
	}
	if err == nil {
		if !b.reportConfig(dir+"/config", content{}, config) {
			return b.refuse(e.Path)
		}
		if err := b.writeCopy(dir+"/config", config); err != nil {
			return err
		}
	}
	b.addTarget(target)
	return create()
}

// permits reports whether a guarded path may get some content. It prepares for that.
func (b *Broker) permits(path string, next content) bool {
	rule := b.guard.Rule(path)
	old, err := contentAt(path)
	if was, removed := b.removed[path]; removed && errors.Is(err, unix.ENOENT) {
		old, err = was, nil
	}
	switch {
	case rule.Kind == guard.Fixed, rule.Kind == guard.Link:
		return false
	case err == nil && old.equals(next):
		return true
	case err != nil && !errors.Is(err, unix.ENOENT):
		return false
	}
	target, permitted := b.guard.IsHarmless(path, old.data, next.data)
	if permitted {
		b.addTarget(target)
		return true
	}
	if err == nil {
		b.remember(path, old)
	}
	isKnown := keepsVersions(rule) && b.keeper.Ask(query.Query{Known: next.versions(rule)}).Allowed
	return isKnown || b.isAllowed(query.FileChange{Path: path, Before: old.asFile(), After: next.asFile()})
}

func (b *Broker) addTarget(path string) {
	if path != "" {
		b.guard.AddTarget(path)
		b.keeper.Ask(query.Query{Target: path})
	}
}

// put gives a guarded path content that it has been permitted.
func (b *Broker) put(path string, next content) error {
	old, err := contentAt(path)
	if err == nil && old.equals(next) {
		return nil
	}
	if b.guard.Rule(path).Kind == guard.GitConfig && !b.reportConfig(path, old, next) {
		return b.refuse(path)
	}
	delete(b.removed, path)
	b.guard.Invalidate()
	return b.writeCopy(path, next)
}

// reportConfig tells the keeper of a change to git's settings, so that it does not take them for the user's.
func (b *Broker) reportConfig(path string, old, next content) (recorded bool) {
	change, matters := gitrepo.ChangeOf(path, old.data, next.data)
	return !matters || b.keeper.Ask(query.Query{Config: &change}).Allowed
}

func (b *Broker) writeCopy(path string, next content) error {
	return b.recorder.Replace(path, func() error { return replaceFile(path, next) })
}

// replaceFile replaces a file atomically. It fails if a link has been put on the way to it.
func replaceFile(path string, next content) error {
	dir, err := unix.Open(filepath.Dir(path), trap.PathFlags|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if trap.PathOf(dir) != filepath.Dir(path) {
		return unix.ENOENT
	}
	temporary := temporaryName()
	fd, err := unix.Openat(dir, temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	writer := os.NewFile(uintptr(fd), path)
	_, err = writer.Write(next.data)
	// Not for everybody to write, or another user could do what the sandbox may not.
	if err = errors.Join(err, unix.Fchmod(fd, next.mode&0o775), writer.Close()); err == nil {
		err = unix.Renameat(dir, temporary, dir, filepath.Base(path))
	}
	if err != nil {
		_ = unix.Unlinkat(dir, temporary, 0)
	}
	return err
}

// moveByCopy is a rename onto a guarded path, which is how git writes its configuration.
func (b *Broker) moveByCopy(source trap.File, from, to trap.Entry, flags uint) error {
	if flags&unix.RENAME_NOREPLACE != 0 && b.guard.Exists(to.Path) {
		return unix.EEXIST
	}
	next, err := contentOf(source)
	if err != nil || !b.permits(to.Path, next) {
		return b.refuse(to.Path)
	}
	if err := b.put(to.Path, next); err != nil {
		return err
	}
	return b.recorder.Remove(from, false, func() error { return unix.Unlinkat(from.Dir, from.Name, 0) })
}
