package spawner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
)

// Mounts is the part of the namespaces tier that the spawner sets up, after the
// change of root. There a link in the workspace, which another sandbox may be
// swapping at this moment, can lead nowhere that is not visible.
type Mounts struct {
	// Pinned directories and links cannot be renamed or removed.
	Pinned   [][]byte `json:"pinned,omitempty"`
	ReadOnly [][]byte `json:"read_only,omitempty"`
	// ClosedFile and ClosedDir are what a masked path shows.
	ClosedFile  string `json:"closed_file"`
	ClosedDir   string `json:"closed_dir"`
	LandlockABI int    `json:"landlock_abi,omitempty"`

	// covered holds each masked directory open, since no path leads into it any more.
	covered map[string]*os.File
}

// Guard sets the paths to pin and to make read-only.
func (m *Mounts) Guard(pinned, readOnly []string) {
	m.Pinned, m.ReadOnly = convert[[]byte](pinned), convert[[]byte](readOnly)
}

// apply makes the mounts.
func (m *Mounts) apply() error {
	m.covered = map[string]*os.File{}
	for _, path := range convert[string](m.Pinned) {
		if err := bindOnItself(path); err != nil && !isMissing(err) {
			return fmt.Errorf("pin %s: %w", path, err)
		}
	}
	for _, path := range convert[string](m.ReadOnly) {
		if filepath.Base(path) == "hooks" {
			_ = os.Mkdir(path, 0o755) // or the sandbox could
		}
		if err := makeReadOnly(path); err != nil && !isMissing(err) {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	return nil
}

func isMissing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR)
}

// bindOnItself goes through a descriptor, since mount would follow a link.
func bindOnItself(path string) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	itself := fmt.Sprintf("/proc/self/fd/%d", fd)
	return unix.Mount(itself, itself, "", unix.MS_BIND|unix.MS_REC, "")
}

func makeReadOnly(path string) error {
	var stat unix.Statfs_t
	if err := errors.Join(bindOnItself(path), unix.Statfs(path, &stat)); err != nil {
		return err
	}
	// A user namespace may add restrictions to a mount, and must repeat the rest.
	kept := uintptr(stat.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|kept, "")
}

// updateMasks hides first, so that nothing in a directory that is being opened is readable even for a moment.
func (m *Mounts) updateMasks(u update) error {
	show := convert[string](u.Show)
	for _, path := range convert[string](u.Hide) {
		if err := m.mask(path, show); err != nil && !isMissing(err) && !errors.Is(err, unix.EACCES) {
			return fmt.Errorf("hide %s: %w", path, err)
		}
	}
	for _, path := range show {
		if _, masked := m.maskFor(path); masked {
			_ = unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // or it stays hidden
		}
		m.forget(path)
	}
	return nil
}

// mask covers a path, which may lie in one of the closed directories that are about to be opened.
func (m *Mounts) mask(path string, opening []string) error {
	route := path
	for _, dir := range opening {
		if name, ok := paths.Below(path, dir); ok && m.covered[dir] != nil {
			route = fmt.Sprintf("/proc/self/fd/%d/%s", m.covered[dir].Fd(), name)
		}
	}
	target, err := os.OpenFile(route, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("/proc/self/fd/%d", target.Fd())
	mask, masked := m.maskFor(name)
	if !masked {
		err = unix.Mount(mask, name, "", unix.MS_BIND, "")
	}
	if masked || err != nil || mask == m.ClosedFile {
		return errors.Join(err, target.Close())
	}
	m.forget(path)
	m.covered[path] = target
	return nil
}

func (m *Mounts) forget(path string) {
	if dir := m.covered[path]; dir != nil {
		_ = dir.Close()
		delete(m.covered, path)
	}
}

// maskFor returns the mask that fits a path, and whether it is there already.
func (m *Mounts) maskFor(path string) (mask string, masked bool) {
	info, err := os.Stat(path)
	if err != nil {
		return m.ClosedFile, false
	}
	mask = m.ClosedFile
	if info.IsDir() {
		mask = m.ClosedDir
	}
	closed, err := os.Stat(mask)
	return mask, err == nil && os.SameFile(info, closed)
}

// confineThread restricts the thread that starts the sandbox's processes.
func (m *Mounts) confineThread() error {
	if m == nil {
		return nil
	}
	if err := confine.DropPrivileges(); err != nil {
		return err
	}
	return errors.Join(confine.RestrictScopes(m.LandlockABI), confine.FilterSyscalls())
}
