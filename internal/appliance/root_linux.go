package appliance

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// dropRoot executes the program again as the server's user, without root's
// capabilities. It returns nil only if there was nothing to drop.
func dropRoot() error {
	user := serverIdentity()
	// Capabilities belong to a thread, and the one that calls execve passes its own on.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	held, err := permitted()
	if err != nil {
		return err
	}
	keep := held & neededCapabilities(user)
	if user.uid == 0 && held == keep {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	prepareFor(user)
	if err := become(user, keep); err != nil {
		return err
	}
	return syscall.Exec(self, os.Args, append(os.Environ(), droppedVariable+"=1"))
}

// serverIdentity is the user of the container's first process, once that is not
// root, and otherwise the workspace's owner. The server and a later
// "docker exec" therefore agree, whichever of them gets here first.
func serverIdentity() identity {
	status, _ := os.ReadFile("/proc/1/status")
	var first identity
	for line := range strings.Lines(string(status)) {
		_, _ = fmt.Sscanf(line, "Uid: %d", &first.uid)
		_, _ = fmt.Sscanf(line, "Gid: %d", &first.gid)
	}
	// In a Kubernetes pod that shares its pids, pid 1 is the pause container.
	if first.uid != 0 && !strings.HasPrefix(string(status), "Name:\tpause\n") {
		return first
	}
	workspace := os.Getenv("TMUX_MCP_WORKSPACE")
	if workspace == "" {
		workspace = Workspace
	}
	var stat unix.Stat_t
	if unix.Stat(workspace, &stat) != nil || stat.Uid == 0 {
		return identity{0, os.Getegid()}
	}
	return identity{int(stat.Uid), int(stat.Gid)}
}

// capabilities is a set, with one bit for each by number.
type capabilities uint64

// neededCapabilities is empty but for one case. Since Linux 5.12, uid 0 cannot
// map itself into a user namespace without CAP_SETFCAP, so a root server keeps
// that where the container lets it make namespaces at all.
func neededCapabilities(user identity) capabilities {
	if user.uid == 0 && unix.Unshare(0) == nil {
		return 1 << unix.CAP_SETFCAP
	}
	return 0
}

func permitted() (capabilities, error) {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return 0, fmt.Errorf("read capabilities: %w", err)
	}
	return capabilities(sets[1].Permitted)<<32 | capabilities(sets[0].Permitted), nil
}

// prepareFor adds the account, and gives the user its home and the standard streams.
// Errors are ignored: a read-only root or a missing capability may refuse any step.
func prepareFor(user identity) {
	home, _ := ensureAccount(user)
	_ = os.Chmod(passwdFile, 0o644)
	_ = os.Chmod(groupFile, 0o644)
	if user.uid == 0 {
		return
	}
	if home == Home {
		_ = os.Lchown(Home, user.uid, user.gid)
	}
	// Opening /dev/stdout or the terminal by name checks the owner.
	for fd := range 3 {
		var stat unix.Stat_t
		isPipe := unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFIFO
		if isPipe || term.IsTerminal(fd) {
			_ = unix.Fchown(fd, user.uid, -1)
		}
	}
}

// become switches the calling thread to user, with only the capabilities in keep, and sets no_new_privs.
func become(user identity, keep capabilities) error {
	for capability := range uintptr(64) {
		if keep&(1<<capability) == 0 {
			// This needs CAP_SETPCAP. Without it, no_new_privs has the same effect.
			_ = unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		}
	}
	if user.uid != 0 {
		if err := setIdentity(user); err != nil {
			return fmt.Errorf("cannot run as %[1]d:%[2]d, the workspace's owner (%[3]w): start the container with --user %[1]d:%[2]d",
				user.uid, user.gid, err)
		}
	}
	sets := [2]unix.CapUserData{{Permitted: uint32(keep), Effective: uint32(keep)}}
	if err := errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]),
		forbidNewPrivileges(),
	); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}

func setIdentity(user identity) error {
	// Groups from --group-add stay; root's own go.
	groups, err := os.Getgroups()
	if err != nil {
		return err
	}
	known, _ := os.ReadFile(groupFile)
	if err := syscall.Setgroups(withoutRootGroups(groups, string(known))); err != nil {
		return err
	}
	if err := syscall.Setgid(user.gid); err != nil {
		return err
	}
	return syscall.Setuid(user.uid)
}

func withoutRootGroups(groups []int, database string) []int {
	const membersField = 3
	var kept []int
	for _, gid := range groups {
		fields := findEntry(database, gid)
		listsRoot := len(fields) > membersField && strings.Contains(","+fields[membersField]+",", ",root,")
		if gid != 0 && !listsRoot {
			kept = append(kept, gid)
		}
	}
	return kept
}

// forbidNewPrivileges applies to the calling thread and what it starts.
func forbidNewPrivileges() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }
