package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// The Landlock ABI from which each thing can be restricted.
const (
	ABIRefer       = 2
	ABITruncate    = 3
	ABIIoctl       = 5
	ABIScopes      = 6
	ABIUnixSockets = 9
	ABIUDP         = 10
)

const (
	rightsAll    = ll.AccessFSResolveUnix<<1 - 1
	rightsRead   = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	rightsWrite  = rightsAll &^ (ll.AccessFSMakeChar | ll.AccessFSMakeBlock | ll.AccessFSIoctlDev)
	rightsDevice = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSReadDir | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	// rightsOfFiles are those that a rule for anything but a directory may hold.
	rightsOfFiles = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

// PlainDevices are the devices that every sandbox may use.
var PlainDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// LandlockABI returns the version of Landlock to use, or zero for none.
func LandlockABI(overrides spec.TestOverrides) int {
	abi, err := ll.LandlockGetABIVersion()
	switch {
	case err != nil || overrides.NoLandlock:
		return 0
	case overrides.LandlockABI > 0:
		return min(abi, overrides.LandlockABI)
	}
	return abi
}

func handledRights(abi int) uint64 {
	rights := uint64(rightsAll)
	for since, right := range map[int]uint64{
		ABIRefer: ll.AccessFSRefer, ABITruncate: ll.AccessFSTruncate,
		ABIIoctl: ll.AccessFSIoctlDev, ABIUnixSockets: ll.AccessFSResolveUnix,
	} {
		if abi < since {
			rights &^= right
		}
	}
	return rights
}

// Files are the trees that a thread may use.
type Files struct {
	Write, Read []string
	// List are those in which it may only list directories.
	List []string
	// WriteOnly are those in which it may do all but read and run files.
	WriteOnly []string
	// Hidden are left out of the trees in Read.
	Hidden []string
}

// RestrictFiles confines this thread to some files, the plain devices and /proc.
func RestrictFiles(files Files, abi int) error {
	return restrict(scoped(handledRights(abi), abi), func(rules ruleset) (err error) {
		for _, path := range files.Write {
			err = errors.Join(err, rules.allow(path, rightsWrite))
		}
		for _, path := range files.Read {
			err = errors.Join(err, rules.allowReading(path, files.Hidden))
		}
		for _, path := range files.WriteOnly {
			err = errors.Join(err, rules.allow(path, rightsWrite&^(ll.AccessFSReadFile|ll.AccessFSExecute|ll.AccessFSRefer|ll.AccessFSResolveUnix)))
		}
		for _, path := range files.List {
			err = errors.Join(err, rules.allow(path, ll.AccessFSReadDir))
		}
		for _, device := range append([]string{"/dev/ptmx", "/dev/pts"}, PlainDevices...) {
			err = errors.Join(err, rules.allow(device, rightsDevice))
		}
		return errors.Join(err,
			rules.allow("/dev/shm", rightsWrite&^ll.AccessFSResolveUnix),
			rules.allow("/proc", rightsRead), rules.allow("/sys/fs/cgroup", rightsRead),
			rules.allow("/proc/self/exe", rightsRead))
	})
}

// RestrictWrites lets this thread write only in the writable trees and the plain devices. If
// readable is not nil, it also limits reading files to those trees, /dev/shm, /proc and /sys,
// which keeps the thread from opening other terminals.
//
// It does not stop truncate(2), or O_TRUNC without write access: the broker must perform those, as it
// has to before [ABITruncate] anyway. For that right Landlock would walk up to / at every open, which doubles its cost.
func RestrictWrites(writable, readable []string, abi int) error {
	handled := handledRights(abi) &^ (rightsRead | ll.AccessFSTruncate | ll.AccessFSIoctlDev | ll.AccessFSResolveUnix)
	if readable != nil {
		handled |= ll.AccessFSReadFile
		readable = slices.Concat(readable, []string{"/dev/shm", "/proc", "/sys", "/proc/self/exe"})
	}
	writable = slices.Concat(writable, PlainDevices, []string{"/dev/ptmx"})
	return restrict(scoped(handled, abi), func(rules ruleset) (err error) {
		for _, path := range writable {
			err = errors.Join(err, rules.allow(path, rightsWrite))
		}
		for _, path := range readable {
			err = errors.Join(err, rules.allow(path, rightsRead))
		}
		return err
	})
}

// RestrictScopes cuts this thread off from abstract sockets and processes that
// are not its descendants', where Landlock can.
func RestrictScopes(abi int) error {
	if abi < ABIScopes {
		return nil
	}
	return restrict(scoped(0, abi), nil)
}

// DenyUDP keeps this thread from giving a UDP socket any destination, where Landlock can.
func DenyUDP(abi int) error {
	if abi < ABIUDP {
		return nil
	}
	return restrict(ll.RulesetAttr{HandledAccessNet: ll.AccessNetConnectSendUDP}, nil)
}

// scoped handles some rights to files and, where Landlock can, abstract sockets and signals.
func scoped(files uint64, abi int) ll.RulesetAttr {
	attr := ll.RulesetAttr{HandledAccessFS: files}
	if abi >= ABIScopes {
		attr.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	return attr
}

// restrict puts this thread under a ruleset. One that is not about files needs no addRules.
func restrict(attr ll.RulesetAttr, addRules func(ruleset) error) error {
	if attr.HandledAccessFS == 0 {
		// Once another ruleset restricts files, this one would deny renames between directories unless it allows them.
		attr.HandledAccessFS = ll.AccessFSRefer
		addRules = func(rules ruleset) error { return rules.allow("/", ll.AccessFSRefer) }
	}
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return fmt.Errorf("create a Landlock ruleset: %w", err)
	}
	defer unix.Close(fd)
	if err := addRules(ruleset{fd, attr.HandledAccessFS}); err != nil {
		return err
	}
	return os.NewSyscallError("landlock_restrict_self", ll.LandlockRestrictSelf(fd, 0))
}

type ruleset struct {
	fd      int
	handled uint64
}

// allow grants rights on path, unless it is missing or closed to us. A socket that may be read may be connected to.
func (r ruleset) allow(path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if os.IsNotExist(err) || os.IsPermission(err) {
		return nil
	}
	if err == nil {
		defer unix.Close(fd)
		var stat unix.Stat_t
		err = unix.Fstat(fd, &stat)
		if stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
			rights |= ll.AccessFSResolveUnix
		}
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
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

// allowReading grants a tree but for the secrets in it. Landlock has no rule that
// denies, so each entry beside a secret gets a rule of its own.
func (r ruleset) allowReading(path string, secrets []string) error {
	if slices.Contains(secrets, path) {
		return nil
	}
	if !slices.ContainsFunc(secrets, func(secret string) bool { return paths.Within(secret, path) }) {
		return r.allow(path, rightsRead)
	}
	err := r.allow(path, ll.AccessFSReadDir)
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type().IsDir() || entry.Type().IsRegular() {
			err = errors.Join(err, r.allowReading(filepath.Join(path, entry.Name()), secrets))
		}
	}
	return err
}
