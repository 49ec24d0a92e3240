package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// insideConfig is the part of the namespaces tier that the spawner sets up,
// after the change of root. There a link in the workspace, which another
// sandbox may be swapping at this moment, can lead nowhere that is not visible.
type insideConfig struct {
	// Pinned directories and links cannot be renamed or removed; Sealed paths are read-only.
	Pinned []string `json:"pinned,omitempty"`
	Sealed []string `json:"sealed,omitempty"`
	Proxy  bool     `json:"proxy,omitempty"`
	ABI    int      `json:"abi,omitempty"`
}

// arrange makes the mounts, and returns the proxy's listener if there is one.
func (c *insideConfig) arrange() ([]*os.File, error) {
	for _, path := range c.Pinned {
		if err := bindOnItself(path); err != nil && !leadsNowhere(err) {
			return nil, fmt.Errorf("pin %s: %w", path, err)
		}
	}
	for _, path := range c.Sealed {
		if filepath.Base(path) == "hooks" {
			_ = os.Mkdir(path, 0o755) // or the sandbox would
		}
		if err := seal(path); err != nil && !leadsNowhere(err) {
			return nil, fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	if !c.Proxy {
		return nil, nil
	}
	listener, err := net.Listen("tcp", proxyAddress)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	return []*os.File{file}, err
}

func leadsNowhere(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) }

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

func seal(path string) error {
	var stat unix.Statfs_t
	if err := errors.Join(bindOnItself(path), unix.Statfs(path, &stat)); err != nil {
		return err
	}
	// A user namespace may add restrictions to a mount, and must repeat the rest.
	kept := uintptr(stat.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|kept, "")
}

// confine restricts the thread that starts the sandbox's processes. In the other
// tiers, which have no config, the keeper has restricted the whole spawner.
func (c *insideConfig) confine() error {
	if c == nil {
		return nil
	}
	if err := dropPrivileges(); err != nil {
		return err
	}
	return errors.Join(restrictScopes(c.ABI), filterSyscalls())
}
