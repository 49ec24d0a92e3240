package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/manager"
	"github.com/opencontainers/cgroups/systemd"
	"golang.org/x/sys/unix"
)

// The least that leaves room for the spawner, a server and a shell.
const (
	minMemory = 32 << 20
	minPids   = 32
	minCPUs   = 0.01
)

const cgroupPrefix = "tmux-mcp-"

// cgroup is how a sandbox's limits will be enforced.
type cgroup struct {
	config *cgroups.Cgroup
	// limits are those that will hold, and by is what holds them.
	limits Limits
	by     string
	paths  map[string]string
}

// newCgroup finds a way to enforce the limits, and creates the cgroup if it
// is ours to create.
func newCgroup(limits Limits, name string, tier Tier) (*cgroup, error) {
	switch {
	case limits.Memory > 0 && limits.Memory < minMemory:
		return nil, errors.New("TMUX_MCP_MEMORY must be at least 32 MiB")
	case limits.Pids > 0 && limits.Pids < minPids:
		return nil, fmt.Errorf("TMUX_MCP_PIDS must be at least %d, since it counts threads too", minPids)
	case limits.CPUs > 0 && limits.CPUs < minCPUs:
		return nil, fmt.Errorf("TMUX_MCP_CPUS must be at least %v", minCPUs)
	}
	g := &cgroup{limits: limits, config: &cgroups.Cgroup{Name: name, Rootless: true, Resources: resources(limits)}}
	needsCgroup := limits.Memory > 0 || limits.CPUs > 0
	if !needsCgroup && limits.Pids == 0 {
		return g, nil
	}
	// A call to systemd is too slow to make for a default.
	fix := "run as root, or under systemd on cgroup v2, or unset them"
	if (needsCgroup || !limits.PidsOptional) && cgroups.IsCgroup2UnifiedMode() && systemd.IsRunningSystemd() {
		if fix = delegationFix(limits); fix == "" {
			g.by, g.config.Systemd, g.config.ScopePrefix, g.config.Rootless = "systemd", true, "sandbox", os.Geteuid() != 0
			return g, nil
		}
	}
	err := g.create()
	if err != nil && limits.Memory > 0 {
		// Not every kernel accounts for swap.
		g.config.MemorySwap = 0
		err = g.create()
	}
	if err == nil {
		return g, nil
	}

	g.config.Resources = &cgroups.Resources{}
	switch {
	case !needsCgroup && tier == Namespaces && rlimitCountsSandbox():
		g.by = byRlimit
	case !needsCgroup && limits.PidsOptional:
		g.limits = Limits{}
	case inContainer():
		return nil, fmt.Errorf("TMUX_MCP_MEMORY, _CPUS and _PIDS need a cgroup, and none can be made in this container (%w): unset them, and limit the container with `docker run --memory --cpus --pids-limit`", err)
	default:
		return nil, fmt.Errorf("TMUX_MCP_MEMORY, _CPUS and _PIDS need a cgroup, and none can be made (%w): %s", err, fix)
	}
	return g, nil
}

// delegationFix says what is missing for systemd to enforce the limits for this
// user, or "" when nothing is.
func delegationFix(limits Limits) string {
	uid := os.Geteuid()
	if uid == 0 {
		return ""
	}
	delegated, err := os.ReadFile(fmt.Sprintf("/sys/fs/cgroup/user.slice/user-%d.slice/user@%[1]d.service/cgroup.controllers", uid))
	if err != nil {
		return "start your user's systemd with `sudo loginctl enable-linger $USER`, or unset them"
	}
	runtimeDir := fmt.Sprintf("/run/user/%d", uid)
	if !exists(runtimeDir + "/bus") {
		return "install the package dbus-user-session and log in again, or unset them"
	}
	for controller, needed := range map[string]bool{"memory": limits.Memory > 0, "cpu": limits.CPUs > 0, "pids": limits.Pids > 0} {
		if needed && !slices.Contains(strings.Fields(string(delegated)), controller) {
			return "run `sudo systemctl edit user@.service`, add `Delegate=cpu memory pids` under [Service] and log in again, or unset them"
		}
	}
	// MCP clients often start us without it. This is the keeper's environment.
	_ = os.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+runtimeDir+"/bus")
	return ""
}

func resources(limits Limits) *cgroups.Resources {
	// MemorySwap is memory and swap together: swapping is no way round the limit.
	r := &cgroups.Resources{Memory: limits.Memory, MemorySwap: limits.Memory}
	if limits.Pids > 0 {
		r.PidsLimit = &limits.Pids
	}
	if limits.CPUs > 0 {
		r.CpuPeriod = 100_000
		r.CpuQuota = int64(limits.CPUs * float64(r.CpuPeriod))
	}
	return r
}

func (g *cgroup) create() error {
	m, err := manager.New(g.config)
	if err != nil {
		return err
	}
	// Controllers that we do not need may well be closed to us.
	if err = m.Apply(-1); err == nil || errors.Is(err, cgroups.ErrRootless) {
		err = m.Set(g.config.Resources)
	}
	if err != nil {
		_ = m.Destroy()
		return err
	}
	g.paths, g.by = m.GetPaths(), "cgroup v1"
	if cgroups.IsCgroup2UnifiedMode() {
		g.by = "cgroup v2"
	}
	return nil
}

// admit moves a process in, for the tiers in which libcontainer does not.
func (g *cgroup) admit(pid int) error {
	if g.by == "" {
		return nil
	}
	m, err := manager.NewWithPaths(g.config, g.paths)
	if err != nil {
		return err
	}
	err = m.Apply(pid)
	g.paths = m.GetPaths()
	if err == nil {
		err = m.Set(g.config.Resources)
	}
	if err != nil {
		return fmt.Errorf("apply the limits: %w", err)
	}
	return nil
}

// rlimitCountsSandbox reports whether RLIMIT_NPROC would count a user namespace
// alone, as it does from Linux 5.14. It never binds root.
func rlimitCountsSandbox() bool {
	var name unix.Utsname
	var major, minor int
	if unix.Uname(&name) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	}
	return os.Getuid() != 0 && (major > 5 || major == 5 && minor >= 14)
}

func removeCgroups(paths map[string]string) error {
	left := maps.Clone(paths)
	maps.DeleteFunc(left, func(_, path string) bool {
		return !exists(path) || !strings.Contains(filepath.Base(path), cgroupPrefix)
	})
	deadline := time.Now().Add(10 * time.Second)
	for _, path := range left {
		for killMembers(path) && time.Now().Before(deadline) {
			time.Sleep(pollInterval)
		}
	}
	return cgroups.RemovePaths(left)
}

// killMembers ends what has outlived both the keeper and the spawner, and
// reports whether there was anything.
func killMembers(path string) bool {
	pids, _ := cgroups.GetAllPids(path)
	for _, pid := range pids {
		if pid > 0 { // zero is one that we cannot see
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	return len(pids) > 0
}
