package spawner

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// CloneRole is this program's first argument when it clones a directory's mounts. The
// others are the directory and whether the clone is read-only.
const CloneRole = "__sandbox-clone"

// CloneTree returns a detached copy of the mounts at a real path, for [Lifeline.Mount]. The spawner
// cannot see the path, and the keeper may not mount, so a child does it in namespaces of its own.
func CloneTree(m spec.Mount) (*os.File, error) {
	ours, theirs, err := SocketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	child := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"tmux-mcp", CloneRole, m.Path, strconv.FormatBool(m.ReadOnly)},
		Env: Env(), Stderr: os.Stderr, ExtraFiles: []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		},
	}
	if err := errors.Join(child.Run(), theirs.Close()); err != nil {
		return nil, fmt.Errorf("clone the mounts at %s: %w", m.Path, err)
	}
	_, files, err := receiveFiles(ours)
	if err != nil || len(files) != 1 {
		closeFiles(files)
		return nil, errors.Join(fmt.Errorf("the clone of %s did not arrive", m.Path), err)
	}
	return files[0], nil
}

// CloneMain is the child of [CloneTree].
func CloneMain(path string, readOnly bool) error {
	parent, err := unixConn(Inherited(3, "keeper"))
	if err != nil {
		return err
	}
	// Private, or what the user mounts there later would appear inside, and be writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("make the mounts private", err)
	}
	dir, err := openWithoutLinks(path)
	if err != nil {
		return err
	}
	tree, err := unix.OpenTree(dir, "", unix.OPEN_TREE_CLONE|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err != nil {
		return os.NewSyscallError("open_tree", err)
	}
	if readOnly {
		attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
		if err := unix.MountSetattr(tree, "", unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, attributes); err != nil {
			return os.NewSyscallError("mount_setattr", err)
		}
	}
	return sendFiles(parent, 0, os.NewFile(uintptr(tree), path))
}

func openWithoutLinks(dir string) (int, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	return fd, nil
}

// Mount attaches the result of [CloneTree] inside, where its mount point must exist. It needs [Config.Mounts].
func (l *Lifeline) Mount(m spec.Mount, tree *os.File) error {
	// The JSON decoder skips the space that carries the descriptor.
	if err := sendFiles(l.conn, ' ', tree); err != nil {
		return err
	}
	return l.update(update{Mount: &m})
}

// Unmount detaches a mount. Programs keep what they have open in it. It needs [Config.Mounts].
func (l *Lifeline) Unmount(path string) error { return l.update(update{Unmount: path}) }

// apply carries out one of the keeper's later messages.
func (s *spawner) apply(u update, mounts *Mounts, received []*os.File) error {
	defer closeFiles(received)
	switch {
	case u.Unmount != "":
		return unix.Unmount(u.Unmount, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	case u.Mount == nil:
		return mounts.updateMasks(u)
	case len(received) != 1:
		return errors.New("the mount came without its tree")
	}
	point, err := openWithoutLinks(u.Mount.Path)
	if err != nil {
		return err
	}
	defer unix.Close(point)
	if !u.Mount.ReadOnly {
		s.broker.AddRoot(u.Mount.Path) // first, so that it is never there unguarded
	}
	return os.NewSyscallError("move_mount", unix.MoveMount(int(received[0].Fd()), "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH))
}

// fileReader reads a connection, and keeps the files that come with its bytes.
type fileReader struct {
	conn  *net.UnixConn
	files []*os.File
}

func (r *fileReader) Read(p []byte) (int, error) {
	n, files, err := readWithFiles(r.conn, p)
	r.files = append(r.files, files...)
	return n, err
}

func (r *fileReader) take() (files []*os.File) {
	files, r.files = r.files, nil
	return files
}
