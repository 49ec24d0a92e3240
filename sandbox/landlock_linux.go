package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The Landlock ABI from which each thing can be restricted.
const (
	abiRefer       = 2
	abiTruncate    = 3
	abiIoctl       = 5
	abiScopes      = 6
	abiUnixSockets = 9
)

const (
	rightsAll    = ll.AccessFSResolveUnix<<1 - 1
	rightsRead   = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	rightsWrite  = rightsAll &^ (ll.AccessFSMakeChar | ll.AccessFSMakeBlock | ll.AccessFSIoctlDev)
	rightsDevice = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSReadDir | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	// rightsOfFiles are those that a rule for anything but a directory may hold.
	rightsOfFiles = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
)

var plainDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// landlockABI returns the version of Landlock to use, or zero for none.
func landlockABI(pretend pretence) int {
	abi, err := ll.LandlockGetABIVersion()
	switch {
	case err != nil || pretend.NoLandlock:
		return 0
	case pretend.LandlockABI > 0:
		return min(abi, pretend.LandlockABI)
	}
	return abi
}

func handledRights(abi int) uint64 {
	rights := uint64(rightsAll)
	for since, right := range map[int]uint64{
		abiRefer: ll.AccessFSRefer, abiTruncate: ll.AccessFSTruncate,
		abiIoctl: ll.AccessFSIoctlDev, abiUnixSockets: ll.AccessFSResolveUnix,
	} {
		if abi < since {
			rights &^= right
		}
	}
	return rights
}

// restrictFiles confines this thread to the view.
func restrictFiles(v view, abi int) error {
	return restrict(handledRights(abi), abi, func(rules ruleset) error {
		var secrets []string
		for _, e := range v {
			if e.access == hidden {
				secrets = append(secrets, e.path)
			}
		}
		var err error
		for _, e := range v {
			switch e.access {
			case writable:
				err = errors.Join(err, rules.allow(e.source, rightsWrite))
			case readable:
				err = errors.Join(err, rules.allowReading(e.source, secrets))
			}
		}
		for _, device := range append([]string{"/dev/ptmx", "/dev/pts"}, plainDevices...) {
			err = errors.Join(err, rules.allow(device, rightsDevice))
		}
		return errors.Join(err,
			rules.allow("/dev/shm", rightsWrite&^ll.AccessFSResolveUnix),
			rules.allow("/proc", rightsRead), rules.allow("/sys/fs/cgroup", rightsRead),
			rules.allow("/proc/self/exe", rightsRead))
	})
}

// restrictScopes cuts this thread off from abstract sockets and processes that
// are not its descendants', where Landlock can.
func restrictScopes(abi int) error {
	if abi < abiScopes {
		return nil
	}
	return restrict(0, abi, func(ruleset) error { return nil })
}

func restrict(handled uint64, abi int, addRules func(ruleset) error) error {
	attr := ll.RulesetAttr{HandledAccessFS: handled}
	if abi >= abiScopes {
		attr.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return fmt.Errorf("create a Landlock ruleset: %w", err)
	}
	defer unix.Close(fd)
	if err := addRules(ruleset{fd, handled}); err != nil {
		return err
	}
	return os.NewSyscallError("landlock_restrict_self", ll.LandlockRestrictSelf(fd, 0))
}

type ruleset struct {
	fd      int
	handled uint64
}

// allow grants rights on path, unless it is missing or closed to us.
func (r ruleset) allow(path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if os.IsNotExist(err) || os.IsPermission(err) {
		return nil
	}
	if err == nil {
		defer unix.Close(fd)
		var stat unix.Stat_t
		if err = unix.Fstat(fd, &stat); stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			rights &= rightsOfFiles
		}
	}
	if err == nil {
		err = ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{ParentFd: fd, AllowedAccess: rights & r.handled}, 0)
	}
	if err != nil {
		return fmt.Errorf("add a Landlock rule for %s: %w", path, err)
	}
	return nil
}

// allowReading grants a tree but for the secrets in it. Landlock cannot take
// away, so around a secret each neighbour is granted by itself.
func (r ruleset) allowReading(path string, secrets []string) error {
	if slices.Contains(secrets, path) {
		return nil
	}
	if !slices.ContainsFunc(secrets, func(secret string) bool { return within(secret, path) }) {
		return r.allow(path, rightsRead)
	}
	err := r.allow(path, ll.AccessFSReadDir)
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			err = errors.Join(err, r.allowReading(filepath.Join(path, entry.Name()), secrets))
		}
	}
	return err
}
