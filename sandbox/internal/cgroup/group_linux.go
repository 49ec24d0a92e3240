package cgroup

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

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// The lowest limits under which the spawner, a tmux server and a shell can run.
const (
	minMemory = 32 << 20
	minPids   = 32
	minCPUs   = 0.01
)

// Prefix starts the name of each cgroup that we make.
const Prefix = "tmux-mcp-"

// Group is how a sandbox's limits will be enforced.
type Group struct {
	Config *cgroups.Cgroup
	// Limits are those that will hold, and By is what enforces them.
	Limits spec.Limits
	By     string
	Paths  Paths
}

// Unlimited returns a group that enforces nothing.
func Unlimited(id string) *Group {
	return &Group{Config: &cgroups.Cgroup{Name: Prefix + id, Rootless: true, Resources: &cgroups.Resources{}}}
}

// New finds a way to enforce the limits, and creates the cgroup if it
// is ours to create.
func New(limits spec.Limits, id string, tier spec.Tier) (*Group, error) {
	switch {
	case limits.Memory > 0 && limits.Memory < minMemory:
		return nil, errors.New("TMUX_MCP_MEMORY must be at least 32 MiB")
	case limits.Pids > 0 && limits.Pids < minPids:
		return nil, fmt.Errorf("TMUX_MCP_PIDS must be at least %d, since it counts threads too", minPids)
	case limits.CPUs > 0 && limits.CPUs < minCPUs:
		return nil, fmt.Errorf("TMUX_MCP_CPUS must be at least %v", minCPUs)
	}
	g := Unlimited(id)
	g.Limits, g.Config.Resources = limits, resources(limits)
	needsCgroup := limits.Memory > 0 || limits.CPUs > 0
	if !needsCgroup && limits.Pids == 0 {
		return g, nil
	}
	// Calling systemd is slow, so skip it if the only limit is the default one on processes.
	fix := "run as root, or under systemd on cgroup v2, or unset them"
	askedFor := needsCgroup || !limits.PidsOptional
	if askedFor && cgroups.IsCgroup2UnifiedMode() && systemd.IsRunningSystemd() {
		if fix = delegationFix(limits); fix == "" {
			g.By, g.Config.Systemd, g.Config.ScopePrefix, g.Config.Rootless = "systemd", true, "sandbox", os.Geteuid() != 0
			return g, nil
		}
	}
	err := g.create()
	if err != nil && limits.Memory > 0 {
		// Not every kernel accounts for swap.
		g.Config.MemorySwap = 0
		err = g.create()
	}
	if err == nil {
		return g, nil
	}

	g.Config.Resources = &cgroups.Resources{}
	switch {
	case !needsCgroup && tier.HasNamespaces() && rlimitCountsSandbox():
		g.By = ByRlimit
	case !needsCgroup && limits.PidsOptional:
		g.Limits = spec.Limits{}
	case InContainer():
		return nil, fmt.Errorf("TMUX_MCP_MEMORY, _CPUS and _PIDS need a cgroup, and none can be made in this container (%w): unset them, and limit the container with `docker run --memory --cpus --pids-limit`", err)
	default:
		return nil, fmt.Errorf("TMUX_MCP_MEMORY, _CPUS and _PIDS need a cgroup, and none can be made (%w): %s", err, fix)
	}
	return g, nil
}

// delegationFix says what is missing for systemd to enforce the limits for this
// user, or "" when nothing is.
func delegationFix(limits spec.Limits) string {
	uid := os.Geteuid()
	if uid == 0 {
		return ""
	}
	delegated, err := os.ReadFile(fmt.Sprintf("/sys/fs/cgroup/user.slice/user-%d.slice/user@%[1]d.service/cgroup.controllers", uid))
	if err != nil {
		return "start your user's systemd with `sudo loginctl enable-linger $USER`, or unset them"
	}
	runtimeDir := fmt.Sprintf("/run/user/%d", uid)
	if !paths.Exists(runtimeDir + "/bus") {
		return "install the package dbus-user-session and log in again, or unset them"
	}
	for controller, needed := range map[string]bool{"memory": limits.Memory > 0, "cpu": limits.CPUs > 0, "pids": limits.Pids > 0} {
		if needed && !slices.Contains(strings.Fields(string(delegated)), controller) {
			return "run `sudo systemctl edit user@.service`, add `Delegate=cpu memory pids` under [Service] and log in again, or unset them"
		}
	}
	// MCP clients often omit this variable. Setting it affects only the keeper's environment.
	_ = os.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+runtimeDir+"/bus")
	return ""
}

func resources(limits spec.Limits) *cgroups.Resources {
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

func (g *Group) create() error {
	m, err := manager.New(g.Config)
	if err != nil {
		return err
	}
	// Tolerate ErrRootless: we may lack permission for controllers that we do not need.
	err = m.Apply(-1)
	if err == nil || errors.Is(err, cgroups.ErrRootless) {
		err = m.Set(g.Config.Resources)
	}
	if err != nil {
		_ = m.Destroy()
		return err
	}
	g.Paths, g.By = m.GetPaths(), "cgroup v1"
	if cgroups.IsCgroup2UnifiedMode() {
		g.By = "cgroup v2"
	}
	return nil
}

// Admit moves a process in, for the tiers in which libcontainer does not.
func (g *Group) Admit(pid int) error {
	if g.By == "" {
		return nil
	}
	m, err := manager.NewWithPaths(g.Config, g.Paths)
	if err != nil {
		return err
	}
	err = m.Apply(pid)
	g.Paths = m.GetPaths()
	if err == nil {
		err = m.Set(g.Config.Resources)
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
	return os.Getuid() != 0 && slices.Compare([]int{major, minor}, []int{5, 14}) >= 0
}

// Remove kills what is still in the cgroups, and removes them.
func (p Paths) Remove() error {
	left := maps.Clone(p)
	maps.DeleteFunc(left, func(_, path string) bool {
		return !paths.Exists(path) || !strings.Contains(filepath.Base(path), Prefix)
	})
	deadline := time.Now().Add(10 * time.Second)
	for _, path := range left {
		for killMembers(path) && time.Now().Before(deadline) {
			time.Sleep(2 * time.Millisecond)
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
